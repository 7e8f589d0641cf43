"""Each change of a vreg's class, bank or type, and the operand that demanded it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from mirlab.analysis.checks.operands import demands, fits
from mirlab.analysis.vregs import VregInfo, vregs
from mirlab.history import INFERRED, OBSERVED, History, Place, Step
from mirlab.mir import MachineFunction
from mirlab.runtime.memo import memoized
from mirlab.target.backends import backend_for
from mirlab.target.facts import Facts, facts_for


@dataclass(slots=True)
class ClassChange:
    vreg: str
    """The vreg whose class, bank or type changed."""
    pass_name: str
    """The pass that made the change."""
    before: str
    """The vreg's class, bank and type before the pass, written as in MIR: `_(s32)`, `gpr(s32)` or `gpr32`."""
    after: str
    """The vreg's class, bank and type after the pass, written in the same way."""
    kind: str
    """`narrowed` to a subclass, `widened` to a superclass, `class` for any other change of class, `selected` for the
    vreg's first class, `bank` for a change of bank, or `type` for a change of type alone."""
    members_before: int | None
    """The number of registers in the old class. It is missing if the vreg had no class that the target facts know, or
    if the target allocates no registers."""
    members_after: int | None
    """The number of registers in the new class. It is missing in the same cases."""
    constrained_by: str | None
    """The instruction that demanded the change. It is missing if none was found."""
    detail: str
    """A sentence on the cause of the change."""
    evidence: str
    """`inferred` if the row blames an instruction or the log may hide passes, and otherwise `observed`."""
    place: Place
    """The row points at the instruction in `constrained_by`, or else at the vreg's first definition or use."""


class _Cause(NamedTuple):
    detail: str
    position: int | None = None


@memoized
def class_changes(history: History) -> list[ClassChange]:
    """One row for each change of a vreg's class, bank or type, with the instruction that demanded it.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    found = []
    for step in history:
        if step.before is step.after:
            continue
        was, now = step.before.vregs, step.after.vregs
        for name in [name for name, v in now.items() if was.get(name, v) != v]:
            old, new = vregs(step.before).get(name), vregs(step.after).get(name)
            if old and new and (old.defs or old.uses) and (new.defs or new.uses):
                found.append(_change(step, old, new))
    return found


def _spelled(v: VregInfo) -> str:
    return (v.reg_class or v.bank or "_") + (f"({v.type})" if v.type else "")


def _change(step: Step, old: VregInfo, new: VregInfo) -> ClassChange:
    facts = facts_for(step.after.target)
    kind = _kind(facts, old, new)
    cause = _cause(step, facts, kind, old, new)
    culprit = None if cause.position is None else step.after.instructions[cause.position].text
    known = facts.classes if facts else {}
    members = [len(known[v.reg_class].members) if v.reg_class in known else None for v in (old, new)]
    if not backend_for(step.after.target).allocates_registers:
        members = [None, None]
    return ClassChange(
        new.name,
        step.name,
        _spelled(old),
        _spelled(new),
        kind,
        members[0],
        members[1],
        culprit,
        cause.detail if step.is_certain else f"{cause.detail}; the log may hide the pass that did it",
        OBSERVED if step.is_certain and not culprit else INFERRED,
        Place(step.index, (new.defs + new.uses)[0] if cause.position is None else cause.position),
    )


def _kind(facts: Facts | None, old: VregInfo, new: VregInfo) -> str:
    if old.reg_class == new.reg_class or not new.reg_class:
        return "type" if (old.bank, old.reg_class) == (new.bank, new.reg_class) else "bank"
    if not old.reg_class:
        return "selected"
    if facts and facts.is_subclass(new.reg_class, old.reg_class):
        return "narrowed"
    return "widened" if facts and facts.is_subclass(old.reg_class, new.reg_class) else "class"


def _cause(step: Step, facts: Facts | None, kind: str, old: VregInfo, new: VregInfo) -> _Cause:
    if kind == "type":
        return _Cause(f"its type is now {new.type}" if new.type else "types are dropped once all is selected")
    if kind == "bank":
        if step.name != "regbankselect" or not new.defs:
            return _Cause(f"it is now in the bank {new.bank}" if new.bank else "it is generic again")
        opcode = step.after.instructions[new.defs[0]].opcode
        return _Cause(f"the mapping chosen for {opcode} puts its result in {new.bank}", new.defs[0])
    if not facts:
        return _Cause(f"the cause is unknown: mirlab has no facts about {step.after.target or 'this target'}")
    if unknown := [c for c in (old.reg_class, new.reg_class) if c and c not in facts.classes]:
        return _Cause(f"the cause is unknown: the facts, from LLVM {facts.llvm}, have no class {unknown[0]}")
    if kind == "widened":
        return _Cause(f"it may now take any register of {new.reg_class}")
    whole, partial = _demands(step.after, facts, old, new)
    return (
        whole
        or _replaced_vreg(step, facts, old, new)
        or partial
        or _subregister_use(step.after, facts, old, new)
        or _Cause(f"no operand's description demands {new.reg_class}")
    )


def _demanding(
    function: MachineFunction, facts: Facts, v: VregInfo
) -> Iterator[tuple[int, int, str | None, str]]:
    for position in dict.fromkeys(v.defs + v.uses):
        for index, r, wanted in demands(facts, function.instructions[position]):
            if r.name == v.name:
                yield position, index, r.subreg, wanted


def _demands(
    function: MachineFunction, facts: Facts, old: VregInfo, new: VregInfo
) -> tuple[_Cause | None, _Cause | None]:
    """An operand that explains the whole change, or failing that one that explains a part."""
    assert new.reg_class
    was = old.reg_class
    narrowed = was if was and facts.is_subclass(new.reg_class, was) else None
    partial = None
    for position, index, subreg, wanted in _demanding(function, facts, new):
        if not fits(facts, new.reg_class, subreg, wanted) or (was and fits(facts, was, subreg, wanted)):
            continue
        operand = f"operand {index} of {function.instructions[position].opcode}"
        detail = f"{operand}{f', which takes its {subreg},' if subreg else ''} must be in {wanted}"
        if new.reg_class in (wanted, _largest_fitting(facts, narrowed, subreg, wanted)):
            return _Cause(detail, position), None
        if was and not partial:
            partial = _Cause(f"{detail}, which accounts for part of the change", position)
    return None, partial


@lru_cache(maxsize=1 << 10)
def _largest_fitting(facts: Facts, within: str | None, subreg: str | None, wanted: str) -> str | None:
    candidates = (c for c in facts.classes if within is None or facts.is_subclass(c, within))
    return next((c for c in candidates if fits(facts, c, subreg, wanted)), None)


def _subregister_use(function: MachineFunction, facts: Facts, old: VregInfo, new: VregInfo) -> _Cause | None:
    if not old.reg_class:
        return None
    members = facts.classes[old.reg_class].members
    for position in dict.fromkeys(new.defs + new.uses):
        for r in function.instructions[position].registers:
            index = r.subreg if r.name == new.name else None
            if index and any(index not in facts.subregisters(m) for m in members):
                return _Cause(f"not every register of {old.reg_class} has a {index}", position)
    return None


def _replaced_vreg(step: Step, facts: Facts, old: VregInfo, new: VregInfo) -> _Cause | None:
    """A vreg that takes the place of another must fit that one's class too, as the pass left it."""
    for position in dict.fromkeys(new.defs + new.uses) if old.reg_class else ():
        if (origin := step.alignment.backward[position]) < 0:
            continue
        was, now = step.before.instructions[origin], step.after.instructions[position]
        for a, b in zip(was.registers, now.registers, strict=False) if was.opcode == now.opcode else ():
            if b.name != new.name or a.name == new.name or not a.is_virtual:
                continue
            other = (step.after.vregs.get(a.name) or step.before.vregs[a.name]).constraint
            if facts.common_subclass(old.reg_class or "", other or "") == new.reg_class:
                return _Cause(f"it takes the place of {a.name} ({other}) in {now.opcode}", position)
    return None
