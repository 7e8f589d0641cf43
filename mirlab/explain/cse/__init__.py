"""What machine-cse and GlobalISel's CSE builder did with each repeated computation, and why."""

from __future__ import annotations

from mirlab.explain.cse import builder, machine
from mirlab.explain.cse.decision import Decision
from mirlab.history import History
from mirlab.runtime.memo import memoized


@memoized
def cse(history: History) -> list[Decision]:
    """One row for each repeated computation that machine-cse met, or that GlobalISel's builder saved.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    found: list[Decision] = []
    for step in history:
        if step.is_python:
            continue
        if step.name == "machine-cse":
            found += machine.decisions(history, step)
        else:
            found += builder.savings(history, step)
    return found
