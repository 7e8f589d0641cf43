from mirlab.target.backends.base import Backend
from mirlab.target.conditions import by_opcode, table

# A predicate is 32 times the bit to test, plus 12 if that must be set or 4 if clear, plus a hint.
_CODES = {
    32 * (n // 2) + (4 if n % 2 else 12) + hint: condition
    for n, condition in table(
        "lt <; ge ≥; gt >; le ≤; eq equal; ne not equal; un unordered; nu ordered"
    ).items()
    for hint in (0, 2, 3)
}

BACKEND = Backend(
    register_kinds={
        "GPR": "general",
        "F4": "floating-point",
        "VF": "vector",
        "VS": "VSX",
        "CR": "condition-bit",
        "WACC": "accumulator",
    },
    titles={"PowerPC": "powerpc64"},
    conditions=by_opcode(r"BCC|SELECT_CC_", _CODES),
    can_isolate=True,
    merges=("global", "constant"),
    cse_ignores=lambda register, user: register.name == "$x2",
)
