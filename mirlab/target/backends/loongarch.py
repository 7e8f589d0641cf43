from mirlab.target.backends.base import Backend

BACKEND = Backend(
    titles={"LoongArch": "loongarch64"},
    cpu_flag="-march",
    register_kinds={"GPR": "general", "FPR": "floating-point", "CFR": "condition-flag"},
)
