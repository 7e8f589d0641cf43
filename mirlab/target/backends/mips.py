from mirlab.target.backends.base import Backend

BACKEND = Backend(
    titles={"MIPS": "mips64", "Mips": "mips64"},
    cpu_flag="-march",
    register_kinds={
        "GPR|DSPR|CPU16": "general",
        "FGR|MSA": "floating-point",
        "ACC": "accumulator",
        "HI": "hi",
        "LO": "lo",
    },
)
