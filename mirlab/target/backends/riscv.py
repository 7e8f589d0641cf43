from mirlab.target.backends.base import Backend

BACKEND = Backend(
    register_kinds={"GPR|SR": "general", "FPR": "floating-point", "VRM8": "eight-vector", "V": "vector"},
    titles=dict.fromkeys(("RISC-V", "RISCV"), "riscv64"),
    can_isolate=True,
    merges=("global",),
    outlines_for_size=True,
)
