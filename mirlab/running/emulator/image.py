"""Assembling and linking a module with its caller, and reading the result."""

from __future__ import annotations

import io
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import Symbol, SymbolTableSection

from mirlab.errors import CallError, ToolError
from mirlab.running.emulator.helpers import Library, extents
from mirlab.running.emulator.listing import LABEL, AssemblyLine, Listing
from mirlab.running.emulator.machines import Machine
from mirlab.running.emulator.signature import DONE, ENTRY
from mirlab.running.emulator.trampolines import Trampolines
from mirlab.runtime import files, process
from mirlab.toolchain import locate
from mirlab.toolchain.compiler_rt import ZERO_DIVISOR

_EXTERNALS, _BASE = 0x100_0000, 0x200_0000
"""Nothing is mapped between these two, where each undefined symbol is given a stretch of its own."""
FOREIGN_BYTES = 64
_LONGEST_INSTRUCTION = 15
_WIDEST_EXTERNAL = 0x1_0000
_PROVIDED = re.compile(
    r"_GLOBAL_OFFSET_TABLE_|_TLS_MODULE_BASE_|__dso_handle|__stack_chk_guard|__(start|stop)_\w+"
)
_IFUNC = "a loader to resolve an ifunc (as target_clones makes)"
_IRELATIVE = {"EM_X86_64": 37, "EM_AARCH64": 1032, "EM_S390": 61, "EM_RISCV": 58, "EM_ARM": 160}
_LOADED = re.compile(
    r"SHT_((PROG|NO)BITS|(PREINIT|INIT|FINI)_ARRAY|NOTE|RELA?|ARM_EXIDX|(AMD64|X86_64)_UNWIND)"
)
"""The types of section that need nothing of a loader but what is done here."""
_HELPERS = ".mirlab.helpers"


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


def _constructors(elf: ELFFile) -> list[bytes]:
    """Their addresses, in the order of a C library's start. Any other way to initialize a program is refused."""
    for section in elf.iter_sections():
        is_known = _LOADED.fullmatch(str(section["sh_type"])) and section.name != ".init"
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"] and not is_known:
            raise CallError(f"the module has a section {section.name}, which only a real loader can set up.")

    def entries(kind: str) -> list[bytes]:
        data = b"".join(each.data() for each in elf.iter_sections() if kind in (each.name, each["sh_type"]))
        return [data[at : at + elf.elfclass // 8] for at in range(0, len(data), elf.elfclass // 8)]

    return [*entries("SHT_PREINIT_ARRAY"), *reversed(entries(".ctors")), *entries("SHT_INIT_ARRAY")]


def _ifunc_slots(elf: ELFFile) -> Iterator[int]:
    """A static link leaves only these relocations for the loader."""
    for section in elf.iter_sections():
        for each in section.iter_relocations() if isinstance(section, RelocationSection) else ():
            if each["r_info_type"] != _IRELATIVE[elf["e_machine"]]:
                raise CallError(f"the module needs a loader for a relocation of type {each['r_info_type']}.")
            yield each["r_offset"]


class Image:
    def __init__(
        self,
        listing: Listing,
        caller: str,
        machine: Machine,
        assembler: Sequence[str],
        library_for: Callable[[Collection[str]], Library],
    ) -> None:
        module = _assembled(assembler, listing.text(machine.expanded), listing.lines)
        wanted = {symbol.name: symbol["st_info"]["type"] for symbol in _undefined(module)}
        self.foreign = [name for name, kind in wanted.items() if kind == "STT_TLS"]
        """Thread-local variables of other modules. Each is given room, and watched."""
        library = library_for(wanted)
        self._externals = [DONE, _IFUNC, *(n for n in wanted if n not in {*self.foreign, *library.names})]
        self._spacing = min(_WIDEST_EXTERNAL, (_BASE - _EXTERNALS) // len(self._externals) & -64)
        added = (
            f'.section .tbss,"awT",%nobits\n.globl "{n}"\n"{n}": .zero {FOREIGN_BYTES}' for n in self.foreign
        )
        objects = {"module.o": module, "caller.o": _assembled(assembler, "\n".join([caller, *added, ""]), {})}
        if library.names:
            objects["helpers.o"] = library.beside(module)
        elf = ELFFile(io.BytesIO(self._linked(objects)))
        code_of_helpers = elf.get_section_by_name(_HELPERS)
        start, size = (code_of_helpers[key] if code_of_helpers else 0 for key in ("sh_addr", "sh_size"))
        self._helper_code, self._helper_names = range(start, start + size), library.names
        self._ifunc_slots = list(_ifunc_slots(elf))

        def segments(kind: str) -> list[Segment]:
            found = elf.iter_segments(kind)
            return [Segment(s["p_vaddr"], s["p_memsz"], s.data(), s["p_flags"], s["p_align"]) for s in found]

        self.threads = segments("PT_TLS")
        self.constructors = _constructors(elf)
        self.symbols = extents(elf)
        # The address of a Thumb function is odd.
        code = {name: at & -2 if machine.arch == "ARM" else at for name, (at, _) in self.symbols.items()}
        self.zero_divisor = [code[ZERO_DIVISOR]] if library.names else []
        """The address to which a helper goes when it is to divide by zero, if helpers are linked."""
        # One function's end can be the start of another, from anywhere in the text.
        labelled = ((code.get(f"{LABEL}{n}"), n) for n in (*listing.ends, *listing.lines))
        placed = sorted(((at, n) for at, n in labelled if at is not None), key=lambda each: each[0])
        self.listing = listing
        self._addresses, self._numbers = [address for address, _ in placed], [number for _, number in placed]
        self.trampolines, self._corrections = Trampolines(), dict(machine.corrections(listing))
        self.segments = [self._patched(each, machine) for each in segments("PT_LOAD")]
        if copies := bytes(self.trampolines.code):
            self.segments.append(Segment(Trampolines.START, len(copies), copies, P_FLAGS.PF_X, 1))

    def _linked(self, objects: dict[str, bytes]) -> bytes:
        script = (f'"{name}" = {_EXTERNALS + n * self._spacing};\n' for n, name in enumerate(self._externals))
        inputs = {**objects, "externals.ld": "".join(script).encode()}
        if "helpers.o" in objects:
            placed = f"SECTIONS {{ {_HELPERS} : {{ helpers.o(.text .text.*) }} }} INSERT AFTER .text;"
            inputs["helpers.ld"] = placed.encode()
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
                error = CallError if "relocation" in result.complaint else ToolError
                raise error(f"the code cannot be linked:\n{result.complaint[:2000]}")
            return result.stdout

    def external_at(self, address: int) -> str | None:
        number = (address - _EXTERNALS) // self._spacing
        return self._externals[number] if 0 <= number < len(self._externals) else None

    def is_helper(self, address: int) -> bool:
        return address in self._helper_code

    def helper_called(self, line: AssemblyLine | None) -> str:
        named = self._helper_names.intersection(re.findall(r"\w+", line.text if line else ""))
        return min(named, default="a helper")

    def line_at(self, address: int) -> AssemblyLine | None:
        """None outside the module's own code."""
        at = bisect_right(self._addresses, address) - 1
        return self.listing.lines.get(self._numbers[at]) if at >= 0 else None

    def _patched(self, segment: Segment, machine: Machine) -> Segment:
        data, ends = bytearray(segment.data), [*self._addresses[1:], segment.address + segment.size]
        unresolved = (_EXTERNALS + self._externals.index(_IFUNC) * self._spacing).to_bytes(
            machine.word, machine.order
        )
        for at in (slot - segment.address for slot in self._ifunc_slots):
            if 0 <= at < len(data):
                data[at : at + machine.word] = unresolved
        for address, end, number in zip(self._addresses, ends, self._numbers, strict=False):
            line, at = self.listing.lines.get(number), address - segment.address
            if not line or number in self.listing.data or not 0 <= at < len(data):
                continue
            code = bytes(data[at : at + _LONGEST_INSTRUCTION])
            if not machine.runs(line.text):
                code = machine.illegal[: end - address]
            elif correction := self._corrections.get(number):
                code = self.trampolines.add(address, code, correction)
            elif mend := machine.mended.get(line.text.partition(" ")[0]):
                code = mend(code)
            data[at : at + len(code)] = code
        return segment._replace(data=bytes(data))

    def within(self, address: int, size: int) -> list[int]:
        """The instructions that start in a stretch of code."""
        first, last = (bisect_left(self._addresses, at) for at in (address, address + size))
        return [number for number in self._numbers[first:last] if number in self.listing.lines]
