"""What to mark on a snapshot's instructions: how a pass changed them, and what is wrong with them."""

from __future__ import annotations

import re

from mirlab.analysis.verify import verify
from mirlab.diffing import form
from mirlab.history import Failure
from mirlab.mir import MachineFunction, syntax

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
    try:
        wanted = form(syntax.parse_instruction(failure.instruction or "")).core
    except syntax.Mistake:
        return None
    fits = [p for p, instruction in enumerate(function.instructions) if form(instruction).core == wanted]
    if len(fits) > 1 and (block := re.search(r"- basic block: %bb\.(\d+)", failure.message)):
        fits = [p for p in fits if function.block_at(p).number == int(block[1])]
    return fits[0] if len(fits) == 1 else None
