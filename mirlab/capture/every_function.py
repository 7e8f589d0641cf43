"""Capturing every function of a compile in batches, and handing those to `history.spreading`."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from mirlab.capture.batch import MOST_LINES, batches
from mirlab.capture.captured import Captured
from mirlab.capture.capturing import capture
from mirlab.capture.recording import Record
from mirlab.capture.runner import Runner
from mirlab.history import History
from mirlab.history.spreading import Batch, Names, Spreader, Work
from mirlab.runtime import parallel
from mirlab.runtime.progress import progress

CaptureTogether = Callable[[Sequence[str]], list[History]]
_LOG_BYTES_PER_LINE, _LINES_OF_OVERHEAD = 3000, 30
"""LLVM prints about so much for each line of IR, and each function costs as much as so many more lines."""
_MOST_LINES_UNISOLATED = 10 * MOST_LINES
"""A run on the whole module costs the same whichever functions it prints."""


def _lines(runner: Runner, names: Sequence[str]) -> dict[str, int]:
    program = runner.compile.program
    return program.ir.lines(names) if program.module is None else {n: program.module[n].size for n in names}


def grouped(runner: Runner, names: list[str]) -> list[Names]:
    """The functions in batches, in the order of each batch's first."""
    if runner.compile.options.splices or runner.compile.program.module is not None:
        return [(name,) for name in names]
    lines, order = _lines(runner, names), {name: at for at, name in enumerate(names)}
    alone = {name: count for name, count in lines.items() if runner.can_isolate(name)}
    rest = {name: count for name, count in lines.items() if name not in alone}
    return sorted(
        [*batches(alone), *batches(rest, _MOST_LINES_UNISOLATED)], key=lambda group: order[group[0]]
    )


def histories(runner: Runner, names: list[str], captured: CaptureTogether) -> Generator[History, None, None]:
    """In order. Threads run the compiler for the batches to come."""
    waiting: dict[str, History] = {}
    with closing(parallel.map(captured, grouped(runner, names))) as finished:
        for name in progress(names, len(names), "function"):
            while name not in waiting:
                waiting |= {history.name: history for history in next(finished)}
            yield waiting.pop(name)


def results(
    spreader: Spreader, runner: Runner, names: list[str], captured: CaptureTogether, work: Work, keep: bool
) -> list[Any]:
    """What `work` makes of each function's history, in order."""
    lines = _lines(runner, names)
    sizes = {
        group: _LOG_BYTES_PER_LINE * sum(lines[name] + _LINES_OF_OVERHEAD for name in group)
        for group in grouped(runner, names)
    }
    prepare = partial(_prepared, runner, captured)
    found = spreader.results(sizes, prepare, partial(_noting_isolation, work), keep)
    runner.module.not_isolable.update(name for name, (_, differs) in found.items() if differs)
    return [found[name][0] for name in names]


def _noting_isolation(work: Work, history: History) -> tuple[Any, bool]:
    """And whether the work found that the function compiles differently on its own, which `rerun` must know."""
    assert isinstance(history.origin, Captured)
    return work(history), history.name in history.origin.runner.module.not_isolable


class _Unparsed(NamedTuple):
    """A capture without its steps, which is small enough to send to a worker."""

    function: str
    record: Record
    isolated: bool


def _prepared(runner: Runner, captured: CaptureTogether, names: Names, *, for_worker: bool) -> Batch:
    """This process runs the compiler and keeps the logs, unless Python passes make a history more than its log."""
    if for_worker and runner.compile.options.splices:
        return Batch([], partial(_captured_anew, names))
    together = captured(names)
    unparsed = {history.name: each for history in together if (each := _unparsed(runner, history))}
    # Even in this process, histories that are made again share their further runs.
    if len(unparsed) < (1 if for_worker else 2):
        return Batch(together, None)
    here = [history for history in together if history.name not in unparsed]
    return Batch(here, partial(_from_logs, list(unparsed.values()), set(runner.module.failing)))


def _unparsed(runner: Runner, history: History) -> _Unparsed | None:
    """None for a history that is more than its log: one with a Python pass, a failure, or another engine."""
    origin = history.origin
    assert isinstance(origin, Captured)
    if origin.compile.engine is not runner.compile.engine or runner.compile.options.splices or origin.caution:
        return None
    if origin.record.failure or not origin.record.new_steps:
        return None
    return _Unparsed(origin.function, replace(origin.record, steps=[]), origin.isolated)


def _captured_anew(names: Names, runner: Runner) -> list[History]:
    return [capture(runner, name).history() for name in names]


def _from_logs(captures: Sequence[_Unparsed], failing: set[str], runner: Runner) -> list[History]:
    runner.module.failing.update(failing)
    together = {
        kind: runner.among([each.function for each in captures if each.isolated == kind])
        for kind in (False, True)
    }
    found = []
    for function, record, isolated in captures:
        assert record.new_steps
        if runner.check and runner.compile.is_unchanged:
            runner.check.agreed.add((runner.compile.engine, function))
        with_steps = replace(record, steps=record.new_steps())
        found.append(Captured(together[isolated], function, with_steps, isolated).history())
    return found
