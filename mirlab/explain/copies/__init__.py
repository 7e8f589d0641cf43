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
    """The COPY, as it was created."""
    src: str
    """The register that the COPY read when it was created, with any subregister index."""
    dst: str
    """The register that the COPY wrote when it was created, with any subregister index."""
    src_class: str | None
    """The class or bank of `src` at that time. For a physical register, it is the one of its classes that most opcodes
    write. It is missing if the vreg has neither, or if the register is not in the target facts."""
    dst_class: str | None
    """The class or bank of `dst`. It is found in the same way, and is missing in the same cases."""
    created_by: str
    """The pass that made the COPY, or `input` if the first snapshot already holds it."""
    outcome: str
    """How the COPY ended: `coalesced`, `erased`, `spilled`, `lowered` to real instructions, `illegal` if those cannot
    take its registers, or `pending` if the history ends first."""
    pass_name: str | None
    """The pass that ended the COPY. It is missing if the outcome is `pending`."""
    lowered_to: str
    """The opcodes that the COPY became, separated by spaces. It is empty unless the outcome is `lowered` or `illegal`."""
    reason: str | None
    """A short name for how the outcome came about, such as `joined` or `identity`. It is missing for `pending`."""
    via: str | None
    """The vreg that the COPY was routed through, with its class. It is missing unless the reason is `routed`."""
    last_seen: str
    """The COPY as it was just before it ended, or at the end of the history."""
    became: str
    """The instructions that took the COPY's place, separated by semicolons. It is empty if there are none."""
    detail: str | None
    """A sentence on the operand at fault. It is missing unless the outcome is `illegal`."""
    evidence: str
    """`observed` if instruction addresses confirm each step of the way and the outcome can be read from llc's output,
    and otherwise `inferred`. `reason` is always inferred."""
    place: Place
    """The row points at the COPY where it was last seen."""


def copies(history: History) -> list[Copy]:
    """One row for each COPY that the function ever had, with the pass that made it and how it ended.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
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
