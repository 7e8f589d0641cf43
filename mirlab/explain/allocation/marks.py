"""The spills table as the Registers pane marks it on the code."""

from __future__ import annotations

from typing import Any

from mirlab.diffing import grouped
from mirlab.explain.allocation.budget import budget
from mirlab.explain.allocation.shortages import callee
from mirlab.explain.allocation.spills import Spill, spills
from mirlab.history import History
from mirlab.mir import counted


def _shortage(history: History, rows: list[Spill]) -> dict[str, Any]:
    first = rows[0]
    function, position = history[first.place.step].before, first.squeezed_at or 0
    kind = budget(history, function).described(first.pressure_set or "", function.target)
    needed = counted(first.pressure or 0, kind)
    if first.reason == "call":
        call = callee(function.instructions[position])
        text = f"values live across the call to {call} need {needed}, and it preserves {first.limit}"
    else:
        text = f"live values need {needed}, and there are {first.limit}"
    vregs = list(dict.fromkeys(row.vreg for row in rows))
    return {"step": first.place.step, "position": position, "text": text, "vregs": vregs}


def spill_marks(history: History) -> dict[str, Any]:
    """Shortages, the worst first, are placed in the code before their step, and accesses in the code after it."""
    rows = [row for row in spills(history) if row.vreg]
    explained = [row for row in rows if row.reason in ("call", "pressure")]
    explained.sort(key=lambda row: (row.limit or 0) - (row.pressure or 0))
    places = grouped(explained, lambda row: (row.place.step, row.squeezed_at, row.pressure_set, row.reason))
    return {
        "shortages": [_shortage(history, each) for each in places.values()],
        "accesses": [[row.place.step, row.place.position, row.kind, row.vreg] for row in rows],
    }
