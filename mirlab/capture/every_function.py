"""Work on every function of a compile, spread over the cores.

Threads run the compiler, and the trace keeps what it printed. Parsing and explaining need the GIL, so each thread hands
its logs to a worker process, and only the result comes back.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from mirlab.capture.batch import MOST_LINES, batches
from mirlab.capture.captured import Captured
from mirlab.capture.recording import Record
from mirlab.capture.runner import Runner
from mirlab.history import History
from mirlab.history.history import release
from mirlab.runtime import parallel
from mirlab.runtime.progress import progress
from mirlab.runtime.workers import Workers

Work = Callable[[History], Any]
_LINES_FOR_A_WORKER, _LINES_OF_OVERHEAD = 1500, 30
"""A process is worth starting for so many lines of IR, and each function costs as much as so many more."""
_MOST_LINES_UNISOLATED = 10 * MOST_LINES
"""A run on the whole module costs the same whichever functions it prints."""


class _Unparsed(NamedTuple):
    """A capture without its steps, which is small enough to send to a worker."""

    function: str
    record: Record
    isolated: bool


def _unparsed(runner: Runner, history: History) -> _Unparsed | None:
    """None for a history that is more than its log: one with a Python pass, a failure, or another engine."""
    origin = history.origin
    assert isinstance(origin, Captured)
    if origin.compile.engine is not runner.compile.engine or runner.compile.options.splices or origin.caution:
        return None
    if origin.record.failure or not origin.record.new_steps:
        return None
    return _Unparsed(origin.function, replace(origin.record, steps=[]), origin.isolated)


def _perform(
    runner: Runner, work: Work, captures: Sequence[_Unparsed], failing: set[str]
) -> tuple[dict[str, Any], set[str]]:
    """On histories of its own, whose further runs are shared too. Also gives the functions that cannot be isolated."""
    runner.module.failing.update(failing)
    together = {
        kind: runner.among([each.function for each in captures if each.isolated == kind])
        for kind in (False, True)
    }
    results = {}
    for function, record, isolated in captures:
        assert record.new_steps
        if runner.check and runner.compile.is_unchanged:
            runner.check.agreed.add((runner.compile.engine, function))
        captured = Captured(together[isolated], function, replace(record, steps=record.new_steps()), isolated)
        results[function] = work(history := captured.history())
        release(history)
    return results, runner.module.not_isolable


def _sizes(runner: Runner, names: list[str]) -> dict[str, int]:
    program = runner.compile.program
    return program.ir.lines(names) if program.module is None else {n: program.module[n].size for n in names}


def grouped(runner: Runner, names: list[str]) -> list[tuple[str, ...]]:
    """The functions in batches, in the order of each batch's first."""
    if runner.compile.options.splices or runner.compile.program.module is not None:
        return [(name,) for name in names]
    lines, order = _sizes(runner, names), {name: at for at, name in enumerate(names)}
    alone = {name: count for name, count in lines.items() if runner.can_isolate(name)}
    rest = {name: count for name, count in lines.items() if name not in alone}
    return sorted(
        [*batches(alone), *batches(rest, _MOST_LINES_UNISOLATED)], key=lambda group: order[group[0]]
    )


def worked(
    runner: Runner, names: list[str], captured: Callable[[Sequence[str]], list[History]], work: Work | None
) -> Generator[Any, None, None]:
    """What `work` makes of each function's history, in order. Without `work`, the histories."""
    groups = grouped(runner, names)
    size = sum(_sizes(runner, names).values()) + _LINES_OF_OVERHEAD * len(names)
    processes = min(parallel.cores(), len(groups), size // _LINES_FOR_A_WORKER) if work else 0

    def handled(group: Sequence[str]) -> tuple[list[History], dict[str, Any]]:
        """The histories, and the results that are not left to the caller's thread."""
        histories = captured(group)
        captures = [each for history in histories if work and (each := _unparsed(runner, history))]
        if captures and processes > 1:
            done, not_isolable = workers.call(_perform, work, captures, set(runner.module.failing))
            runner.module.not_isolable.update(not_isolable)
            return histories, done
        return histories, _perform(runner, work, captures, set())[0] if work and len(captures) > 1 else {}

    histories: dict[str, History] = {}
    results: dict[str, Any] = {}
    with (
        closing(Workers(runner)) as workers,
        closing(parallel.map(handled, groups, processes if processes > 1 else None)) as finished,
    ):
        for name in progress(names, len(names), "function"):
            while name not in histories:
                more, done = next(finished)
                histories |= {history.name: history for history in more}
                results |= done
            history = histories.pop(name)
            yield results.pop(name) if name in results else work(history) if work else history
