"""Which instruction each line of a function's assembly came from, and which operand each register in it."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from mirlab.capture.assembly import instructions, numbered_lines
from mirlab.diffing import common, gaps, grouped
from mirlab.mir import Instruction, MachineFunction, Register
from mirlab.target.facts import Facts, facts_for

_BLOCK = re.compile(r"(?:\.?L|\$)\.*BB\d+_(\d+):|\S+ %bb\.(\d+):")
_WORD = re.compile(r"[%$]?\w+")
_SILENT = re.compile(r"BUNDLE|DBG_|CFI_INSTRUCTION|IMPLICIT_DEF|KILL|\w*_LABEL|LIFETIME_|MEMBARRIER|SEH_")


class Source(NamedTuple):
    position: int
    """-1 where it is not known."""
    registers: dict[str, list[tuple[str, int]]]
    """For each word that names a register, each time it occurs: the register, and its operand or else -1."""


class _Said(NamedTuple):
    """An instruction or a line, as far as the two can be compared."""

    place: int
    mnemonic: str
    registers: frozenset[str]


_KEYS: tuple[Callable[[_Said], Hashable], ...] = (
    lambda each: each[1:],
    lambda each: each.registers,
    lambda each: each.mnemonic,
)
"""The strongest evidence first. An alias changes the mnemonic, and a pseudo has none."""


def _paired(code: Sequence[_Said], lines: Sequence[_Said], depth: int = 0) -> Iterator[tuple[int, int]]:
    if len(code) in (1, len(lines)):
        yield from ((line.place, code[n % len(code)].place) for n, line in enumerate(lines))
    elif code and depth < len(_KEYS):
        pairs = common(list(map(_KEYS[depth], code)), list(map(_KEYS[depth], lines)))
        yield from ((lines[b].place, code[a].place) for a, b in pairs)
        for a, b in gaps(pairs, range(len(code)), range(len(lines))):
            yield from _paired(code[a.start : a.stop], lines[b.start : b.stop], depth + 1)


def _spelled(instruction: Instruction, facts: Facts) -> list[tuple[str, str, int]]:
    """The spelling, name and index of each explicit register, in the order that assembly writes them."""
    order = [int(n) for n in re.findall(r"\{(\d+)", facts.form(instruction.opcode))]
    found = [
        (facts.spelling(each.name), each.name, index)
        for index, each in enumerate(instruction.operands)
        if type(each) is Register and each.is_physical and not each.is_implicit
    ]
    return sorted(found, key=lambda each: order.index(each[2]) if each[2] in order else len(order))


def _registers(
    words: list[str], operands: list[tuple[str, str, int]], facts: Facts
) -> Iterator[tuple[str, list[tuple[str, int]]]]:
    unseen = [each for each in operands if each[0] not in words]
    for word in dict.fromkeys(words):
        own = [each for each in operands if each[0] == word]
        if not own and word not in facts.by_spelling and re.fullmatch(r"[a-z]\d+", word):
            # AArch64 writes $q3 as v3 where it has lanes.
            own = [each for each in unseen if each[0][1:] == word[1:]]
        if len(own) == words.count(word):
            yield word, [each[1:] for each in own]
        elif (own or word in facts.by_spelling) and not word.isdigit():  # On PowerPC 3 may be $r3, or just 3.
            yield word, [(own[0][1] if own else facts.by_spelling[word], -1)]


def is_emitted(instruction: Instruction, facts: Facts | None) -> bool:
    opcode = facts.opcode(instruction.opcode) if facts else None
    return not (_SILENT.match(instruction.opcode) or (opcode and "meta" in opcode.flags))


def block_starts(assembly: str) -> dict[int, int]:
    """The number of the block that each line starts, by its label or the comment that stands for one."""
    labels = enumerate(map(_BLOCK.match, assembly.split("\n")))
    return {line: int(label[1] or label[2]) for line, label in labels if label}


def emitted(function: MachineFunction, assembly: str) -> dict[int, Source]:
    """By line, from 0. `function` is the code after the last pass. Nothing in assembly says this, so it is inferred."""
    facts = facts_for(function.target)
    known = facts.by_spelling if facts else {}
    words: dict[int, list[str]] = {}
    starts, lines = [0], []
    for number, line in numbered_lines(assembly):
        if (label := _BLOCK.match(line)) and (
            span := function.span_of.get(int(label[1] or label[2]))
        ) is not None:
            starts.append(span.start)
        for text in instructions(line):
            mnemonic = text.split()[0]
            words[number] = _WORD.findall(text[len(mnemonic) :])
            lines.append((len(starts) - 1, _Said(number, mnemonic, frozenset(words[number] & known.keys()))))

    def said(position: int) -> Iterator[_Said]:
        each = function.instructions[position]
        if is_emitted(each, facts):
            names = {spelling for spelling, _, _ in _spelled(each, facts)} if facts else set()
            form = facts.form(each.opcode) if facts else ""
            yield _Said(position, form.partition(" ")[0], frozenset(names & known.keys()))

    positions: dict[int, int] = {}
    ends = [*starts[1:], len(function.instructions)]
    for group in grouped(lines, lambda each: each[0]).values():
        stretch = range(starts[group[0][0]], ends[group[0][0]])
        positions.update(_paired([each for p in stretch for each in said(p)], [line for _, line in group]))
    found = {}
    for number, own in words.items():
        position = positions.get(number, -1)
        operands = _spelled(function.instructions[position], facts) if facts and position >= 0 else []
        found[number] = Source(position, dict(_registers(own, operands, facts)) if facts else {})
    return found
