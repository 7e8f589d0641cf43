"""Which physical register replaced each vreg operand, read from the dumps around the pass that wrote it.

Without addresses the copies cannot be paired at once, so a copy's operand is settled only when every way of pairing its
neighbours agrees on it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mirlab.diffing import Alignment, gaps
from mirlab.diffing.exact import align_rewritten
from mirlab.mir import MachineFunction, Register
from mirlab.target.facts import facts_for

Mention = tuple[int, int]
"""A position before the pass, and an index into that instruction's operands."""
ERASED = -1


@dataclass(frozen=True, slots=True)
class _Gap:
    """The copies on each side between two instructions that stayed."""

    old: list[int]
    new: list[int]


def pairings(items: Sequence[tuple[bool, set[int]]], count: int) -> list[set[int]]:
    """Each item's possible partners when `count` partners are all handed out in order.

    An item says whether it may go without, shown as ERASED, and which partners fit it.
    """
    reached = [{0}]
    for optional, fitting in items:
        reached.append({j + 1 for j in reached[-1] & fitting} | (reached[-1] if optional else set()))
    ahead = reached.pop() & {count}
    possible = []
    for (optional, fitting), here in zip(reversed(items), reversed(reached), strict=True):
        kept = {j for j in here & fitting if j + 1 in ahead}
        dropped = here & ahead if optional else set()
        possible.append(kept | {ERASED} if dropped else kept)
        ahead = kept | dropped
    return possible[::-1]


class Rewriting:
    """After greedy or a like allocator, where a vreg has one register everywhere."""

    def __init__(self, before: MachineFunction, after: MachineFunction, inserted: Iterable[int] = ()) -> None:
        self.before, self.after = before, after
        self.facts = facts_for(before.target)
        self.inserted = set(inserted)
        self.written: dict[Mention, str] = {}
        """The register that stands in each operand's place."""
        self.registers: dict[str, list[str]] = defaultdict(list)
        """Each vreg's whole registers."""
        self.became: dict[int, int] = {}
        """Positions before to positions after, or ERASED."""
        self.bounds: dict[int, tuple[int, int]] = {}
        """The positions after the pass between which each instruction lies, or would have lain."""
        self._parts: dict[str, str] = {}
        pairs, complete = align_rewritten(before, after, self.inserted)
        self._gaps = [
            gap
            for a, b in pairs.blocks.items()
            for gap in self._take(pairs, before.spans[a], after.spans[b], a in complete)
        ]
        self.settle()

    def settle(self) -> None:
        known = -1
        while known < (known := len(self.written) + len(self.became)):
            self._gaps = [gap for gap in self._gaps if not self._settle(gap)]

    def all_registers(self) -> dict[str, list[str]]:
        return self.registers

    def operand(self, mention: Mention) -> Register:
        operand = self.before.instructions[mention[0]].operands[mention[1]]
        assert type(operand) is Register
        return operand

    def whole(self, mention: Mention) -> str | None:
        """The vreg's register, of which the operand may name only a part."""
        operand, written = self.operand(mention), self.written.get(mention)
        if not (operand.subreg and written):
            return written
        facts = self.facts
        reg_class = facts.classes.get(self.before.vregs[operand.name].constraint or "") if facts else None
        if not (facts and reg_class):
            return None
        fits = [r for r in reg_class.members if facts.subregisters(r).get(operand.subreg) == written]
        return fits[0] if len(fits) == 1 else None

    def _part(self, whole: str | None, operand: Register) -> str | None:
        if whole and operand.subreg:
            return self.facts.subregisters(whole).get(operand.subreg) if self.facts else None
        return whole

    def _implied(self, mention: Mention) -> str | None:
        """What the vreg's other operands say that this one must be."""
        operand = self.operand(mention)
        whole = next(iter(self.registers.get(operand.name, ())), None)
        return self._parts.get(operand.spelling) or self._part(whole, operand)

    def expected(self, mention: Mention) -> str | None:
        operand = self.operand(mention)
        return self.written.get(mention) or (self._implied(mention) if operand.is_virtual else operand.name)

    def learn(self, mention: Mention, register: str) -> None:
        operand = self.operand(mention)
        if operand.is_virtual and register.startswith("$") and mention not in self.written:
            self.written[mention] = self._parts[operand.spelling] = register
            if (whole := self.whole(mention)) and whole not in self.registers[operand.name]:
                self.registers[operand.name].append(whole)

    def _join(self, a: int, b: int) -> None:
        self.became[a], self.bounds[a] = b, (b, b)
        pairs = zip(self.before.instructions[a].operands, self.after.instructions[b].operands, strict=False)
        for index, (was, now) in enumerate(pairs):
            if type(was) is Register and type(now) is Register:
                self.learn((a, index), now.name)

    def _take(self, pairs: Alignment, left: range, right: range, is_complete: bool) -> Iterator[_Gap]:
        """Learn from one block's pairs, and give what is left between them."""
        was, now = self.before.instructions, self.after.instructions
        paired = [(a, b) for a in left if (b := pairs.forward[a]) >= 0]
        for a, b in paired:
            self._join(a, b)
        if is_complete:
            self.inserted.update(b for b in right if pairs.backward[b] < 0 and not now[b].is_debug)
        for old, new in gaps(paired, left, right):
            if waiting := [a for a in old if not was[a].is_debug]:
                self.bounds |= dict.fromkeys(waiting, (new.start - 1, new.stop))
                yield _Gap(waiting, [b for b in new if not now[b].is_debug and b not in self.inserted])

    def _ends(self, a: int) -> list[str | None]:
        return [self.expected((a, k)) for k in range(min(2, len(self.before.instructions[a].registers)))]

    def _outcomes(self, gap: _Gap) -> list[set[int]]:
        """For each old copy, what it may have become in some pairing of the whole gap."""
        moves = []
        for a in gap.old:
            ends = self._ends(a)
            erasable = self.before.instructions[a].is_copy and (None in ends or ends[0] == ends[1])
            fitting = {
                j
                for j, b in enumerate(gap.new)
                if all(
                    e in (None, r.name)
                    for e, r in zip(ends, self.after.instructions[b].registers, strict=False)
                )
            }
            moves.append((erasable, fitting))
        return [{j if j == ERASED else gap.new[j] for j in each} for each in pairings(moves, len(gap.new))]

    def _settle(self, gap: _Gap) -> bool:
        """Learn what all pairings agree on. True once nothing is left to learn."""
        done = True
        for a, outcomes in zip(gap.old, self._outcomes(gap), strict=True):
            if len(outcomes) == 1 and ERASED not in outcomes:
                self._join(a, *outcomes)
                continue
            if outcomes == {ERASED}:
                self.became[a] = ERASED
            ends = self._ends(a)
            for index, known in enumerate(ends):
                possible = {
                    ends[1 - index] if b == ERASED else self.after.instructions[b].registers[index].name
                    for b in outcomes
                }
                if register := known or (possible.pop() if len(possible) == 1 else None):
                    self.learn((a, index), register)
            done &= len(outcomes) == 1 and None not in ends
        return done
