"""How many registers the live values need, against how many there are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate, filterfalse
from math import lcm

from mirlab.analysis.liveness import Segment, liveness, merged
from mirlab.analysis.registers import RegisterFile
from mirlab.mir import MachineFunction
from mirlab.runtime.memo import memoized


@dataclass(frozen=True, slots=True)
class Pressure:
    """Counted in registers of the class that the set is named after."""

    limit: int
    values: list[int] = field(repr=False)
    """For each position, the larger of what is live into the instruction and what is live out of it."""
    points: list[int] = field(repr=False)
    """Both of those, in turn."""

    @property
    def peak(self) -> int:
        return max(self.values, default=0)


@memoized
def vregs_by_class(function: MachineFunction) -> dict[str, list[str]]:
    """The live vregs that have a class. A generic vreg takes no register yet."""
    found = defaultdict(list)
    for name in liveness(function).vregs:
        vreg = function.vregs[name]
        if vreg.constraint and not (vreg.type and "Selected" not in function.properties):
            found[vreg.constraint].append(name)
    return dict(found)


def coverage(size: int, weighted: Iterable[tuple[Iterable[Segment], int]]) -> Iterable[int]:
    """At each of `size` points, the total weight of the segments that cover it."""
    steps = [0] * (size + 1)
    for segments, weight in weighted:
        for first, last in segments:
            steps[first] += weight
            steps[last + 1] -= weight
    return accumulate(steps[:size])


def _in_set(function: MachineFunction, file: RegisterFile, name: str) -> Pressure:
    live, by_class = liveness(function), vregs_by_class(function)
    weights = {c: weight for c in by_class if (weight := file.weight(c, name))}
    scale = lcm(*(weight.denominator for weight in weights.values()))
    scaled = {c: int(weight * scale) for c, weight in weights.items()}
    weighted = [(live.vregs[vreg], weight) for c, weight in scaled.items() for vreg in by_class[c]]
    for units in filterfalse(live.units.keys().isdisjoint, file.sets[name].values()):
        weighted.append((merged(segment for unit in units for segment in live.units.get(unit, ())), scale))
    points = [-(-total // scale) for total in coverage(2 * len(function.instructions), weighted)]
    return Pressure(len(file.sets[name]), list(map(max, points[::2], points[1::2])), points)


@memoized
def pressure(function: MachineFunction, file: RegisterFile) -> dict[str, Pressure]:
    """By pressure set, for the sets that the function uses. Empty for a target without facts."""
    classes, units = vregs_by_class(function), liveness(function).units
    used = (
        s
        for s in file.sets
        if any(file.weight(c, s) for c in classes) or not file.units_of(s).isdisjoint(units)
    )
    every = {name: _in_set(function, file, name) for name in used}
    return {name: each for name, each in every.items() if each.peak}


@memoized
def main_sets(function: MachineFunction, file: RegisterFile) -> list[str]:
    """The widest set of each kind of register, and within it the one that is furthest over its limit."""
    every = pressure(function, file)
    units = {name: file.units_of(name) for name in every}
    chosen: list[str] = []
    for name in sorted(every, key=lambda name: (-file.reach(name), -len(units[name]), len(name))):
        if all(units[name].isdisjoint(units[other]) for other in chosen):
            within = [other for other in every if units[other] <= units[name]]
            tightest = max([name, *within], key=lambda other: every[other].peak / every[other].limit)
            is_over = tightest != name and every[tightest].peak > every[tightest].limit
            chosen += [name, tightest] if is_over else [name]
    return sorted(chosen, key=lambda name: -sum(every[name].values))
