"""Walking a history from snapshot to snapshot, and how sure each link is."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from mirlab.diff.forms import form
from mirlab.history.history import History, Step
from mirlab.mir.model import Instruction, MachineFunction, per_function

OBSERVED, INFERRED = "observed", "inferred"
INPUT = "input"
"""Stands in for the pass that made what the first snapshot already holds."""


class Place(NamedTuple):
    """An instruction in one snapshot of a history."""

    step: int
    position: int
    side: str = "after"

    def function(self, history: History) -> MachineFunction:
        return history[self.step].before if self.side == "before" else history[self.step].after

    def instruction(self, history: History) -> Instruction:
        return self.function(history).instructions[self.position]

    def maker(self, history: History) -> str:
        """The pass that put a newly seen instruction here."""
        return INPUT if self.side == "before" else history[self.step].name

    @property
    def next_step(self) -> int:
        """The first step that starts from this snapshot."""
        return self.step + (self.side == "after")


def changes(history: History) -> list[Step]:
    """The steps that changed something. Across all others, every position stays as it is."""
    return [step for step in history if step.changed]


def first_seen(history: History, wanted: Callable[[Instruction], object]) -> list[tuple[Place, str]]:
    """The instructions of interest that were there before any pass, each with its evidence."""
    given = history[0].before.instructions if history else ()
    return [
        (Place(0, position, "before"), INFERRED if instruction.address is None else OBSERVED)
        for position, instruction in enumerate(given)
        if wanted(instruction)
    ]


@per_function
def _addresses(function: MachineFunction) -> frozenset[int | None]:
    return frozenset([instruction.address for instruction in function.instructions])


def evidence(step: Step, before: int, after: int) -> str:
    """Whether addresses show that one position became the other. -1 stands for nothing.

    llc reuses the address of an erased instruction, so a link needs more in common than that.
    """
    if not step._certain or step.is_python:
        return INFERRED
    if before < 0 or after < 0:
        own, other = (step.after, step.before) if before < 0 else (step.before, step.after)
        address = own.instructions[max(before, after)].address
        return OBSERVED if address is not None and address not in _addresses(other) else INFERRED
    old, new = step.before.instructions[before], step.after.instructions[after]
    alike = old.opcode == new.opcode or form(old).tokens[:1] == form(new).tokens[:1]
    return OBSERVED if old.address is not None and old.address == new.address and alike else INFERRED


def sighting(step: Step, after: int) -> str:
    """The evidence that a state first seen at this position is the work of this step."""
    known = step._certain and not step.is_python and step.after.instructions[after].address is not None
    return OBSERVED if known else INFERRED


def weakest(*claims: str) -> str:
    return INFERRED if INFERRED in claims else OBSERVED
