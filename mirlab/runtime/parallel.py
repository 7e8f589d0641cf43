"""Overlapping work: `map` for many items, and `Task` for one. Both end their work when it is no longer wanted."""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial
from itertools import islice
from typing import Generic, Self, TypeVar

from mirlab.runtime import cancel, progress
from mirlab.runtime.cancel import CancelToken

S = TypeVar("S")
T = TypeVar("T")
_PENDING_PER_THREAD = 8
"""Finished results wait in memory for those before them, so only so many items are started early."""
_POLL_SECONDS = 0.02


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map(work: Callable[[S], T], items: Iterable[S], threads: int | None = None) -> Generator[T, None, None]:
    """The results in order, from a thread for each core. Closing it cancels the rest."""
    with closing(finished(work, items, threads)) as futures:
        yield from (future.result() for future in futures)


def finished(
    work: Callable[[S], T], items: Iterable[S], threads: int | None = None, executor: Executor | None = None
) -> Generator[Future[T], None, None]:
    """As `map`, but one item's exception does not end it. A given `executor` gets all the items at once."""
    waiting, pending, most = iter(items), deque[Future[T]](), None
    with ExitStack() as cleanup:
        if executor is None:
            token, threads = CancelToken(), threads or cores()
            executor = cleanup.enter_context(ThreadPoolExecutor(threads))
            work, most = partial(token.run, work), _PENDING_PER_THREAD * threads
            cleanup.callback(token.cancel)
        cleanup.callback(lambda: [future.cancel() for future in pending])
        pending.extend(_submitted(executor, work, item) for item in islice(waiting, most))
        while pending:
            while not wait([pending[0]], progress.PATIENCE).done:
                progress.tick()
            pending.extend(_submitted(executor, work, item) for item in islice(waiting, 1))
            yield pending.popleft()


def _submitted(executor: Executor, work: Callable[[S], T], item: S) -> Future[T]:
    try:
        return executor.submit(work, item)
    except RuntimeError as error:  # The pool is shut down, or an earlier item broke it.
        failed: Future[T] = Future()
        failed.set_exception(error)
        return failed


def stoppable(work: Callable[[], T], stop: Callable[[], None]) -> T:
    """For native code, which sees neither interrupts nor tokens, and loses an exception raised in a callback.

    It runs on another thread, where no signal is handled. Once it is not wanted, `stop` is called until it ends.
    """
    future: Future[T] = Future()

    def perform() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

    try:
        threading.Thread(target=perform, daemon=True).start()
        while not wait([future], _POLL_SECONDS).done:
            cancel.check()
    finally:
        future.cancel()
        while not future.done():
            stop()
            wait([future], _POLL_SECONDS)
    return future.result()


class Task(Generic[T]):
    """Work on a thread of its own. It ends with this object, or when a wait for it is interrupted."""

    def __init__(self, work: Callable[[], T], on_progress: Callable[[str], None] | None = None) -> None:
        self._work, self._on_progress = work, on_progress
        self._start()

    def _start(self) -> None:
        future: Future[T] = Future()
        token, work = CancelToken(on_progress=self._on_progress), self._work

        def perform() -> None:
            try:
                future.set_result(token.run(work))
            except Exception as error:
                future.set_exception(error)

        def end() -> None:
            token.cancel()
            if thread is not threading.current_thread():
                thread.join()

        thread = threading.Thread(target=perform, daemon=True)
        thread.start()
        self._future, self.cancel, self._end = future, token.cancel, weakref.finalize(self, end)

    def __reduce__(self) -> tuple[type, tuple[object]]:
        """Another process gets the result, and does not do the work again."""
        return Task, (partial(_itself, self.result()),)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        """A caller that fails no longer needs the result."""
        if error:
            self._end()

    def result(self) -> T:
        """Waits. Work that was cut short begins again."""
        if self._future.done() and self._future.exception():
            self._start()
        with self:
            return self._future.result()


def _itself(value: T) -> T:
    return value
