from mirlab.target.backends.base import Backend
from mirlab.target.conditions import ARM_CODES, by_opcode

BACKEND = Backend(
    register_kinds={".*GPR": "general", "FPR|ZPR": "vector", "P[PN]R": "predicate"},
    titles={"AArch64": "aarch64"},
    conditions=by_opcode(r"Bcc|(F|F128)?CSEL|CSINC|CSINV|CSNEG|F?CCM[PN]", ARM_CODES),
    can_isolate=True,
    merges=("global",),
    outlines_for_size=True,
)
