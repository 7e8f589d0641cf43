"""Work on every function of a compile, spread over the cores.

Threads run the compiler, and the trace keeps what it printed. Parsing and explaining need the GIL, so each thread hands
its logs to a worker process, and only the result comes back.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from mirlab.capture.capturing import Captured
from mirlab.capture.company import MOST_LINES, companies
from mirlab.capture.compiles import Compile
from mirlab.capture.recording import Record
from mirlab.history import History
from mirlab.progress import PATIENCE, Meter, abandonment, stop_when
from mirlab.toolchain.workers import Workers, cores

Work = Callable[[History], Any]
_LINES_FOR_A_WORKER, _LINES_OF_OVERHEAD = 1500, 30
"""A process is worth starting for so many lines of IR, and each function costs as much as so many more."""
_MOST_LINES_UNISOLATED = 10 * MOST_LINES
"""A run on the whole module costs the same whichever functions it prints."""


class _Parcel(NamedTuple):
    function: str
    record: Record
    isolated: bool


def _parcel(compile_: Compile, history: History) -> _Parcel | None:
    """None for a history that is more than its log: one with a Python pass, a failure, or another engine."""
    origin = history.origin
    assert isinstance(origin, Captured)
    if origin.compile.engine is not compile_.engine or compile_.options.splices or origin.doubt:
        return None
    if origin.record.failure or not origin.record.new_steps:
        return None
    return _Parcel(origin.function, replace(origin.record, steps=[]), origin.isolated)


def _perform(
    compile_: Compile, work: Work, parcels: Sequence[_Parcel], broken: set[str]
) -> tuple[list[Any], set[str]]:
    """On histories of its own, whose further runs are shared too. Also gives the functions found to be entangled."""
    compile_.broken.update(broken)
    together = {
        kind: compile_.among([p.function for p in parcels if p.isolated == kind]) for kind in (False, True)
    }
    results = []
    for function, record, isolated in parcels:
        assert record.new_steps
        if (original := compile_.original) and original.options == compile_.options:
            original.agreed.add((compile_.engine, function))
        captured = Captured(together[isolated], function, replace(record, steps=record.new_steps()), isolated)
        results.append(work(history := captured.history()))
        for each in (*history, history):
            vars(
                each
            ).clear()  # They refer to each other, and the cycle collector would first walk all that they hold.
    return results, compile_.entangled


def _groups(compile_: Compile, lines: dict[str, int]) -> Iterator[tuple[str, ...]]:
    if compile_.options.splices or compile_.program.module is not None:
        return ((name,) for name in lines)
    alone = {name: count for name, count in lines.items() if compile_.can_isolate(name)}
    rest = {name: count for name, count in lines.items() if name not in alone}
    order = {name: at for at, name in enumerate(lines)}
    return iter(
        sorted([*companies(alone), *companies(rest, _MOST_LINES_UNISOLATED)], key=lambda g: order[g[0]])
    )


def spread(
    compile_: Compile, names: list[str], captured: Callable[[Sequence[str]], list[History]], work: Work | None
) -> Generator[Any, None, None]:
    """What `work` makes of each function's history, in order. Without `work`, the histories."""
    module = compile_.program.module
    lines = (
        compile_.program.ir.lines(names) if module is None else {name: module[name].size for name in names}
    )
    size = sum(lines.values()) + _LINES_OF_OVERHEAD * len(lines)
    groups = list(_groups(compile_, lines))
    processes = min(cores(), len(groups), size // _LINES_FOR_A_WORKER) if work else 0
    threads, workers = processes if processes > 1 else cores(), Workers(compile_.portable)

    def handled(group: Sequence[str]) -> dict[str, tuple[History, list[Any]]]:
        """Each history, with its result unless that is left to the caller's thread."""
        histories = captured(group)
        results: list[Any] = []
        parcels = [parcel for each in histories if work and (parcel := _parcel(compile_, each))]
        if parcels and processes > 1:
            results, entangled = workers.call(_perform, work, parcels, set(compile_.broken))
            compile_.entangled.update(entangled)
        elif work and len(parcels) > 1:
            results, _ = _perform(compile_, work, parcels, set())
        done = {parcel.function: [result] for parcel, result in zip(parcels, results, strict=False)}
        return {each.name: (each, done.get(each.name, [])) for each in histories}

    ended, outer = threading.Event(), abandonment()
    waiting = iter(groups)
    ready: dict[str, tuple[History, list[Any]]] = {}
    pool = ThreadPoolExecutor(threads, initializer=stop_when, initargs=(lambda: ended.is_set() or outer(),))
    try:
        with Meter(len(names), "function") as meter:
            ahead = deque(pool.submit(handled, group) for group in islice(waiting, 8 * threads))
            for name in names:
                while name not in ready:
                    while not wait([ahead[0]], PATIENCE).done:
                        meter.advance(0)
                    ready |= ahead.popleft().result()
                    ahead.extend(pool.submit(handled, group) for group in islice(waiting, 1))
                history, result = ready.pop(name)
                yield result[0] if result else work(history) if work else history
                meter.advance()
    finally:
        ended.set()
        workers.close()
        pool.shutdown(cancel_futures=True)
