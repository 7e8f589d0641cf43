"""Every COPY, from the pass that made it to the pass that ended it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from mirlab.explain.copies.endings import Ending, Endings
from mirlab.history import INFERRED, OBSERVED, History, Link, Place, Step, lifetimes, weakest
from mirlab.mir import MachineFunction, Register
from mirlab.mir.code import opcodes, texts
from mirlab.runtime.memo import memoized
from mirlab.target.facts import facts_for


@dataclass(slots=True)
class Copy:
    copy: str
    src: str
    dst: str
    src_class: str | None
    dst_class: str | None
    created_by: str
    outcome: str
    pass_name: str | None
    lowered_to: str
    reason: str | None
    via: str | None
    last_seen: str
    became: str
    detail: str | None
    evidence: str
    place: Place
    """Where it was last seen."""


def copies(history: History) -> list[Copy]:
    """One row for each COPY, as it was created, with the pass that ended it and how."""
    return list(by_birth(history).values())


@memoized
def by_birth(history: History) -> dict[Place, Copy]:
    endings = cache(Endings)

    @cache
    def standing(step: Step) -> set[int | None]:
        return {i.address for i in step.after.instructions if i.opcode == "COPY"}

    def ending(link: Link) -> Ending | None:
        step, a, b, _ = link
        untouched = b >= 0 and step.before.instructions[a] is step.after.instructions[b]
        return None if untouched else endings(step).of(a)

    found = {}
    for life in lifetimes(history, lambda instruction: instruction.is_copy, ending):
        first, last = life.born.instruction(history), life.last.instruction(history)
        end, claim = (life.end and ending(life.end)) or Ending("pending"), life.evidence
        if life.end:
            # A COPY at the same address may be this one, missed by the diff, or a new one in its memory.
            seen = life.end.step.is_observed and (end.via or last.address not in standing(life.end.step))
            claim = weakest(claim, end.evidence, OBSERVED if seen else INFERRED)
        function, (dst, src) = life.born.function(history), first.registers[:2]
        found[life.born] = Copy(
            copy=first.text, src=src.spelling, dst=dst.spelling, created_by=life.born.maker(history),
            src_class=_class_of(function, src), dst_class=_class_of(function, dst),
            outcome=end.outcome, reason=end.reason, via=end.via, detail=end.detail, became=texts(end.became),
            lowered_to=opcodes(end.became) if end.outcome in ("lowered", "illegal") else "",
            pass_name=life.end.step.name if life.end else None, last_seen=last.text, evidence=claim, place=life.last,
        )  # fmt: skip
    return found


def _class_of(function: MachineFunction, register: Register) -> str | None:
    """A vreg's class or bank, or a physical register's usual class."""
    if register.is_virtual:
        constraint = function.vregs[register.name].constraint
        return None if constraint == "_" else constraint
    facts = facts_for(function.target)
    return facts.usual_classes.get(register.name) if facts else None
