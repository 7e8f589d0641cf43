"""The pass after which two compiles of one function first differ."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeVar

from mirlab.diffing import common
from mirlab.diffing.equivalence import same_code
from mirlab.diffing.ir import IrDiff
from mirlab.history import History, Step
from mirlab.history.passes import PassRun

S = TypeVar("S", bound=PassRun)
OPTIMIZER = "optimizer"


def _side_by_side(a: Sequence[S], b: Sequence[S]) -> Iterator[tuple[S | None, S | None]]:
    """In order, with None opposite a pass that only one of them ran."""
    i = j = 0
    for x, y in [*common([step.name for step in a], [step.name for step in b]), (len(a), len(b))]:
        yield from ((step, None) for step in a[i:x])
        yield from ((None, step) for step in b[j:y])
        if x < len(a):
            yield a[x], b[y]
        i, j = x + 1, y + 1


def first_machine_difference(a: History, b: History) -> tuple[Step | None, Step | None] | None:
    """That pass's step in each history. None if they never differ."""
    ours, theirs = a[0].start, b[0].start
    for x, y in _side_by_side(a, b):
        states = x.end if x else ours, y.end if y else theirs
        if states != (ours, theirs):
            ours, theirs = states
            if not same_code(ours.function, theirs.function):
                return x, y
    return None


def first_ir_difference(a: History, b: History) -> str | None:
    """The name of an IR pass, or `OPTIMIZER` if the backend was given other IR. None if the selector was given the same."""
    if not a.ir or not b.ir or not IrDiff(a.ir, b.ir) or not a.ir_steps or not b.ir_steps:
        return None
    ours, theirs = a.ir_steps[0].before, b.ir_steps[0].before
    if IrDiff(ours, theirs):
        return OPTIMIZER
    for x, y in _side_by_side(a.ir_steps, b.ir_steps):
        ours, theirs = x.after if x else ours, y.after if y else theirs
        if ours != theirs and IrDiff(ours, theirs):
            return next(step.name for step in (x, y) if step)
    return None
