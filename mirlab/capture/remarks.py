"""Asking LLVM for every remark, and telling which step made each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mirlab.capture import assembly, flags
from mirlab.history import Step
from mirlab.history.remarks import Remark

# All but size-info, which counts the module's instructions after every pass. LLVM's patterns have no lookahead.
_EVERY = [f"-pass-remarks{kind}=^([^s]|s[^i]|si[^z])" for kind in ("", "-missed", "-analysis")]


def asking(given: Sequence[str]) -> list[str]:
    return [*flags.without(given, list(map(flags.name_of, _EVERY))), *_EVERY]


def placed(
    made: Sequence[tuple[str, Remark]], function: str, steps: Sequence[Step]
) -> Iterator[tuple[Step | None, Remark]]:
    """The record has a remark's name, and the text between the dumps has its place. Both are in one order."""
    unread = [(step, text) for step in steps if (text := step.said())] if made else []
    for owner, remark in made:
        if assembly.symbol(owner) != assembly.symbol(function):
            continue
        start = remark.message.partition("\n")[0]
        at = next((n for n, (_, text) in enumerate(unread) if start in text), None)
        if at is None:
            yield None, remark
        else:
            step, text = unread[at]
            unread[: at + 1] = [(step, text.partition(start)[2])]
            remark.pass_name = step.name
            yield step, remark
