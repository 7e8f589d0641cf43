from mirlab.target.backends.base import Backend

BACKEND = Backend(
    titles=dict.fromkeys(("RISC-V", "RISCV"), "riscv64"),
    can_isolate=True,
    merges=("global",),
    outlines_for_size=True,
)
