"""Asking llc what a pass would have done with one more flag."""

from __future__ import annotations

from mirlab.errors import ToolError
from mirlab.pipeline.diff.result import Diff
from mirlab.pipeline.history import History, Step


def rerun(history: History, step: Step, flag: str) -> Step | None:
    """None without an llc that knows the flag, or if the pass was not given the same function again."""
    compilation, option = history._compilation, flag.lstrip("-").partition("=")[0]
    # The flag would change the first run too, and so what a later run starts from.
    if not compilation or step.run > 1 or compilation.options.has_flag(option):
        return None
    options = compilation.options
    ends = options.passes or options.has_flag("stop-before", "stop-after", "run-pass")
    flags = [flag] if ends else [flag, f"-stop-after={step.name}"]
    try:
        if not compilation.llc.has_option(option):
            return None
        other = History(
            history.name, compilation.capture(history.name, flags, whole=not history._record.isolated)
        )
    except ToolError:
        return None  # llc has been rebuilt or removed since the trace.
    again = next((each for each in other if each.name == step.name), None)
    return (
        again if again and again._certain and not Diff(step.before, again.before, addresses=False) else None
    )
