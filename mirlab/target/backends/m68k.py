from mirlab.target.backends.base import Backend

BACKEND = Backend(
    titles={"M68k": "m68k"},
    register_kinds={
        "XR": "general",
        "DR": "data",
        "AR": "address",
        "FPDR": "floating-point",
        "CCR": "condition-code",
    },
)
