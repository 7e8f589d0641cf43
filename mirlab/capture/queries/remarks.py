"""Every optimization remark, each with the step that made it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mirlab.capture import assembly, splice
from mirlab.capture.captured import Captured
from mirlab.diffing import common
from mirlab.errors import ToolError
from mirlab.history import Step
from mirlab.history.remarks import Remark


def answer(captured: Captured) -> list[Remark]:
    compile_, function = captured.compile, captured.function
    again = splice.record(
        captured.runner, function, compile_.flags_for(function), captured.input, with_remarks=True
    )
    if again.failure and not captured.record.failure:
        raise ToolError(f"the compile that asks for remarks did not finish: {again.failure}")
    pairs = common(*([step.name for step in each.steps] for each in (again, captured.record)))
    indexes: dict[Step | None, int] = {again.steps[a]: b for a, b in pairs}
    own = [remark for owner, remark in again.remarks if assembly.symbol(owner) == assembly.symbol(function)]
    return [
        replace(remark, step=indexes.get(step), message=compile_.in_users_terms(remark.message))
        for step, remark in _placed(own, again.steps)
    ]


def _placed(made: Sequence[Remark], steps: Sequence[Step]) -> Iterator[tuple[Step | None, Remark]]:
    """LLVM's record has a remark's name, and the text between the dumps has its place. Both are in one order."""
    unread = [(step, text) for step in steps if (text := step.said())]
    for remark in made:
        start = remark.message.partition("\n")[0]
        at = next((n for n, (_, text) in enumerate(unread) if start in text), None)
        if at is None:
            yield None, remark
        else:
            step, text = unread[at]
            unread[: at + 1] = [(step, text.partition(start)[2])]
            yield step, replace(remark, pass_name=step.name)
