from mirlab.target.backends.base import Backend

BACKEND = Backend(
    titles={"SPARC": "sparcv9", "Sparc": "sparcv9"},
    register_kinds={
        "IntRegs|GPR": "general",
        "FPRegs": "single-precision",
        "DFPRegs": "double-precision",
        "FCC": "condition-code",
    },
)
