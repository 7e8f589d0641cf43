"""One row of the CSE table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from mirlab.history import Place
from mirlab.mir import Instruction


@dataclass(slots=True)
class Decision:
    pass_name: str
    run: int
    vreg: str | None
    """None for an instruction that sets only physical registers, such as a compare, or that was never built."""
    instruction: str
    duplicate_of: str | None
    decision: str
    reason: str
    detail: str
    evidence: str
    block: int
    """-1 if the builder reused an instruction that the same pass made and erased."""
    place: Place


class Reason(NamedTuple):
    name: str
    detail: str


def results(instruction: Instruction) -> list[str]:
    return [r.name for r in instruction.registers if r.is_def and r.is_virtual]


def result(instruction: Instruction) -> str | None:
    return next(iter(results(instruction)), None)
