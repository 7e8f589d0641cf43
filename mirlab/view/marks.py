"""What to mark on a snapshot's instructions: how a pass changed them, and what is wrong with them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import log1p

from mirlab.analysis.verify import verify
from mirlab.history import Failure
from mirlab.mir import MachineFunction
from mirlab.mir.paste.verifier_errors import position_of

SIGNS = {"added": "+", "removed": "−", "modified": "~", "moved": "↕", "": " "}


def problems(function: MachineFunction) -> dict[int, tuple[str, str]]:
    """By position, the worst severity and the messages of `verify`."""
    found: dict[int, tuple[str, str]] = {}
    for finding in verify(function):
        if finding.position is not None:
            severity, earlier = found.get(finding.position, ("warning", ""))
            message = f"{earlier}\n{finding.rule}: {finding.message}".strip()
            found[finding.position] = (
                "error" if "error" in (severity, finding.severity) else "warning",
                message,
            )
    return found


def blamed(failure: Failure, function: MachineFunction) -> int | None:
    """The position of the instruction that llc's message names, if only one fits."""
    block = re.search(r"- basic block:\s+(?:%bb\.|BB#)(\d{1,9})", failure.message)
    return position_of(failure.instruction or "", function, int(block[1]) if block else None)


def heats(function: MachineFunction, runs: Mapping[int, float]) -> list[tuple[str, float]]:
    """For each block, how often it runs in words, and from 0 to 1 on a logarithmic scale."""
    counts = [runs.get(block.number, 0) for block in function.blocks]
    hottest = log1p(max(counts, default=0)) or 1
    return [(f"{n:,.0f}×" if 10 <= n < 1e6 else f"{n:.2g}×", round(log1p(n) / hottest, 2)) for n in counts]
