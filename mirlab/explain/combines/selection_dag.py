"""SelectionDAG's rewrites, and the places where FastISel left the work to it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mirlab.dag import Dag
from mirlab.dag.model import CANNOT_SELECT
from mirlab.dag.rewrites import Rewrite, name_of, read_rewrites
from mirlab.explain.combines.rows import Combine, cell
from mirlab.history import INFERRED, OBSERVED, History

_GAVE_UP = re.compile(
    r"^FastISel (missed[a-z ]*?|didn't lower all arguments)(?:: +(.*?))?(?: \(in function: .*\))?$", re.M
)


def row_of(pass_name: str, block: int | None, stage: str | None, rewrite: Rewrite) -> Combine:
    """Where LLVM names no result, the nodes that it created meanwhile stand for one."""
    after = rewrite.after or rewrite.created
    results = set(map(name_of, after))
    created = cell(line for line in rewrite.created if name_of(line) not in results)
    evidence = OBSERVED if rewrite.after else INFERRED
    return Combine(
        pass_name, block, stage, rewrite.kind, rewrite.action, rewrite.before, cell(after), created, evidence
    )


def _missed_instructions(history: History) -> list[str]:
    """The debug text says only that FastISel gave up. Its remarks, in the same order, name the IR instruction."""
    actions = [found[1] for dag in history.dags for found in _GAVE_UP.finditer(dag.log)]
    messages = (" ".join(remark.message.split()) for remark in (history.remarks if actions else ()))
    remarked = list(filter(None, map(_GAVE_UP.match, messages)))
    return [found[2] for found in remarked] if [found[1] for found in remarked] == actions else []


def _of_dag(pass_name: str, dag: Dag, missed: Iterator[str]) -> Iterator[Combine]:
    for found in _GAVE_UP.finditer(dag.log):
        before = next(missed, None) or found[2] or found[0]
        yield Combine(pass_name, dag.block, "fast-isel", "select", found[1], before, None, None, OBSERVED)
    failed = dag.unselected if dag.stage == CANNOT_SELECT else None
    stage = "selected" if failed else dag.stage
    for rewrite in dag.rewrites:
        if not failed or name_of(rewrite.before) != failed.name:
            yield row_of(pass_name, dag.block, stage, rewrite)
    if failed:
        yield Combine(pass_name, dag.block, stage, "select", CANNOT_SELECT, failed.text, None, None, OBSERVED)


def rows(history: History, pass_name: str) -> Iterator[Combine]:
    dags, missed = history.dags, iter(_missed_instructions(history))
    for dag in dags:
        yield from _of_dag(pass_name, dag, missed)
    # A stage in which the compiler stopped has no dump, and so no name.
    for rewrite in read_rewrites(dags.rest, None) if dags else ():
        yield row_of(pass_name, dags[-1].block, None, rewrite)
