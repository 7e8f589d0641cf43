"""What libLLVM says about a target. Names are spelled as in MIR: `$r2l`, `gr32bit`, `subreg_l32`, `AHI`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mirlab.errors import suggest
from mirlab.mir import RegMask, fact_files
from mirlab.runtime.memo import memoized


@dataclass(frozen=True, slots=True)
class RegisterClass:
    name: str
    bits: int
    members: tuple[str, ...]
    allocatable: bool
    lanes: int
    weight: int
    """Pressure units that one live vreg of this class takes in each of `pressure_sets`."""
    pressure_sets: tuple[str, ...]
    subclasses: frozenset[str]
    """Every proper subclass, however indirect."""


@dataclass(frozen=True, slots=True)
class Opcode:
    flags: frozenset[str]
    """As `flags` in targets/generator/facts.cpp spells them: `load`, `commutable`, `side-effects`, ..."""
    results: int
    classes: tuple[str | None, ...]
    """The class that each declared operand demands."""
    by_mode: frozenset[int]
    """The operands whose class depends on the CPU or ABI."""
    ties: tuple[int, ...]
    """For each declared operand, the result it is tied to, or -1."""
    implicit_uses: tuple[str, ...]
    implicit_defs: tuple[str, ...]
    kinds: tuple[str, ...]
    """For each declared operand: `address`, `predicate`, `optional-result`, `target` or nothing."""


class Facts:
    def __init__(self, data: dict[str, Any]) -> None:
        self._data = data
        self.llvm: str = data["llvm"]
        self.cpu: str = data["cpu"]
        self.cse_look_ahead: int = data["cse_look_ahead"]
        self.banks = frozenset[str](data["banks"])
        self._names = [f"${register['name']}" for register in data["registers"]]
        self._registers = dict(zip(self._names, data["registers"], strict=True))
        self._opcodes: dict[str, Opcode] = {}
        self.pressure_limits: dict[str, int] = {each["name"]: each["limit"] for each in data["pressure_sets"]}
        self.lanes: dict[str, int] = {each["name"]: each["lanes"] for each in data["subregister_indexes"]}

    @cached_property
    def classes(self) -> dict[str, RegisterClass]:
        """In LLVM's order, where a class comes before its subclasses."""
        names, sets = [each["name"] for each in self._data["classes"]], list(self.pressure_limits)
        return {
            each["name"]: RegisterClass(
                each["name"],
                each["bits"],
                tuple(self._names[n] for n in each["members"]),
                each["allocatable"],
                each["lanes"],
                each["weight"],
                tuple(sets[n] for n in each["pressure_sets"]),
                frozenset(names[n] for n in each["subclasses"]),
            )
            for each in self._data["classes"]
        }

    @cached_property
    def usual_classes(self) -> dict[str, str]:
        """Of each physical register's many classes, the one that most opcodes write."""
        classes = list(self.classes.values())
        results = [shape["classes"][: shape["results"]] for shape in self._data["shapes"]]
        demand = Counter(n for shape in self._data["opcodes"].values() for n in results[shape])
        ranked = sorted(range(len(classes)), key=lambda n: (demand[n], -n))
        return {register: classes[n].name for n in ranked for register in classes[n].members}

    def is_subclass(self, inner: str, outer: str) -> bool:
        return inner == outer or (outer in self.classes and inner in self.classes[outer].subclasses)

    def common_subclass(self, a: str, b: str) -> str | None:
        """The largest class within both."""
        if self.is_subclass(a, b) or self.is_subclass(b, a):
            return a if self.is_subclass(a, b) else b
        return next((c for c in self.classes if self.is_subclass(c, a) and self.is_subclass(c, b)), None)

    def opcode(self, name: str) -> Opcode | None:
        if name not in self._opcodes and name in self._data["opcodes"]:
            shape = self._data["shapes"][self._data["opcodes"][name]]
            self._opcodes[name] = Opcode(
                frozenset(shape["flags"]),
                shape["results"],
                tuple(self._data["classes"][n]["name"] if n >= 0 else None for n in shape["classes"]),
                frozenset(shape["by_mode"]),
                tuple(shape["ties"]),
                tuple(self._names[n] for n in shape["implicit_uses"]),
                tuple(self._names[n] for n in shape["implicit_defs"]),
                tuple(shape.get("kinds", [""] * len(shape["ties"]))),
            )
        return self._opcodes.get(name)

    @cached_property
    def _forms(self) -> dict[str, str]:
        return dict(line.split(" ", 1) for line in self._data.get("forms", "").splitlines())

    def form(self, opcode: str) -> str:
        """Its assembly, as targets/generator/forms.py writes it. Empty for a pseudo, and in older facts."""
        return self._forms.get(opcode, "")

    def spelling(self, register: str) -> str:
        """How assembly writes it: `%r2` for `$r2l`."""
        return str(self._registers.get(register, {}).get("assembly", ""))

    @cached_property
    def by_spelling(self) -> dict[str, str]:
        """The widest plain register that assembly writes so."""
        names = sorted(
            self.register_names, key=lambda name: (len(self.units(name)) <= 2, len(self.units(name)))
        )
        return {word: name for name in names if (word := self.spelling(name))}

    def has_register(self, register: str) -> bool:
        return register in self._registers

    @property
    def register_names(self) -> list[str]:
        return self._names[1:]

    def candidates(self, held: str, subreg: str | None = None) -> frozenset[str]:
        """The physical registers that an operand may stand for, given its class or its own name."""
        itself = [held] if self.has_register(held) else []
        whole = self.classes[held].members if held in self.classes else itself
        if not subreg:
            return frozenset(whole)
        return frozenset(filter(None, (self.subregisters(register).get(subreg) for register in whole)))

    def units(self, register: str) -> list[int]:
        """The smallest pieces of a register. Two registers alias when they share one."""
        units: list[int] = self._registers.get(register, {}).get("units", [])
        return units

    def overlap(self, a: str, b: str) -> bool:
        return a == b or not set(self.units(a)).isdisjoint(self.units(b))

    @memoized
    def subregisters(self, register: str) -> dict[str, str]:
        flat = self._registers.get(register, {}).get("subregisters", [])
        indexes = self._data["subregister_indexes"]
        return {indexes[i - 1]["name"]: self._names[n] for i, n in zip(flat[::2], flat[1::2], strict=True)}

    def is_constant(self, register: str) -> bool:
        return bool(self._registers.get(register, {}).get("constant"))

    def is_reserved(self, register: str) -> bool:
        """In a function with no frame pointer, on the CPU that the facts were generated for."""
        return bool(self._registers.get(register, {}).get("reserved"))

    def lists_clobbers(self, opcode: str) -> bool:
        """Whether it is a call that has what it clobbers as results, for want of regmasks, as on MSP430."""
        described = None if self._data["masks"] else self.opcode(opcode)
        return described is not None and "call" in described.flags

    @memoized
    def preserved_by(self, mask: RegMask) -> frozenset[str] | None:
        """None if unknown. A dump lists the first few and counts the rest, which may fit several masks."""
        named = {name: [self._names[n] for n in kept] for name, kept in self._data["masks"].items()}
        listed = list(mask.listed)
        if mask.text.lower() in named:
            return frozenset(named[mask.text.lower()])
        if not mask.unlisted:
            return frozenset(listed) if mask.text.startswith(("<regmask", "Custom")) else None
        size = len(listed) + mask.unlisted
        fits = {frozenset(k) for k in named.values() if len(k) == size and k[: len(listed)] == listed}
        return fits.pop() if len(fits) == 1 else None


def is_synthesized(name: str) -> bool:
    """TableGen adds classes for intersections and subregisters, and names them after the cause."""
    return bool(re.search("_(and|with)_", name))


def direct_superclasses(facts: Facts, names: Collection[str]) -> dict[str, list[str]]:
    """Among `names`, in LLVM's order. Of two classes that hold each other, the earlier is the larger."""
    ordered = [name for name in facts.classes if name in names]
    above: dict[str, list[str]] = {}
    for index, name in enumerate(ordered):
        above[name] = [other for other in ordered[:index] if name in facts.classes[other].subclasses]
    direct = {}
    for name, supers in above.items():
        indirect = {higher for each in supers for higher in above[each]}
        direct[name] = [each for each in supers if each not in indirect]
    return direct


def facts_for(target: str | None) -> Facts | None:
    """From the folder that MIRLAB_TARGETS names, else from those shipped. None for an unknown target."""
    return fact_files.load(target, Facts)


def no_facts_message(target: object) -> str:
    """For a target that `facts_for` does not know."""
    known = fact_files.targets()
    advice = "docs/how-to/use-my-own-llc.md shows how to generate them."
    return f"mirlab has no facts about the target {target!r}. {suggest(target, known)} {advice}"
