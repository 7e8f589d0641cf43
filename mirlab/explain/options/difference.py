"""The IR pass after which two compiles of one function first differ."""

from __future__ import annotations

from mirlab.diffing import common
from mirlab.diffing.ir import IrDiff
from mirlab.diffing.sequences import interleaved
from mirlab.history import History

OPTIMIZER = "optimizer"


def first_ir_difference(a: History, b: History) -> str | None:
    """Its name, or `OPTIMIZER` if the backend was given other IR. None if the IR passes do not show a difference."""
    left, right = a.ir_steps, b.ir_steps
    if not left or not right:
        return None
    ours, theirs = left[0].before, right[0].before
    if IrDiff(ours, theirs):
        return OPTIMIZER
    pairs = common([step.name for step in left], [step.name for step in right])
    for x, y in interleaved(pairs, range(len(left)), range(len(right))):
        ours, theirs = left[x].after if x >= 0 else ours, right[y].after if y >= 0 else theirs
        if ours != theirs and IrDiff(ours, theirs):
            return left[x].name if x >= 0 else right[y].name
    return None
