from mirlab.target.backends.base import Backend
from mirlab.target.conditions import by_opcode, table

_CODES = table("eq equal; ne not equal; lt signed <; ge signed ≥; ltu unsigned <; geu unsigned ≥")

BACKEND = Backend(
    register_kinds={"GPR|SR": "general", "FPR": "floating-point", "VRM8": "eight-vector", "V": "vector"},
    titles=dict.fromkeys(("RISC-V", "RISCV"), "riscv64"),
    conditions=by_opcode(r"Select_\w+_Using_CC_GPR", _CODES),
    can_isolate=True,
    merges=("global",),
    outlines_for_size=True,
)
