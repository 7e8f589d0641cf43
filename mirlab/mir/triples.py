"""Target triples, as far as mirlab needs to understand them."""

from __future__ import annotations

import re
from difflib import get_close_matches

from mirlab.errors import MirlabError, warn

# Architecture spellings, the name of their facts under targets/, and LLVM's name for the backend.
_ARCHITECTURES = (
    (r"s390x|systemz", "s390x", "SystemZ"),
    (r"aarch64.*|arm64.*", "aarch64", "AArch64"),
    (r"x86[-_]64h?|amd64", "x86_64", "X86"),
    (r"i[3-9]86|x86", "i386", "X86"),
    (r"(powerpc|ppc)64(le)?|ppu", "powerpc64", "PowerPC"),
    (r"(powerpc|ppc)(32|spe)?(le)?", "powerpc", "PowerPC"),
    (r"riscv64.*", "riscv64", "RISCV"),
    (r"riscv32.*", "riscv32", "RISCV"),
    (r"(arm|xscale).*", "arm", "ARM"),
    (r"thumb.*", "thumb", "ARM"),
    (r"amdgcn|amdgpu.*", "amdgcn", "AMDGPU"),
    (r"r600", "r600", "R600"),
    (r"mips(64|isa64|n32).*", "mips64", "Mips"),
    (r"mips.*", "mips", "Mips"),
    (r"sparc(v9|64)", "sparcv9", "Sparc"),
    (r"sparc.*", "sparc", "Sparc"),
    (r"loongarch32", "loongarch32", "LoongArch"),
    (r"loongarch.*", "loongarch64", "LoongArch"),
    (r"wasm.*", "wasm", "WebAssembly"),
    (r"nvptx.*", "nvptx", "NVPTX"),
    (r"spirv.*", "spirv", "SPIRV"),
    (r"bpf.*", "bpf", "BPF"),
    (r"avr", "avr", "AVR"),
    (r"hexagon", "hexagon", "Hexagon"),
    (r"lanai", "lanai", "Lanai"),
    (r"m68k", "m68k", "M68k"),
    (r"msp430", "msp430", "MSP430"),
    (r"ve", "ve", "VE"),
    (r"xcore", "xcore", "XCore"),
    (r"xtensa", "xtensa", "Xtensa"),
)
_RESPELLED = {
    "systemz": "s390x",
    "x86-64": "x86_64",
    "x86": "i386",
    "ppc64le": "powerpc64le",
    "ppc64": "powerpc64",
    "ppc32": "powerpc",
    "risc-v": "riscv64",
    "riscv": "riscv64",
    "amdgpu": "amdgcn",
}
_HOSTED = {"s390x", "aarch64", "x86_64", "i386", "powerpc64", "powerpc", "riscv64", "riscv32"}


def normalize(target: str) -> str:
    """The triple for what users write: `SystemZ` and `x86-64` are `s390x` and `x86_64`."""
    target = target.strip()
    return _RESPELLED.get(target.lower(), target if "-" in target else target.lower())


def stated(target: str) -> str:
    """`normalize`, where no llc is at hand to judge. An unknown target is fine, but not a near miss of a known one."""
    if not isinstance(target, str):
        raise MirlabError(f"target must be a string, not {target!r}")
    name, known = architecture(target), [name for _, name, _ in _ARCHITECTURES]
    if name not in known and (near := get_close_matches(name, known, cutoff=0.75)):
        warn(f"mirlab knows nothing of the target {target!r}. Nearest: {', '.join(near)}.")
    return normalize(target)


def _identify(target: str) -> tuple[str, str]:
    first = normalize(target).split("-")[0]
    for pattern, name, backend_name in _ARCHITECTURES:
        if re.fullmatch(pattern, first):
            return name, backend_name
    return first, first


def architecture(target: str | None) -> str:
    return _identify(target or "")[0]


def backend(target: str | None) -> str:
    return _identify(target or "")[1]


def for_clang(target: str) -> str:
    """A bare architecture means Linux, where the target has a Linux ABI."""
    target = normalize(target)
    return f"{target}-unknown-linux-gnu" if "-" not in target and architecture(target) in _HOSTED else target


def declared_in(text: str, *, run_lines: bool = True) -> str | None:
    """The triple that IR states, or that a test's RUN line passes to llc."""
    found = re.search(r'^[ \t]*target triple\s*=\s*"([^"]+)"', text, re.M)
    if not found and run_lines:
        found = re.search(r"^[#;] *(?:RUN|ARGS):.*?-m(?:triple|arch)[= ]+['\"]?(\w[\w.-]*)", text, re.M)
    return normalize(found[1]) if found else None
