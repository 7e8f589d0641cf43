"""Implicit operands that an instruction lists more than once, and the pass that repeated them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from mirlab.explain.kinship import kinship
from mirlab.explain.links import INFERRED, INPUT, Place, changes, first_seen, sighting
from mirlab.history.history import History, Step, per_history
from mirlab.mir.model import Instruction
from mirlab.mir.operands import NO_REGISTER


@dataclass(slots=True)
class Repeat:
    place: Place
    introduced_by: str
    evidence: str
    removed_by: str | None = None


def surplus(instruction: Instruction) -> Counter[tuple[str, bool]]:
    """How many times too often each register is listed, as a definition (True) or as a use."""
    listed = [
        (r.spelling, r.is_def) for r in instruction.registers if r.is_implicit and r.name != NO_REGISTER
    ]
    distinct = set(listed)
    return Counter(listed) - Counter(distinct) if len(distinct) < len(listed) else Counter()


@per_history
def repeats(history: History) -> list[Repeat]:
    """An instruction comes again only if a later pass repeats more of its operands."""
    found = [Repeat(place, INPUT, claim) for place, claim in first_seen(history, surplus)]
    alive = {repeat.place.position: [repeat] for repeat in found}
    for step in changes(history):
        old, new, diff = step.before.instructions, step.after.instructions, step.diff
        survivors = {}
        for a, chain in alive.items():
            if (b := diff._forward[a]) >= 0 and surplus(new[b]):
                survivors[b] = chain
            else:
                for repeat in chain:
                    repeat.removed_by = step.name
        for b, a in enumerate(diff._backward):
            if (a < 0 or old[a] is not new[b]) and (extra := surplus(new[b])):  # noqa: SIM102
                if a < 0 or extra.total() > surplus(old[a]).total():
                    found.append(_introduced(step, b, alive))
                    survivors.setdefault(b, []).append(found[-1])
        alive = survivors
    return found


def _introduced(step: Step, b: int, alive: dict[int, list[Repeat]]) -> Repeat:
    """A pass that only duplicates an instruction is not to blame for its operands."""
    original = kinship(step).duplicated.get(b, -1) if alive else -1
    if original in alive:
        return Repeat(Place(step.index, b), alive[original][-1].introduced_by, INFERRED)
    return Repeat(Place(step.index, b), step.name, sighting(step, b))
