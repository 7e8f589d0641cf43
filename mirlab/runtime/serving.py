"""A worker process's side of `workers.py`, and the messages between the two."""

from __future__ import annotations

import gc
import io
import os
import pickle
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Hashable
from contextlib import redirect_stdout
from queue import SimpleQueue
from typing import IO, Any, Generic, NamedTuple, TypeVar

from mirlab.errors import MirlabError, MirlabWarning
from mirlab.runtime import cancel, collector

S = TypeVar("S", bound=Hashable)
T = TypeVar("T")
_from_caller: SimpleQueue[bytes] = SimpleQueue()
_to_caller: IO[bytes]


class Callback(Generic[S, T]):
    """A function of the user's. It runs in their own process, on one thread at a time, and once for each argument.

    So it need not pickle, and its side effects are not lost. A worker's copy sends a `Question` back.
    """

    def __init__(self, function: Callable[[S], T]) -> None:
        self._function = function
        self._results: dict[S, T] = {}

    def __call__(self, argument: S) -> T:
        with cancel.callbacks_lock.get():
            if argument not in self._results:
                # The function may wait for threads with callbacks of their own, which take turns among themselves.
                outer = cancel.callbacks_lock.set(threading.Lock())
                try:
                    self._results[argument] = self._function(argument)
                finally:
                    cancel.callbacks_lock.reset(outer)
            return self._results[argument]


class Question(NamedTuple):
    callback: int
    argument: Any


class Answer(NamedTuple):
    result: Any
    error: Exception | None
    warnings: list[str]
    printed: str


def _send(message: Question | Answer) -> None:
    _to_caller.write(pickle.dumps(message))
    _to_caller.flush()


def ask_caller(callback: int, argument: object) -> Any:
    _send(Question(callback, argument))
    result, error = pickle.loads(_from_caller.get())
    if error:
        raise error
    return result


def _answer(shared: object, message: bytes) -> Answer:
    result, error = None, None
    with (
        warnings.catch_warnings(record=True, action="ignore") as caught,
        collector.paused(),
        redirect_stdout(io.StringIO()) as printed,
    ):
        warnings.simplefilter("always", MirlabWarning)
        try:
            function, arguments = pickle.loads(message)
            result = function(shared, *arguments)
        except Exception as raised:
            error = raised
            if not isinstance(raised, MirlabError):
                raised.add_note(f"In a worker process:\n{traceback.format_exc()}")
    return Answer(result, error, [str(each.message) for each in caught or ()], printed.getvalue())


def serve() -> None:
    """An interrupt unwinds it, which ends its own tools and removes its temporary files."""
    global _to_caller
    _to_caller = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may get among the answers.

    def listen() -> None:
        try:
            while True:
                _from_caller.put(pickle.load(sys.stdin.buffer))
        except (EOFError, pickle.UnpicklingError):
            pass
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        _from_caller.put(pickle.dumps((None, KeyboardInterrupt())))  # A thread may be waiting for a callback.
        raise KeyboardInterrupt

    status = 0
    try:
        signal.signal(signal.SIGINT, interrupt)
        threading.Thread(target=listen, daemon=True).start()
        shared = pickle.loads(_from_caller.get())
        gc.freeze()
        while True:
            _send(_answer(shared, _from_caller.get()))
    except (KeyboardInterrupt, BrokenPipeError):
        pass
    except Exception:
        traceback.print_exc()
        status = 1
    os._exit(status)  # Freeing millions of objects one by one takes seconds.
