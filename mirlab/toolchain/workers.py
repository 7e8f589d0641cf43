"""Python processes that work beside this one.

Each is a new interpreter on a pair of pipes. So it runs none of the user's script, a daemon such as Dask's worker may
start it, and it ends when its input does, even if this process is killed.
"""

from __future__ import annotations

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from mirlab import collector
from mirlab.errors import MirlabError, MirlabWarning, ToolError, warn

T = TypeVar("T")
_GRACE_SECONDS = 5


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """One process for each thread that calls. Each gets `shared()` once, and hands it to every call."""

    def __init__(self, shared: Callable[[], object]) -> None:
        self._shared, self._lock, self._is_closed = shared, threading.Lock(), False
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Its warnings and its exception come back as if it had run here."""
        with self._lock:
            if self._is_closed:
                raise ToolError("the workers have been stopped")
            if is_new := (thread := threading.get_ident()) not in self._processes:
                self._processes[thread] = _started()
            worker = self._processes[thread]
        assert worker.stdin and worker.stdout
        try:
            for message in [*([self._shared()] if is_new else ()), (function, arguments)]:
                pickle.dump(message, worker.stdin)
            worker.stdin.flush()
            result: T
            result, error, said = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            worker.kill()
            raise ToolError(
                f"a worker process ended with status {worker.wait()}. Memory may have run out."
            ) from None
        for message in said:
            warn(message)
        if error:
            raise error
        return result

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for worker in self._processes.values():
            worker.send_signal(signal.SIGINT)
        for worker in self._processes.values():
            with suppress(subprocess.TimeoutExpired):
                worker.wait(_GRACE_SECONDS)
            worker.kill()
            with suppress(BrokenPipeError), worker:
                pass


def _started() -> subprocess.Popen[bytes]:
    # Until it serves, an interrupt ends it without a word.
    script = "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); sys.path[:] = sys.argv[1:]"
    script += f"; from {__name__} import serve; serve()"
    command = [sys.executable, "-P", "-c", script, *map(str, sys.path)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def _answer(
    function: Callable[..., object], *arguments: object
) -> tuple[object, Exception | None, list[str]]:
    result, error = None, None
    with warnings.catch_warnings(record=True, action="ignore") as caught, collector.paused():
        warnings.simplefilter("always", MirlabWarning)
        try:
            result = function(*arguments)
        except Exception as raised:
            error = raised
            if not isinstance(raised, MirlabError):
                raised.add_note(f"In a worker process:\n{traceback.format_exc()}")
    return result, error, [str(each.message) for each in caught or ()]


def serve() -> None:
    """The worker's side. An interrupt unwinds it, which ends its own tools and removes its temporary files."""
    messages: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                messages.put(pickle.load(sys.stdin.buffer))
        except (EOFError, pickle.UnpicklingError):
            pass
        finally:
            os.kill(os.getpid(), signal.SIGINT)

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    with suppress(KeyboardInterrupt, BrokenPipeError):
        signal.signal(signal.SIGINT, interrupt)
        threading.Thread(target=listen, daemon=True).start()
        shared = messages.get()
        gc.freeze()
        while True:
            function, arguments = messages.get()
            pickle.dump(_answer(function, shared, *arguments), sys.stdout.buffer)
            sys.stdout.buffer.flush()
    os._exit(0)  # Freeing millions of objects one by one takes seconds.
