"""Work on every function of a trace, spread over the cores.

Parsing and explaining need the GIL. So each batch of functions goes to a worker process, which makes histories of its
own, and only the results come back. A worker keeps its histories, so that the next table need not parse them again.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple, Protocol

from mirlab.history.history import History, release
from mirlab.runtime import limits, parallel
from mirlab.runtime.progress import progress
from mirlab.runtime.workers import Worker, WorkerEndedError, Workers

Work = Callable[[History], Any]
Names = tuple[str, ...]
Remake = Callable[[Any], list[History]]
_Shelf = dict[Hashable, list[History]]
LOG_BYTES_FOR_A_WORKER = 4_500_000
"""A process is worth starting for so much of LLVM's output."""
_MEMORY_PER_LOG_BYTE = 4
_shelf: _Shelf = {}
"""The histories that this process keeps, if it is a worker."""


class Batch(NamedTuple):
    """Some functions, ready to be worked on."""

    here: list[History]
    """The histories that only this process can work on."""
    remake: Remake | None
    """Makes the histories of the other functions in any process, from what the workers share."""


class Prepare(Protocol):
    def __call__(self, names: Names, *, for_worker: bool) -> Batch:
        """It is called on any thread."""


def _perform(
    shelf: _Shelf, shared: object, names: Names, remake: Remake | None, work: Work, keep: bool
) -> dict[str, Any]:
    """Without `remake`, the histories are on the shelf. They are off it meanwhile, out of other threads' reach."""
    histories = shelf.pop(names, None) or (remake(shared) if remake else [])
    results = {}
    for history in histories:
        results[history.name] = work(history)
        if not keep:
            release(history)
    if keep:
        shelf[names] = histories
    return results


def _perform_in_worker(shared: object, *arguments: Any) -> dict[str, Any]:
    results = _perform(_shelf, shared, *arguments)
    if _shelf:
        gc.freeze()  # The collector would walk all that is kept, again and again.
    return results


class Spreader:
    """One trace's workers, and what they and this process keep."""

    def __init__(self, shared: object) -> None:
        self._workers = Workers(shared)
        self._shelf: _Shelf = {}

    def results(self, sizes: Mapping[Names, int], prepare: Prepare, work: Work, keep: bool) -> dict[str, Any]:
        """What `work` makes of each function's history, by name.

        Args:
            sizes: The batches, each with about how many bytes of log it has.
            prepare: Gets each batch ready.
            work: It must pickle, and so must its results, since it runs in the workers if there is enough of it.
            keep: Whether more work on the same histories is likely.
        """
        processes = min(parallel.cores(), len(sizes), sum(sizes.values()) // LOG_BYTES_FOR_A_WORKER)
        in_workers = processes > 1
        if not in_workers and _MEMORY_PER_LOG_BYTE * sum(sizes.values()) > limits.KEPT_BYTES:
            keep = False

        def handled(names: Names) -> tuple[list[History], dict[str, Any]]:
            here, remake = prepare(names, for_worker=in_workers)
            if not remake:
                return here, {}
            if in_workers:
                return here, self._in_worker(names, remake, work, keep, limits.KEPT_BYTES // processes)
            return here, _perform(self._shelf, self._workers.shared, names, remake, work, keep)

        def named_results() -> Iterator[tuple[str, Any]]:
            for here, done in finished:
                yield from done.items()
                yield from ((history.name, work(history)) for history in here)

        order, threads = list(sizes), None
        if in_workers:
            order.sort(key=sizes.__getitem__, reverse=True)  # A large one would leave cores idle at the end.
            # A kept batch must wait for its own worker, and should not hold up the other workers' batches.
            threads = 4 * processes if self._workers.holds_anything else processes
            self._workers.end_others()
        try:
            with closing(parallel.map(handled, order, threads)) as finished:
                results = dict(progress(named_results(), sum(map(len, sizes)), "function"))
        except BaseException:
            self._workers.close()
            raise
        self._workers.rest()
        return results

    def _in_worker(self, names: Names, remake: Remake, work: Work, keep: bool, room: int) -> dict[str, Any]:
        def performed(worker: Worker) -> dict[str, Any]:
            is_held = names in worker.holds
            keeps = keep and (is_held or worker.memory < room)
            recipe = None if is_held else remake
            worker.holds.discard(names)
            results = worker.call(_perform_in_worker, self._workers.shared, names, recipe, work, keeps)
            if keeps:
                worker.holds.add(names)
            return results

        with self._workers.taken(names) as worker:
            if worker.holds:
                # The system may kill it at any moment for what it holds. It then starts anew, holding nothing.
                with suppress(WorkerEndedError):
                    return performed(worker)
            return performed(worker)
