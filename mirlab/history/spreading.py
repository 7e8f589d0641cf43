"""Work on every function of a trace, spread over the cores.

Parsing and explaining need the GIL. So each batch of functions goes to a worker process, which makes histories of its
own, and only the results come back. A worker keeps its histories, so that the next table need not parse them again.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from mirlab.history.history import History, release
from mirlab.runtime import limits, parallel
from mirlab.runtime.progress import progress
from mirlab.runtime.workers import Workers

Work = Callable[[History], Any]
Names = tuple[str, ...]
Remake = Callable[[Any], list[History]]
_Shelf = dict[Hashable, list[History]]
LOG_BYTES_FOR_A_WORKER = 4_500_000
"""A process is worth starting for so much of LLVM's output."""
_shelf: _Shelf = {}
"""The histories that this process keeps, if it is a worker."""


class Batch(NamedTuple):
    own: list[History]
    """Those that only this process can work on."""
    remake: Remake | None
    """Makes the others in any process, given what the workers share."""


def _is_mirlabs(work: Callable[..., Any]) -> bool:
    """A function of the user's may not pickle, and a worker could not import one from a script."""
    if isinstance(work, partial):
        return all(map(_is_mirlabs, filter(callable, (work.func, *work.args))))
    return str(getattr(work, "__module__", "")).startswith("mirlab.")


def _perform(
    shelf: _Shelf, shared: object, names: Names, remake: Remake, work: Work, keep: bool
) -> dict[str, Any]:
    histories = shelf.pop(names, None) or remake(shared)
    if keep:
        shelf[names] = histories
    results = {}
    for history in histories:
        results[history.name] = work(history)
        if not keep:
            release(history)
    return results


def _perform_in_worker(shared: object, *arguments: Any) -> dict[str, Any]:
    results = _perform(_shelf, shared, *arguments)
    if _shelf:
        gc.freeze()  # The collector would walk all that is kept, again and again.
    return results


def _from_the_shelf(shared: object) -> list[History]:
    raise AssertionError("a worker has lost the histories that it was to keep")


class Spreader:
    """One trace's workers, and what they and this process keep."""

    def __init__(self, shared: object) -> None:
        self._workers = Workers(shared)
        self._shelf: _Shelf = {}

    def results(
        self, sizes: Mapping[Names, int], prepare: Callable[[Names, bool], Batch], work: Work, keep: bool
    ) -> dict[str, Any]:
        """What `work` makes of each function's history, by name.

        Args:
            sizes: The batches, each with about how many bytes of log it has.
            prepare: Gets a batch's names, on any thread, and is told whether a worker is waiting for it.
            work: Runs in another process if it is mirlab's own, and there is enough of it.
            keep: Whether more work on the same histories is likely.
        """
        processes = min(parallel.cores(), len(sizes), sum(sizes.values()) // LOG_BYTES_FOR_A_WORKER)
        in_workers = processes > 1 and _is_mirlabs(work)

        def handled(names: Names) -> tuple[list[History], dict[str, Any]]:
            own, remake = prepare(names, in_workers)
            if not remake:
                return own, {}
            if in_workers:
                return own, self._in_worker(names, remake, work, keep, limits.KEPT_BYTES // processes)
            return own, _perform(self._shelf, self._workers.shared, names, remake, work, keep)

        def named_results() -> Iterator[tuple[str, Any]]:
            for own, done in finished:
                yield from done.items()
                yield from ((history.name, work(history)) for history in own)

        order, threads = list(sizes), None
        if in_workers:
            order.sort(key=sizes.__getitem__, reverse=True)  # A large one would leave cores idle at the end.
            # A kept batch must wait for its own worker, and should not hold up the other workers' batches.
            threads = 4 * processes if self._workers.hold_anything else processes
            self._workers.wake()
        try:
            with closing(parallel.map(handled, order, threads)) as finished:
                results = dict(progress(named_results(), sum(map(len, sizes)), "function"))
        except BaseException:
            self._workers.close()
            raise
        self._workers.rest()
        return results

    def _in_worker(self, names: Names, remake: Remake, work: Work, keep: bool, room: int) -> dict[str, Any]:
        with self._workers.taken(names) as worker:
            keep = keep and worker.memory < room
            recipe = _from_the_shelf if names in worker.holds else remake
            worker.holds.discard(names)
            results = worker.call(_perform_in_worker, self._workers.shared, names, recipe, work, keep)
            if keep:
                worker.holds.add(names)
            return results
