"""Where a vreg competes hardest for a register."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from math import ceil

from mirlab.analysis.liveness import covers, liveness, physical_segments
from mirlab.analysis.pressure import pressure, vregs_by_class
from mirlab.explain.allocation.budget import budget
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


def callee(call: Instruction) -> str:
    named = [o.text for o in call.operands if type(o) is Verbatim and o.kind in ("global", "symbol")]
    return named[0].rpartition(") ")[2] if named else "(indirect)"


def _masks(function: MachineFunction) -> dict[int, RegMask]:
    return {p: o for p, i in enumerate(function.instructions) for o in i.operands if type(o) is RegMask}


def preserved_registers(history: History, step: Step) -> Preserved:
    """A dump cuts a regmask short. Where the facts cannot complete it, as when several masks fit, llc is asked."""
    facts, masks = facts_for(history.target), _masks(step.before)
    if not facts:
        return dict.fromkeys(masks)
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
        self._across: dict[int, list[str]] = {position: [] for position in self._calls}
        for name in self._live:
            for position in self.calls(name):
                self._across[position].append(name)
        self._counted: dict[Shortage, list[str]] = {}
        self._at_call: dict[tuple[int, str, str], Shortage | None] = {}

    def calls(self, vreg: str) -> list[int]:
        """The positions of the calls that the vreg is live both into and out of."""
        calls = self._calls
        return [
            position
            for first, last in self._live.get(vreg, ())
            for position in calls[bisect_left(calls, (first + 1) // 2) : bisect_left(calls, (last + 1) // 2)]
        ]

    def crosses_unknown_call(self, vreg: str) -> bool:
        return any(self._preserved[position] is None for position in self.calls(vreg))

    def _weight(self, vreg: str, pressure_set: str) -> Fraction:
        return self._file.weight(self._classes.get(vreg, ""), pressure_set)

    def needed(self, shortage: Shortage) -> str:
        """Such as `16 general registers`."""
        name = shortage.pressure_set
        needed = counted(shortage.pressure, self._file.described(name, self._function.target))
        allowed = ", ".join(self._file.sets[name])
        return f"{needed} (only {allowed} will do)" if self._file.is_restricted(name) else needed

    def _call_shortage(self, position: int, reg_class: str, pressure_set: str) -> Shortage | None:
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
        needed = ceil(sum(self._weight(name, pressure_set) for name in self._across[position]))
        return Shortage(pressure_set, 2 * position + 1, needed, limit, True)

    def _candidates(self, vreg: str, pressure_set: str) -> Iterator[Shortage | None]:
        points = self._pressure[pressure_set].points
        first, last = max(self._live[vreg], key=lambda each: max(points[each[0] : each[1] + 1]))
        point = points.index(max(points[first : last + 1]), first)
        yield Shortage(pressure_set, point, points[point], self._pressure[pressure_set].limit, False)
        for position in self.calls(vreg):
            key = position, self._classes[vreg], pressure_set
            if key not in self._at_call:
                self._at_call[key] = self._call_shortage(*key)
            yield self._at_call[key]

    def tightest(self, vreg: str) -> Shortage | None:
        """Where the most values like this one must go without. None for a class that the facts lack."""
        sets = [name for name in self._pressure if self._weight(vreg, name)]
        sets = [name for name in sets if self._takes_alike(self._classes[vreg], name)] or sets
        found = [each for name in sets for each in self._candidates(vreg, name) if each]

        def tightness(each: Shortage) -> tuple[bool, Fraction | float, int]:
            over, weight = each.pressure - each.limit, self._weight(vreg, each.pressure_set)
            amount = over / weight if over > 0 else each.pressure / each.limit
            # Of sets that tell the same story, the one with the plainest name.
            return over > 0, amount, -len(each.pressure_set)

        return max(dict.fromkeys(found), key=tightness, default=None)

    def rivals(self, vreg: str, shortage: Shortage) -> list[str]:
        """The other registers that count toward the shortage."""
        if shortage not in self._counted:
            if shortage.across_call:
                live, fixed = self._across[shortage.position], []
            else:
                live = [name for name, segments in self._live.items() if covers(segments, shortage.point)]
                fixed = self._fixed(shortage)
            self._counted[shortage] = [
                name for name in live if self._weight(name, shortage.pressure_set)
            ] + fixed
        return [name for name in self._counted[shortage] if name != vreg]

    def _fixed(self, shortage: Shortage) -> list[str]:
        facts, units = self._facts, self._file.units_of(shortage.pressure_set)
        return [
            name
            for name, segments in physical_segments(self._function).items()
            if facts and covers(segments, shortage.point) and not units.isdisjoint(facts.units(name))
        ]
