"""What a pass printed under `-debug`, or why that is not known."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True, slots=True)
class DebugText:
    text: str | None
    """Empty if the pass printed nothing. None if its words were left out, or if there is no source of them."""
    note: str = ""
    """Why there is no text, or what to know about it."""
    has_source: bool = True
    """False if no pass of this history can have a text."""
    is_mixed: bool = False
    """Whether it is from a log that leaves out passes, whose words may be in it."""


def no_source(note: str) -> DebugText:
    return DebugText(None, note, has_source=False)


NO_HISTORY = no_source("This step comes from no compile and no log, so LLVM gave no reasons for it.")


class _Step(Protocol):
    find_debug: Callable[[Any], DebugText]


def debug_text(step: _Step) -> DebugText:
    """As `step.debug`, but where that would warn, or raise for want of a source, this has a note."""
    return step.find_debug(step)
