"""A target's register classes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from mirlab.analysis.registers import why_no_registers
from mirlab.diffing import grouped
from mirlab.errors import MirlabError, warn
from mirlab.target.facts import direct_superclasses, facts_for, is_synthesized, no_facts_message


@dataclass(slots=True)
class ClassRow:
    reg_class: str
    """The name of the class, as MIR spells it."""
    size: int
    """The size in bits of one register of the class."""
    members: int
    """The number of registers in the class."""
    allocatable: bool
    """Whether a vreg may have this class."""
    synthesized: bool
    """Whether the class has a name that TableGen derives, with `_and_` or `_with_` in it."""
    superclasses: str
    """The direct superclasses, separated by spaces."""
    subclasses: str
    """The direct subclasses, separated by spaces."""
    pressure_sets: str
    """The pressure sets that the class counts toward, separated by spaces."""
    registers: str
    """The registers in the class, separated by spaces."""
    llvm: str
    """The release of LLVM that these facts came from, which need not be the one that you trace with."""


def register_classes(target: str) -> Iterator[ClassRow]:
    """One row for each register class of a target.

    If mirlab has no facts about the target, it warns and the table has no rows.

    Args:
        target: A triple or an architecture, such as `"s390x"`.
    """
    if not isinstance(target, str | None):
        raise MirlabError(f"register_classes takes a target such as 's390x', not {type(target).__name__}")
    if not (facts := facts_for(target)):
        warn(no_facts_message(target))
        return
    if why := why_no_registers(target):
        warn(f"{why} The members of its classes are only stand-ins.")
    supers = direct_superclasses(facts, facts.classes)
    subs = grouped(((name, each) for name, above in supers.items() for each in above), lambda edge: edge[1])
    for c in facts.classes.values():
        above, below = " ".join(supers[c.name]), " ".join(name for name, _ in subs.get(c.name, ()))
        lists = above, below, " ".join(c.pressure_sets), " ".join(c.members)
        yield ClassRow(
            c.name, c.bits, len(c.members), c.allocatable, is_synthesized(c.name), *lists, facts.llvm
        )
