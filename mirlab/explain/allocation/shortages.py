"""Where a vreg competes hardest for a register."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, partial
from itertools import chain
from math import ceil

from mirlab.analysis.liveness import covers, liveness, physical_segments
from mirlab.analysis.pressure import coverage, pressure, vregs_by_class
from mirlab.explain.allocation.budget import budget
from mirlab.explain.allocation.names import listed
from mirlab.history import History, Step
from mirlab.mir import Instruction, MachineFunction, RegMask, Verbatim, counted
from mirlab.target.facts import facts_for

Preserved = dict[int, frozenset[str] | None]
"""By the position of each call, the registers that it preserves, if that is known."""


@dataclass(frozen=True, slots=True)
class Shortage:
    pressure_set: str
    point: int
    pressure: int
    limit: int
    across_call: bool
    """If so, `pressure` counts the values that outlive the call, and `limit` the registers it preserves."""

    @property
    def position(self) -> int:
        return self.point // 2


class Peaks:
    """The highest point of any stretch of a long list, without walking the stretch."""

    def __init__(self, values: Sequence[int]) -> None:
        self._size = size = len(values)
        # Each row has the best of twice as many as the last. One number holds a value and, to break ties, its place.
        self._rows = [[value * size + size - 1 - at for at, value in enumerate(values)]]
        while (width := 1 << len(self._rows) - 1) * 2 <= size:
            self._rows.append(list(map(max, self._rows[-1], self._rows[-1][width:])))

    def within(self, start: int, stop: int) -> int:
        """The first place of the highest value in `values[start:stop]`, which must not be empty."""
        level = (stop - start).bit_length() - 1
        best = max(self._rows[level][start], self._rows[level][stop - (1 << level)])
        return self._size - 1 - best % self._size


def callee(call: Instruction) -> str:
    named = [o.text for o in call.operands if type(o) is Verbatim and o.kind in ("global", "symbol")]
    return named[0].rpartition(") ")[2] if named else "(indirect)"


def _all_but(names: Sequence[str], at: int, count: int) -> list[str]:
    return [*names[: min(at, count)], *names[at + 1 : count + 1]]


def _masks(function: MachineFunction) -> dict[int, RegMask]:
    return {p: o for p, i in enumerate(function.instructions) for o in i.operands if type(o) is RegMask}


def preserved_registers(history: History, step: Step) -> Preserved:
    """A dump cuts a regmask short. Where the facts cannot complete it, as when several masks fit, llc is asked."""
    facts, masks = facts_for(history.target), _masks(step.before)
    if not facts:
        return dict.fromkeys(masks)
    if calls := [p for p, i in enumerate(step.before.instructions) if facts.lists_clobbers(i.opcode)]:
        return dict.fromkeys(calls, frozenset(facts.register_names))  # A call's results are taken off later.
    if history.origin and any(facts.preserved_by(mask) is None for mask in masks.values()):
        again = history.rerun("-print-regmask-num-regs=-1")
        twins = (_masks(other.before) for other in again if (other.name, other.run) == (step.name, step.run))
        masks = next((whole for whole in twins if whole.keys() == masks.keys()), masks)
    return {position: facts.preserved_by(mask) for position, mask in masks.items()}


class Shortages:
    """Of a function as the allocator received it."""

    def __init__(self, history: History, step: Step) -> None:
        function, preserved = step.before, preserved_registers(history, step)
        self._function, self._preserved = function, preserved
        self._facts, self._file = facts_for(function.target), budget(history, function)
        self._pressure = pressure(function, self._file)
        self._live = liveness(function).vregs
        self._classes = {name: c for c, names in vregs_by_class(function).items() for name in names}
        self._calls, self._takes_alike = list(preserved), cache(self._file.takes_alike)
        self._callees = [callee(function.instructions[position]) for position in self._calls]
        self._unknown = [at for at, position in enumerate(self._calls) if preserved[position] is None]
        # Thousands of values may each cross thousands of points and calls, so nothing here walks a live range.
        self._peaks = cache(lambda name: Peaks(self._pressure[name].points))
        self._crossed, self._is_restricted = cache(self._calls_crossed), cache(self._file.is_restricted)
        self._at_calls, self._counted = cache(self._call_shortages), cache(self._competitors)
        self._crossing = {
            reg_class: self._count(names) for reg_class, names in vregs_by_class(function).items()
        }

    def _calls_crossed(self, vreg: str) -> list[tuple[int, int]]:
        """The stretches of `_calls` that the vreg is live both into and out of."""
        calls, segments = self._calls, self._live.get(vreg, ())
        found = (
            (bisect_left(calls, (first + 1) // 2), bisect_left(calls, (last + 1) // 2))
            for first, last in segments
        )
        return [(start, stop) for start, stop in found if start < stop]

    def _count(self, vregs: list[str]) -> list[int]:
        crossed = [(start, stop - 1) for vreg in vregs for start, stop in self._crossed(vreg)]
        return list(coverage(len(self._calls), [(crossed, 1)]))

    def callees(self, vreg: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(chain.from_iterable(self._callees[a:b] for a, b in self._crossed(vreg))))

    def crosses_unknown_call(self, vreg: str) -> bool:
        return any(
            bisect_left(self._unknown, a) < bisect_left(self._unknown, b) for a, b in self._crossed(vreg)
        )

    def _weight(self, vreg: str, pressure_set: str) -> Fraction:
        return self._file.weight(self._classes.get(vreg, ""), pressure_set)

    def needed(self, shortage: Shortage) -> str:
        """Such as `16 general registers`."""
        name = shortage.pressure_set
        needed = counted(shortage.pressure, self._file.described(name, self._function.target))
        allowed = ", ".join(self._file.sets[name])
        return f"{needed} (only {allowed} will do)" if self._is_restricted(name) else needed

    def _call_shortage(self, at: int, reg_class: str, pressure_set: str) -> Shortage | None:
        position = self._calls[at]
        facts, preserved = self._facts, self._preserved[position]
        if not facts or preserved is None:
            return None
        # AArch64 preserves only the low half of a vector register, which is no help to a whole vector.
        fits = not preserved.isdisjoint(self._file.members(reg_class))
        kept = {unit for name in preserved for unit in facts.units(name)} if fits else set()
        # The mask keeps the link register, which the call itself overwrites.
        written = [r.name for r in self._function.instructions[position].defs]
        kept -= {unit for name in written for unit in facts.units(name)}
        limit = sum(not kept.isdisjoint(units) for units in self._file.sets[pressure_set].values())
        needed = ceil(
            sum(self._file.weight(c, pressure_set) * n[at] for c, n in self._crossing.items() if n[at])
        )
        return Shortage(pressure_set, 2 * position + 1, needed, limit, True)

    def _call_shortages(self, reg_class: str, pressure_set: str) -> tuple[list[Shortage | None], Peaks]:
        found = [self._call_shortage(at, reg_class, pressure_set) for at in range(len(self._calls))]
        keys = [each and self._tightness(each, reg_class) for each in found]
        ranks = {key: rank for rank, key in enumerate(sorted({key for key in keys if key}), 1)}
        return found, Peaks([ranks[key] if key else 0 for key in keys])

    def _candidates(self, vreg: str, pressure_set: str) -> Iterator[Shortage | None]:
        needs, peaks = self._pressure[pressure_set], self._peaks(pressure_set)
        point = max(
            (peaks.within(first, last + 1) for first, last in self._live[vreg]), key=needs.points.__getitem__
        )
        yield Shortage(pressure_set, point, needs.points[point], needs.limit, False)
        for start, stop in self._crossed(vreg):
            found, worst = self._at_calls(self._classes[vreg], pressure_set)
            yield found[worst.within(start, stop)]

    def _tightness(self, each: Shortage, reg_class: str) -> tuple[bool, Fraction | float, int]:
        over, weight = each.pressure - each.limit, self._file.weight(reg_class, each.pressure_set)
        amount = over / weight if over > 0 else each.pressure / max(1, each.limit)
        # Of sets that tell the same story, the one with the plainest name.
        return over > 0, amount, -len(each.pressure_set)

    def tightest(self, vreg: str) -> Shortage | None:
        """Where the most values like this one must go without. None for a class that the facts lack."""
        sets = [name for name in self._pressure if self._weight(vreg, name)]
        sets = [name for name in sets if self._takes_alike(self._classes[vreg], name)] or sets
        found = (each for name in sets for each in self._candidates(vreg, name) if each)
        return max(found, key=lambda each: self._tightness(each, self._classes[vreg]), default=None)

    def _competitors(self, shortage: Shortage) -> tuple[tuple[str, ...], dict[str, int]]:
        if shortage.across_call:
            at = bisect_left(self._calls, shortage.position)
            live, fixed = [v for v in self._live if any(a <= at < b for a, b in self._crossed(v))], []
        else:
            live = [name for name, segments in self._live.items() if covers(segments, shortage.point)]
            fixed = self._fixed(shortage)
        names = (*(name for name in live if self._weight(name, shortage.pressure_set)), *fixed)
        return names, {name: at for at, name in enumerate(names)}

    def rivals(self, vreg: str, shortage: Shortage) -> Sequence[str]:
        """The other registers that count toward the shortage."""
        names, places = self._counted(shortage)
        at = places.get(vreg, len(names))
        return listed(len(names) - (vreg in places), partial(_all_but, names, at))

    def _fixed(self, shortage: Shortage) -> list[str]:
        facts, units = self._facts, self._file.units_of(shortage.pressure_set)
        return [
            name
            for name, segments in physical_segments(self._function).items()
            if facts and covers(segments, shortage.point) and not units.isdisjoint(facts.units(name))
        ]
