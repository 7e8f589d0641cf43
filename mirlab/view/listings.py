"""Static HTML for mirlab's objects: no script, so it also shows where there is no kernel."""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from html import escape
from itertools import chain, groupby, islice
from typing import Any

from mirlab.analysis.verify import Finding
from mirlab.diffing import Alignment, Diff
from mirlab.diffing.ir import IrDiff, IrRow
from mirlab.diffing.sequences import common
from mirlab.explain.decisions import VOCABULARIES
from mirlab.history import Failure, History, Step
from mirlab.history.ir_steps import IrStep, IrSteps
from mirlab.hunt import Bisection
from mirlab.mir import Block, Instruction, MachineFunction, Module, counted
from mirlab.view import bundle, labels, tokens
from mirlab.view.payload import is_large

_MOST_ROWS, _LONGEST_MESSAGE = 600, 100_000
_CONTEXT = 2
_WORD = re.compile(r"[%@$#]?[\w.-]+|\s+|.")
_WHY = "<code>mirlab.tables.decisions(step)</code> says why, and <code>step.debug</code> has LLVM's own text."
EMPTY_CELL = '<div class="ml-cell ml-empty"></div>'
# An untrusted notebook loses its style sheets, and keeps simple style attributes.
_COLUMNS, _HALF = "display:flex;flex-wrap:wrap;overflow-wrap:anywhere", "width:50%"
_FONT = "font-family:DejaVu Sans Mono,Menlo,Consolas,monospace;font-size:12px"


def page(body: str) -> str:
    return f'<style>{bundle.style("code.css")}</style><div class="ml ml-static mathjax_ignore tex2jax_ignore">{body}</div>'


def coloured(pieces: tokens.Tokens, marked: Container[int] = ()) -> str:
    """Without debug information."""
    parts = []
    for index, piece in enumerate(pieces):
        kind, text = piece[0], escape(piece[1:])
        if kind in (tokens.PLAIN, tokens.SYMBOL) and index not in marked:
            parts.append(text)
        elif kind != tokens.DEBUG:
            tag = "mark" if index in marked else "span"
            parts.append(f'<{tag} class="t{kind}">{text}</{tag}>')
    return "".join(parts)


def _code(item: Instruction, marked: Container[int] = ()) -> str:
    html = coloured(tokens.tokens(item), marked)
    return f"│ {html}" if item.in_bundle else html


def cell(html: str, change: str = "", problem: tuple[str, str] | None = None) -> str:
    note = f'<div class="ml-problem ml-{problem[0]}">{escape(problem[1])}</div>' if problem else ""
    if not change:
        return f'<div class="ml-cell">\xa0\xa0{html}{note}</div>'
    return f'<div class="ml-cell ml-{change}"><i>{labels.SIGNS[change]}\xa0</i>{html}{note}</div>'


def _head(block: Block, changes: Sequence[str] = ()) -> str:
    tags = "".join(f" <em>{change}</em>" for change in changes)
    return (
        f'<div class="ml-head"><b>{escape(block.label)}</b>{tags} {escape(labels.block_details(block))}</div>'
    )


def fold(text: str) -> str:
    return f'<div class="ml-fold">{text}</div>'


def listing(rows: Iterable[str]) -> str:
    shown = list(islice(rows, _MOST_ROWS + 1))
    if len(shown) > _MOST_ROWS:
        shown[-1] = fold("There is more. mirlab.explore shows all of it.")
    return f'<div class="ml-code ml-listing" style="{_FONT}">{"".join(shown)}</div>'


def _function_rows(item: MachineFunction) -> Iterator[str]:
    problems = labels.problems(item)
    for each, span in zip(item.blocks, item.spans, strict=True):
        yield _head(each)
        yield from (cell(_code(item.instructions[p]), "", problems.get(p)) for p in span)


def _caption(name: str, detail: str) -> str:
    return f'<div class="ml-caption"><b>{escape(name)}</b> {escape(detail)}</div>'


def function(item: MachineFunction) -> str:
    size = f"{counted(len(item.blocks), 'block')}, {counted(len(item.instructions), 'instruction')}"
    return _caption(item.name, f"a fragment of {size}" if item.is_fragment else size) + listing(
        _function_rows(item)
    )


def _diff_row(pairs: Alignment, a: int, b: int, problems: dict[int, tuple[str, str]]) -> str:
    change = pairs.change_at(b) if b >= 0 else "moved" if pairs.forward[a] >= 0 else "removed"
    old, new = labels.changed_tokens(pairs, a) if change and a >= 0 and b >= 0 else ((), ())
    left = cell(_code(pairs.before.instructions[a], old), change) if a >= 0 else EMPTY_CELL
    right = cell(_code(pairs.after.instructions[b], new), change, problems.get(b)) if b >= 0 else EMPTY_CELL
    return side_by_side(left, right)


def side_by_side(*cells: str) -> str:
    """Two to a row."""
    halves = "".join(each.replace("<div", f'<div style="{_HALF}"', 1) for each in cells)
    return f'<div class="ml-row" style="{_COLUMNS}">{halves}</div>'


def _diff_rows(pairs: Alignment) -> Iterator[str]:
    problems = labels.problems(pairs.after)
    for pair in pairs.block_pairs():
        rows = pairs.rows(pair)
        changed = [n for n, (a, b) in enumerate(rows) if min(a, b) < 0 or a in pairs.changes or b in problems]
        shown = pairs.before.blocks[pair.before] if pair.after < 0 else pairs.after.blocks[pair.after]
        block_changes = labels.block_changes(pairs, pair)
        if changed or block_changes:
            yield _head(shown, block_changes)
            near = {n + offset for n in changed for offset in range(-_CONTEXT, _CONTEXT + 1)}
            for visible, run in groupby(range(len(rows)), near.__contains__):
                if visible:
                    yield from (_diff_row(pairs, *rows[n], problems) for n in run)
                else:
                    yield fold(f"{len(list(run))} unchanged")


def _diff(item: Diff) -> str:
    if not item.before.blocks:
        return listing(_function_rows(item.after))
    return listing(_diff_rows(item.alignment)) if item else ""


def _about(item: Step | IrStep) -> str:
    """What the pass is for, and what LLVM printed in it. What needs another compile is not asked for."""
    html = (
        _caption(item.label, item.summary)
        + f"<p>{escape(f'{item.title}. {item.explanation} {item.note}')}</p>"
    )
    if item.name in VOCABULARIES:
        html += f'<div class="ml-caption">{_WHY}</div>'
    if printed := item.said().strip()[:_LONGEST_MESSAGE]:
        html += f'<div class="ml-banner ml-warning"><pre>{escape(printed)}</pre></div>'
    return html


def step(item: Step) -> str:
    return _about(item) + (_diff(item.diff) if item.is_shown else listing(_function_rows(item.after)))


def _ir_row(row: IrRow | int) -> str:
    if isinstance(row, int):
        return fold(f"{row} unchanged")
    change = labels.ir_change(row)
    return side_by_side(
        *(cell(escape(text), change) if text else EMPTY_CELL for text in (row.before, row.after))
    )


def ir_diff(item: IrDiff) -> str:
    return listing(map(_ir_row, item.excerpt())) if item else "No change."


def ir_step(item: IrStep) -> str:
    return _about(item) + (ir_diff(item.diff) if item.changed else "")


def ir_steps(item: IrSteps) -> str:
    changed = [step for step in item if step.changed]
    folded = (
        f"<details><summary>{escape(f'{s.label}: {s.summary}')}</summary>{ir_diff(s.diff)}</details>"
        for s in changed
    )
    return _caption(
        item.name, f"{len(changed)} of {counted(len(item), 'IR pass', 'IR passes')} changed it"
    ) + "".join(folded)


def failure(item: Failure) -> str:
    return f'<div class="ml-banner ml-error"><b>{escape(item.headline)}</b><pre>{escape(item.details)}</pre></div>'


def instruction(item: Instruction) -> str:
    return listing([cell(_code(item))])


def block(item: Block) -> str:
    return listing([_head(item), *(cell(_code(i)) for i in item.instructions)])


def module(item: Module) -> str:
    more = f"<p>And {counted(len(item) - 8, 'more function')}.</p>" if len(item) > 8 else ""
    return "".join(map(function, islice(item.values(), 8))) + more or "No functions."


def diff(item: Diff) -> str:
    return _caption(item.after.name, item.summary) + _diff(item)


def finding(item: Finding) -> str:
    code = _code(item.instruction) if item.instruction else ""
    return listing([cell(code, "", (item.severity, f"{item.rule}: {item.message}"))])


def _titles(titles: Iterable[str]) -> str:
    return side_by_side(*(f'<div class="ml-head"><b>{escape(title)}</b></div>' for title in titles))


def _contrasted(row: IrRow | int) -> str:
    if isinstance(row, int):
        return fold(f"{row} unchanged")
    sides = [_WORD.findall(text) for text in (row.before, row.after)]
    shared = common(*sides) if row.differs and all(sides) else None
    cells = []
    for n, (words, change) in enumerate(zip(sides, ("removed", "added"), strict=True)):
        same = {pair[n] for pair in shared} if shared is not None else range(len(words))
        html = "".join(
            escape(word) if at in same or word.isspace() else f"<mark>{escape(word)}</mark>"
            for at, word in enumerate(words)
        )
        cells.append(cell(html, change if row.differs else "") if words else EMPTY_CELL)
    return side_by_side(*cells)


def _contrast(caption: str, titles: Iterable[str], rows: Iterable[str]) -> str:
    return _caption(caption, "") + listing(chain([_titles(titles)], rows))


def bisection(item: Bisection) -> str:
    tone = "" if item.verdict == "right" else " ml-warning"
    paragraphs = "".join(f"<p>{escape(text)}</p>" for text in item.paragraphs)
    parts = [f'<div class="ml-banner{tone}"><b>{escape(item.headline)}</b>{paragraphs}</div>']
    guilty, titles = item.step, ("Right, before it", "Wrong, after it")
    # Selection has no MIR before it to compare with.
    if guilty and guilty.changed and (isinstance(guilty, IrStep) or guilty.before.blocks):
        if isinstance(guilty, IrStep):
            rows: Iterable[str] = map(_contrasted, guilty.diff.excerpt())
        else:
            rows = _diff_rows(guilty.alignment)
        parts.append(_about(guilty) + listing(chain([_titles(titles)], rows)))
    parts += [
        _contrast(each.caption, each.titles, map(_contrasted, each.excerpt())) for each in item.contrasts
    ]
    return "".join(parts)


LISTINGS: dict[type, Callable[[Any], str]] = {
    Instruction: instruction, Block: block, MachineFunction: function, Module: module, Diff: diff, Step: step,
    Failure: failure, Finding: finding, IrDiff: ir_diff, IrStep: ir_step, IrSteps: ir_steps, Bisection: bisection,
}  # fmt: skip


def overview(history: History, shown: int | IrStep) -> str:
    """What stands in for the explorer: the passes that changed something, and one step."""
    if is_large(history):
        changed = "".join(f"<li><b>{escape(s.label)}</b></li>" for s in history if s.start is not s.end)
    else:
        changed = "".join(
            f"<li><b>{escape(s.label)}</b>: {escape(s.summary)}</li>" for s in history if s.changed
        )
    return page(
        _caption(history.name, "(run this cell for the interactive explorer)")
        + (failure(history.failure) if history.failure else "")
        + f"<ol>{changed}</ol>"
        + (ir_step(shown) if isinstance(shown, IrStep) else step(history[shown]) if history else "")
    )


def fallback(html: str) -> str:
    """For the output after a widget. JupyterLab shows an error for a widget with no kernel, and not its HTML."""
    dead = ".jp-OutputArea-child:has(> .lm-Panel):not(:has(> .lm-Panel > .lm-Widget))"
    revealed = f"{dead} + * .ml-fallback {{ display: block !important; }}"
    replaced = f"{dead}:has(+ * .ml-fallback) {{ display: none; }}"
    return f'<style>{revealed} {replaced}</style><div class="ml-fallback" style="display:none" hidden>{html}</div>'
