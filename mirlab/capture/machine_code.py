"""The bytes that a module's functions, and each line of their assembly, take in its object file.

The object file does not say which line gave which bytes. So the assembly is assembled once more with a label on each
line, and the labels are believed for a function that comes out as it is in the object file.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from mirlab.capture import assembly, module_output
from mirlab.capture.runner import ModuleRuns
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import Clang
from mirlab.errors import MirlabError, ToolError, suppress_refusal
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.runtime.memo import memoized
from mirlab.toolchain import locate, objects

_MARK = "__mirlab_line"
_ALIGNMENT = re.compile(r"\s*\.(?:p2|b)?align[wl]?\b")
_TAKES_ROOM = re.compile(
    r"\s+(?:[A-Za-z_{]|\.(?:(?:p2|b)?align[wl]?|[248]?byte|short|hword|half|[xd]?word|long|int|quad|octa|inst|insn"
    r"|zero|space|skip|fill|nops|asci[iz]|string|float|double|[us]leb128|ltorg|org|cpload|gpd?word)\b)"
)
_ENTRY = re.compile(r'(?:"(.+)"|([^\s:]+)):')


class Piece(NamedTuple):
    """A line of assembly that may take room. A VLIW packet is one piece."""

    line: int
    end: int
    text: str

    @property
    def is_padding(self) -> bool:
        return bool(_ALIGNMENT.match(self.text))


class Body(NamedTuple):
    """A function's assembly, from its label to its end."""

    label: str
    line: int
    pieces: list[Piece]


def body_of(text: str, symbol: str) -> Body | None:
    """Lines count from 0."""
    lines = assembly.numbered_lines(text)
    # Mach-O and Windows decorate a name, and a private function's has a prefix.
    own = re.compile(rf"(?:\.L|[lL]?_|[L@$])?{re.escape(symbol)}(?:@@?\d+)?")
    labels = ((n, found[1] or found[2]) for n, line in lines if (found := _ENTRY.match(line)))
    start, label = next(((n, name) for n, name in labels if own.fullmatch(assembly.symbol(name))), (0, ""))
    if not label:
        return None
    pieces: list[Piece] = []
    in_packet = False
    for number, line in (each for each in lines if each[0] > start):
        if assembly.ends_function(line):
            break
        if in_packet:
            pieces[-1] = pieces[-1]._replace(end=number + 1)
            in_packet = "}" not in line
        elif _TAKES_ROOM.match(line):
            pieces.append(Piece(number, number + 1, line))
            in_packet = line.strip() == "{"
    return Body(label, start, pieces)


def assembler(compile_: Compile, function: str) -> list[str]:
    """It is given every feature that any function has."""
    tool, program, given = compile_.tool, compile_.program, compile_.all_flags
    cpu, _ = compile_.processor(function)
    lists = [*flags.values(given, "mattr"), *set(re.findall(r'"target-features"="([^"]*)"', program.ir.text))]
    features = sorted({each for text in lists for each in text.split(",") if each.startswith("+")})
    if tool.name == "clang":
        chosen = ["-target-cpu", cpu] if cpu else []
        chosen += [word for each in features for word in ("-target-feature", each)]
        if isinstance(compile_.engine, Clang) and "-mrelax-all" in compile_.engine.cc1:
            chosen.append("-mrelax-all")
        return [str(tool.path), "-cc1as", "-triple", program.target, *chosen, "-filetype", "obj", "-o", "-"]
    if not (mc := locate.companion(tool, "llvm-mc")):
        raise ToolError(
            "running code needs the assembler llvm-mc, which was not found. Run `mirlab install`."
        )
    chosen = [f"-triple={program.target}", f"-mcpu={cpu}", f"-mattr={','.join(features)}"]
    return [str(mc), *chosen, "-filetype=obj"]


class MachineCode:
    """Each part is worked out when it is first asked for. Functions go by symbol."""

    def __init__(self, module: ModuleRuns) -> None:
        self._module, self._compile = module, module.compile
        # A Python pass that was written for one function may raise anything on another.
        self._refusal = Exception if module.compile.options.splices else MirlabError

    def size(self, symbol: str) -> int | None:
        """Mach-O and COFF record no sizes, so there it is the sum of the function's lines."""
        if symbol in self._module.failing:
            return None
        if self._object.format == "ELF":
            return self._elf_sizes.get(symbol)
        lines = self.lines(symbol)
        return sum(size for _, size in lines) if lines else None

    def prepare(self) -> None:
        """Make the object file now."""
        _ = self._object

    def lines(self, symbol: str) -> list[tuple[Piece, int]] | None:
        """The size of each piece of the function's assembly."""
        return self._lines.get(symbol) if self._object.symbols else None

    @property
    @memoized
    def assembly(self) -> str:
        """The whole module's, from a run that has been made already if there is one."""
        compile_ = self._compile
        with suppress_refusal(self._refusal):
            if compile_.reference and compile_.is_unchanged and (own := compile_.reference.run.result()).ok:
                return decode(own.stdout)
            if compile_.options.splices or compile_.program.module is not None:
                return decode(module_output.by_backend(compile_))
            return decode(self._module.completed()[1].stdout)
        return ""

    @property
    @memoized
    def _object(self) -> objects.ObjectFile:
        """The whole module is compiled, since a jump to a neighbour may be shorter than one to a stub."""
        while True:
            compile_, program, failing = self._compile, self._compile.program, set(self._module.failing)
            if failing:
                data = program.ir.without(failing).encode(errors="surrogateescape")
                compile_ = replace(compile_, program=replace(program, data=data))
            with suppress_refusal(self._refusal):
                return objects.read(module_output.by_backend(compile_, as_object=True))
            # The compile stops early or fails, or the target writes only assembly.
            if not flags.early_ends(compile_.all_flags):
                self._module.completed()  # It finds the other functions that fail.
            if self._module.failing == failing:
                return objects.read(b"")

    @property
    @memoized
    def _elf_sizes(self) -> dict[str, int]:
        return {name: each.size for name, each in self._object.symbols.items() if each.size}

    def _bodies(self) -> Iterator[tuple[str, Body]]:
        """With the line numbers of the module."""
        text, at, line = self.assembly, 0, 0
        for symbol, own in assembly.by_function(text, self._compile.program.functions).items():
            if (start := text.find(own, at)) >= 0 and (body := body_of(own, symbol)):
                line, at = line + text.count("\n", at, start), start
                pieces = [Piece(each.line + line, each.end + line, each.text) for each in body.pieces]
                yield symbol, Body(body.label, body.line + line, pieces)

    def _labelled(self, bodies: dict[str, Body]) -> objects.ObjectFile:
        compile_, lines = self._compile, self.assembly.split("\n")
        # On Mach-O a symbol's own label would cut the function in two, and lengthen the jumps across it.
        label = "Lmirlab{0}:\n{1}{0} = Lmirlab{0}\n" if self._object.format == "Mach-O" else "{1}{0}:\n"
        for number in {n for body in bodies.values() for each in body.pieces for n in (each.line, each.end)}:
            lines[number] = label.format(number, _MARK) + lines[number]
        with suppress_refusal():
            command = assembler(compile_, next(iter(compile_.program.functions), ""))
            data = "\n".join(lines).encode(errors="surrogateescape")
            environment = compile_.engine.environment
            if (result := process.run(command, data, timeout=environment.timeout, cwd=environment.cwd)).ok:
                return objects.read(result.stdout)
        return objects.read(b"")

    @property
    @memoized
    def _lines(self) -> dict[str, list[tuple[Piece, int]]]:
        bodies = dict(self._bodies())
        labelled, names = self._labelled(bodies), [body.label for body in bodies.values()]
        real, again = self._object.extents(names), labelled.extents(names)
        found = {}
        for symbol, body in bodies.items():
            code = real.get(body.label)
            if code is None or len(again.get(body.label, b"")) != len(code):
                continue
            sizes = _sizes(body, labelled)
            is_whole = sizes and self._elf_sizes.get(body.label) in (None, sum(sizes))
            if is_whole and _agree(sizes, code, again[body.label]):
                found[symbol] = list(zip(body.pieces, sizes, strict=True))
        return found


def _sizes(body: Body, labelled: objects.ObjectFile) -> list[int]:
    """Empty unless the pieces follow each other without a gap."""
    section, at, _ = labelled.symbols[body.label]
    sizes = []
    for piece in body.pieces:
        start, end = (labelled.symbols.get(f"{_MARK}{n}") for n in (piece.line, piece.end))
        if not start or not end or (start.section == section and start.offset != at):
            return []
        # A kernel's descriptor, or inline assembly, may write to another section.
        sizes.append(end.offset - at if start.section == end.section == section else 0)
        at += sizes[-1]
    return sizes


def _agree(sizes: list[int], real: bytes, again: bytes) -> bool:
    """One piece may have another encoding of the same length, so long as its neighbours are in their places."""
    at, differs = 0, []
    for size in filter(None, sizes):
        differs.append(real[at : at + size] != again[at : at + size])
        at += size
    return not any(first and second for first, second in pairwise(differs))


@memoized
def machine_code(module: ModuleRuns) -> MachineCode:
    """One for a module, whichever of its batches asks."""
    return MachineCode(module)
