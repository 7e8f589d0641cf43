"""What a pass printed under `-debug`, or why that is not known, and which passes' text is about selection."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Any, Protocol

from mirlab.errors import MirlabError, warn
from mirlab.history import catalog

if TYPE_CHECKING:
    from mirlab.history.history import History
    from mirlab.history.step import Step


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


def is_dag_selector(step: Step) -> bool:
    """FastISel is part of SelectionDAG's pass."""
    is_named = step.name.endswith("isel") and step.name != "finalize-isel"
    return is_named or (catalog.selects(step.title) and step.name != "irtranslator")


def is_global_isel_rewriter(step: Step) -> bool:
    """Each target names its own combiners, after the legalizer or the bank selector that they surround."""
    is_combiner = "legalizer" in step.name or step.name.endswith("regbank-combiner")
    return is_combiner or step.name == "instruction-select"


def selecting_steps(history: History) -> Iterator[Step]:
    yield from takewhile(lambda step: step.name != "finalize-isel", history)
    if history.unfinished_step:
        yield history.unfinished_step


def words_of(step: Step) -> str:
    """Empty, with a warning, if they were left out."""
    debug = debug_text(step)
    if not debug.has_source:
        raise MirlabError(debug.note)
    if debug.text is None:
        warn(debug.note)
    return debug.text or ""
