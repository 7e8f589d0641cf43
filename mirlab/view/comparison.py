"""A comparison of two pipelines as static HTML."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import escape
from itertools import groupby

from mirlab.diffing import LIVENESS_FLAGS
from mirlab.explain.compare import AlignedPass, Comparison
from mirlab.explain.compare.loops import caveats, cost_rows
from mirlab.explain.compare.side_by_side import Row
from mirlab.mir import counted
from mirlab.view import listings, tokens

_ROWS_AT_FIRST_DIVERGENCE, _ROWS_ELSEWHERE, _LONGEST_LINE = 200, 60, 400
_WORD = re.compile(r"%bb\.\d+|[%$@]?[\w$-]+|\s+|.")
_STYLE = """
& .verdict { margin: 0 0 8px; }
& .pass { display: grid; grid-template-columns: minmax(12em, 3fr) 6em 4fr 4fr; gap: 0 12px; padding: 3px 8px;
    border-top: 1px solid var(--rule); overflow-wrap: anywhere; }
& .loops { max-height: 220px; margin-bottom: 10px; overflow: auto; }
& .loops table { margin: 0; table-layout: auto; }
& .loops caption { caption-side: top; color: var(--muted); text-align: left; }
& .loops :is(th, td) { padding: 2px 8px; text-align: left; white-space: nowrap; }
& .caveats { max-height: 110px; margin-bottom: 10px; overflow: auto; }
& .head { font-weight: 600; border-top: 0; }
& .quiet { color: var(--muted); }
& .name { padding-left: 1.1em; text-indent: -1.1em; }
& .name::before { content: ""; display: inline-block; width: 1.1em; text-indent: 0; }
& summary { cursor: pointer; list-style: none; }
& summary:hover { background: var(--panel); }
& summary .name::before { content: "\\25B8"; }
& details[open] .name::before { content: "\\25BE"; }
& .first { font-weight: 600; box-shadow: inset 3px 0 var(--modified-ink); }
& .ml-listing { max-height: none; margin: 2px 8px 10px; }
""".replace("&", ".mirlab-comparison")


def _words(text: str) -> tokens.Tokens:
    """As tokens with no colour, which would more than double the size of the page."""
    words = _WORD.findall(text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…")
    return tuple((tokens.SYMBOL if word.strip(", ") else tokens.PLAIN) + word for word in words)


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


def _code(each: AlignedPass, comparison: Comparison) -> str:
    most = _ROWS_AT_FIRST_DIVERGENCE if each is comparison.first_divergence else _ROWS_ELSEWHERE
    rows, omitted = each.excerpt(most, context=2)
    titles = (f'<div class="side ml-head"><b>{escape(label)}</b></div>' for label in comparison.labels)
    parts = [listings.side_by_side(*titles)]
    for is_code, run in groupby(rows, bool):
        cells = (cell for row in filter(None, run) for cell in _cells(row, each))
        parts.append(listings.side_by_side(*cells) if is_code else listings.fold("⋯"))
    if omitted:
        parts.append(listings.fold(f"and {counted(omitted, 'more difference')}"))
    return listings.listing(parts)


def _pass(each: AlignedPass, comparison: Comparison) -> str:
    state = "= same" if each.same else "≠ differs"
    cells = f'<span class="name">{escape(each.label)}&emsp;</span><span>{state}&emsp;</span>'
    for step in each.steps:
        work = f"{escape(step.summary) if step else 'not run'}&emsp;"
        cells += f"<span>{work}</span>" if step and step.changed else f'<span class="quiet">{work}</span>'
    if each.same:
        return f'<div class="pass">{cells}</div>'
    opened = " open" if each in comparison.landmarks() else ""
    first = " first" if each is comparison.first_divergence else ""
    return (
        f'<details{opened}><summary class="pass{first}">{cells}</summary>{_code(each, comparison)}</details>'
    )


def _loops(comparison: Comparison) -> str:
    if not (costs := cost_rows(comparison.loops)):
        return ""
    head = "".join(f"<th>{escape(cell)}</th>" for cell in costs[0])
    rows = "".join(f"<tr>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>" for row in costs[1:])
    caption = escape(f"Loops, {' → '.join(comparison.labels)}")
    notes = "".join(f"<div>{escape(note)}</div>" for note in caveats(comparison.loops, comparison.labels))
    table = f'<div class="loops"><table><caption>{caption}</caption><tr>{head}</tr>{rows}</table></div>'
    return f'{table}<div class="caveats">{notes}</div>' if notes else table


def comparison_html(comparison: Comparison) -> str:
    """The passes that changed either side. Where the code differs, a pass opens on the two side by side."""
    shown = comparison.eventful
    verdict = f"<b>{escape(comparison.a.name[:200])}</b>: {escape(' '.join(comparison.verdict()))}"
    head = "".join(f"<span>{escape(text)}&emsp;</span>" for text in ("Pass", "Code", *comparison.labels))
    idle = counted(len(comparison.passes) - len(shown), "other pass", "other passes")
    return listings.page(
        f'<div class="mirlab-comparison"><style>{_STYLE}</style>'
        f'<div class="verdict">{verdict}</div>{_loops(comparison)}'
        f'<div class="pass head">{head}</div>{"".join(_pass(each, comparison) for each in shown)}'
        f'<div class="pass quiet"><span style="grid-column: 1 / 5">{idle} changed nothing.</span></div></div>'
    )
