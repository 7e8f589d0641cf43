"""What a function costs at each point of its pipeline."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from mirlab.analysis.pressure import main_sets, pressure
from mirlab.analysis.registers import why_no_registers
from mirlab.explain.allocation.budget import budget
from mirlab.explain.allocation.slots import accesses, touched
from mirlab.explain.costs.spill_code import spill_code
from mirlab.explain.emitted import is_emitted
from mirlab.history import History, catalog
from mirlab.mir import MachineFunction
from mirlab.runtime.memo import memoized
from mirlab.target.facts import facts_for

if TYPE_CHECKING:
    from mirlab.explain.compare import Comparison

_COPIES = {"COPY", "PHI", "G_PHI", "SUBREG_TO_REG", "INSERT_SUBREG", "EXTRACT_SUBREG", "REG_SEQUENCE"}


class Cost(NamedTuple):
    instructions: int
    """Without debug instructions, labels and the like."""
    pressure: int | None
    """The peak of the kind of register that is scarcest. None without target facts, or where there are no vregs."""
    spills: int
    """Spills and reloads together."""
    operations: int
    """`instructions` without the copies of vregs, most of which never become code."""


def instruction_count(function: MachineFunction) -> int:
    facts = facts_for(function.target)
    return sum(is_emitted(each, facts) for each in function.instructions)


def _virtual_copies(function: MachineFunction) -> int:
    copies = (each for each in function.instructions if each.opcode in _COPIES)
    return sum(any(r.is_virtual for r in each.registers) for each in copies)


def _peak_pressure(history: History, function: MachineFunction) -> int | None:
    if not facts_for(function.target) or why_no_registers(function.target):
        return None
    if not any(r.is_virtual for each in function.instructions for r in each.defs):
        return None
    file = budget(history, function)
    sets = [pressure(function, file)[name] for name in main_sets(function, file)]
    # A set of one register, such as the flags, is always full and says nothing.
    roomy = (each for each in sets if each.limit > 1)
    scarcest = max(roomy, key=lambda each: each.peak / each.limit, default=None)
    return scarcest.peak if scarcest else None


@memoized
def costs(history: History) -> list[Cost]:
    """The cost after each step, by the step's index."""
    found: list[Cost] = []
    slots: set[str] = set()
    for step in history:
        if found and not step.changed:
            found.append(found[-1])
            continue
        function, facts = step.after, facts_for(step.after.target)
        if step.name in catalog.ALLOCATORS:
            slots.update(each.slot for each in accesses(step.before, function))
        code = (each for each in function.instructions if slots and not each.is_bundle)
        spills = sum(place in slots for each in code for place, _ in touched(each, facts))
        count = instruction_count(function)
        found.append(
            Cost(count, _peak_pressure(history, function), spills, count - _virtual_copies(function))
        )
    # Some targets' spill code stops naming its slot when the frame is laid out.
    frame = next((step.index for step in history if step.name == "prologepilog"), None)
    if frame is not None and (final := spill_code(history)) is not None and found[-1].spills != len(final):
        found[frame:] = [each._replace(spills=len(final)) for each in found[frame:]]
    return found


def along(comparison: Comparison, field: str) -> list[tuple[int | None, int | None]]:
    """One field of both sides' `Cost` after each of the aligned passes."""
    sides = costs(comparison.a), costs(comparison.b)
    found: list[tuple[int | None, int | None]] = []
    values = [None, None]
    for each in comparison.passes:
        for side, step in enumerate(each.steps):
            if step:
                values[side] = getattr(sides[side][step.index], field)
        found.append((values[0], values[1]))
    return found
