"""The backends of which mirlab knows only a few names, by LLVM's name for each in lower case."""

from mirlab.target.backends.base import Backend

BACKENDS = {
    "avr": Backend(
        cpu_flag="-mmcu",
        titles={"AVR": "avr"},
        register_kinds={"GPR|LD8": "general", "IWREGS": "paired", "CCR": "status"},
    ),
    "bpf": Backend(titles={"BPF": "bpf"}),
    "hexagon": Backend(
        titles={"Hexagon": "hexagon"},
        register_kinds={
            "IntRegs|General": "general",
            "Pred": "predicate",
            "HvxVR": "vector",
            "HvxQR": "vector-predicate",
            "Mod": "modifier",
        },
    ),
    "lanai": Backend(titles={"Lanai": "lanai"}),
    "loongarch": Backend(
        titles={"LoongArch": "loongarch64"},
        cpu_flag="-march",
        register_kinds={"GPR": "general", "FPR": "floating-point", "CFR": "condition-flag"},
    ),
    "m68k": Backend(
        titles={"M68k": "m68k"},
        register_kinds={
            "XR": "general",
            "DR": "data",
            "AR": "address",
            "FPDR": "floating-point",
            "CCR": "condition-code",
        },
    ),
    "mips": Backend(
        titles={"MIPS": "mips64", "Mips": "mips64"},
        cpu_flag="-march",
        register_kinds={
            "GPR|DSPR|CPU16": "general",
            "FGR|MSA": "floating-point",
            "ACC": "accumulator",
            "HI": "hi",
            "LO": "lo",
        },
    ),
    "msp430": Backend(titles={"MSP430": "msp430"}),
    "nvptx": Backend(titles={"NVPTX": "nvptx64"}, cpu_flag="-march", allocates_registers=False),
    "r600": Backend(
        titles={"R600": "r600"}, register_kinds={"R600_T?Reg32": "32-bit", "R600_Reg64": "64-bit"}
    ),
    "sparc": Backend(
        titles={"SPARC": "sparcv9", "Sparc": "sparcv9"},
        register_kinds={
            "IntRegs|GPR": "general",
            "FPRegs": "single-precision",
            "DFPRegs": "double-precision",
            "FCC": "condition-code",
        },
    ),
    "spirv": Backend(titles={"SPIRV": "spirv64"}, allocates_registers=False),
    "ve": Backend(
        titles={"VE": "ve"},
        register_kinds={"I32|I64|F32": "scalar", "V64": "vector", "VM512": "paired mask", "VM": "mask"},
    ),
    "webassembly": Backend(titles={"WebAssembly": "wasm32"}, allocates_registers=False),
    "xcore": Backend(titles={"XCore": "xcore"}),
    "xtensa": Backend(
        titles={"Xtensa": "xtensa"},
        register_kinds={"AR": "general", "FPR": "floating-point", "BR": "boolean"},
    ),
}
