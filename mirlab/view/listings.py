"""Static HTML for mirlab's objects: no script, so it also shows where there is no kernel."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import groupby, islice

from mirlab.analysis.verify import Finding
from mirlab.diff.matching import spans
from mirlab.diff.result import Diff, Row
from mirlab.diff.sequences import common
from mirlab.history.history import Failure, History, Step
from mirlab.mir.model import Block, Instruction, MachineFunction, Module, counted
from mirlab.view import bundle, marks, tokens

_MOST_ROWS = 600
_CONTEXT = 2


def _page(body: str) -> str:
    return f'<style>{bundle.style("code.css")}</style><div class="ml ml-static mathjax_ignore tex2jax_ignore">{body}</div>'


def _code(item: Instruction, other: Instruction | None = None) -> str:
    pieces = tokens.without(tokens.tokens(item), tokens.DEBUG)
    kept = set(range(len(pieces)))
    if other:
        kept = {a for a, _ in common(pieces, tokens.without(tokens.tokens(other), tokens.DEBUG))}
    html = "".join(
        f'<span class="t{t[0]}{"" if n in kept or t[0] == tokens.PLAIN else " ml-mark"}">{escape(t[1:])}</span>'
        for n, t in enumerate(pieces)
    )
    return f"│ {html}" if item.in_bundle else html


def _cell(html: str, change: str = "", problem: tuple[str, str] | None = None) -> str:
    note = f'<div class="ml-problem ml-{problem[0]}">{escape(problem[1])}</div>' if problem else ""
    return f'<div class="ml-cell ml-{change or "same"}"><i>{marks.SIGNS[change]}</i>{html}{note}</div>'


def _head(block: Block, remark: str = "") -> str:
    edges = ", ".join(f"bb.{n}" for n in block.successors)
    parts = [edges and f"→ {edges}", block.live_ins and f"live in: {', '.join(block.live_ins)}", remark]
    return (
        f'<div class="ml-head"><b>{escape(block.label)}</b> {escape(" · ".join(p for p in parts if p))}</div>'
    )


def _bounded(rows: Iterable[str]) -> str:
    shown = list(islice(rows, _MOST_ROWS + 1))
    if len(shown) > _MOST_ROWS:
        shown[-1] = '<div class="ml-fold">There is more. mirlab.explore shows all of it.</div>'
    return f'<div class="ml-code ml-listing">{"".join(shown)}</div>'


def _function_rows(item: MachineFunction) -> Iterator[str]:
    problems = marks.problems(item)
    for each, span in zip(item.blocks, spans(item), strict=True):
        yield _head(each)
        yield from (_cell(_code(item.instructions[p]), "", problems.get(p)) for p in span)


def _caption(name: str, detail: str) -> str:
    return f'<div class="ml-caption"><b>{escape(name)}</b> {escape(detail)}</div>'


def _function(item: MachineFunction) -> str:
    size = f"{counted(len(item.blocks), 'block')}, {counted(len(item.instructions), 'instruction')}"
    return _caption(item.name, size) + _bounded(_function_rows(item))


def _diff_row(item: Diff, row: Row, problems: dict[int, tuple[str, str]]) -> str:
    old = item.before.instructions[row.before] if row.before >= 0 else None
    new = item.after.instructions[row.after] if row.after >= 0 else None
    change = (
        marks.change_after(item, row.after)
        if new
        else "moved"
        if item._forward[row.before] >= 0
        else "removed"
    )
    empty = '<div class="ml-cell ml-empty"></div>'
    left = _cell(_code(old, new if change else None), change) if old else empty
    right = _cell(_code(new, old if change else None), change, problems.get(row.after)) if new else empty
    return f'<div class="ml-row">{left}{right}</div>'


def _diff_rows(item: Diff) -> Iterator[str]:
    problems = marks.problems(item.after)
    for pair, rows in item._aligned():
        changed = [
            n for n, r in enumerate(rows) if min(r) < 0 or r.before in item._aspects or r.after in problems
        ]
        shown = item.before.blocks[pair.before] if pair.after < 0 else item.after.blocks[pair.after]
        remarks = ["new block"] if pair.before < 0 else ["block removed"] if pair.after < 0 else []
        if not remarks:
            remarks = [f"{c} changed" for c in item._header_changes(item.before.blocks[pair.before], shown)]
        remarks += ["block moved"] * pair.moved
        if changed or remarks:
            yield _head(shown, ", ".join(remarks))
            near = {n + offset for n in changed for offset in range(-_CONTEXT, _CONTEXT + 1)}
            for visible, run in groupby(range(len(rows)), near.__contains__):
                if visible:
                    yield from (_diff_row(item, rows[n], problems) for n in run)
                else:
                    yield f'<div class="ml-fold">{len(list(run))} unchanged</div>'


def _diff(item: Diff) -> str:
    if not item.before.blocks:
        return _bounded(_function_rows(item.after))
    return _bounded(_diff_rows(item)) if item else ""


def _step(item: Step) -> str:
    about = f"<p>{escape(f'{item.title}. {item.explanation} {item.note}')}</p>"
    return _caption(item._label, item._summary) + about + _diff(item.diff)


def _failure(item: Failure) -> str:
    return f'<div class="ml-banner ml-error"><b>{escape(item._headline())}</b><pre>{escape(item.message)}</pre></div>'


def instruction(item: Instruction) -> str:
    return _page(_bounded([_cell(_code(item))]))


def block(item: Block) -> str:
    return _page(_bounded([_head(item), *(_cell(_code(i)) for i in item.instructions)]))


def function(item: MachineFunction) -> str:
    return _page(_function(item))


def module(item: Module) -> str:
    more = f"<p>And {counted(len(item) - 8, 'more function')}.</p>" if len(item) > 8 else ""
    return _page("".join(map(_function, islice(item.values(), 8))) + more or "No functions.")


def diff(item: Diff) -> str:
    return _page(_caption(item.after.name, item.summary) + _diff(item))


def step(item: Step) -> str:
    return _page(_step(item))


def failure(item: Failure) -> str:
    return _page(_failure(item))


def findings(items: Sequence[Finding]) -> str:
    cells = [
        _cell(_code(f.instruction) if f.instruction else "", "", (f.severity, f"{f.rule}: {f.message}"))
        for f in items
    ]
    return _page(_bounded(cells))


def overview(history: History, index: int) -> str:
    """What stands in for the explorer: the passes that changed something, and one step."""
    changed = "".join(
        f"<li><b>{escape(s._label)}</b>: {escape(s._summary)}</li>" for s in history if s.changed
    )
    return _page(
        _caption(history.name, "(run this cell for the interactive explorer)")
        + (_failure(history.failure) if history.failure else "")
        + f"<ol>{changed}</ol>"
        + (_step(history[index]) if history else "")
    )


def stand_in(html: str) -> str:
    """For the output after a widget. JupyterLab shows an error for a widget with no kernel, and not its HTML."""
    dead = ".jp-OutputArea-child:has(> .lm-Panel):not(:has(> .lm-Panel > .lm-Widget))"
    revealed = f"{dead} + * .ml-stand-in {{ display: block !important; }}"
    replaced = f"{dead}:has(+ * .ml-stand-in) {{ display: none; }}"
    return f'<style>{revealed} {replaced}</style><div class="ml-stand-in" style="display:none" hidden>{html}</div>'
