"""One row of the CSE table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from mirlab.history import Place
from mirlab.mir import Instruction


@dataclass(slots=True)
class Decision:
    pass_name: str
    """`machine-cse`, or the GlobalISel pass whose builder saved the computation."""
    run: int
    """Which run of that pass this is, counting from 1."""
    vreg: str | None
    """The vreg that the instruction defines. It is missing for an instruction that sets only physical registers, such
    as a compare, or that was never built."""
    instruction: str
    """The instruction that repeats a computation."""
    duplicate_of: str | None
    """The vreg that already holds the value, or the earlier instruction if that defines no vreg. It is missing if there
    is no such instruction, as for a folded constant."""
    decision: str
    """`eliminated` if the instruction was erased or never built, `hoisted` if its value is now computed in a common
    dominator, or `kept`."""
    reason: str
    """A short name for the cause of the decision, such as `identical`, `not-dominated` or `unprofitable`."""
    detail: str
    """A sentence that names the instruction or register that is responsible."""
    evidence: str
    """`observed` if the dumps, LLVM's debug text or another run of llc show the reason, and otherwise `inferred`."""
    block: int
    """The number of the instruction's block. It is -1 if the builder reused an instruction that the same pass made and
    erased."""
    place: Place
    """The row points at the instruction. For GlobalISel's builder, it points at the instruction that was reused, if any."""


class Reason(NamedTuple):
    name: str
    detail: str


def results(instruction: Instruction) -> list[str]:
    return [r.name for r in instruction.registers if r.is_def and r.is_virtual]


def result(instruction: Instruction) -> str | None:
    return next(iter(results(instruction)), None)
