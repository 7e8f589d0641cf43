"""The IR passes as the front end needs them: each state's statements, how they pair, and their source lines."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise

from mirlab.diffing import common
from mirlab.diffing.ir import IrDiff, IrRow
from mirlab.errors import ToolError
from mirlab.history import History
from mirlab.history.log import unquote
from mirlab.mir.ir import NAME, Statement, statements
from mirlab.view.labels import ir_change
from mirlab.view.payload import Json, describe_pass
from mirlab.view.sources import excerpts

SourceLine = tuple[str, int]
_TOKEN = re.compile(rf"[%@!#]?(?:{NAME})")
_METADATA = re.compile(r"[!#]\d+")
_SIGNS = {"": "=", "modified": "~", "added": "+", "removed": "-"}


def of_history(history: History) -> Json:
    """A state is the function between two passes. Each distinct statement is sent once."""
    steps = history.ir_steps
    if not steps:
        return {"steps": []}
    diffs = [step.diff for step in steps if step.before != step.after]
    states = [steps[0].before, *(diff.after for diff in diffs)]
    shown, state = [], 0
    for step in steps:
        work = {"changed": step.changed, "summary": step.summary, "note": step.note, "before": state}
        if step.before != step.after:
            work |= {"counts": step.diff.counts, **_changes(step.diff.rows)}
            state += 1
        shown.append(describe_pass(step) | work | {"after": state})
    texts: dict[str, int] = {}
    code = [[texts.setdefault(each.text, len(texts)) for each in statements(ir)] for ir in states]
    places = _source_lines(history, states, diffs)
    distinct = list(dict.fromkeys(place for each in places for place in each if place))
    numbers = {place: number for number, place in enumerate(distinct)}
    given = statements(history.function_ir or "")
    lines = {a: given[b].lines[0] + 1 for a, b in _unchanged(IrDiff(states[-1], history.function_ir or ""))}
    return {
        "steps": shown,
        "texts": list(texts),
        "states": [_differences(each) for each in code],
        "places": distinct,
        "placed": [[numbers[place] if place else -1 for place in each] for each in places],
        "sources": excerpts(history, distinct),
        "lines": _differences([lines.get(n, 0) for n in range(len(code[-1]))]),
    }


def position_of(ir: str, value: object) -> int | None:
    """The index of a statement, given that index or the name of its result."""
    named = (
        n
        for n, each in enumerate(statements(ir))
        if value == n or (each.result and value == f"%{each.result}")
    )
    return None if isinstance(value, bool) else next(named, None)


def _differences(numbers: Sequence[int]) -> list[int]:
    """Each less the one before. Most are 1, which compresses to almost nothing."""
    return [b - a for a, b in pairwise([0, *numbers])]


def _result(text: str) -> str:
    return f"%{Statement(range(0), text).result}"


def _changes(rows: Sequence[IrRow]) -> Json:
    """A sign for each row, and by row the characters that differ on each side."""
    renamed = {_result(row.before): _result(row.after) for row in rows if row.before}
    numbers = {old: new for old, new in renamed.items() if old[1:].isdigit()}
    return {
        "signs": "".join(_SIGNS[ir_change(row)] for row in rows),
        "marks": {n: _marks(row, numbers) for n, row in enumerate(rows) if all(row)},
    }


def _marks(row: IrRow, numbers: dict[str, str]) -> list[list[tuple[int, int]]]:
    """A value that was only renumbered is not marked."""
    old, new = ([t for t in _TOKEN.finditer(text) if not _METADATA.fullmatch(t[0])] for text in row[:2])
    same = list(common([numbers.get(t[0], t[0]) for t in old], [t[0] for t in new]))
    kept = {a for a, _ in same}, {b for _, b in same}
    return [
        [token.span() for n, token in enumerate(tokens) if n not in indexes]
        for tokens, indexes in zip((old, new), kept, strict=True)
    ]


def _unchanged(diff: IrDiff) -> Iterator[tuple[int, int]]:
    """The indexes, on each side, of the statements that stayed as they were."""
    if diff.before == diff.after:
        yield from ((n, n) for n in range(len(statements(diff.before))))
        return
    old, new = count(), count()
    for row in diff.rows:
        pair = next(old) if row.before else -1, next(new) if row.after else -1
        if not row.differs:
            yield pair


def _debug_nodes(ir: str) -> list[str | None]:
    """For each statement, the metadata that holds its location."""
    lines = ir.split("\n")
    found = (re.search(r", !dbg (!\d+)", lines[each.lines[-1]]) for each in statements(ir))
    return [each and each[1] for each in found]


def _locations(module: str, function: str) -> list[SourceLine | None]:
    """For each statement of a function, from its module's metadata."""
    nodes = dict(re.findall(r"^(!\d+) = (.*)", module, re.M))

    def field(node: str, name: str) -> str:
        found = re.search(rf'\b{name}: ("[^"]*"|!?\d+)', nodes.get(node, ""))
        return found[1] if found else ""

    def location(node: str) -> SourceLine | None:
        file, line = field(field(field(node, "scope"), "file"), "filename"), int(field(node, "line") or 0)
        return (unquote(file), line) if file and line else None

    return [location(node) if node else None for node in _debug_nodes(function)]


def _carried(
    known: Sequence[SourceLine | None], pairs: Sequence[tuple[int, int]], ir: str
) -> list[SourceLine | None]:
    """The lines of `ir`'s statements, from those of their partners. Statements with one node have one line."""
    nodes, found = _debug_nodes(ir), defaultdict(set)
    for source, target in pairs:
        if known[source]:
            found[nodes[target]].add(known[source])
    return [next(iter(found[node])) if node and len(found[node]) == 1 else None for node in nodes]


def _from_module(module: str, ir: str) -> list[SourceLine | None]:
    name = re.search(rf"@(?:{NAME})\(", ir)
    body = name and re.search(rf"^define [^@\n]*{re.escape(name[0])}.*?^\}}", module, re.M | re.S)
    function = body[0] if body else ""
    return _carried(_locations(module, function), list(_unchanged(IrDiff(function, ir))), ir)


def _source_lines(
    history: History, states: Sequence[str], diffs: Sequence[IrDiff]
) -> list[list[SourceLine | None]]:
    """A dump numbers its metadata afresh and prints none of it. Only the input and the selector's module have it.

    So lines are carried from both ends through the statements that did not change, and the rest have none.
    """
    if not history.origin or ", !dbg " not in states[0]:
        return [[] for _ in states]
    pairs = [list(_unchanged(diff)) for diff in diffs]
    forward = [_from_module(history.origin.compile.program.ir.text, states[0])]
    for each, ir in zip(pairs, states[1:], strict=True):
        forward.append(_carried(forward[-1], each, ir))
    if not diffs:
        return forward
    try:
        backward = [_from_module(history.ir or "", states[-1])]
    except ToolError:
        return forward
    for each, ir in zip(pairs[::-1], states[-2::-1], strict=True):
        backward.append(_carried(backward[-1], [(b, a) for a, b in each], ir))
    between = [
        [
            (early or late) if None in (early, late) or early == late else None
            for early, late in zip(*both, strict=True)
        ]
        for both in zip(forward[1:-1], backward[-2:0:-1], strict=True)
    ]
    return [forward[0], *between, backward[0]]
