"""SystemZ's Mux pseudos, which stand for a low-word or a high-word instruction until registers are known."""

from __future__ import annotations

import re
from dataclasses import dataclass

from mirlab.explain.expansion import expansions
from mirlab.explain.links import INFERRED, Place, changes, evidence, first_seen, sighting, weakest
from mirlab.history.history import History, Step, per_history
from mirlab.mir.model import Instruction

_WORD = re.compile(r"\$r\d+([lh])")
_EXPANDERS = ("systemz-post-rewrite", "postrapseudos", "systemz-expand-pseudo", "finalize-isel")


@dataclass(slots=True)
class Mux:
    born: Place
    last: Place
    evidence: str
    outcome: str = "pending"
    """`expanded`, `replaced` by some other pass, `erased` or `pending`."""
    pass_name: str | None = None
    became: tuple[Instruction, ...] = ()


def _is_mux(instruction: Instruction) -> bool:
    return "Mux" in instruction.opcode


def words(instruction: Instruction) -> str | None:
    """`low`, `high` or `mixed`, by the 32-bit registers among its operands."""
    halves = {m[1] for r in instruction.registers if not r.is_implicit and (m := _WORD.fullmatch(r.name))}
    return None if not halves else "mixed" if len(halves) > 1 else "low" if "l" in halves else "high"


@per_history
def muxes(history: History) -> list[Mux]:
    found = [Mux(place, place, claim) for place, claim in first_seen(history, _is_mux)]
    alive = {mux.born.position: mux for mux in found}
    for step in changes(history):
        alive = _advance(step, alive)
        for b, instruction in enumerate(step.after.instructions):
            if _is_mux(instruction) and b not in alive:
                alive[b] = Mux(Place(step.index, b), Place(step.index, b), sighting(step, b))
                found.append(alive[b])
    for position, mux in alive.items():
        mux.last = Place(len(history) - 1, position)
    return found


def _advance(step: Step, alive: dict[int, Mux]) -> dict[int, Mux]:
    new, survivors = step.after.instructions, {}
    expands = step.name in _EXPANDERS or not step._certain
    expanded = expansions(step) if alive and expands else {}
    for a, mux in alive.items():
        b = step.diff._forward[a]
        mux.evidence = weakest(mux.evidence, evidence(step, a, b))
        if b >= 0 and _is_mux(new[b]):
            survivors[b] = mux
            continue
        mux.became = tuple(new[p] for p in expanded.get(a, [b] if b >= 0 else []))
        mux.outcome = "erased" if not mux.became else "expanded" if expands else "replaced"
        mux.pass_name, mux.last = step.name, Place(step.index, a, "before")
        if mux.became and (b < 0 or len(mux.became) > 1):
            mux.evidence = INFERRED
    return survivors
