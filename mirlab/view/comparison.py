"""A comparison of two pipelines as static HTML."""

from __future__ import annotations

import re
from collections.abc import Mapping
from html import escape

from mirlab.diffing import LIVENESS_FLAGS, common
from mirlab.explain.compare import AlignedPass, Comparison
from mirlab.explain.compare.loops import caveats, cost_rows
from mirlab.explain.compare.side_by_side import Row
from mirlab.mir import counted
from mirlab.view.listings import COLUMNS, HALF

_ROWS_AT_FIRST_DIVERGENCE, _ROWS_ELSEWHERE, _LONGEST_LINE = 200, 60, 400
_TOKEN = re.compile(r"%bb\.\d+|[%$@]?[\w$-]+|\s+|.")
_STYLE = """
& { color: var(--jp-ui-font-color1, #1f2328); background: var(--jp-layout-color0, #fff);
    font: var(--jp-ui-font-size1, 13px)/1.5 var(--jp-ui-font-family, system-ui, sans-serif);
    --line: var(--jp-border-color2, #d8dee4); --quiet: var(--jp-ui-font-color2, #59636e); }
& .verdict { margin: 0 0 8px; }
& .pass { display: grid; grid-template-columns: minmax(12em, 3fr) 6em 4fr 4fr; gap: 0 12px; padding: 3px 8px;
    border-top: 1px solid var(--line); overflow-wrap: anywhere; }
& .loops { max-height: 220px; margin-bottom: 10px; overflow: auto; }
& .loops table { margin: 0; table-layout: auto; }
& .loops caption { caption-side: top; color: var(--quiet); text-align: left; }
& .loops :is(th, td) { padding: 2px 8px; text-align: left; white-space: nowrap; }
& .caveats { max-height: 110px; margin-bottom: 10px; overflow: auto; }
& .head { font-weight: 600; border-top: 0; }
& .quiet { color: var(--quiet); }
& .name { padding-left: 1.1em; text-indent: -1.1em; }
& .name::before { content: ""; display: inline-block; width: 1.1em; text-indent: 0; }
& summary { cursor: pointer; list-style: none; }
& summary:hover { background: var(--jp-layout-color2, #f0f2f5); }
& summary .name::before { content: "\\25B8"; }
& details[open] .name::before { content: "\\25BE"; }
& .first { font-weight: 600; box-shadow: inset 3px 0 var(--jp-warn-color1, #d9730d); }
& .code { margin: 2px 8px 10px;
    border: 1px solid var(--line); font: 12px/1.5 var(--jp-code-font-family, ui-monospace, monospace); }
& .code > * { box-sizing: border-box; padding: 0 6px 0 5ch; text-indent: -4ch; white-space: pre-wrap;
    overflow-wrap: anywhere; text-decoration: none; }
& .code > ::before { content: "  "; }
& .code > del { background: rgba(240, 70, 70, .13); }
& .code > ins { background: rgba(40, 180, 90, .14); }
& .code > del::before { content: "\\2212  "; }
& .code > ins::before { content: "+ "; }
& .code mark { color: inherit; font-weight: 700; border-radius: 2px; background: rgba(240, 70, 70, .3); }
& .code ins mark { background: rgba(40, 180, 90, .33); }
& .code > .label { font-weight: 700; }
& .code > .side { font-weight: 600; border-bottom: 1px solid var(--line); }
& .code > .gap { color: var(--quiet); }
""".replace("&", ".mirlab-comparison")


def _marked(tokens: list[str], plain: set[int]) -> str:
    def is_plain(index: int, token: str) -> bool:
        return index in plain or token.isspace() or token in LIVENESS_FLAGS or token == ","

    text = "".join(escape(t) if is_plain(i, t) else f"<mark>{escape(t)}</mark>" for i, t in enumerate(tokens))
    return text.replace("</mark><mark>", "")


def _cells(row: Row, renamed: Mapping[str, str]) -> str:
    texts = [text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…" for text in row.brief]
    cells = [escape(text) for text in texts]
    if row.differs and row.a and row.b:
        left, right = (_TOKEN.findall(text) for text in texts)
        # A vreg with no counterpart must not match one that only shares its number.
        shared = common(
            [renamed.get(t, f"{t}?" if t[0] == "%" and t[1:].isdigit() else t) for t in left], right
        )
        cells = [_marked(left, {i for i, _ in shared}), _marked(right, {j for _, j in shared})]
    attributes, indent = (' class="label"', "") if row.is_heading else ("", "  ")
    tags = [tag if row.differs and cell else "div" for tag, cell in zip(("del", "ins"), cells, strict=True)]
    return "".join(
        f'<{tag}{attributes} style="{HALF}">{indent}{cell}</{tag}>'
        for tag, cell in zip(tags, cells, strict=True)
    )


def _gap(text: str) -> str:
    return f'<div class="gap" style="width:100%">{text}</div>'


def _code(each: AlignedPass, comparison: Comparison) -> str:
    most = _ROWS_AT_FIRST_DIVERGENCE if each is comparison.first_divergence else _ROWS_ELSEWHERE
    rows, omitted = each.excerpt(most, context=2)
    parts = [f'<div class="side" style="{HALF}">{escape(label)}</div>' for label in comparison.labels]
    parts += [_cells(row, each.side_by_side.renamed) if row else _gap("⋯") for row in rows]
    if omitted:
        parts.append(_gap(f"and {counted(omitted, 'more difference')}"))
    return f'<div class="code" style="{COLUMNS}">{"".join(parts)}</div>'


def _pass(each: AlignedPass, comparison: Comparison) -> str:
    state = "= same" if each.same else "≠ differs"
    cells = f'<span class="name">{escape(each.label)}&emsp;</span><span>{state}&emsp;</span>'
    for step in each.steps:
        work = f"{escape(step.summary) if step else 'not run'}&emsp;"
        cells += f"<span>{work}</span>" if step and step.changed else f'<span class="quiet">{work}</span>'
    if each.same:
        return f'<div class="pass">{cells}</div>'
    opened = " open" * (each in comparison.landmarks())
    first = " first" * (each is comparison.first_divergence)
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
    return (
        f'<div class="mirlab-comparison mathjax_ignore tex2jax_ignore"><style>{_STYLE}</style>'
        f'<div class="verdict">{verdict}</div>{_loops(comparison)}'
        f'<div class="pass head">{head}</div>{"".join(_pass(each, comparison) for each in shown)}'
        f'<div class="pass quiet"><span style="grid-column: 1 / 5">{idle} changed nothing.</span></div></div>'
    )
