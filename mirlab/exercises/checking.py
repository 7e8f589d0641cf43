"""Running a check on an answer, and showing the verdict."""

from __future__ import annotations

import base64
import dis
import io
import os
import re
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from html import escape
from types import FunctionType
from typing import Any, Literal

from IPython.display import display

from mirlab.errors import MirlabError

AnswerCheck = Callable[[Any], str | None]
_LOOKS = {
    "right": ("✓ Right.", "#2da44e"),
    "wrong": ("✗ Not yet.", "#e5534b"),
    "unanswered": ("○ Not answered yet.", "#8c959f"),
}
_UNANSWERED = "Write your answer in the cell above, run that cell, and then run this one again."
_TIMERS = {signal.SIGPROF: (signal.ITIMER_PROF, 10.0), signal.SIGALRM: (signal.ITIMER_REAL, 120.0)}
"""Seconds of Python's own CPU time, which a busy server does not stretch, and seconds in all."""


class _OutOfTime(BaseException):
    """Not an Exception, which the student's code might catch."""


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


def check(answer: object) -> Callable[[AnswerCheck], Verdict]:
    """Decorate a judge to run it on `answer` at once, show the verdict, and bind the judge's name to it.

    The judge fails an `assert` with a hint, or returns a remark on the right answer. An answer that is or holds
    `...`, or an empty function, is unanswered. No answer raises an exception, so Run All carries on,
    except under `nbgrader validate`. A check is stopped after 10 s of computing, or 120 s in all.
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


@contextmanager
def _time_limit() -> Iterator[None]:
    """Only the main thread, where a kernel runs cells, gets signals."""

    def stop(*_: object) -> None:
        raise _OutOfTime("It took too long, and was stopped. Does a loop never end?")

    timers = _TIMERS if threading.current_thread() is threading.main_thread() else {}
    handlers = {number: signal.signal(number, stop) for number in timers}
    try:
        for timer, seconds in timers.values():
            signal.setitimer(timer, seconds, 0.2)
        yield
    finally:
        for number, (timer, _) in timers.items():
            signal.setitimer(timer, 0)
            signal.signal(number, handlers[number])


def _judged(judge: AnswerCheck, answer: object) -> Verdict:
    try:
        # nbgrader gives no points to a cell that writes to stderr, as warnings and progress bars do.
        with redirect_stderr(io.StringIO()), _time_limit():
            return Verdict("right", judge(answer) or "")
    except (AssertionError, MirlabError) as hint:
        return Verdict("wrong", str(hint))
    except (Exception, SystemExit, _OutOfTime) as error:
        return Verdict("wrong", _describe_error(error, answer))


def _describe_error(error: BaseException, answer: object) -> str:
    """Point at the student's own line if it raised, since the judge's lines would mean nothing to them."""
    what = str(error) if isinstance(error, _OutOfTime) else f"{type(error).__name__}: {error}"
    cell = answer.__code__.co_filename if isinstance(answer, FunctionType) else None
    if own := [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == cell]:
        return f"Your code failed at `{own[-1].line}`\n{what}"
    if isinstance(error, _OutOfTime):
        return what
    if isinstance(error, NameError):
        return f"Run every cell above this one first, the folded ones too.\n{what}"
    given = "your function's result" if cell else f"`{answer!r:.200}`"
    return f"The check cannot use {given}. Is that the form the exercise asks for?\n{what}"
