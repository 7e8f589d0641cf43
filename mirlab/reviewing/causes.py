"""Tracing a compile whose sides differ, for the cost and the cause of each difference."""

from __future__ import annotations

from dataclasses import asdict

from mirlab.capture import assembly
from mirlab.errors import collected_warnings
from mirlab.explain.compare import Comparison, compare
from mirlab.explain.costs.changes import changes
from mirlab.history import History, Trace
from mirlab.mir.symbols import demangled
from mirlab.reviewing import jobs, page
from mirlab.reviewing.plain import Pending, Sides, noted
from mirlab.reviewing.rows import Row
from mirlab.runtime.cancel import CancelledError
from mirlab.surveying import described
from mirlab.tracing import trace
from mirlab.view.comparison import comparison_html


def explained(sides: Sides, wants_html: bool, pending: Pending) -> list[Row]:
    job, rows = pending.job, pending.rows
    with collected_warnings() as notes:
        a, b = (trace(job.place, **jobs.arguments(job, side)) for side in sides)
        if not pending.stops_early:
            measured = [asdict(change) for change in changes(a, b)]
            found = [Row(job, each.pop("function"), each.pop("same"), each) for each in measured]
            if pending.texts and all(row.same for row in found) and len(found) == len(rows):
                return unexplained(pending, "the outputs differ, but the traced compiles do not", wants_html)
            rows = found
    for row in rows:
        if row.same:
            continue
        with collected_warnings() as own:
            try:
                _explain(row, a, b, wants_html)
            except CancelledError:
                raise
            except Exception as error:  # It costs one function.
                row.error = f"the cause was not found: {described(error)}"
        noted([row], own)
        if wants_html and row.function in pending.texts:
            row.html += page.outputs_html(*pending.texts[row.function], is_open=not row.html)
    new = [note for note in notes if not any(note in earlier for earlier in pending.notes)]
    return noted(rows, [*pending.notes, *new])


def unexplained(pending: Pending, reason: str, wants_html: bool) -> list[Row]:
    """What the plain runs showed still stands when tracing fails."""
    for row in pending.rows:
        if not row.same:
            row.error = f"the cause was not found: {reason}"
            row.html = page.outputs_html(*pending.texts[row.function], is_open=True) if wants_html else ""
    rows = pending.rows if pending.texts else [Row(pending.job, error=f"tracing failed: {reason}")]
    return noted(rows, pending.notes)


def _history(run: Trace, symbol: str) -> History | None:
    """Two releases of rustc spell a function's symbol differently."""
    names = [name for name in run if assembly.symbol(name) == symbol]
    names = names or [name for name in run if demangled(name) == demangled(symbol)]
    return run[names[0]] if len(names) == 1 else None


def compared(a: Trace, b: Trace, symbol: str) -> tuple[Comparison | None, str]:
    """For a function whose code differs. The text is the cause, or why there is none."""
    x, y = (_history(run, symbol) for run in (a, b))
    if x is None and y is None:
        return None, "No pass shows this code."
    if x is None or y is None:
        return None, f"Only {'b' if x is None else 'a'} has this function."
    comparison = compare(x, y)
    if cause := comparison.cause:
        return comparison, cause.detail
    return comparison, "The two agree after the last pass, so the difference arises in printing or encoding."


def _explain(row: Row, a: Trace, b: Trace, wants_html: bool) -> None:
    comparison, row.detail = compared(a, b, row.function or "")
    if comparison and (cause := comparison.cause):
        row.stage, row.pass_name = cause.stage, cause.pass_name
    row.html = comparison_html(comparison) if comparison and wants_html else ""
