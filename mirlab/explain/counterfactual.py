"""Asking LLVM what a pass would have done with one more flag."""

from __future__ import annotations

from mirlab.diffing.equivalence import same_code
from mirlab.errors import ToolError, suppress_refusal
from mirlab.history import History, Step


def rerun(history: History, step: Step, flag: str) -> Step | None:
    """None without a compiler that knows the flag, or if the pass was not given the same function again."""
    # The flag would change the first run too, and so what a later run starts from.
    if not history.origin or step.run > 1:
        return None
    with suppress_refusal(ToolError):  # It may refuse the flag, or have been rebuilt since the trace.
        other = history.rerun([flag], stop_after=step.name)
        again = next((each for each in other if each.name == step.name), None)
        if again and again.is_certain and same_code(step.before, again.before):
            return again
    return None
