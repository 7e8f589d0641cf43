"""The rewrites inside instruction selection, read from the text that LLVM prints under `-debug`."""

from __future__ import annotations

from collections.abc import Iterator

from mirlab.explain.combines import global_isel, selection_dag
from mirlab.explain.combines.rows import Combine
from mirlab.history import History
from mirlab.history.debug import is_dag_selector, is_global_isel_rewriter, selecting_steps, words_of


def combines(history: History) -> Iterator[Combine]:
    """One row for each combine, legalization and selection, with the nodes or instructions before and after.

    The rows are read from `Step.debug`, so they need an LLVM with assertions. Visits that changed nothing are left
    out. Under FastISel, the rows of stage `fast-isel` say where it gave up.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.

    Raises:
        MirlabError: If there is no source of reasons.

    Examples:
        >>> tables.combines(history).query("kind == 'combine'")
    """
    steps = list(selecting_steps(history))
    for step in filter(is_global_isel_rewriter, steps):
        yield from global_isel.rows(step, words_of(step))
    if selector := next(filter(is_dag_selector, reversed(steps)), None):
        yield from selection_dag.rows(history, selector.name)
