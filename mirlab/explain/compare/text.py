"""A comparison as plain text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mirlab.explain.compare.ir import AlignedIrPass
from mirlab.explain.compare.loops import caveats, cost_rows
from mirlab.explain.compare.passes import PRINTED_ROWS, AlignedPass
from mirlab.explain.compare.summary import Curve, Excerpt, cause_excerpt, curves
from mirlab.mir import counted

if TYPE_CHECKING:
    from mirlab.explain.compare import Comparison

_COLUMN, _MOST_POINTS = 28, 8


def _clipped(summary: str) -> str:
    """Whole phrases, as many as fit a column."""
    return summary if len(summary) <= _COLUMN else f"{summary[: _COLUMN - 1].rsplit(',', 1)[0]} …"


def _columns(cells: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _excerpt(excerpt: Excerpt, labels: tuple[str, str]) -> str:
    if isinstance(excerpt.code, AlignedPass):
        lines = str(excerpt.code).split("\n")[1:]
    else:
        lines = str(excerpt.code).split("\n")
        omitted = len(lines) - PRINTED_ROWS
        lines[PRINTED_ROWS:] = [f"and {counted(omitted, 'more line')}"] if omitted > 0 else []
    signs = "" if excerpt.titles == labels else ", {} (-) and {} (+)".format(*excerpt.titles)
    return "\n".join([f"{excerpt.caption}{signs}:", *lines])


def _curve(curve: Curve, labels: tuple[str, str]) -> str:
    """The two ends, the cause, and the passes that most changed the gap between the sides."""
    last = len(curve.points) - 1
    widest = sorted(filter(curve.widening, range(1, last)), key=curve.widening)[-_MOST_POINTS:]
    rows = [
        [point.label, *point.texts, "<- the cause" if point.is_cause else ""]
        for n, point in enumerate(curve.points)
        if point.is_cause or n in (0, last, *widest)
    ]
    return _columns([[f"{curve.title} after", *labels, ""], *rows])


def _passes(comparison: Comparison) -> str:
    ir_passes = comparison.ir_passes if comparison.ir_differs else []
    shown: list[AlignedIrPass | AlignedPass] = [each for each in ir_passes if each.changed]
    cells = [["pass", "code", *comparison.labels]]
    for each in [*shown, *comparison.eventful]:
        work = [_clipped(step.summary) if step else "not run" for step in each.steps]
        cells.append([each.label, "same" if each.same else "differs", *work])
    return _columns(cells)


def as_text(comparison: Comparison) -> str:
    labels, excerpt = comparison.labels, cause_excerpt(comparison)
    # With a cause to show, the first difference would only distract from it.
    landmarks = comparison.landmarks()[-1:] if excerpt else comparison.landmarks()
    parts = [
        "\n".join([f"{comparison.a.name}: {labels[0]} (-) against {labels[1]} (+)", *comparison.verdict()]),
        _excerpt(excerpt, labels) if excerpt else "",
        *(_curve(curve, labels) for curve in curves(comparison)),
        _columns([row[:-1] for row in cost_rows(comparison.loops)]),
        "\n".join(caveats(comparison.loops, labels)),
        _passes(comparison),
        *(str(each) for each in landmarks if not excerpt or each is not excerpt.code),
    ]
    return "\n\n".join(filter(None, parts))
