"""A comparison of two pipelines as static HTML."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import chain, groupby

from mirlab.diffing import LIVENESS_FLAGS
from mirlab.diffing.ir import IrDiff, IrRow
from mirlab.explain.compare import Comparison
from mirlab.explain.compare.ir import AlignedIrPass
from mirlab.explain.compare.loops import caveats, cost_rows
from mirlab.explain.compare.passes import AlignedPass
from mirlab.explain.compare.side_by_side import Row
from mirlab.explain.compare.summary import Curve, Excerpt, cause_excerpt, curves, is_cause
from mirlab.mir import counted
from mirlab.view import listings, tokens

_ROWS_OF_CAUSE, _ROWS_ELSEWHERE, _LONGEST_LINE = 200, 60, 400
_MOST_UNFOLDED, _NAMES_IF_WIDE, _NAMES_IF_NARROW = 8, 22, 12
_WORD = re.compile(r"%bb\.\d+|[%$@]?[\w$-]+|\s+|.")
_IR_WORD = re.compile(r"[%@!]?[\w$.-]+|\s+|.")
_STYLE = """
& { --a: light-dark(#1d6fd8, #6cb0ff); --b: light-dark(#d9560d, #ffa057); }
& .verdict { margin-bottom: 6px; padding: 6px 10px; overflow-wrap: anywhere; background: var(--panel);
    border-left: 3px solid var(--modified-ink); }
& .plots { display: flex; flex-wrap: wrap; gap: 0 20px; margin-top: 6px; }
& .plot { flex: 1 1 340px; min-width: 0; container-type: inline-size; }
@container (width < 520px) { & .wide { display: none; } }
@container (width >= 520px) { & .narrow { display: none; } }
& .axes { padding: 8px 4px 0 84px; overflow: hidden; }
& .axes svg { display: block; max-width: none; overflow: visible; }
& .axes > svg { height: 176px; }
& text { font-size: 11px; fill: var(--muted); }
& text.marked { font-weight: 700; fill: var(--ink); }
& .rule { stroke: var(--rule); }
& .band { fill: transparent; }
& .band:hover { fill: var(--block-fill); }
& .band.marked { fill: var(--modified-mark); opacity: 0.6; }
& .line { fill: none; stroke-width: 2; vector-effect: non-scaling-stroke; pointer-events: none; }
& .line.a { stroke: var(--a); }
& .line.b { stroke: var(--b); stroke-dasharray: 5 3; }
& .legend { margin-bottom: 8px; text-align: center; }
& .key { display: inline-block; }
& .key::before { content: ""; display: inline-block; width: 22px; margin-right: 5px; vertical-align: middle; }
& .key.a::before { border-top: 2px solid var(--a); }
& .key.b::before { border-top: 2px dashed var(--b); }
& .key.marked::before { height: 12px; background: var(--modified-mark); opacity: 0.6; }
& .section > summary { padding: 4px 0; border-top: 1px solid var(--rule); }
& .section > summary .name { display: block; }
& .pass { display: grid; grid-template-columns: minmax(8em, 3fr) 5.5em 4fr 4fr; gap: 0 12px; padding: 3px 8px;
    border-top: 1px solid var(--rule); overflow-wrap: anywhere; }
& .loops { max-height: 220px; margin-bottom: 10px; overflow: auto; }
& .loops table { margin: 0; table-layout: auto; }
& .loops :is(th, td) { padding: 2px 8px; text-align: left; white-space: nowrap; }
& .caveats { max-height: 110px; margin-bottom: 10px; overflow: auto; }
& .head { font-weight: 600; border-top: 0; }
& .quiet { color: var(--muted); }
& .name { padding-left: 1.1em; text-indent: -1.1em; }
& .name::before { content: ""; display: inline-block; width: 1.1em; text-indent: 0; }
& summary { cursor: pointer; list-style: none; }
& summary:hover { background: var(--panel); }
& summary .name::before { content: "\\25B8"; }
& details[open] > summary .name::before { content: "\\25BE"; }
& .pass.marked { font-weight: 600; box-shadow: inset 3px 0 var(--modified-ink); }
& .ml-listing { max-height: none; margin: 2px 8px 10px; }
& .cause .ml-listing { max-height: 250px; margin: 0; }
& .ml-listing > :first-child { position: sticky; top: 0; }
""".replace("&", ".mirlab-comparison")


def _words(text: str, word: re.Pattern[str] = _WORD) -> tokens.Tokens:
    """As tokens with no colour, which would more than double the size of the page."""
    words = word.findall(text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…")
    return tuple((tokens.SYMBOL if each.strip(", ") else tokens.PLAIN) + each for each in words)


def _cells(row: Row, each: AlignedPass) -> Iterator[str]:
    left, right = sides = list(map(_words, row.brief))
    # A vreg with no counterpart must not match one that only shares its number.
    names = each.side_by_side.renamed
    renamed = tuple(t[0] + names.get(t[1:], re.sub(r"^%\d+$", "%?", t[1:])) for t in left)
    differing = tokens.differences(renamed, right) if row.differs and left and right else ([], [])
    for pieces, indexes, change in zip(sides, differing, ("removed", "added"), strict=True):
        html = listings.coloured(pieces, [n for n in indexes if pieces[n][1:] not in LIVENESS_FLAGS])
        cell = listings.cell(
            f"<b>{html}</b>" if row.is_heading else f"  {html}", change if row.differs else ""
        )
        yield cell if pieces else listings.EMPTY_CELL


def _ir_cells(row: IrRow) -> Iterator[str]:
    sides = [_words(text, _IR_WORD) for text in (row.before, row.after)]
    # Each side numbers its values and its metadata in its own way.
    masked = [tuple(re.sub(r"[%!]\d+$", "%", piece) for piece in side) for side in sides]
    differing = tokens.differences(*masked) if row.differs and all(sides) else ([], [])
    for pieces, indexes, change in zip(sides, differing, ("removed", "added"), strict=True):
        cell = listings.cell(listings.coloured(pieces, indexes), change if row.differs else "")
        yield cell if pieces else listings.EMPTY_CELL


def _code(code: AlignedPass | IrDiff, titles: tuple[str, str], most: int) -> str:
    """The differences side by side, with a few lines around each."""
    lines: list[list[str]]
    if isinstance(code, AlignedPass):
        rows, omitted = code.excerpt(most, context=2)
        lines = [list(_cells(row, code)) if row else [] for row in rows]
    else:
        ir = [None if isinstance(row, int) else row for row in code.excerpt()]
        omitted = sum(row.differs for row in ir[most:] if row)
        lines = [list(_ir_cells(row)) if row else [] for row in ir[:most]]
    heads = (f'<div class="side ml-head"><b>{escape(title)}</b></div>' for title in titles)
    parts = [listings.side_by_side(*heads)]
    for is_code, run in groupby(lines, bool):
        parts.append(listings.side_by_side(*chain(*run)) if is_code else listings.fold("⋯"))
    if omitted:
        parts.append(listings.fold(f"and {counted(omitted, 'more difference')}"))
    return listings.listing(parts)


def _excerpt(excerpt: Excerpt | None) -> str:
    if not excerpt:
        return ""
    code = _code(excerpt.code, excerpt.titles, _ROWS_OF_CAUSE)
    return f'<div class="cause"><div class="ml-caption"><b>{escape(excerpt.caption)}</b></div>{code}</div>'


def _line(values: list[int | None], low: int, top: int, side: str) -> str:
    """A step up or down at the middle of each pass, in a box that is 100 high and one wide for each pass."""
    path = ""
    for n, value in enumerate(values):
        is_joined = n > 0 and values[n - 1] is not None
        if value is not None:
            y = f"{100 - 100 * (value - low) / (top - low):.1f}"
            path += f"V{y}" if is_joined else f"M{n + 0.5} {y}"
            path += f"H{min(n + 1.5, len(values))}"
    return f'<path class="line {side}" d="{path}"/>'


def _named(curve: Curve, most: int) -> list[int]:
    """The points that have room for a name: the cause, then those that most changed the gap between the sides."""
    count = len(curve.points)
    named: list[int] = []
    for n in sorted(range(count), key=lambda n: (not curve.points[n].is_cause, -curve.widening(n))):
        if all(abs(n - other) >= count / most for other in named):
            named.append(n)
    return named


def _plot(curve: Curve, labels: tuple[str, str]) -> str:
    """Only the lines stretch with the page, so the text stays legible at any width."""
    count, height = len(curve.points), 90
    values = [value for point in curve.points for value in point.values if value is not None]
    low, top = min(values), max(*values, min(values) + 1)
    parts = [
        f'<text x="-6" y="{y}" dy="0.35em" text-anchor="end">{value:,}</text>'
        f'<line class="rule" x2="100%" y1="{y}" y2="{y}"/>'
        for y, value in ((0, top), (height, low))
    ]
    roomy, crowded = (_named(curve, most) for most in (_NAMES_IF_WIDE, _NAMES_IF_NARROW))
    for n, point in enumerate(curve.points):
        marked = " marked" if point.is_cause else ""
        told = ", ".join(map("{}: {}".format, labels, point.texts))
        parts.append(
            f'<rect class="band{marked}" x="{100 * n / count:.2f}%" width="{100 / count:.2f}%" '
            f'height="{height}"><title>{escape(f"{point.label}. {told}")}</title></rect>'
        )
        if n in roomy or n in crowded:
            width = "" if n in roomy and n in crowded else " wide" if n in roomy else " narrow"
            name = point.label if len(point.label) <= 20 else f"{point.label[:19]}…"
            parts.append(
                f'<svg x="{100 * (n + 0.5) / count:.2f}%" y="{height + 10}"><text class="tick{marked}{width}" '
                f'transform="rotate(-35)" text-anchor="end">{escape(name)}</text></svg>'
            )
    lines = (_line([p.values[n] for p in curve.points], low, top, side) for n, side in enumerate("ab"))
    parts.append(
        f'<svg viewBox="0 0 {count} 100" preserveAspectRatio="none" height="{height}">{"".join(lines)}</svg>'
    )
    return (
        f'<div class="plot"><div class="ml-caption"><b>{escape(curve.title)}</b> {escape(curve.outcome)}</div>'
        f'<div class="axes"><svg role="img" aria-label="{escape(curve.title)}" width="100%" '
        f'height="{height + 86}">{"".join(parts)}</svg></div></div>'
    )


def _plots(comparison: Comparison) -> str:
    if not (shown := curves(comparison)):
        return ""
    keys = [
        f'<span class="key {side}">{escape(label)}&emsp;</span>'
        for side, label in zip("ab", comparison.labels, strict=True)
    ]
    if any(point.is_cause for curve in shown for point in curve.points):
        keys.append('<span class="key marked">the cause</span>')
    plots = "".join(_plot(curve, comparison.labels) for curve in shown)
    return f'<div class="plots">{plots}</div><div class="legend">{"".join(keys)}</div>'


def _pass(each: AlignedPass | AlignedIrPass, comparison: Comparison) -> str:
    state = "= same" if each.same else "≠ differs"
    cells = f'<span class="name">{escape(each.label)}&emsp;</span><span>{state}&emsp;</span>'
    for step in each.steps:
        work = f"{escape(step.summary) if step else 'not run'}&emsp;"
        cells += f"<span>{work}</span>" if step and step.changed else f'<span class="quiet">{work}</span>'
    if each.same:
        return f'<div class="pass">{cells}</div>'
    opened = " open" if not comparison.cause and each is comparison.first_divergence else ""
    marked = " marked" if is_cause(comparison, each) else ""
    code = _code(each if isinstance(each, AlignedPass) else each.diff, comparison.labels, _ROWS_ELSEWHERE)
    return f'<details{opened}><summary class="pass{marked}">{cells}</summary>{code}</details>'


def _section(title: str, note: str, body: str, *, is_open: bool) -> str:
    summary = f'<summary><span class="name"><b>{title}</b> <span class="quiet">{escape(note)}</span></span></summary>'
    return f'<details class="section"{" open" if is_open else ""}>{summary}{body}</details>'


def _passes(
    title: str, shown: Sequence[AlignedPass | AlignedIrPass], total: int, comparison: Comparison
) -> str:
    if not shown:
        return ""
    head = "".join(f"<span>{escape(text)}&emsp;</span>" for text in ("Pass", "Code", *comparison.labels))
    body = f'<div class="pass head">{head}</div>{"".join(_pass(each, comparison) for each in shown)}'
    is_open = len(shown) <= _MOST_UNFOLDED or not comparison.cause
    return _section(title, f"{len(shown)} of {total} changed either side", body, is_open=is_open)


def _loops(comparison: Comparison) -> str:
    if not (costs := cost_rows(comparison.loops)):
        return ""
    head = "".join(f"<th>{escape(cell)}</th>" for cell in costs[0])
    rows = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in costs[1:])
    notes = "".join(f"<div>{escape(note)}</div>" for note in caveats(comparison.loops, comparison.labels))
    body = f'<div class="loops"><table><tr>{head}</tr>{rows}</table></div>'
    body += f'<div class="caveats">{notes}</div>' if notes else ""
    note = f"{len(comparison.loops)} ({' → '.join(comparison.labels)})"
    return _section("Loops", note, body, is_open=len(comparison.loops) <= _MOST_UNFOLDED)


def comparison_html(comparison: Comparison) -> str:
    """The cause and its diff, the cost along both pipelines, and then the loops and the passes."""
    cause, (a, b) = comparison.cause, comparison.labels
    lead, *rest = comparison.verdict() if cause else [" ".join(comparison.verdict())]
    headline, stop, support = lead.partition(". ")
    evidence = f' <span class="quiet">({escape(cause.evidence)})</span>' if cause else ""
    ir_passes = comparison.ir_passes if comparison.ir_differs else []
    parts = [
        f'<div class="ml-caption"><b>{escape(comparison.a.name[:200])}</b>: {escape(f"{a} against {b}")}</div>',
        f'<div class="verdict"><b>{escape(headline + stop)}</b>{escape(support)}{evidence}</div>',
        _excerpt(cause_excerpt(comparison)),
        _plots(comparison),
        f"<p>{escape(' '.join(rest))}</p>" if rest else "",
        _loops(comparison),
        _passes("IR passes", [each for each in ir_passes if each.changed], len(ir_passes), comparison),
        _passes("Machine passes", comparison.eventful, len(comparison.passes), comparison),
    ]
    return listings.page(f'<div class="mirlab-comparison"><style>{_STYLE}</style>{"".join(parts)}</div>')
