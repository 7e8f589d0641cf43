"""Running a check on an answer, and showing the verdict."""

from __future__ import annotations

import base64
import dis
import os
import re
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr
from dataclasses import dataclass
from html import escape
from pathlib import Path
from types import FunctionType
from typing import Any, Literal

from IPython.display import display

from mirlab.errors import MirlabError
from mirlab.exercises.limiting import OutOfTime, output_limit, time_limit
from mirlab.exercises.showing import spelled, without_raw_operands

AnswerCheck = Callable[[Any], str | None]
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
        message = re.sub(r"\n```\n(.*?)\n```", r"<pre>\1</pre>", escape(self.message), flags=re.S)
        message = re.sub(r"`([^`\n]+)`", r"<code>\1</code>", message)
        style = f"border-left:4px solid {colour};background:{colour}18;padding:6px 10px;white-space:pre-wrap"
        # MathJax takes what lies between two dollar signs for a formula, unless an element parts them.
        message = message.replace("$", "<span>$</span>")
        return f'<div style="{style}"><b>{heading}</b> {message}</div>'


def check(answer: object) -> Callable[[AnswerCheck], Verdict]:
    """Decorate a judge to run it on `answer` at once, show the verdict, and bind the judge's name to it.

    The judge fails an `assert` with a hint, or returns a remark on the right answer. An answer that is or holds
    `...`, or an empty function, is unanswered. No answer raises an exception, so Run All carries on,
    except under `nbgrader validate`. A check is stopped after 10 s of computing, or 120 s in all,
    and its output is capped.
    """

    def run(judge: AnswerCheck) -> Verdict:
        verdict = Verdict("unanswered", _UNANSWERED) if _is_blank(answer) else _judged(judge, answer)
        display(verdict)
        if not verdict and os.environ.get("NBGRADER_EXECUTION") == "validate":
            raise AssertionError(verdict)
        return verdict

    return run


def unseal(sealed: str) -> str:
    """The source of a check that a lab holds in base64, so that a stray click does not show the answer."""
    return base64.b64decode(sealed).decode()


def _is_blank(answer: object) -> bool:
    if isinstance(answer, FunctionType):
        return all(map(_does_nothing, dis.get_instructions(answer)))
    if isinstance(answer, dict):
        answer = list(answer.values())
    if isinstance(answer, list | tuple | set):
        return any(map(_is_blank, answer))
    return answer is ...


def _does_nothing(step: dis.Instruction) -> bool:
    if step.opname in ("LOAD_CONST", "RETURN_CONST"):
        return step.argval is None
    return step.opname in ("RESUME", "NOP", "RETURN_VALUE")


def _judged(judge: AnswerCheck, answer: object) -> Verdict:
    try:
        # nbgrader gives no points to a cell that writes to stderr, as warnings and progress bars do.
        with output_limit(), Path(os.devnull).open("w") as nowhere, redirect_stderr(nowhere), time_limit():
            return Verdict("right", judge(answer) or "")
    except (Exception, SystemExit, OutOfTime) as error:
        is_hint = isinstance(error, AssertionError | MirlabError)
        hint = str(error) if is_hint else _describe_error(error, answer)
        return Verdict("wrong", "\n".join([without_raw_operands(hint), *getattr(error, "__notes__", ())]))


def _describe_error(error: BaseException, answer: object) -> str:
    """Point at the student's own line if it raised, since the judge's lines would mean nothing to them."""
    what = str(error) if isinstance(error, OutOfTime) else f"{type(error).__name__}: {error}"
    cell = answer.__code__.co_filename if isinstance(answer, FunctionType) else None
    if own := [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == cell]:
        return f"Your code failed at `{own[-1].line}`\n{what}"
    if isinstance(error, OutOfTime):
        return what
    if isinstance(error, NameError):
        return f"Run every cell above this one first, the folded ones too.\n{what}"
    given = "your function's result" if cell else f"`{spelled(answer):.200}`"
    return f"The check cannot use {given}. Is that the form the exercise asks for?\n{what}"
