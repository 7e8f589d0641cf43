"""The errors and warnings that mirlab raises on purpose."""

from __future__ import annotations

import difflib
import inspect
import logging
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto

_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


class MirlabError(Exception):
    """Base of every error that mirlab raises on purpose."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through mirlab's own frames.
        return f"{type(self).__name__}: {self}".split("\n")


class MirlabWarning(UserWarning):
    """A result is usable, but there is something to know about it."""


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Keeps this thread's warnings from being shown. `warnings.catch_warnings` would take every thread's."""
    messages: list[str] = []
    previous = _collected.set(messages)
    try:
        yield messages
    finally:
        _collected.reset(previous)


def warn(message: str) -> None:
    """As from the user's own line, however deep in mirlab the cause was found."""
    if (messages := _collected.get()) is not None:
        return messages.append(message)
    level, frame = 1, inspect.currentframe()
    while frame and re.match(r"mirlab\b|functools$|contextlib$", frame.f_globals.get("__name__", "")):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, MirlabWarning, stacklevel=level)


COMPILER_LOG = logging.getLogger("mirlab.compiler")


def show_compiler_warnings(text: str) -> None:
    """They are about the user's source and not about a result, so no warnings filter may make errors of them."""
    if text and _collected.get() is None:
        COMPILER_LOG.warning("%s", text)


class ParseError(MirlabError):
    """The text is not valid MIR.

    Attributes:
        message: What is wrong.
        file, line, column: Where it is wrong. Lines and columns count from 1.
        text: The line at fault.
    """

    def __init__(self, message: str, file: str, line: int, column: int, text: str) -> None:
        super().__init__(message, file, line, column, text)
        self.message, self.file, self.line, self.column, self.text = message, file, line, column, text

    def __str__(self) -> str:
        start = max(0, self.column - 120)
        shown = self.text[start : start + 240].replace("\t", " ")
        caret = " " * (self.column - 1 - start) + "^"
        return f"{self.file}:{self.line}:{self.column}: {self.message}\n{shown}\n{caret}"


class ToolError(MirlabError):
    """A program that mirlab runs, such as llc, clang or dot, is missing or refused its input."""


class TransientError(ToolError):
    """A tool was killed, or had no room for its files. That says nothing of the input, so it is never kept as an answer."""


@contextmanager
def suppress_refusal(kind: type[Exception] = MirlabError) -> Iterator[None]:
    """As `contextlib.suppress`, where a failure is itself an answer. A `TransientError` is none, so it gets through."""
    try:
        yield
    except TransientError:
        raise
    except kind:
        pass


class Cause(Enum):
    """The faults of a call that a program or its arguments commonly bring about."""

    ARGUMENT = auto()
    CONSTRUCTOR = auto()
    DIVISION = auto()
    NULL_POINTER = auto()
    STACK_OVERFLOW = auto()


class CallError(MirlabError):
    """A function could not be run to its end.

    Attributes:
        kind: `fault`, `trap` or `endless` if the code went wrong. `external` or `unsupported` if it cannot be run.
        function, block, instruction: Where it stopped, as far as that is known. The instruction is in assembly.
        cause: Which of the common faults it was, or None.
    """

    def __init__(
        self,
        message: str,
        kind: str = "unsupported",
        function: str | None = None,
        block: int | None = None,
        instruction: str | None = None,
        *,
        cause: Cause | None = None,
    ) -> None:
        super().__init__(message)
        self.cause = cause
        self.kind, self.function, self.block, self.instruction = kind, function, block, instruction

    def __str__(self) -> str:
        if self.kind not in ("external", "unsupported"):
            return super().__str__()
        return (
            f"{super().__str__()} A program with a `main` can run as a real process instead, "
            "with `Trace.run()` or `bisect(process=True)`."
        )


class NotFoundError(MirlabError, KeyError):
    """No function, pass or register has the name that was asked for. It is also a `KeyError`."""

    def __str__(self) -> str:
        return str(self.args[0])


class OutOfRangeError(MirlabError, IndexError):
    """A history has no step with that number."""


def suggest(name: object, valid: Iterable[str]) -> str:
    """A sentence that offers the valid names nearest to a wrong one."""
    names = [each for each in dict.fromkeys(valid) if each != name]
    wrong = str(name)[:200]
    near = difflib.get_close_matches(wrong, names, n=4)
    near += [n for n in names if wrong.lower() in n.lower() and n not in near][:4]
    if near:
        return f"Nearest: {', '.join(near)}."
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:16])}{', ...' if len(names) > 16 else '.'}"
