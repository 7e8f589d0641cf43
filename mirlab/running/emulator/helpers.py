"""Choosing the build of compiler-rt that passes its arguments as a module does."""

from __future__ import annotations

import io
import re
import struct
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from mirlab.errors import CallError, ToolError
from mirlab.mir import triples
from mirlab.running.emulator.signature import PROBE
from mirlab.runtime import files
from mirlab.toolchain import compiler_rt

_RESULT_REGISTER = {
    "x86_64": r"\b[re]ax\b",
    "aarch64": r"\b[xw]0\b",
    "s390x": r"%r2\b",
    "riscv64": r"\b(a0|x10)\b",
    "arm": r"\br0\b",
}
"""The general register in which an integer is returned."""
_CONVENTIONS = {(False, False): "", (False, True): "-single", (True, True): "-soft"}
"""By whether a float, and a double, is returned there."""
_LOOKS_SUPPLIED = re.compile(r"__\w+|mem(cpy|move|set|cmp)|bcmp|strlen|_ZNSt8ios_base4InitC1Ev")
_TAKES_NO_FLOAT = re.compile(
    r"[^_].*|_Z.*|__(u?(div|mod|divmod)|mulo?|ashl|[al]shr|clz|ctz|popcount)[sdt]i\d|__(aeabi|aarch64|cxa|tls)_.*"
)
"""ARM's own helpers take floats in general registers under every ABI."""
_STACK_PROTECTOR = "__stack_chk_"
_ELF64_FLAGS = slice(48, 52)


class Library(NamedTuple):
    data: bytes = b""
    names: frozenset[str] = frozenset()
    """Those that the module needs and the library defines."""

    def beside(self, module: bytes) -> bytes:
        """lld compares RISC-V's flags and attributes, which the assembler guessed. So ours are made to agree."""
        data, elf = bytearray(self.data), ELFFile(io.BytesIO(self.data))
        if elf["e_machine"] == "EM_RISCV":
            data[_ELF64_FLAGS] = module[_ELF64_FLAGS]
            header = elf["e_shoff"] + elf["e_shentsize"] * elf.get_section_index(".riscv.attributes")
            data[header + 4 : header + 8] = bytes(4)  # Its type becomes SHT_NULL.
        return bytes(data)


def extents(elf: ELFFile) -> dict[str, tuple[int, int]]:
    """Each symbol's address and size. Every instruction has one, too many for pyelftools to parse one by one."""
    table, strings = elf.get_section_by_name(".symtab"), elf.get_section_by_name(".strtab")
    assert table and strings
    layout = ("<" if elf.little_endian else ">") + ("I4xQQ" if elf.elfclass == 64 else "III4x")
    names = strings.data()
    return {
        files.decode(names[name : names.index(0, name)]): (address, size)
        for name, address, size in struct.iter_unpack(layout, table.data())
    }


def library_for(target: str, probes: Callable[[], Iterable[str]], wanted: Collection[str]) -> Library:
    """`probes` gives the assembly of `signature.probe` for each kind of function in the module."""
    wanted = [n for n in wanted if _LOOKS_SUPPLIED.fullmatch(n) and not n.startswith(_STACK_PROTECTOR)]
    if not wanted:
        return Library()
    if not compiler_rt.folder().is_dir():
        raise ToolError(
            f"this code uses {wanted[0]}, so running it needs compiler-rt, which is not installed. "
            "Run `mirlab install compiler-rt`."
        )
    arch = triples.architecture(target).replace("thumb", "arm")
    family = "arm-eabi" if arch == "arm" and re.search("eabi|android", target) else arch
    soft = _read(f"{family}-soft", wanted)
    floats = sorted(name for name in soft.names if not _TAKES_NO_FLOAT.fullmatch(name))
    if not floats and arch != "arm":  # There, lld refuses to mix float ABIs.
        return soft
    conventions = {_convention(arch, assembly) for assembly in probes()}
    if len(conventions) == 1 and (abi := f"{family}{min(conventions)}") in compiler_rt.ABIS:
        # With soft floats, s390x returns an fp128 from a function in registers but expects a helper's in memory.
        return _read(abi, [name for name in wanted if not (abi == "s390x-soft" and "tf" in name)])
    if not floats:
        return soft
    described = " and ".join(sorted(each.lstrip("-") or "hard" for each in conventions))
    raise CallError(
        f"this code uses {floats[0]}, and there is no compiler-rt for {target} with its float ABI ({described})."
    )


def _read(abi: str, wanted: Collection[str]) -> Library:
    data = files.read_bytes(compiler_rt.library(abi))
    return Library(data, frozenset(wanted).intersection(extents(ELFFile(io.BytesIO(data)))))


def _convention(arch: str, assembly: str) -> str:
    bodies = re.findall(rf"^{PROBE}\w+:(.*?)^\.Lfunc_end", assembly, re.M | re.S)
    if len(bodies) != 2:
        return "-unknown"
    single, double = (bool(re.search(_RESULT_REGISTER[arch], body)) for body in bodies)
    return _CONVENTIONS.get((single, double), "-unknown")
