"""Which vreg each piece and each stack slot came from, after an allocator that splits live ranges.

llc does not print this. But an instruction that stayed names a piece where it named the original, and each
new copy, spill and reload either joins two pieces of one vreg or stands for an instruction that is gone.
Each such fact narrows the choices, and a piece has an origin once a single choice is left.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from mirlab.analysis.liveness import live_in_vregs
from mirlab.diffing import Alignment, form, gaps
from mirlab.explain.allocation.slots import Access, moved_register
from mirlab.mir import Instruction
from mirlab.target.facts import facts_for

Names = tuple[str, ...]
_MOST_OPERANDS = 5


@dataclass(frozen=True, slots=True)
class _Rule:
    """The origins of `names` are one of `choices`, or, with `siblings`, all the same."""

    names: Names
    choices: Sequence[Names]
    siblings: bool = False


def _vregs(instruction: Instruction) -> Names:
    return tuple([r.name for r in instruction.registers if r.is_virtual and not r.is_implicit])


def _ends(copy: Instruction) -> Names:
    return tuple([r.name for r in copy.registers[:2]])


class Splitting:
    def __init__(self, pairs: Alignment, accesses: Sequence[Access]) -> None:
        self._pairs, self._old, self._new = pairs, pairs.before.instructions, pairs.after.instructions
        self._originals, self._facts = pairs.before.vregs, facts_for(pairs.before.target)
        self._slots: dict[int, list[Access]] = defaultdict(list)
        for access in accesses:
            self._slots[access.position].append(access)
        self._choices: dict[str, set[str]] = {name: {name} for name in self._originals}
        self._gone: dict[int, range] = {}
        """For each new instruction, the old ones that left the same place."""
        self._watching: dict[str, list[_Rule]] = defaultdict(list)
        stayed = self._align()
        # From the surest evidence down. A rule that contradicts what is already known is ignored.
        self._apply(self._kept(a, b) for a, b in stayed)
        self._apply(self._moves())
        self._apply(self._live_together())
        self._apply(self._folds())
        self._apply(self._recomputed())
        self._apply(self._sole_images())
        self._apply(self._paired_by_diff())
        self.origins = {name: min(each) for name, each in self._choices.items() if len(each) == 1}

    def _may_be(self, a: int, b: int) -> bool:
        """Whether the two differ only in naming pieces in place of vregs."""
        was, now = self._old[a], self._new[b]
        return (
            form(was).shape == form(now).shape
            and len(form(was).tokens) == len(form(now).tokens)
            and all(
                x.name == y.name or (x.is_virtual and y.is_virtual and y.name not in self._originals)
                for x, y in zip(was.registers, now.registers, strict=False)
                if not x.is_implicit
            )
        )

    def _stayed(self, a: int, b: int) -> bool:
        was, now = self._old[a], self._new[b]
        if not self._may_be(a, b) or was.address != now.address:
            return False
        # A copy or a constant looks like any other, and a new one may reuse an erased one's address.
        is_distinct = not was.is_copy and any(r.is_virtual for r in was.uses)
        return is_distinct or _vregs(was) == _vregs(now)

    def _align(self) -> list[tuple[int, int]]:
        stayed = []
        for number, right in self._pairs.after.span_of.items():
            left = self._pairs.before.span_of.get(number, range(0))
            pairs = self._pairs.in_order(left, right, self._stayed)
            self._gone |= {b: old for old, new in gaps(pairs, left, right) for b in new}
            stayed += pairs
        return stayed

    def _kept(self, a: int, b: int) -> _Rule:
        return _Rule(_vregs(self._new[b]), [_vregs(self._old[a])])

    def _as_move(self, b: int) -> Names | None:
        """Destination and source, for a copy or for what looks like a bare spill or reload."""
        instruction = self._new[b]
        if instruction.is_copy:
            return _ends(instruction)
        if b in self._slots and (register := moved_register(instruction, self._facts)):
            slot = self._slots[b][0].slot
            return (register.name, slot) if register.is_def else (slot, register.name)
        return None

    def _moves(self) -> Iterator[_Rule]:
        """Besides a COPY, any instruction with one input and one result can fold to the look of a move."""
        for b, gone in self._gone.items():
            if ends := self._as_move(b):
                olds = [self._old[a] for a in gone]
                choices = [_ends(old) for old in olds if old.is_copy]
                choices += [_vregs(old) for old in olds if b in self._slots and len(_vregs(old)) == 2]
                yield _Rule(ends, choices, siblings=True)

    def _live_together(self) -> Iterator[_Rule]:
        """A piece is live into a block only if its origin was."""
        was = {
            number: [(name,) for name in names] for number, names in live_in_vregs(self._pairs.before).items()
        }
        for number, names in live_in_vregs(self._pairs.after).items():
            yield from (_Rule((name,), was.get(number, ())) for name in sorted(names) if self._is_open(name))

    def _folded_forms(self, a: int, b: int) -> Iterator[Names]:
        """The origins of the slot and of the other vregs, if `b` is `a` with one vreg put in memory."""
        named = _vregs(self._old[a])
        for folded in dict.fromkeys(named) if len(named) <= _MOST_OPERANDS else ():
            rest = [name for name in named if name != folded]
            if len(rest) == len(_vregs(self._new[b])):
                yield from ((folded, *order) for order in permutations(rest))

    def _folds(self) -> Iterator[_Rule]:
        for b, accesses in self._slots.items():
            if not self._as_move(b) and accesses[0].kind == "reload" and len({a.slot for a in accesses}) == 1:
                choices = [names for a in self._gone.get(b, ()) for names in self._folded_forms(a, b)]
                yield _Rule((accesses[0].slot, *_vregs(self._new[b])), choices)

    def _recomputed(self) -> Iterator[_Rule]:
        """Any other new instruction repeats an old one, here or from elsewhere."""
        by_shape = defaultdict(list)
        for old in self._old:
            by_shape[form(old).shape].append(_vregs(old))
        for b in self._gone:
            if b not in self._slots and not self._new[b].is_copy:
                yield _Rule(_vregs(self._new[b]), by_shape[form(self._new[b]).shape])

    def _sole_images(self) -> Iterator[_Rule]:
        """An old copy is still made, so where only one move can be it, that move is."""
        images: dict[int, list[Names]] = defaultdict(list)
        for b, gone in self._gone.items():
            for a in gone if (ends := self._as_move(b)) else ():
                if ends and self._old[a].is_copy and self._fits(ends, _ends(self._old[a])):
                    images[a].append(ends)
        yield from (_Rule(each[0], [_ends(self._old[a])]) for a, each in images.items() if len(each) == 1)

    def _paired_by_diff(self) -> Iterator[_Rule]:
        for b, gone in self._gone.items():
            a = self._pairs.backward[b]
            address = self._new[b].address
            if a in gone and address and self._old[a].address == address and self._may_be(a, b):
                yield self._kept(a, b)

    def _is_open(self, name: str) -> bool:
        return len(self._choices.get(name, ())) != 1

    def _options(self, name: str) -> set[str] | None:
        """None where anything is still possible."""
        return {name} if name.startswith("$") else self._choices.get(name)

    def _fits(self, names: Names, origins: Names) -> bool:
        return len(names) == len(origins) and all(
            origin in self._originals if (options := self._options(name)) is None else origin in options
            for name, origin in zip(names, origins, strict=True)
        )

    def _narrow(self, rule: _Rule) -> Iterator[str]:
        """Yields the names that the rule narrowed."""
        fitting = [origins for origins in rule.choices if self._fits(rule.names, origins)]
        if rule.siblings:
            known = [options for name in rule.names if (options := self._options(name)) is not None]
            if not known:
                return
            shared = [origin for origin in set.intersection(*known) if origin in self._originals]
            fitting += [(origin,) * len(rule.names) for origin in shared]
        for index, name in enumerate(rule.names if fitting else ()):
            left = {origins[index] for origins in fitting}
            if left != self._options(name):
                self._choices[name] = left
                yield name

    def _apply(self, rules: Iterator[_Rule]) -> None:
        for rule in rules:
            for name in filter(self._is_open, rule.names):
                self._watching[name].append(rule)
            pending = [rule]
            while pending:
                for name in self._narrow(pending.pop()):
                    pending += self._watching[name]

    def suspects(self, slot: str) -> set[str]:
        """The vregs that a slot may hold. One that is still there under its own name was not spilled."""
        return self._choices.get(slot) or self._originals.keys() - self._pairs.after.vregs.keys()

    def is_folded(self, position: int) -> bool:
        """Whether the instruction that touches a slot here does more than move a register's value."""
        ends = self._as_move(position)
        if not ends or self._extends(self._new[position]):
            return True
        origins = tuple(self.origins.get(name, name) for name in ends)
        olds = [self._old[a] for a in self._gone.get(position, ())]
        # With one origin it is a bare move, even beside a folded update of the same vreg.
        return origins[0] != origins[1] and any(not old.is_copy and _vregs(old) == origins for old in olds)

    def _extends(self, load: Instruction) -> bool:
        result, size = next(iter(load.defs), None), load.memory[0].size if load.memory else ""
        if not (self._facts and result and result.is_virtual and not result.subreg):
            return False
        bits = 8 * int(size) if size.isdigit() else int(size[1:]) if size[1:].isdigit() else 0
        reg_class = self._facts.classes.get(result.constraint or "")
        return bool(reg_class and 0 < bits < reg_class.bits)
