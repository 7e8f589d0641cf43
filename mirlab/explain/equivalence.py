"""Whether two functions from different runs of llc hold the same code, and where they do not.

Numbers of vregs and blocks never count. Nor do liveness flags, live-in lists, branch probabilities, debug
information, or what a memory operand says of the IR: all of these are printed differently by each version.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from mirlab.diff.forms import LIVENESS_FLAGS
from mirlab.diff.matching import spans
from mirlab.diff.sequences import Pair, common, in_order
from mirlab.mir.model import Instruction, MachineFunction, per_function
from mirlab.mir.operands import BlockRef, MemoryOperand, Register, RegMask, Verbatim

# A compile that stops early gives its temporary labels no names at all.
_COUNTER = re.compile(r"(?<=!)\d+|[.L$_]*tmp\d+")
_REGMASK = re.compile(r"<regmask [^>]*>")
_BLOCK = re.compile(r"%bb\.\d+")
_DATA = re.compile(r"\s*(cp#\d+: .*?)(?:, align=\d+)?$|\s*(%jump-table\.\d+:.*)|\s*(fi#-?\d+: size=\d+)")


class _Line(NamedTuple):
    opcode: str
    template: str
    """The code, with each vreg and block left blank."""
    names: tuple[str, ...]
    """What fills the blanks."""
    mask: str = ""
    position: int = -1
    text: str = ""
    """Of a line that is not an instruction."""


def _access(memory: MemoryOperand, is_generic: bool) -> str:
    """Only what changes behaviour. A selected opcode implies its size."""
    numbers = [int(n) for n in re.findall(r"(?<![p\d])\d+", memory.size)] if is_generic else []
    size = prod(numbers) if memory.size.isdigit() else -(-prod(numbers) // 8) if numbers else 8
    return f"{'volatile' * ('volatile' in memory.flags)}{memory.ordering or ''}{size if is_generic else ''}"


def _accesses(instruction: Instruction) -> str:
    return "".join(_access(memory, instruction.opcode.startswith("G_")) for memory in instruction.memory)


@lru_cache(maxsize=1 << 16)
def _line(instruction: Instruction) -> _Line:
    words, names, mask = [*sorted(instruction.flags), instruction.opcode], [], ""
    for operand in instruction.operands:
        if type(operand) is Register:
            words += [flag for flag in operand.flags if flag not in LIVENESS_FLAGS]
            name = "%" if operand.is_virtual else operand.name
            words.append(f"{name}.{operand.subreg}{'=' * operand.is_def}{'?' * operand.is_implicit}")
            if operand.is_virtual:
                names.append(operand.name)
                words += [f"{operand.constraint}({operand.type})"] * operand.is_def
        elif type(operand) is BlockRef:
            words.append(f"{operand.target_flags}%bb")
            names.append(f"%bb.{operand.number}")
        elif type(operand) is RegMask:
            mask = operand.text
        elif type(operand) is Verbatim and operand.kind == "stack":
            words.append(".".join(operand.text.split(".")[:2]))  # Without the IR's name for it.
        elif type(operand) is Verbatim and (operand.kind == "metadata" or "mcsymbol" in operand.text):
            words.append(_COUNTER.sub("", operand.text))
        else:
            words.append(str(operand))
    words += [_accesses(instruction), "{" * instruction.in_bundle]
    return _Line(instruction.opcode, " ".join(words), tuple(names), mask)


@per_function
def _blocks(function: MachineFunction) -> list[list[_Line]]:
    code = function.instructions
    return [
        [_line(code[p])._replace(position=p) for p in span if not code[p].is_debug]
        for span in spans(function)
    ]


@per_function
def _data(function: MachineFunction) -> list[_Line]:
    """Constants, jump tables and the sizes of frame objects."""
    texts = [found[found.lastindex or 0] for line in function.preamble if (found := _DATA.match(line))]
    return [_Line(t.partition(":")[0], _BLOCK.sub("%bb", t), tuple(_BLOCK.findall(t)), text=t) for t in texts]


@per_function
def _signature(function: MachineFunction) -> Hashable:
    numbers = {f"%bb.{block.number}": index for index, block in enumerate(function.blocks)}

    def numbered(lines: list[_Line]) -> Hashable:
        return tuple([(x.template, *[numbers.setdefault(n, len(numbers)) for n in x.names]) for x in lines])

    edges = [frozenset(numbers.get(f"%bb.{n}") for n in block.successors) for block in function.blocks]
    return tuple(edges), *map(numbered, (*_blocks(function), _data(function)))


def same_code(a: MachineFunction, b: MachineFunction, *, masks: bool) -> bool:
    """With `masks`, regmasks count. A new version lists new registers in a mask that means what it did."""

    def regmasks(function: MachineFunction) -> list[str]:
        return [line.mask for block in _blocks(function) for line in block if line.mask and masks]

    return _signature(a) == _signature(b) and regmasks(a) == regmasks(b)


@dataclass(frozen=True, slots=True)
class Row:
    """One line of two functions side by side. A side is empty where it has nothing to show."""

    a: str
    b: str
    differs: bool
    is_heading: bool = False
    positions: Pair = (-1, -1)

    @property
    def brief(self) -> tuple[str, str]:
        """Both sides, without the long list of a regmask unless that is what differs."""
        if self.differs and len({*_REGMASK.findall(self.a + self.b)}) > 1:
            return self.a, self.b
        return _REGMASK.sub("<regmask>", self.a), _REGMASK.sub("<regmask>", self.b)


def _filled(pairs: Sequence[Pair], left: int, right: int) -> Iterator[tuple[range, range, Pair | None]]:
    """Each run of unpaired indexes on both sides, with the pair that ends it."""
    i = j = 0
    for x, y in pairs:
        yield range(i, x), range(j, y), (x, y)
        i, j = x + 1, y + 1
    yield range(i, left), range(j, right), None


def _pair_lines(a: list[_Line], b: list[_Line]) -> list[Pair]:
    """Like code first, then like opcodes, then whatever stands opposite. -1 is a missing side."""
    rows: list[Pair] = []
    for left, right, end in _filled(common(*([x.template for x in s] for s in (a, b))), len(a), len(b)):
        alike = common([a[i].opcode for i in left], [b[j].opcode for j in right])
        for xs, ys, pair in _filled(alike, len(left), len(right)):
            both = min(len(xs), len(ys))
            rows += [(left[x], right[y]) for x, y in zip(xs, ys, strict=False)]
            rows += [(left[x], -1) for x in xs[both:]] + [(-1, right[y]) for y in ys[both:]]
            rows += [(left[pair[0]], right[pair[1]])] if pair else []
        rows += [end] if end else []
    return rows


def _pair_blocks(a: MachineFunction, b: MachineFunction) -> dict[int, int]:
    """By their code and IR block, then by either alone, then in the order that they come."""
    sides = [
        [
            (tuple(x.template for x in lines), block.ir_block)
            for block, lines in zip(f.blocks, _blocks(f), strict=True)
        ]
        for f in (a, b)
    ]
    paired: dict[int, int] = {}
    for part in (slice(0, 2), slice(1, 2), slice(0, 1), slice(0, 0)):
        offered = defaultdict(list)
        for j in sorted(set(range(len(b.blocks))) - set(paired.values())):
            offered[sides[1][j][part]].append(j)
        for i, key in enumerate(sides[0]):
            if i not in paired and (others := offered.get(key[part])):
                paired[i] = others.pop(0)
    return paired


def _shown(instruction: Instruction, with_memory: bool) -> str:
    return replace(instruction, memory=instruction.memory if with_memory else (), attachments=()).text


class SideBySide:
    """In the layout of `a`, with the blocks that only `b` has at the end."""

    def __init__(self, a: MachineFunction, b: MachineFunction, *, masks: bool) -> None:
        self._a, self._b, self._masks = a, b, masks
        paired = _pair_blocks(a, b)
        self._in_place = set(in_order(sorted(paired.items())))
        self.renamed = {f"%bb.{a.blocks[i].number}": f"%bb.{b.blocks[j].number}" for i, j in paired.items()}
        """The vregs and blocks of `a`, as `b` numbers them."""
        order = [(i, paired.get(i, -1)) for i in range(len(a.blocks))]
        order += [(-1, j) for j in sorted(set(range(len(b.blocks))) - set(paired.values()))]
        left, right = [*_blocks(a), []], [*_blocks(b), []]
        blocks = {(i, j): self._lines(left[i], right[j]) for i, j in order}
        self._learn_names([pair for lines in blocks.values() for pair in lines])
        self.rows: list[Row] = []
        for (i, j), lines in blocks.items():
            self.rows += [self._heading(i, j), *(self._row(x, y) for x, y in lines)]
        data = [self._data_row(x, y) for x, y in self._lines(_data(a), _data(b))]
        if any(row.differs for row in data):
            self.rows += [Row("frame and constants:", "frame and constants:", False, True), *data]

    @staticmethod
    def _lines(a: list[_Line], b: list[_Line]) -> list[tuple[_Line | None, _Line | None]]:
        return [(a[i] if i >= 0 else None, b[j] if j >= 0 else None) for i, j in _pair_lines(a, b)]

    def _learn_names(self, pairs: list[tuple[_Line | None, _Line | None]]) -> None:
        taken = set(self.renamed.values())
        for exact in (True, False):
            for x, y in pairs:
                if x and y and (x.template == y.template if exact else x.opcode == y.opcode):
                    for old, new in zip(x.names, y.names, strict=False):
                        if old not in self.renamed and new not in taken:
                            self.renamed[old] = new
                            taken.add(new)

    def _differ(self, x: _Line | None, y: _Line | None) -> bool:
        if not x or not y or (self._masks and x.mask != y.mask):
            return True
        return x.template != y.template or tuple(map(self.renamed.get, x.names)) != y.names

    def _heading(self, i: int, j: int) -> Row:
        x, y = self._a.blocks[i] if i >= 0 else None, self._b.blocks[j] if j >= 0 else None
        texts = [f"{block.label}:" if block else "" for block in (x, y)]
        if not x or not y:
            return Row(texts[0], texts[1], True, True)
        if {self.renamed.get(f"%bb.{n}") for n in x.successors} != {f"%bb.{n}" for n in y.successors}:
            edges = [" ".join(f"%bb.{n}" for n in block.successors) or "none" for block in (x, y)]
            return Row(
                f"{texts[0]} ; successors {edges[0]}", f"{texts[1]} ; successors {edges[1]}", True, True
            )
        if (i, j) not in self._in_place:
            return Row(
                f"{texts[0]} ; {i + 1} in the layout", f"{texts[1]} ; {j + 1} in the layout", True, True
            )
        return Row(texts[0], texts[1], False, True)

    def _row(self, x: _Line | None, y: _Line | None) -> Row:
        old = self._a.instructions[x.position] if x else None
        new = self._b.instructions[y.position] if y else None
        with_memory = bool(old and new and old.opcode == new.opcode and _accesses(old) != _accesses(new))
        positions = x.position if x else -1, y.position if y else -1
        texts = [_shown(instruction, with_memory) if instruction else "" for instruction in (old, new)]
        return Row(texts[0], texts[1], self._differ(x, y), False, positions)

    def _data_row(self, x: _Line | None, y: _Line | None) -> Row:
        return Row(x.text if x else "", y.text if y else "", self._differ(x, y))
