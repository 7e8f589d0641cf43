"""The answers about one history that cost another compile, or that few will look at."""

from __future__ import annotations

from collections import defaultdict

from mirlab.explain.selection import selection
from mirlab.history import INFERRED, History
from mirlab.view.payload import Json, messages

_DOUBT = "With line numbers the code was selected differently, so these pairs are by likeness."


def _ir_steps(history: History) -> Json:
    steps = [
        {
            name: getattr(step, name)
            for name in ("name", "run", "title", "explanation", "note", "changed", "summary")
        }
        | {
            "messages": messages(step),
            "counts": step.diff.counts,
            "rows": list(step.diff.excerpt()) if step.changed else [],
        }
        for step in history.ir_steps
    ]
    return {"steps": steps}


def _remarks(history: History) -> Json:
    by_steps = defaultdict(list)
    for remark in history.remarks:
        if remark.step is not None:
            by_steps[remark.step].append([remark.kind or "remark", str(remark)])
    return {"bySteps": by_steps}


def _selection(history: History) -> Json:
    rows = selection(history)
    return {
        "lines": {row.place.position: row.ir_line for row in rows if row.ir_line},
        "doubt": _DOUBT * any(row.evidence == INFERRED for row in rows),
    }


EXTRAS = {"ir_steps": _ir_steps, "remarks": _remarks, "selection": _selection}
