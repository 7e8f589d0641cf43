"""Python processes that work beside this one. `serving.py` is their side.

Each is a new interpreter on a pair of pipes. So it runs none of the user's script, a daemon such as Dask's worker may
start it, and it ends when its input does, even if this process is killed. The standard pool fails all three, and loky
the last two.
"""

from __future__ import annotations

import io
import os
import pickle
import selectors
import signal
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import cycle
from typing import Any, BinaryIO, TypeVar

from mirlab.errors import MirlabError, TransientError, warn
from mirlab.runtime import cancel, limits, parallel, serving
from mirlab.runtime.serving import Callback, Question

T = TypeVar("T")
_GRACE_SECONDS = 5


class WorkerEndedError(TransientError):
    """The process ended before it had answered."""


class _Packed:
    """An object as a worker gets it. The worker inherits its open files, and its callbacks stay here."""

    def __init__(self, shared: object) -> None:
        self.descriptors: list[int] = []
        self.callbacks: list[Callback[Any, Any]] = []
        pickler = pickle.Pickler(data := io.BytesIO())
        pickler.dispatch_table = {
            io.BufferedReader: self._file,
            io.FileIO: self._file,
            Callback: self._callback,
        }
        pickler.dump(shared)
        self.data = data.getvalue()

    def _file(self, file: BinaryIO) -> tuple[Any, ...]:
        self.descriptors.append(file.fileno())
        return io.FileIO, (file.fileno(),)

    def _callback(self, callback: Callback[Any, Any]) -> tuple[Any, ...]:
        self.callbacks.append(callback)
        return Callback, (partial(serving.ask_caller, len(self.callbacks) - 1),)


def _plainly_pickled(reply: object) -> bytes:
    """A callback may give a number or a string of the user's own class, such as an enum that no worker could import."""

    class Plain(pickle.Pickler):
        def reducer_override(self, item: object) -> Any:
            if isinstance(item, str):
                return str, (str.__str__(item),)
            return (int, (int(item),)) if isinstance(item, int) else NotImplemented

    Plain(data := io.BytesIO()).dump(reply)
    return data.getvalue()


class Worker:
    """One process, which starts when it is first called."""

    def __init__(self) -> None:
        self.in_use = threading.Lock()
        self.holds: set[Hashable] = set()
        """The keys of what its callers have left in its memory."""
        self._process: subprocess.Popen[bytes] | None = None
        self._environment: dict[str, str] = {}
        self._callbacks: list[Callback[Any, Any]] = []

    @property
    def is_stale(self) -> bool:
        """Whether it has ended, or would not see the variables that a new one would."""
        return self._process is None or self._process.poll() is not None or self._environment != os.environ

    @property
    def memory(self) -> int:
        """In bytes."""
        import psutil

        with suppress(psutil.Error):
            return int(psutil.Process(self._process.pid).memory_info().rss) if self._process else 0
        return 0

    def call(self, function: Callable[..., T], shared: object, *arguments: object) -> T:
        """What it prints, its warnings and its exception come back as if it had run here. `shared` is sent once."""
        refusals: list[MirlabError] = []
        try:
            if self._process is None:
                self._start(_Packed(shared))
            answer = self._exchange(pickle.dumps((function, arguments)))
            while isinstance(answer, Question):
                answer = self._exchange(_plainly_pickled(self._reply(answer, refusals)))
        except BaseException:
            self.close()
            raise
        print(answer.printed, end="")
        for text in answer.warnings:
            warn(text)
        if answer.error:
            # A callback's own error has the cause and the traceback that its copy lost.
            raise next((each for each in refusals if repr(each) == repr(answer.error)), answer.error)
        result: T = answer.result
        return result

    def _reply(self, question: Question, refusals: list[MirlabError]) -> tuple[Any, MirlabError | None]:
        try:
            return self._callbacks[question.callback](question.argument), None
        except MirlabError as error:
            refusals.append(error)
            return None, error

    def _start(self, shared: _Packed) -> None:
        # Until it serves, an interrupt ends it without a word.
        script = (
            "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); sys.path[:] = sys.argv[1:]"
        )
        script += f"; from {serving.__name__} import serve; serve()"
        self._environment, self._callbacks = dict(os.environ), shared.callbacks
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", script, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            pass_fds=shared.descriptors,
        )
        assert self._process.stdin
        with suppress(BrokenPipeError):  # The first exchange reports it.
            pickle.dump(shared.data, self._process.stdin)

    def _exchange(self, message: bytes) -> Any:
        """A message is pickled twice, so that one which the worker cannot read leaves the pipe in order."""
        process = self._process
        assert process and process.stdin and process.stdout
        try:
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            with selectors.DefaultSelector() as selector:
                selector.register(process.stdout, selectors.EVENT_READ)
                while not selector.select(0.1):
                    cancel.check()
            return pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            status = process.wait(_GRACE_SECONDS)
            hint = " The system does that when it runs out of memory." if status == -signal.SIGKILL else ""
            raise WorkerEndedError(f"a worker process ended with status {status}.{hint}") from None

    def close(self) -> None:
        process, self._process, self.holds = self._process, None, set()
        if process:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
            process.kill()
            with suppress(BrokenPipeError), process:
                pass


class Workers:
    """At most one process for each core. Each gets `shared` once, and hands it to every call."""

    def __init__(self, shared: object) -> None:
        self.shared = shared
        self._workers = [Worker() for _ in range(parallel.cores())]
        weakref.finalize(self, _close_idle, self._workers)

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """In any worker that is free."""
        with self.taken() as worker:
            return worker.call(function, self.shared, *arguments)

    @contextmanager
    def taken(self, key: Hashable = None) -> Iterator[Worker]:
        """For this thread alone: the worker that holds `key`, or else the first that is free."""
        fitting = [each for each in self._workers if key in each.holds] or self._workers
        for tries, worker in enumerate(cycle(fitting)):
            if worker.in_use.acquire(timeout=0 if tries < len(fitting) else 0.01):
                break
            cancel.check()
        try:
            if worker.is_stale:
                worker.close()
            yield worker
        finally:
            worker.in_use.release()

    @property
    def holds_anything(self) -> bool:
        return any(each.holds for each in self._workers)

    def close(self) -> None:
        """A later call starts them again."""
        _close_idle(self._workers)

    def end_others(self) -> None:
        """Stop resting, and end any other workers that rest. Only one set is kept, which bounds the memory."""
        end_resting(but=self._workers)

    def rest(self) -> None:
        """Leave them running for a while, if they hold anything."""
        if not self.holds_anything:
            self.close()
            return
        self.end_others()
        timer = threading.Timer(limits.RESTING_SECONDS, end_resting)
        timer.daemon = True
        _resting.append((self._workers, timer))
        timer.start()


_resting: list[tuple[list[Worker], threading.Timer]] = []


def end_resting(but: list[Worker] | None = None) -> None:
    with suppress(IndexError):  # Another thread may empty the list too.
        while True:
            workers, timer = _resting.pop()
            timer.cancel()
            if workers is not but:
                _close_idle(workers)


def _close_idle(workers: list[Worker]) -> None:
    for worker in workers:
        if worker.in_use.acquire(blocking=False):
            try:
                worker.close()
            finally:
                worker.in_use.release()
