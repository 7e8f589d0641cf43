"""Asking LLVM what a pass would have done with one more flag."""

from __future__ import annotations

from mirlab.diffing.equivalence import same_code
from mirlab.errors import ToolError, TransientError
from mirlab.history import History, Step


def rerun(history: History, step: Step, flag: str) -> Step | None:
    """None without a compiler that knows the flag, or if the pass was not given the same function again."""
    # The flag would change the first run too, and so what a later run starts from.
    if not history.origin or step.run > 1:
        return None
    try:
        other = history.rerun([flag], stop_after=step.name)
    except TransientError:
        raise
    except ToolError:
        return None  # It refused the flag, or has been rebuilt since the trace.
    again = next((each for each in other if each.name == step.name), None)
    return again if again and again.is_certain and same_code(step.before, again.before) else None
