"""Implicit operands that an instruction lists more than once, and the pass that repeated them."""

from __future__ import annotations

from dataclasses import dataclass

from mirlab.analysis.checks.operands import repeated_implicits
from mirlab.history import History
from mirlab.history.tracking import INFERRED, Place, lifetimes, link_to


@dataclass(slots=True)
class Repeat:
    instruction: str
    """The instruction, as it was when the repeat first appeared."""
    opcode: str
    """The instruction's opcode."""
    duplicates: str
    """The registers that are repeated, separated by spaces."""
    operands: str
    """The repeated operands in full, such as `implicit-def $cc`, separated by commas."""
    surplus: int
    """The number of operands that could be removed because they repeat an earlier one."""
    introduced_by: str
    """The pass that added the repeat, or `input` if the first snapshot already holds it. For a duplicated instruction,
    it is the pass that added the repeat to the original."""
    removed_by: str | None
    """The pass that erased the repeat or the instruction. It is missing if no pass did."""
    evidence: str
    """`observed` if llc printed addresses and the step is known to be one pass, and otherwise `inferred`."""
    place: Place
    """The row points at the instruction where the repeat first appears."""


def _surplus(history: History, place: Place) -> int:
    return sum(count - 1 for count in repeated_implicits(place.instruction(history)).values())


def implicit_operands(history: History) -> list[Repeat]:
    """One row for each instruction that lists an implicit operand twice, with the pass that repeated it.

    An instruction gets another row only if a later pass repeats more of its operands.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    found: list[Repeat] = []
    blamed: dict[Place, str] = {}
    """For an instruction as a step finds it, the last pass to have repeated its operands."""

    def add(place: Place, maker: str, claim: str, remover: str | None) -> None:
        i = place.instruction(history)
        operands = repeated_implicits(i)
        registers = " ".join(dict.fromkeys(text.partition(" ")[2] for text in operands))
        what = i.text, i.opcode, registers, ", ".join(operands), _surplus(history, place)
        found.append(Repeat(*what, maker, remover, claim, place))

    for life in lifetimes(history, repeated_implicits):
        born, remover = life.born, life.end.step.name if life.end else None
        # A pass that only duplicates an instruction is not to blame for its operands.
        earlier = born.side == "after" and blamed.get(link_to(history[born.step], born.position).start)
        add(born, earlier or born.maker(history), INFERRED if earlier else born.evidence(history), remover)
        for link in life.links:
            blamed[link.start] = found[-1].introduced_by
            if _surplus(history, link.place) > _surplus(history, link.start):
                add(link.place, link.step.name, link.place.evidence(history), remover)
        blamed[life.last] = found[-1].introduced_by
    return sorted(found, key=lambda row: (row.place.step, row.place.side == "after", row.place.position))
