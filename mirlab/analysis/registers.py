"""The registers that an allocator may hand out, and how many of them a value takes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property, lru_cache

from mirlab.mir import MachineFunction, triples
from mirlab.runtime.memo import memoized
from mirlab.target.backends import backend_for
from mirlab.target.facts import Facts, facts_for

Units = frozenset[int]

# TableGen's own intersections, and PowerPC's class for parking integers in vector registers.
_ARTIFICIAL_SET = re.compile(r"_with_|_and_|^SPILLTO")


class RegisterFile:
    """Empty for a target without facts, or without physical registers."""

    def __init__(self, facts: Facts | None, reserved: frozenset[tuple[str, bool]]) -> None:
        """`reserved` overrides what the facts say of some registers."""
        self.facts, self.reserved = facts, dict(reserved)
        self._classes = {n: c for n, c in facts.classes.items() if c.allocatable} if facts else {}

    @memoized
    def members(self, reg_class: str) -> dict[str, Units]:
        """The registers of a class that are not reserved."""
        facts = self.facts
        if not facts or reg_class not in self._classes:
            return {}
        free = (n for n in self._classes[reg_class].members if not self.reserved.get(n, facts.is_reserved(n)))
        return {name: frozenset(facts.units(name)) for name in free}

    @cached_property
    def sets(self) -> dict[str, dict[str, Units]]:
        """The registers of each pressure set that is named after a class. LLVM's other sets are unions."""
        found: dict[str, dict[str, Units]] = {}
        for name in self.facts.pressure_limits if self.facts else ():
            # Lanai's class holds some registers under two names, such as `$r8` and `$rv`.
            firsts = {units: register for register, units in reversed(self.members(name.lower()).items())}
            members = {r: units for r, units in self.members(name.lower()).items() if firsts[units] == r}
            is_disjoint = sum(map(len, members.values())) == len(frozenset().union(*members.values()))
            if members and is_disjoint and not _ARTIFICIAL_SET.search(name):
                found[name] = members
        return found

    @cached_property
    def _holders(self) -> dict[str, dict[int, str]]:
        return {s: {u: name for name, units in each.items() for u in units} for s, each in self.sets.items()}

    @memoized
    def units_of(self, pressure_set: str) -> Units:
        return frozenset(self._holders[pressure_set])

    @memoized
    def reach(self, pressure_set: str) -> int:
        """How many allocatable registers, of any width, the set touches."""
        facts, units = self.facts, self.units_of(pressure_set)
        return sum(not units.isdisjoint(facts.units(name)) for name in self._bits) if facts else 0

    @cached_property
    def _bits(self) -> dict[str, int]:
        """The width of each allocatable register."""
        widest_first = sorted(self._classes.values(), key=lambda c: -c.bits)
        return {name: c.bits for c in widest_first for name in self.members(c.name)}

    @cached_property
    def units(self) -> Units:
        facts = self.facts
        return frozenset(unit for name in self._bits for unit in facts.units(name)) if facts else frozenset()

    def _taken(self, reg_class: str, pressure_set: str) -> list[set[str]]:
        """For each register of the class, those of the set that it overlaps."""
        holder = self._holders[pressure_set]
        return [{holder[u] for u in units if u in holder} for units in self.members(reg_class).values()]

    @memoized
    def weight(self, reg_class: str, pressure_set: str) -> Fraction:
        """The fewest of the set's registers that a value of this class takes, wherever it is put."""
        taken = self._taken(reg_class, pressure_set)
        fewest = min(map(len, taken), default=0)
        # Two of ARM's s registers share each d register.
        sharing = Counter(name for each in taken for name in each) if fewest == 1 else Counter()
        return Fraction(fewest, min(sharing.values(), default=1))

    def takes_alike(self, reg_class: str, pressure_set: str) -> bool:
        """Whether a value takes as many of the set's registers wherever it is put. `$rbx` has two bytes, `$r12` one."""
        return len({len(each) for each in self._taken(reg_class, pressure_set)}) == 1

    def described(self, pressure_set: str, target: str | None) -> str:
        """As a person would call one of the set's registers, such as `general register`."""
        names = [name[1:] for name in self.sets[pressure_set]]
        kinds = backend_for(target).register_kinds.items()
        kind = next((kind for pattern, kind in kinds if re.match(pattern, pressure_set)), None)
        return f"{kind} register" if kind else f"{names[0]}-like register"

    def is_restricted(self, pressure_set: str) -> bool:
        """Whether the set is only some of the registers of its kind."""
        units, count = self.units_of(pressure_set), len(self.sets[pressure_set])
        return any(
            all(
                sum(not own.isdisjoint(r) for own in self.sets[pressure_set].values()) <= 1
                for r in other.values()
            )
            and sum(not units.isdisjoint(r) for r in other.values()) == count < len(other)
            for other in self.sets.values()
        )

    def widest(self, names: Iterable[str]) -> dict[str, Units]:
        """Those that lie within no other, in the target's order. A pair or a tuple stands for its parts."""
        facts = self.facts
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


def why_no_registers(target: str | None) -> str | None:
    """For a target that has nothing to allocate, a sentence that says so."""
    if backend_for(target).allocates_registers:
        return None
    return (
        f"{triples.backend(target)} has no physical registers to allocate. Values stay in vregs to the end, "
        "so there is no limit on pressure, and nothing is assigned or spilled."
    )


@lru_cache(maxsize=32)
def _shared(facts: Facts | None, reserved: frozenset[tuple[str, bool]]) -> RegisterFile:
    return RegisterFile(facts, reserved)


@lru_cache(maxsize=32)
def adjusted_file(file: RegisterFile, reserved: frozenset[tuple[str, bool]]) -> RegisterFile:
    return _shared(file.facts, frozenset((file.reserved | dict(reserved)).items()))


@memoized
def register_file(function: MachineFunction) -> RegisterFile:
    """The facts describe one CPU. What they reserve is freed where the function shows a CPU with more."""
    facts = facts_for(function.target) if backend_for(function.target).allocates_registers else None
    freed = set()
    if facts:
        # Only a register that the allocator chose is renamable.
        chosen = {r.name for i in function.instructions for r in i.registers if "renamable" in r.flags}
        freed = set(filter(facts.is_reserved, chosen))
        freed.update(*(facts.subregisters(name).values() for name in list(freed)))
        freed |= backend_for(function.target).also_allocates(function, freed)
    return _shared(facts, frozenset((name, False) for name in freed))
