"""Exercises that check themselves in a notebook. docs/teaching.md shows how to write one."""

from __future__ import annotations

import dis
import io
import re
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import dataclass
from html import escape
from types import FunctionType
from typing import Any, Literal

from IPython.display import display

from mirlab.errors import MirlabError

__all__ = ["Verdict", "check"]

Judge = Callable[[Any], str | None]
_LOOKS = {
    "right": ("✓ Right.", "#2da44e"),
    "wrong": ("✗ Not yet.", "#e5534b"),
    "unanswered": ("○ Not answered yet.", "#8c959f"),
}
_UNANSWERED = "Write your answer in the cell above, run that cell, and then run this one again."


@dataclass(frozen=True, slots=True, repr=False)
class Verdict:
    """What a check made of an answer. It is true only for a right one."""

    outcome: Literal["right", "wrong", "unanswered"]
    message: str

    def __bool__(self) -> bool:
        return self.outcome == "right"

    def __repr__(self) -> str:
        return f"{_LOOKS[self.outcome][0]} {self.message}".rstrip()

    def _repr_html_(self) -> str:
        heading, colour = _LOOKS[self.outcome]
        message = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", escape(self.message))
        style = f"border-left:4px solid {colour};background:{colour}18;padding:6px 10px;white-space:pre-wrap"
        # MathJax takes what lies between two dollar signs for a formula, unless an element parts them.
        message = message.replace("$", "<span>$</span>")
        return f'<div style="{style}"><b>{heading}</b> {message}</div>'


def check(answer: object) -> Callable[[Judge], Verdict]:
    """Decorate a judge to run it on `answer` at once, show the verdict, and bind the judge's name to it.

    The judge fails an `assert` with a hint, or returns a remark on the right answer. An answer that is or holds
    `...`, or an empty function, is unanswered. No answer raises an exception, so Run All carries on.
    """

    def run(judge: Judge) -> Verdict:
        verdict = Verdict("unanswered", _UNANSWERED) if _is_blank(answer) else _judged(judge, answer)
        display(verdict)
        return verdict

    return run


def _is_blank(answer: object) -> bool:
    if isinstance(answer, FunctionType):
        return all(map(_does_nothing, dis.get_instructions(answer)))
    if isinstance(answer, dict):
        answer = list(answer.values())
    if isinstance(answer, list | tuple):
        return any(map(_is_blank, answer))
    return answer is ...


def _does_nothing(step: dis.Instruction) -> bool:
    if step.opname in ("LOAD_CONST", "RETURN_CONST"):
        return step.argval is None
    return step.opname in ("RESUME", "NOP", "RETURN_VALUE")


def _judged(judge: Judge, answer: object) -> Verdict:
    try:
        # nbgrader gives no points to a cell that writes to stderr, as warnings and progress bars do.
        with redirect_stderr(io.StringIO()):
            return Verdict("right", judge(answer) or "")
    except AssertionError as hint:
        return Verdict("wrong", str(hint))
    except MirlabError as error:
        return Verdict("wrong", str(error))
    except Exception as error:
        return Verdict("wrong", _accident(error, answer))


def _accident(error: Exception, answer: object) -> str:
    """Point at the student's own line if it raised, since the judge's lines would mean nothing to them."""
    what = f"{type(error).__name__}: {error}"
    cell = answer.__code__.co_filename if isinstance(answer, FunctionType) else None
    if own := [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == cell]:
        return f"Your code failed at `{own[-1].line}`\n{what}"
    if isinstance(error, NameError):
        return f"Run every cell above this one first, the folded ones too.\n{what}"
    given = "your function's result" if cell else f"`{answer!r:.200}`"
    return f"The check cannot use {given}. Is that the form the exercise asks for?\n{what}"
