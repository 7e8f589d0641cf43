from mirlab.target.backends.base import Backend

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
    can_isolate=True,
    merges=("global", "constant"),
    cse_ignores=lambda register, user: register.name == "$x2",
)
