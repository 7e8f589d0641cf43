"""Limits on the time and the output of a student's code."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from traceback import walk_stack
from types import FrameType
from typing import Any, TextIO
from unittest.mock import patch

from IPython.core.getipython import get_ipython
from IPython.core.interactiveshell import InteractiveShell

TIMERS = {signal.SIGPROF: (signal.ITIMER_PROF, 10.0), signal.SIGALRM: (signal.ITIMER_REAL, 120.0)}
"""Seconds of Python's own CPU time, which a busy server does not stretch, and seconds in all."""
_CUT = "\n[Too much output: the rest is not shown.]\n"


class OutOfTime(BaseException):
    """Not an Exception, which the student's code might catch."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


@dataclass(slots=True)
class _Allowance:
    characters: int = 100_000
    writes: int = 2_000
    displays: int = 50
    is_spent: bool = False

    def spend(self, stream: TextIO, *, text: str = "", displays: int = 0) -> bool:
        """Whether this may still be shown. The first refusal is announced on `stream`."""
        self.characters -= len(text)
        self.writes -= bool(text)
        self.displays -= displays
        if not self.is_spent and min(self.characters, self.writes, self.displays) < 0:
            self.is_spent = True
            stream.write(text[: self.characters + len(text)] + _CUT)
        return not self.is_spent


_allowances: list[_Allowance] = []
"""Only the last is spent, so a check that prints too much leaves its cell room for the verdict."""


class _Capped:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if not _allowances or _allowances[-1].spend(self._stream, text=text):
            self._stream.write(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def output_limit() -> Iterator[None]:
    """Code that prints too much runs on unheard, since it may yet be right."""
    stdout = sys.stdout
    with ExitStack() as stack:
        if not _allowances:
            stack.enter_context(redirect_stdout(_Capped(stdout)))
            stack.enter_context(redirect_stderr(_Capped(sys.stderr)))
            if shell := get_ipython():
                publish = shell.display_pub.publish

                def capped(*arguments: Any, **options: Any) -> None:
                    if options.get("update") or _allowances[-1].spend(stdout, displays=1):
                        publish(*arguments, **options)

                stack.enter_context(patch.object(shell.display_pub, "publish", capped))
        _allowances.append(_Allowance())
        stack.callback(_allowances.pop)
        yield


@contextmanager
def time_limit(namespace: dict[str, Any] | None = None) -> Iterator[None]:
    """With a `namespace`, only code that runs in it is stopped, and not the kernel around that code.

    Only the main thread, where a kernel runs cells, gets signals.
    """

    def stop(_: int, frame: FrameType | None) -> None:
        if namespace is None or any(each.f_globals is namespace for each, _ in walk_stack(frame)):
            raise OutOfTime("It took too long, and was stopped. Does a loop never end?")

    timers = TIMERS if threading.current_thread() is threading.main_thread() else {}
    with ExitStack() as stack:
        for number, (timer, seconds) in timers.items():
            stack.callback(signal.signal, number, signal.signal(number, stop))
            stack.callback(signal.setitimer, timer, *signal.setitimer(timer, seconds, 0.2))
        yield


_cell = ExitStack()


def _start_cell(_: object) -> None:
    _cell.close()
    _cell.enter_context(output_limit())
    _cell.enter_context(time_limit(InteractiveShell.instance().user_global_ns))


def _end_cell(_: object) -> None:
    _cell.close()


def limit_cells(on: bool = True) -> None:
    """Give every later cell of this notebook a check's limits on time and output. `False` lifts them."""
    if not (shell := get_ipython()):  # A lab that was exported as a script has no cells.
        return
    shell.events.register("pre_run_cell", _start_cell)
    shell.events.register("post_run_cell", _end_cell)
    if not on:
        shell.events.unregister("pre_run_cell", _start_cell)
        _cell.close()
