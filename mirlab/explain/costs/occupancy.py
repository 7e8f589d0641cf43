"""What AMDGPU's backend states of each function's registers, in the comments that follow its assembly."""

from __future__ import annotations

import re
from typing import NamedTuple

from mirlab.capture import assembly

_STATED = re.compile(r"^; (\w+): (\d+)$", re.M)


class Resources(NamedTuple):
    occupancy: int | None = None
    """Waves for each SIMD. Only a kernel has one."""
    vgprs: int | None = None
    agprs: int | None = None
    sgprs: int | None = None


def resources(module: str) -> dict[str, Resources]:
    """By symbol. A figure that the compiler leaves as an expression, for the assembler to work out, is missing."""
    found = {}
    for part in module.split("-- Begin function ")[1:]:
        stated = {key: int(n) for key, n in _STATED.findall(part.partition("-- End function")[2])}
        found[assembly.symbol(part.partition("\n")[0])] = Resources(
            stated.get("Occupancy"),
            stated.get("NumVgprs"),
            stated.get("NumAgprs"),
            stated.get("TotalNumSgprs", stated.get("NumSgprs")),
        )
    return found
