"""What a rule reports, and how far the target facts can be trusted to judge a function."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from mirlab.mir import MachineFunction

ERROR, WARNING = "error", "warning"


class Problem(NamedTuple):
    rule: str
    position: int | None
    message: str
    severity: str = ERROR


Problems = Iterator[Problem]


def is_dump(function: MachineFunction) -> bool:
    """Every dump says IsSSA or NoPHIs. A .mir file keeps those in its header instead."""
    return not function.properties.isdisjoint(("IsSSA", "NoPHIs"))


def said_to_be_ssa(function: MachineFunction) -> bool | None:
    """None for a .mir file that leaves it to llc to work out."""
    if is_dump(function):
        return "IsSSA" in function.properties
    found = (re.match(r"isSSA\s*:\s*(true|false)\b", section) for section in function.header)
    return next((each[1] == "true" for each in found if each), None)


def may_be_older(function: MachineFunction) -> bool:
    """A dump does not name its LLVM, but only recent ones print addresses."""
    return is_dump(function) and all(i.address is None for i in function.instructions)
