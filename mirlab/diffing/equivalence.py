"""Whether two functions from different runs of llc hold the same code, and where they do not.

Numbers of vregs and blocks never count. Nor do liveness flags, live-in lists, branch probabilities, debug
information, or what a memory operand says of the IR: all of these are printed differently by each version.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable
from functools import lru_cache
from math import prod
from operator import attrgetter
from typing import NamedTuple

from mirlab.diffing.alignment import Alignment
from mirlab.diffing.forms import LIVENESS_FLAGS
from mirlab.diffing.preambles import save_points
from mirlab.diffing.sequences import Pair, common_by_keys, gaps
from mirlab.mir import Block, Instruction, MachineFunction
from mirlab.mir.ir import with_splats
from mirlab.mir.operands import BlockRef, MemoryOperand, Register, RegMask, Verbatim
from mirlab.runtime.memo import memoized

Ignored = frozenset[str]
IGNORABLE = ("flags", "registers", "alignment")
MASKS = "masks"
"""Ignored across versions, since a new one lists new registers in a regmask that means what it did."""
PROLOGUE = "prologue"
"""Ignored where one side does not tell which block shrink-wrapping chose."""
# A compile that stops early gives its temporary labels no names at all.
_COUNTER = re.compile(r"(?<=!)\d+|[.L$_]*tmp\d+")
_BLOCK = re.compile(r"%bb\.\d+")
_DATA = re.compile(r"\s*(cp#\d+: .*)|\s*(%jump-table\.\d+:.*)")


class ComparedLine(NamedTuple):
    opcode: str
    template: str
    """The code, with each vreg and block left blank."""
    names: tuple[str, ...]
    """What fills the blanks."""
    mask: str = ""
    accesses: str = ""
    position: int = -1
    text: str = ""
    """Of a line that is not an instruction."""


def _access(memory: MemoryOperand, is_generic: bool) -> str:
    """Only what changes behaviour. A selected opcode implies its size."""
    numbers = [int(n) for n in re.findall(r"(?<![p\d])\d+", memory.size)] if is_generic else []
    size = prod(numbers) if memory.size.isdigit() else -(-prod(numbers) // 8) if numbers else 8
    volatile = "volatile" if "volatile" in memory.flags else ""
    return f"{volatile}{memory.ordering or ''}{size if is_generic else ''}"


def _accesses(instruction: Instruction) -> str:
    return "".join(_access(memory, instruction.opcode.startswith("G_")) for memory in instruction.memory)


@lru_cache(maxsize=1 << 16)
def _line(instruction: Instruction, ignore: Ignored) -> ComparedLine:
    flags = [] if "flags" in ignore else sorted(instruction.flags)
    words, names, mask = [*flags, instruction.opcode], [], ""
    for operand in instruction.operands:
        if type(operand) is Register:
            words += [flag for flag in operand.flags if flag not in LIVENESS_FLAGS]
            is_blank = operand.is_virtual or (operand.is_physical and "registers" in ignore)
            name = operand.name[0] if is_blank else operand.name
            role = ("=" if operand.is_def else "") + ("?" if operand.is_implicit else "")
            words.append(f"{name}.{operand.subreg}{role}")
            if operand.is_virtual:
                names.append(operand.name)
                if operand.is_def:
                    words.append(f"{operand.constraint}({operand.type})")
        elif type(operand) is BlockRef:
            words.append(f"{operand.target_flags}%bb")
            names.append(f"%bb.{operand.number}")
        elif type(operand) is RegMask:
            mask = "" if MASKS in ignore else operand.text
        elif type(operand) is Verbatim and operand.kind == "stack":
            words.append(".".join(operand.text.split(".")[:2]))  # Without the IR's name for it.
        elif type(operand) is Verbatim and (operand.kind == "metadata" or "mcsymbol" in operand.text):
            words.append(_COUNTER.sub("", operand.text))
        else:
            words.append(str(operand))
    words += [_accesses(instruction), "{" if instruction.in_bundle else ""]
    return ComparedLine(instruction.opcode, " ".join(words), tuple(names), mask, _accesses(instruction))


@memoized
def _blocks(function: MachineFunction, ignore: Ignored) -> list[list[ComparedLine]]:
    code = function.instructions
    return [
        [_line(code[p], ignore)._replace(position=p) for p in span if not code[p].is_debug]
        for span in function.spans
    ]


def lines(function: MachineFunction, ignore: Ignored) -> dict[int, ComparedLine]:
    """By position, without debug instructions."""
    return {line.position: line for block in _blocks(function, ignore) for line in block}


@memoized
def data(function: MachineFunction, ignore: Ignored) -> list[ComparedLine]:
    """The sizes of frame objects, jump tables, constants, and where the prologue will go."""
    texts = [
        f"fi#{each.index}: size={each.size}, align={each.align}"
        for each in function.frame
        if each.size is not None
    ]
    texts += [
        with_splats(found[found.lastindex or 0]) for line in function.preamble if (found := _DATA.match(line))
    ]
    if PROLOGUE not in ignore:
        texts += [f"prologue: {block}" for block in save_points(function)]
    texts = [re.sub(r", align=\w+$", "", text) for text in texts] if "alignment" in ignore else texts
    return [
        ComparedLine(t.partition(":")[0], _BLOCK.sub("%bb", t), tuple(_BLOCK.findall(t)), text=t)
        for t in texts
    ]


@memoized
def _signature(function: MachineFunction, ignore: Ignored) -> Hashable:
    numbers = {f"%bb.{block.number}": index for index, block in enumerate(function.blocks)}

    def numbered(lines: list[ComparedLine]) -> Hashable:
        return tuple(
            [(x.template, x.mask, *[numbers.setdefault(n, len(numbers)) for n in x.names]) for x in lines]
        )

    edges = [frozenset(numbers.get(f"%bb.{n}") for n in block.successors) for block in function.blocks]
    aligned = tuple(alignment(block, ignore) for block in function.blocks)
    return tuple(edges), aligned, *map(numbered, (*_blocks(function, ignore), data(function, ignore)))


def alignment(block: Block, ignore: Ignored) -> str:
    return "".join(a for a in block.attributes if a.startswith("align ") and "alignment" not in ignore)


def same_code(a: MachineFunction, b: MachineFunction, ignore: Ignored = frozenset()) -> bool:
    return _signature(a, ignore) == _signature(b, ignore)


def paired_lines(a: list[ComparedLine], b: list[ComparedLine]) -> list[Pair]:
    """Like code first, then like opcodes, then whatever stands opposite."""
    whole = range(len(a)), range(len(b))
    keys = [([*map(key, a)], [*map(key, b)]) for key in (attrgetter("template"), attrgetter("opcode"))]
    pairs = common_by_keys(keys, *whole)
    pairs += [pair for gap in gaps(pairs, *whole) for pair in zip(*gap, strict=False)]
    return sorted(pairs)


def align_compiles(a: MachineFunction, b: MachineFunction, ignore: Ignored) -> Alignment:
    """Names and addresses mean nothing across compiles, so only the code pairs them."""
    blocks, forward = _pair_blocks(a, b, ignore), [-1] * len(a.instructions)
    for i, j in blocks.items():
        left, right = _blocks(a, ignore)[i], _blocks(b, ignore)[j]
        for x, y in paired_lines(left, right):
            forward[left[x].position] = right[y].position
    return Alignment(a, b, blocks, forward)


def _pair_blocks(a: MachineFunction, b: MachineFunction, ignore: Ignored) -> dict[int, int]:
    """By their code and IR block, then by either alone, then in the order that they come."""
    sides = [
        [
            (tuple(x.template for x in lines), block.ir_block)
            for block, lines in zip(f.blocks, _blocks(f, ignore), strict=True)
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
