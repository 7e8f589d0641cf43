"""The conditions that branches and selects hold as bare numbers."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from mirlab.mir import Immediate, Instruction


class Condition(NamedTuple):
    name: str
    """As assembly spells it."""
    meaning: str


Conditions = Callable[[Instruction], dict[int, Condition]]
"""Finds an instruction's conditions, by operand."""


def table(text: str) -> dict[int, Condition]:
    """From `name meaning; name meaning`, numbered from 0."""
    return {n: Condition(*each.split(maxsplit=1)) for n, each in enumerate(text.split(";"))}


def immediates(instruction: Instruction) -> list[tuple[int, int]]:
    """The index and value of each."""
    return [(k, each.value) for k, each in enumerate(instruction.operands) if type(each) is Immediate]


def by_opcode(opcodes: str, codes: Mapping[int, Condition]) -> Conditions:
    """For a backend in which the condition is the last number of the opcodes that start with a pattern."""
    pattern = re.compile(opcodes)

    def find(instruction: Instruction) -> dict[int, Condition]:
        numbers = immediates(instruction) if pattern.match(instruction.opcode) else []
        return {index: codes[value] for index, value in numbers[-1:] if value in codes}

    return find


ARM_CODES = table(
    "eq equal; ne not equal; hs unsigned ≥; lo unsigned <; mi negative; pl not negative; vs overflow; vc no overflow;"
    "hi unsigned >; ls unsigned ≤; ge signed ≥; lt signed <; gt signed >; le signed ≤; al always"
)
