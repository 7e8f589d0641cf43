"""What machine-cse and GlobalISel's CSE builder did with each repeated computation, and why."""

from __future__ import annotations

from mirlab.explain.cse import builder, machine
from mirlab.explain.cse.decision import Decision
from mirlab.history.history import History, per_history

__all__ = ["Decision", "decisions"]


@per_history
def decisions(history: History) -> list[Decision]:
    found: list[Decision] = []
    for step in history:
        if step.is_python:
            continue
        if step.name == "machine-cse":
            found += machine.decisions(history, step)
        elif step.name in builder.PASSES:
            found += builder.savings(history, step)
    return found
