"""What a rule reports, and how far the target facts can be trusted to judge a function."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mirlab.mir.model import MachineFunction

ERROR, WARNING = "error", "warning"


class Problem(NamedTuple):
    rule: str
    position: int | None
    message: str
    severity: str = ERROR


Problems = Iterator[Problem]


def is_dump(function: MachineFunction) -> bool:
    """Every dump says IsSSA or NoPHIs. A .mir file that does also has other sections."""
    stated = not function.properties.isdisjoint(("IsSSA", "NoPHIs"))
    return stated and not function.header and not function.declared


def may_be_older(function: MachineFunction) -> bool:
    """A dump does not name its LLVM, but only recent ones print addresses."""
    return is_dump(function) and all(i.address is None for i in function.instructions)
