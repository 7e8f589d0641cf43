"""A review as one HTML page, which needs no script and no network."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from html import escape
from itertools import zip_longest

from mirlab.mir import counted
from mirlab.reviewing import summary
from mirlab.reviewing.rows import MEASURES, Row
from mirlab.reviewing.summary import Group, Summary
from mirlab.view import listings

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE_ELEMENT = re.compile(r"<style>.*?</style>", re.S)
_MOST_LINES, _LONGEST_ERROR = 400, 4000
_STYLE = """
body { margin: 0; color-scheme: light dark; background: light-dark(#fff, #14171c); }
& { max-width: 1400px; margin: auto; padding: 12px 16px 48px; overflow-wrap: anywhere; }
& > h1 { margin: 8px 0; font-size: 20px; }
& > p { margin: 2px 0; }
& > .headline { margin: 10px 0 16px; font-size: 15px; }
& .group { border-top: 1px solid var(--rule); }
& .group > summary { padding: 8px 0; cursor: pointer; }
& .group > summary b { margin-right: 8px; font-size: 15px; }
& .aside { color: var(--muted); }
& .entry { display: grid; grid-template-columns: minmax(0, 1fr) repeat(5, 7.5em); gap: 0 8px; padding: 4px 8px 4px 24px; }
& .entry > span + span { text-align: right; font-variant-numeric: tabular-nums; }
& summary.entry { cursor: pointer; border-top: 1px solid var(--rule); }
& summary.entry:hover, & [open] > summary.entry { background: var(--panel); }
& summary.entry > :first-child::before { content: "\\25B8"; display: inline-block; width: 16px; margin-left: -16px; }
& [open] > summary.entry > :first-child::before { content: "\\25BE"; }
& .entry.whole { grid-template-columns: minmax(0, 1fr); }
& .worse { color: var(--removed-ink); font-weight: 600; }
& .better { color: var(--added-ink); font-weight: 600; }
& .opened { padding: 8px 0 16px 24px; overflow-x: auto; }
& .opened > pre { margin: 0 0 8px; white-space: pre-wrap; }
& .outputs > summary { margin: 8px 0; cursor: pointer; font-weight: 600; }
& .outputs .ml-listing { max-height: none; }
@media (max-width: 760px) {
  & { padding: 8px; }
  & .entry { display: flex; flex-wrap: wrap; gap: 0 12px; }
  & .entry > :first-child { flex-basis: 100%; }
  & .entry > [title]::before { content: attr(title) " "; color: var(--muted); font-weight: 400; }
  & .entry.aside { display: none; }
  & .opened { padding-left: 0; }
}
""".replace("&", ".mirlab-review")


def outputs_html(a: str, b: str, *, is_open: bool) -> str:
    """What the two compilers printed for a function, which is what a test's CHECK lines see."""
    left, right = (text.expandtabs().splitlines() for text in (a, b))
    titles = (f'<div class="side ml-head"><b>{side}</b></div>' for side in "ab")
    parts, room = [listings.side_by_side(*titles)], _MOST_LINES
    for hunk in SequenceMatcher(None, left, right).get_grouped_opcodes(3):
        cells = []
        for kind, i, j, k, m in hunk:
            for pair in zip_longest(left[i:j], right[k:m]):
                for line, change in zip(pair, ("removed", "added"), strict=True):
                    marked = "" if kind == "equal" else change
                    cells.append(listings.EMPTY_CELL if line is None else listings.cell(escape(line), marked))
        parts += [listings.side_by_side(*cells[: 2 * room]), listings.fold("⋯")]
        if (room := room - len(cells) // 2) <= 0:
            parts[-1] = listings.fold(f"Only the first {_MOST_LINES} lines are shown.")
            break
    opened = " open" if is_open else ""
    return f'<details class="outputs"{opened}><summary>The two outputs</summary>{listings.listing(parts)}</details>'


def _figure(row: Row, measure: str) -> str:
    growth = row.growth(measure) or 0
    kind = "worse" if growth > 0 else "better" if growth < 0 else ""
    return f'<span class="{kind}" title="{summary.heading(measure)}">{summary.cell(row, measure)}</span>'


def _entry(row: Row) -> str:
    name = f'<b>{escape(summary.function(row)[:200])}</b> <span class="aside">{escape(summary.where(row))}</span>'
    if row.same is None:
        reason = escape((row.error or "").partition("\n")[0][:200])
        line = f'<summary class="entry whole"><span>{name}<br>{reason}</span></summary>'
    else:
        figures = "".join(_figure(row, measure) for measure in MEASURES)
        line = f'<summary class="entry"><span>{name}</span>{figures}</summary>'
    # A comparison leads with its own cause.
    texts = (row.job.line, None if row.stage else row.detail, (row.error or "")[:_LONGEST_ERROR], row.note)
    said = "".join(f'<pre class="ml-code">{escape(text)}</pre>' for text in texts if text)
    return f'<details>{line}<div class="opened">{said}{row.html}</div></details>'


def _section(title: str, aside: str, body: Iterable[str], is_open: bool) -> str:
    line = f'<summary><b>{escape(title)}</b> <span class="aside">{escape(aside)}</span></summary>'
    return f'<details class="group"{" open" if is_open else ""}>{line}{"".join(body)}</details>'


def _failures(group: Group, is_open: bool) -> str:
    return _section(group.title, f"{len(group.rows):,}", map(_entry, group.rows), is_open)


def _sections(found: Summary) -> Iterator[str]:
    yield from (_failures(group, len(group.rows) <= 5) for group in found.broken)
    names = "".join(f"<span>{summary.heading(measure)}</span>" for measure in MEASURES)
    head = f'<div class="entry aside"><span>function and test</span>{names}</div>'
    is_short = sum(len(group.rows) for group in found.causes) <= 40
    for group in found.causes:
        aside = "; ".join(filter(None, [counted(len(group.rows), "function"), group.totals]))
        yield _section(group.title, aside, [head, *map(_entry, group.rows)], is_short)
    yield from (_failures(group, False) for group in found.left_out)
    if found.notes:
        line = '<div class="entry whole"><span><span class="aside">{}</span><br>{}</span></div>'
        notes = (line.format(*map(escape, each)) for each in found.notes)
        yield _section("Notes", f"{len(found.notes):,}", notes, False)


def page(found: Summary) -> str:
    sides = "".join(
        f"<p><b>{n}</b>: {escape(label)}</p>" for n, label in zip("ab", found.labels, strict=True)
    )
    body = listings.page(
        f'<main class="mirlab-review"><style>{_STYLE}</style><h1>Code generation review</h1>{sides}'
        f'<p class="headline">{escape(found.headline)}</p>{"".join(_sections(found))}</main>'
    )
    styles = "".join(dict.fromkeys(_STYLE_ELEMENT.findall(body)))  # Each comparison brings the same ones.
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>Code generation review</title>\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><link rel="icon" href="data:,">\n'
        f'<meta name="viewport" content="width=device-width">{styles}\n'
        f'<body class="mirlab-report">{_STYLE_ELEMENT.sub("", body)}</body></html>\n'
    )
