"""The registers that an allocator may hand out, and how many of them a value takes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property, lru_cache

from mirlab.memo import memoized
from mirlab.mir import MachineFunction
from mirlab.target.backends import backend_for
from mirlab.target.facts import Facts, facts_for

Units = frozenset[int]

# TableGen's own intersections, and PowerPC's class for parking integers in vector registers.
_ARTIFICIAL_SET = re.compile(r"_with_|_and_|^SPILLTO")


class RegisterFile:
    """Empty for a target without facts."""

    def __init__(self, facts: Facts | None, freed: frozenset[str]) -> None:
        self._facts, self._freed = facts, freed
        self._classes = {n: c for n, c in facts.classes.items() if c.allocatable} if facts else {}
        self._members: dict[str, dict[str, Units]] = {}
        self._weights: dict[tuple[str, str], Fraction] = {}

    def members(self, reg_class: str) -> dict[str, Units]:
        """The registers of a class that are not reserved."""
        facts = self._facts
        if not facts or reg_class not in self._classes:
            return {}
        if reg_class not in self._members:
            self._members[reg_class] = {
                name: frozenset(facts.units(name))
                for name in self._classes[reg_class].members
                if name in self._freed or not facts.is_reserved(name)
            }
        return self._members[reg_class]

    @cached_property
    def sets(self) -> dict[str, dict[str, Units]]:
        """The registers of each pressure set that is named after a class. LLVM's other sets are unions."""
        found: dict[str, dict[str, Units]] = {}
        for name in self._facts.pressure_limits if self._facts else ():
            members = self.members(name.lower())
            is_disjoint = sum(map(len, members.values())) == len(frozenset().union(*members.values()))
            if members and is_disjoint and not _ARTIFICIAL_SET.search(name):
                found[name] = members
        return found

    @cached_property
    def _holders(self) -> dict[str, dict[int, str]]:
        return {s: {u: name for name, units in each.items() for u in units} for s, each in self.sets.items()}

    def units_of(self, pressure_set: str) -> Units:
        return frozenset(self._holders[pressure_set])

    def reach(self, pressure_set: str) -> int:
        """How many allocatable registers, of any width, the set touches."""
        facts, units = self._facts, self.units_of(pressure_set)
        return sum(not units.isdisjoint(facts.units(name)) for name in self._bits) if facts else 0

    @cached_property
    def _bits(self) -> dict[str, int]:
        """The width of each allocatable register."""
        widest_first = sorted(self._classes.values(), key=lambda c: -c.bits)
        return {name: c.bits for c in widest_first for name in self.members(c.name)}

    @cached_property
    def units(self) -> Units:
        facts = self._facts
        return frozenset(unit for name in self._bits for unit in facts.units(name)) if facts else frozenset()

    def weight(self, reg_class: str, pressure_set: str) -> Fraction:
        """The fewest of the set's registers that a value of this class takes, wherever it is put."""
        key = reg_class, pressure_set
        if key not in self._weights:
            holder = self._holders[pressure_set]
            taken = [{holder[u] for u in units if u in holder} for units in self.members(reg_class).values()]
            fewest = min(map(len, taken), default=0)
            # Two of ARM's s registers share each d register.
            sharing = Counter(name for each in taken for name in each) if fewest == 1 else Counter()
            self._weights[key] = Fraction(fewest, min(sharing.values(), default=1))
        return self._weights[key]

    def widest(self, names: Iterable[str]) -> dict[str, Units]:
        """Those that lie within no other, in the target's order. A pair or a tuple stands for its parts."""
        facts = self._facts
        if not facts:
            return {}
        parts = {p for name in names if name in self._bits for p in self._parts(facts, name)}
        chosen: dict[str, Units] = {}
        for name in sorted(parts, key=lambda name: (-self._bits[name], name)):
            units = frozenset(facts.units(name))
            if not any(units <= other for other in chosen.values()):
                chosen[name] = units
        return dict(sorted(chosen.items(), key=lambda item: min(item[1], default=0)))

    def _parts(self, facts: Facts, name: str) -> list[str]:
        if self._bits[name] <= 64:
            return [name]
        parts: list[str] = []
        inner = [part for part in facts.subregisters(name).values() if part in self._bits]
        for part in sorted(inner, key=lambda part: -self._bits[part]):
            if not any(facts.overlap(part, other) for other in parts):
                parts.append(part)
        return [p for part in parts for p in self._parts(facts, part)] if len(parts) > 1 else [name]


@lru_cache(maxsize=32)
def _shared(facts: Facts | None, freed: frozenset[str]) -> RegisterFile:
    return RegisterFile(facts, freed)


@memoized
def register_file(function: MachineFunction) -> RegisterFile:
    """The facts describe one CPU. What they reserve is freed where the function shows a CPU with more."""
    facts, freed = facts_for(function.target), set()
    if facts:
        # Only a register that the allocator chose is renamable.
        chosen = {r.name for i in function.instructions for r in i.registers if "renamable" in r.flags}
        freed = set(filter(facts.is_reserved, chosen))
        freed.update(*(facts.subregisters(name).values() for name in list(freed)))
        freed |= backend_for(function.target).also_allocates(function, freed)
    return _shared(facts, frozenset(freed))
