"""Assembling and linking a module with its caller, and reading the result."""

from __future__ import annotations

import io
import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import Symbol, SymbolTableSection

from mirlab.errors import CallError, ToolError
from mirlab.running.emulator.helpers import helper
from mirlab.running.emulator.listing import LABEL, AssemblyLine, Listing
from mirlab.running.emulator.machines import Machine
from mirlab.running.emulator.signature import DONE, ENTRY
from mirlab.running.emulator.trampolines import Trampolines
from mirlab.runtime import files, process
from mirlab.toolchain import locate

_EXTERNALS, _BASE = 0x100_0000, 0x200_0000
"""Nothing is mapped between these two, where each undefined symbol is given a stretch of its own."""
FOREIGN_BYTES = 64
_LONGEST_INSTRUCTION = 15
_WIDEST_EXTERNAL = 0x1_0000
_PROVIDED = re.compile(
    r"_GLOBAL_OFFSET_TABLE_|_TLS_MODULE_BASE_|__dso_handle|__stack_chk_guard|__(start|stop)_\w+"
)


class Segment(NamedTuple):
    address: int
    size: int
    data: bytes
    flags: int
    align: int


def _global_symbols(elf: ELFFile) -> list[Symbol]:
    table = elf.get_section_by_name(".symtab")
    if not isinstance(table, SymbolTableSection):
        return []
    return [table.get_symbol(n) for n in range(table["sh_info"], table.num_symbols())]


def _extents(elf: ELFFile) -> dict[str, tuple[int, int]]:
    """Each symbol's address and size. Every instruction has one, too many for pyelftools to parse one by one."""
    table, strings = elf.get_section_by_name(".symtab"), elf.get_section_by_name(".strtab")
    assert table and strings
    layout = ("<" if elf.little_endian else ">") + ("I4xQQ" if elf.elfclass == 64 else "III4x")
    names = strings.data()
    return {
        files.decode(names[name : names.index(0, name)]): (address, size)
        for name, address, size in struct.iter_unpack(layout, table.data())
    }


def _assembled(assembler: Sequence[str], text: str, lines: dict[int, AssemblyLine]) -> bytes:
    result = process.run(assembler, text.encode())
    if result.ok:
        return result.stdout
    found = re.search(r":(\d+):\d+: error: (.*)", result.complaint)
    if found and (line := lines.get(int(found[1]) - 1)):
        kind = "unsupported" if "requires" in found[2] else "fault"
        raise CallError(f"{line}, is no valid instruction. The assembler says: {found[2]}", kind, *line)
    raise ToolError(f"the code cannot be assembled:\n{result.complaint[:2000]}")


def _undefined(module: bytes) -> Iterator[Symbol]:
    for symbol in _global_symbols(ELFFile(io.BytesIO(module))):
        is_needed = (symbol["st_shndx"], symbol["st_info"]["bind"]) == ("SHN_UNDEF", "STB_GLOBAL")
        if is_needed and not _PROVIDED.fullmatch(symbol.name):
            yield symbol


class Image:
    def __init__(self, listing: Listing, caller: str, machine: Machine, assembler: Sequence[str]) -> None:
        module = _assembled(assembler, listing.text, listing.lines)
        wanted = {symbol.name: symbol["st_info"]["type"] for symbol in _undefined(module)}
        self.foreign = [name for name, kind in wanted.items() if kind == "STT_TLS"]
        """Thread-local variables of other modules. Each is given room, and watched."""
        has_floats = re.search(machine.float_registers, listing.text)
        helped = [
            name for name in wanted if (each := helper(name)) and not (each.is_soft_float and has_floats)
        ]
        self._externals = [DONE, *(name for name in wanted if name not in {*self.foreign, *helped})]
        self._spacing = min(_WIDEST_EXTERNAL, (_BASE - _EXTERNALS) // len(self._externals) & -64)
        added = [
            *(f".text\n.balign 4\n.globl {n}\n.type {n},%function\n{n}: {machine.returns}" for n in helped),
            *(
                f'.section .tbss,"awT",%nobits\n.globl "{n}"\n"{n}": .zero {FOREIGN_BYTES}'
                for n in self.foreign
            ),
        ]
        elf = ELFFile(
            io.BytesIO(self._linked(module, _assembled(assembler, "\n".join([caller, *added, ""]), {})))
        )

        def segments(kind: str) -> list[Segment]:
            found = elf.iter_segments(kind)
            return [Segment(s["p_vaddr"], s["p_memsz"], s.data(), s["p_flags"], s["p_align"]) for s in found]

        self.threads = segments("PT_TLS")
        self.constructors = b"".join(section.data() for section in elf.iter_sections("SHT_INIT_ARRAY"))
        self.symbols = _extents(elf)
        # The address of a Thumb function is odd.
        code = {name: at & -2 if machine.arch == "ARM" else at for name, (at, _) in self.symbols.items()}
        # One function's end can be the start of another, from anywhere in the text.
        labelled = ((code.get(f"{LABEL}{n}"), n) for n in (*listing.ends, *listing.lines))
        placed = sorted(((at, n) for at, n in labelled if at is not None), key=lambda each: each[0])
        self.listing = listing
        self._addresses, self._numbers = [address for address, _ in placed], [number for _, number in placed]
        self.trampolines, self._corrections = Trampolines(), dict(machine.corrections(listing))
        self.segments = [self._patched(each, machine) for each in segments("PT_LOAD")]
        if copies := bytes(self.trampolines.code):
            self.segments.append(Segment(Trampolines.START, len(copies), copies, P_FLAGS.PF_X, 1))
        self.helpers = {code[name]: name for name in helped}
        """Each is only a return. Python does its work."""

    def _linked(self, module: bytes, caller: bytes) -> bytes:
        script = (f'"{name}" = {_EXTERNALS + n * self._spacing};\n' for n, name in enumerate(self._externals))
        inputs = {"module.o": module, "caller.o": caller, "externals.ld": "".join(script).encode()}
        with files.temporary_folder() as folder:
            for name, data in inputs.items():
                Path(folder, name).write_bytes(data)
            options = [
                "--no-relax",
                "--strip-debug",
                "--threads=1",
                f"--image-base={_BASE}",
                f"--entry={ENTRY}",
            ]
            # lld maps an output file into memory, and crashes if the disk has no room for it.
            result = process.run([locate.find_linker(), *options, *inputs, "-o", "-"], cwd=folder)
            if not result.ok:
                raise ToolError(f"the code cannot be linked:\n{result.complaint[:2000]}")
            return result.stdout

    def external_at(self, address: int) -> str | None:
        number = (address - _EXTERNALS) // self._spacing
        return self._externals[number] if 0 <= number < len(self._externals) else None

    def line_at(self, address: int) -> AssemblyLine | None:
        """None outside the module's own code."""
        at = bisect_right(self._addresses, address) - 1
        return self.listing.lines.get(self._numbers[at]) if at >= 0 else None

    def _patched(self, segment: Segment, machine: Machine) -> Segment:
        data, wrong = bytearray(segment.data), re.compile(machine.wrong)
        for address, number in zip(self._addresses, self._numbers, strict=True):
            line, at = self.listing.lines.get(number), address - segment.address
            if not line or not 0 <= at < len(data):
                continue
            code = bytes(data[at : at + _LONGEST_INSTRUCTION])
            if correction := self._corrections.get(number):
                code = self.trampolines.add(address, code, correction)
            elif wrong.match(line.text):
                code = machine.illegal
            elif mend := machine.mended.get(line.text.partition(" ")[0]):
                code = mend(code)
            data[at : at + len(code)] = code
        return segment._replace(data=bytes(data))

    def within(self, address: int, size: int) -> list[int]:
        """The instructions that start in a stretch of code."""
        first, last = (bisect_left(self._addresses, at) for at in (address, address + size))
        return [number for number in self._numbers[first:last] if number in self.listing.lines]
