"""Python processes that work beside this one.

Each is a new interpreter on a pair of pipes. So it runs none of the user's script, a daemon such as Dask's worker may
start it, and it ends when its input does, even if this process is killed. The standard pool fails all three, and loky
the last two.
"""

from __future__ import annotations

import gc
import io
import os
import pickle
import selectors
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from mirlab.errors import MirlabError, MirlabWarning, TransientError, warn
from mirlab.runtime import cancel, collector

T = TypeVar("T")
_GRACE_SECONDS = 5


class Workers:
    """One process for each thread that calls. Each gets `shared` once, and hands it to every call."""

    def __init__(self, shared: object) -> None:
        self._shared = shared
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """What it prints, its warnings and its exception come back as if it had run here."""
        messages: list[object] = [(function, arguments)]
        if (thread := threading.get_ident()) not in self._processes:
            self._processes[thread] = _started()
            messages.insert(0, self._shared)
        worker = self._processes[thread]
        assert worker.stdin and worker.stdout
        try:
            for message in messages:
                pickle.dump(message, worker.stdin)
            worker.stdin.flush()
            with selectors.DefaultSelector() as selector:
                selector.register(worker.stdout, selectors.EVENT_READ)
                while not selector.select(0.1):
                    cancel.check()
            result: T
            result, error, warned, printed = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = worker.wait(_GRACE_SECONDS)
            hint = " The system does that when it runs out of memory." if status == -signal.SIGKILL else ""
            raise TransientError(f"a worker process ended with status {status}.{hint}") from None
        print(printed, end="")
        for text in warned:
            warn(text)
        if error:
            raise error
        return result

    def close(self) -> None:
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
) -> tuple[object, Exception | None, list[str], str]:
    result, error = None, None
    with (
        warnings.catch_warnings(record=True, action="ignore") as caught,
        collector.paused(),
        redirect_stdout(io.StringIO()) as printed,
    ):
        warnings.simplefilter("always", MirlabWarning)
        try:
            result = function(*arguments)
        except Exception as raised:
            error = raised
            if not isinstance(raised, MirlabError):
                raised.add_note(f"In a worker process:\n{traceback.format_exc()}")
    return result, error, [str(each.message) for each in caught or ()], printed.getvalue()


def serve() -> None:
    """The worker's side. An interrupt unwinds it, which ends its own tools and removes its temporary files."""
    messages: SimpleQueue[Any] = SimpleQueue()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a library prints may get among the answers.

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
            pickle.dump(_answer(function, shared, *arguments), answers)
            answers.flush()
    os._exit(0)  # Freeing millions of objects one by one takes seconds.
