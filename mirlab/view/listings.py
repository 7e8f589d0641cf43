"""Static HTML for mirlab's objects: no script, so it also shows where there is no kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from html import escape
from itertools import groupby, islice
from typing import Any

from mirlab.analysis.verify import Finding
from mirlab.diffing import Alignment, Diff, common
from mirlab.diffing.ir import IrDiff, IrRow
from mirlab.history import Failure, History, Step
from mirlab.history.ir_steps import IrStep, IrSteps
from mirlab.hunt import Bisection
from mirlab.mir import Block, Instruction, MachineFunction, Module, counted
from mirlab.view import bundle, marks, tokens
from mirlab.view.payload import is_large

_MOST_ROWS, _MOST_SAID = 600, 100_000
_CONTEXT = 2
_EMPTY = '<div class="ml-cell ml-empty"></div>'
# An untrusted notebook loses its style sheets, and keeps simple style attributes.
COLUMNS, HALF = "display:flex;flex-wrap:wrap", "width:50%;overflow-wrap:anywhere"
_FONT = "font-family:DejaVu Sans Mono,Menlo,Consolas,monospace;font-size:12px"


def page(body: str) -> str:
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
    sign = marks.SIGNS[change].strip() or "&nbsp;"
    return f'<div class="ml-cell ml-{change or "same"}"><i>{sign}&nbsp;</i>{html}{note}</div>'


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
    return f'<div class="ml-code ml-listing" style="{_FONT}">{"".join(shown)}</div>'


def _function_rows(item: MachineFunction) -> Iterator[str]:
    problems = marks.problems(item)
    for each, span in zip(item.blocks, item.spans, strict=True):
        yield _head(each)
        yield from (_cell(_code(item.instructions[p]), "", problems.get(p)) for p in span)


def _caption(name: str, detail: str) -> str:
    return f'<div class="ml-caption"><b>{escape(name)}</b> {escape(detail)}</div>'


def function(item: MachineFunction) -> str:
    size = f"{counted(len(item.blocks), 'block')}, {counted(len(item.instructions), 'instruction')}"
    return _caption(item.name, "a fragment of " * item.is_fragment + size) + _bounded(_function_rows(item))


def _diff_row(pairs: Alignment, a: int, b: int, problems: dict[int, tuple[str, str]]) -> str:
    old, new = (
        pairs.before.instructions[a] if a >= 0 else None,
        pairs.after.instructions[b] if b >= 0 else None,
    )
    change = pairs.change_at(b) if new else "moved" if pairs.forward[a] >= 0 else "removed"
    left = _cell(_code(old, new if change else None), change) if old else _EMPTY
    right = _cell(_code(new, old if change else None), change, problems.get(b)) if new else _EMPTY
    return _row(left, right)


def _row(left: str, right: str) -> str:
    halves = "".join(cell.replace("<div", f'<div style="{HALF}"', 1) for cell in (left, right))
    return f'<div class="ml-row" style="{COLUMNS}">{halves}</div>'


def _diff_rows(pairs: Alignment) -> Iterator[str]:
    problems = marks.problems(pairs.after)
    for pair in pairs.block_pairs():
        rows = pairs.rows(pair)
        changed = [n for n, (a, b) in enumerate(rows) if min(a, b) < 0 or a in pairs.changes or b in problems]
        shown = pairs.before.blocks[pair.before] if pair.after < 0 else pairs.after.blocks[pair.after]
        remarks = ["new block"] if pair.before < 0 else ["block removed"] if pair.after < 0 else []
        remarks += [f"{what} changed" for what in pairs.header_changes(pair)]
        remarks += ["block moved"] * pair.moved
        if changed or remarks:
            yield _head(shown, ", ".join(remarks))
            near = {n + offset for n in changed for offset in range(-_CONTEXT, _CONTEXT + 1)}
            for visible, run in groupby(range(len(rows)), near.__contains__):
                if visible:
                    yield from (_diff_row(pairs, *rows[n], problems) for n in run)
                else:
                    yield f'<div class="ml-fold">{len(list(run))} unchanged</div>'


def _diff(item: Diff) -> str:
    if not item.before.blocks:
        return _bounded(_function_rows(item.after))
    return _bounded(_diff_rows(item.alignment)) if item else ""


def _about(item: Step | IrStep) -> str:
    """What the pass is for, and what LLVM printed in it. Remarks that need another compile are not asked for."""
    said = item.said().strip()[:_MOST_SAID]
    about = (
        _caption(item.label, item.summary)
        + f"<p>{escape(f'{item.title}. {item.explanation} {item.note}')}</p>"
    )
    return about + f'<div class="ml-banner ml-warning"><pre>{escape(said)}</pre></div>' * bool(said)


def step(item: Step) -> str:
    return _about(item) + (_diff(item.diff) if item.is_shown else _bounded(_function_rows(item.after)))


def _ir_row(row: IrRow | int) -> str:
    if isinstance(row, int):
        return f'<div class="ml-fold">{row} unchanged</div>'
    change = "" if not row.differs else "modified" if all(row) else "removed" if row.before else "added"
    return _row(*(_cell(escape(text), change) if text else _EMPTY for text in (row.before, row.after)))


def ir_diff(item: IrDiff) -> str:
    return _bounded(map(_ir_row, item.excerpt())) if item else "No change."


def ir_step(item: IrStep) -> str:
    return _about(item) + ir_diff(item.diff) * item.changed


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
    return _bounded([_cell(_code(item))])


def block(item: Block) -> str:
    return _bounded([_head(item), *(_cell(_code(i)) for i in item.instructions)])


def module(item: Module) -> str:
    more = f"<p>And {counted(len(item) - 8, 'more function')}.</p>" if len(item) > 8 else ""
    return "".join(map(function, islice(item.values(), 8))) + more or "No functions."


def diff(item: Diff) -> str:
    return _caption(item.after.name, item.summary) + _diff(item)


def finding(item: Finding) -> str:
    code = _code(item.instruction) if item.instruction else ""
    return _bounded([_cell(code, "", (item.severity, f"{item.rule}: {item.message}"))])


def bisection(item: Bisection) -> str:
    said = "".join(f"<p>{escape(text)}</p>" for text in item.paragraphs)
    shown = ir_step(item.step) if isinstance(item.step, IrStep) else step(item.step) if item.step else ""
    tone = " ml-warning" * (item.verdict != "right")
    return f'<div class="ml-banner{tone}"><b>{escape(item.headline)}</b>{said}</div>{shown}'


LISTINGS: dict[type, Callable[[Any], str]] = {
    Instruction: instruction, Block: block, MachineFunction: function, Module: module, Diff: diff, Step: step,
    Failure: failure, Finding: finding, IrDiff: ir_diff, IrStep: ir_step, IrSteps: ir_steps, Bisection: bisection,
}  # fmt: skip


def overview(history: History, index: int) -> str:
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
        + (step(history[index]) if history else "")
    )


def stand_in(html: str) -> str:
    """For the output after a widget. JupyterLab shows an error for a widget with no kernel, and not its HTML."""
    dead = ".jp-OutputArea-child:has(> .lm-Panel):not(:has(> .lm-Panel > .lm-Widget))"
    revealed = f"{dead} + * .ml-stand-in {{ display: block !important; }}"
    replaced = f"{dead}:has(+ * .ml-stand-in) {{ display: none; }}"
    return f'<style>{revealed} {replaced}</style><div class="ml-stand-in" style="display:none" hidden>{html}</div>'
