"""What one pass did to a COPY that did not come out of it as the same COPY."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from mirlab.analysis.vregs import definitions, vregs
from mirlab.diffing import form
from mirlab.diffing.expansion import expansions, overlap, replacements
from mirlab.history import INFERRED, OBSERVED, Step, catalog
from mirlab.mir import Instruction, Register
from mirlab.target.backends import backend_for
from mirlab.target.facts import facts_for

_FARTHEST = 64
_NO_CODE = {"KILL": "kill", "IMPLICIT_DEF": "undefined"}


class Ending(NamedTuple):
    outcome: str
    reason: str | None = None
    became: tuple[Instruction, ...] = ()
    via: str | None = None
    """The vreg, with its class, that the copy was routed through."""
    detail: str | None = None
    evidence: str = OBSERVED
    """Of the outcome, given that the copy is known to have ended here."""


def _touches_slot(instruction: Instruction) -> bool:
    return any((access.place or "").startswith("%stack.") for access in instruction.memory)


class Endings:
    def __init__(self, step: Step) -> None:
        self._step = step
        self._old, self._new = step.before.instructions, step.after.instructions
        self._forward, self._backward = step.alignment.forward, step.alignment.backward

    def of(self, a: int) -> Ending | None:
        """None if the COPY at this position lives on."""
        b = self._forward[a]
        heir = self._new[b] if b >= 0 else None
        if heir and heir.is_copy:
            return self._routed(self._old[a], b)
        if heir and heir.opcode in _NO_CODE:
            return Ending("erased", _NO_CODE[heir.opcode], (heir,))
        if self._step.name == "register-coalescer":
            return self._coalesced(a, heir)
        if self._step.name in ("virtregrewriter", "regallocfast"):
            return Ending("erased", "identity")
        if self._step.name in catalog.ALLOCATORS:
            return self._allocated(a, heir)
        if ending := self._shared(a) or self._lowered(a, heir):
            return ending
        reason = self._why_erased(a)
        if self._step.name == "postrapseudos" and reason != "identity":
            # This pass drops no other copy, so its expansion went to a neighbour.
            return Ending("lowered", "unexplained", evidence=INFERRED)
        return Ending("erased", reason)

    def _routed(self, copy: Instruction, b: int) -> Ending | None:
        """A real instruction took over the physical register, and the COPY now goes through a new vreg."""
        for was, now, beside in zip(copy.registers, self._new[b].registers, (b + 1, b - 1), strict=False):
            if was.is_physical and now.is_virtual and 0 <= beside < len(self._new):
                real = self._new[beside]
                names = {r.name for r in real.registers}
                if self._backward[beside] < 0 and not real.is_copy and {was.name, now.name} <= names:
                    via = f"{now.name}:{self._step.after.vregs[now.name].constraint}"
                    return Ending("lowered", "routed", (real,), via)
        return None

    def _coalesced(self, a: int, heir: Instruction | None) -> Ending:
        dst = self._old[a].registers[0]
        # With its only copy gone, a constant looks as if it had been given the physical register itself.
        nearby = self._beside(a) if dst.is_virtual else self._beside_or_source(a)
        for made in [heir] if heir else nearby:
            if not made.is_copy and self._writes(made, dst):
                return Ending("coalesced", "rematerialized", (made,))
        # The coalescer can also commute the source's definition or move the copy, and keep both vregs.
        alive = self._step.after.vregs.keys()
        ends = [{r.name} & alive or self._names(r) & alive for r in self._old[a].registers[:2]]
        return Ending("coalesced", "avoided" if all(ends) and ends[0].isdisjoint(ends[1]) else "joined")

    def _allocated(self, a: int, heir: Instruction | None) -> Ending:
        dst, src = self._old[a].registers[:2]
        for made in (heir,) if heir else self._beside(a):
            if _touches_slot(made) and made.memory[0].is_store:
                if self._reads(made, src) and self._lives_in_slot(dst):
                    return Ending("spilled", "store", (made,), evidence=INFERRED)
            elif not made.is_copy and self._writes(made, dst):
                kind = ("spilled", "reload") if _touches_slot(made) else ("erased", "rematerialized")
                return Ending(*kind, (made,), evidence=INFERRED)
        if self._lives_in_slot(dst):
            return Ending("spilled", "in-slot", evidence=INFERRED)
        return Ending("erased", "unneeded", evidence=INFERRED)

    def _lives_in_slot(self, register: Register) -> bool:
        """Some reader of this vreg, or of an erased copy of it, now gets the value from the stack."""
        known = vregs(self._step.before)
        names = [register.name] if register.is_virtual else []
        for name in names:
            if name in self._reloaded:
                return True
            for user in known[name].uses:
                old, b = self._old[user], self._forward[user]
                if b >= 0:
                    if _touches_slot(self._new[b]) and not _touches_slot(old):
                        return True
                elif not old.is_copy:
                    if any(map(_touches_slot, self._beside(user))):
                        return True
                elif (copied := old.registers[0]).is_physical:
                    if any(_touches_slot(i) and self._writes(i, copied) for i in self._beside(user)):
                        return True
                elif copied.name not in names and len(names) < _FARTHEST:
                    names.append(copied.name)
        return False

    @cached_property
    def _reloaded(self) -> set[str]:
        """The vregs, by their names before, that a new load from a stack slot now provides."""
        fresh = [self._new[b] for b, a in enumerate(self._backward) if a < 0 or self._old[a].is_copy]
        loaded = {form(i).result for i in fresh if _touches_slot(i)}
        loaded |= {form(i).result for i in fresh if i.is_copy and i.registers[1].name in loaded}
        renamed = self._step.relatives.renamed
        return {
            x for x in vregs(self._step.before) if x in loaded or not loaded.isdisjoint(renamed.get(x, ()))
        }

    def _shared(self, a: int) -> Ending | None:
        if a in self._step.relatives.merged:
            return Ending("erased", "merged", evidence=INFERRED)
        return Ending("erased", "duplicated", evidence=INFERRED) if a in self._step.relatives.twins else None

    def _lowered(self, a: int, heir: Instruction | None) -> Ending | None:
        dst, src = self._old[a].registers[:2]
        if dst.is_virtual or src.is_virtual:
            nearby = [heir] if heir else self._beside_or_source(a) if dst.is_physical else ()
            real = next((i for i in nearby if heir or (not i.is_copy and self._writes(i, dst))), None)
            claim = OBSERVED if heir else INFERRED
            return Ending("lowered", "replaced", (real,), evidence=claim) if real else None
        made = tuple(self._new[b] for b in self._expansions.get(a, ()))
        facts = facts_for(self._step.before.target) if made else None
        writes = [overlap(facts, (dst,), instruction.defs) for instruction in made]
        if not made or not (heir or any(writes) or self._step.name == "postrapseudos"):
            return None
        if all(instruction.opcode in _NO_CODE for instruction in made):
            return Ending("erased", _NO_CODE[made[0].opcode], made)
        if problem := next(self._misfits(made), None):
            return Ending("illegal", "operand-class", made, detail=problem, evidence=INFERRED)
        return Ending("lowered", "expanded", made, evidence=OBSERVED if facts and all(writes) else INFERRED)

    def _misfits(self, made: Sequence[Instruction]) -> Iterator[str]:
        """Some backends answer an impossible copy with an instruction that cannot take those registers."""
        target = self._step.before.target
        facts = facts_for(target) if backend_for(target).copy_sources else None
        for instruction in made:
            if facts and (opcode := facts.opcode(instruction.opcode)):
                for r, wanted in zip(instruction.operands, opcode.classes, strict=False):
                    name = r.name if type(r) is Register and r.is_physical else ""
                    if wanted and facts.has_register(name) and name not in facts.classes[wanted].members:
                        yield f"{instruction.opcode} needs a register of {wanted}, and {name} is not one"

    def _why_erased(self, a: int) -> str:
        dst, src = self._old[a].registers[:2]
        if self._step.alignment.home(a) is None:
            return "block-removed"
        if dst.spelling == src.spelling:
            return "identity"
        if dst.is_virtual:
            users = vregs(self._step.before)[dst.name].uses
            if definitions(self._step.after, dst.name) or any(self._forward[user] >= 0 for user in users):
                return "propagated"
        return "unneeded"

    def _names(self, register: Register) -> set[str]:
        return {register.name, *self._step.relatives.renamed.get(register.name, ())}

    def _writes(self, instruction: Instruction, register: Register) -> bool:
        return not self._names(register).isdisjoint(r.name for r in instruction.defs)

    def _reads(self, instruction: Instruction, register: Register) -> bool:
        """A split gives the source a name that nothing else may reveal, so any new vreg will do."""
        before, names = vregs(self._step.before), self._names(register)
        return any(
            r.name in names or (register.is_virtual and r.is_virtual and r.name not in before)
            for r in instruction.uses
        )

    def _beside(self, a: int) -> Iterator[Instruction]:
        """The new instructions that stand where this one stood."""
        home = self._step.alignment.home(a)
        for b in self._gaps.get(a, range(0))[: 4 * _FARTHEST]:
            if self._backward[b] < 0 and self._step.after.block_at(b).number == home:
                yield self._new[b]

    def _beside_or_source(self, a: int) -> Iterator[Instruction]:
        """The new instructions beside this copy, and what the definition of its source became."""
        yield from self._beside(a)
        for source in definitions(self._step.before, self._old[a].registers[1].name):
            if (b := self._forward[source]) >= 0:
                yield self._new[b]

    @cached_property
    def _gaps(self) -> dict[int, range]:
        return {a: right for left, right in replacements(self._step.alignment) for a in left}

    @cached_property
    def _expansions(self) -> dict[int, list[int]]:
        return expansions(self._step.alignment)
