"""Every COPY, from the pass that made it to the pass that ended it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cache

from mirlab.explain.copy_endings import Ending, Endings
from mirlab.explain.links import INFERRED, OBSERVED, Place, changes, evidence, first_seen, sighting, weakest
from mirlab.history.history import History, Step, per_history
from mirlab.mir.model import MachineFunction
from mirlab.mir.operands import Register
from mirlab.target.facts import Facts, facts_for


@dataclass(slots=True)
class Copy:
    born: Place
    last: Place
    """Where it was last seen."""
    evidence: str
    ending: Ending = Ending("pending")  # noqa: RUF009
    pass_name: str | None = None


@per_history
def copies(history: History) -> list[Copy]:
    """In order of creation."""
    given = first_seen(history, lambda instruction: instruction.is_copy)
    found = [Copy(place, place, claim) for place, claim in given]
    alive = {copy.born.position: copy for copy in found}
    for step in changes(history):
        alive = _advance(step, alive)
        for b, instruction in enumerate(step.after.instructions):
            if instruction.is_copy and b not in alive:
                place = Place(step.index, b)
                alive[b] = Copy(place, place, sighting(step, b))
                found.append(alive[b])
    for position, copy in alive.items():
        copy.last = Place(len(history) - 1, position)
    return found


def _advance(step: Step, alive: dict[int, Copy]) -> dict[int, Copy]:
    """End the copies that this step ended, and give the others by their new positions."""
    endings, forward, survivors = Endings(step), step.diff._forward, {}
    old, new = step.before.instructions, step.after.instructions
    standing = {i.address for i in new if i.opcode == "COPY"}
    for a, copy in alive.items():
        b = forward[a]
        ending = None if b >= 0 and old[a] is new[b] else endings.of(a)
        if ending is None:
            survivors[b] = copy
            copy.evidence = weakest(copy.evidence, evidence(step, a, b))
            continue
        # A COPY at the same address may be this one, missed by the diff, or a new one in its memory.
        seen = step._certain and not step.is_python and (ending.via or old[a].address not in standing)
        copy.evidence = weakest(copy.evidence, ending.evidence, OBSERVED if seen else INFERRED)
        copy.ending, copy.pass_name, copy.last = ending, step.name, Place(step.index, a, "before")
    return survivors


def class_of(function: MachineFunction, register: Register) -> str | None:
    """A vreg's class or bank. Of a physical register's many classes, the one most opcodes write."""
    if register.is_virtual:
        constraint = function.vregs[register.name].constraint
        return None if constraint == "_" else constraint
    facts = facts_for(function.target)
    return _usual_classes(facts).get(register.name) if facts else None


@cache
def _usual_classes(facts: Facts) -> dict[str, str]:
    shapes, classes = facts._data["shapes"], list(facts.classes.values())
    results = [shape["classes"][: shape["results"]] for shape in shapes]
    demand = Counter(n for shape in facts._data["opcodes"].values() for n in results[shape])
    ranked = sorted(range(len(classes)), key=lambda n: (demand[n], -n))
    return {register: classes[n].name for n in ranked for register in classes[n].members}
