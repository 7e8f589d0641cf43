"""`survey`: one table over many modules."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from mirlab.compile.program import LANGUAGES
from mirlab.errors import MirlabError, suggest
from mirlab.history import History, Trace
from mirlab.history.saved import SavedTrace, read_log
from mirlab.runtime import parallel
from mirlab.runtime.cancel import CancelledError, CancelToken
from mirlab.runtime.files import PathLike, path_of, temporary_folder
from mirlab.runtime.progress import progress
from mirlab.tracing import trace

if TYPE_CHECKING:
    import pandas as pd

S = TypeVar("S")
T = TypeVar("T")
Table = Callable[[History], "pd.DataFrame"]
_Part = tuple[str | None, "pd.DataFrame | str"]
"""A function's name, and its table or what went wrong."""
_NULLABLE = {"int64": "Int64", "bool": "boolean"}


def open_input(path: PathLike | None, **options: Any) -> Trace:
    """Trace a command, source, IR or MIR. A file with any other extension is a log."""
    if path is None and "command" not in options:
        raise MirlabError("name an input, or give a compiler's command line after --")
    is_code = options.keys() & {"lang", "command", "build"}
    if path is None or is_code or path_of(path).suffix[1:].lower() in LANGUAGES:
        return trace(path, **options)
    if unused := options.keys() - {"target"}:
        raise MirlabError(
            f"{path} is read as a log, so the option {min(unused)} cannot apply. Set lang if it is code."
        )
    return read_log(path, **options)


def described(error: Exception) -> str:
    return str(error) if isinstance(error, MirlabError) else f"{type(error).__name__}: {error}"


def _flat(frame: object) -> pd.DataFrame:
    """Labels move from the index into columns, since the survey has an index of its own."""
    import pandas as pd

    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    if not isinstance(frame, pd.DataFrame):
        raise MirlabError(f"the table must be a DataFrame, not {type(frame).__name__}")
    if frame.columns.nlevels > 1:
        frame = frame.set_axis(["_".join(map(str, labels)).rstrip("_") for labels in frame.columns], axis=1)
    if not frame.columns.is_unique:
        raise MirlabError("the table has two columns of the same name")
    labelled = any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    repeated = any(name in frame.columns for name in frame.index.names)
    return frame.reset_index(drop=repeated or not labelled or frame.empty)


def _one_module(table: Table, options: dict[str, Any], path: str) -> list[_Part]:
    run = open_input(path, **options)
    of_function: dict[str, list[_Part]] = {name: [] for name in run}
    for name, load in run.loaders():  # The histories are not kept, so memory does not grow with the module.
        try:
            history = load()
            of_function[name] += [(name, str(history.failure))] if history.failure else []
            of_function[name] += [(name, _flat(table(history)))] if history else []
        except CancelledError:
            raise
        except Exception as error:  # A fault in `table` costs one function.
            of_function[name].append((name, described(error)))
    parts = [part for each in of_function.values() for part in each]
    if isinstance(run, SavedTrace) and run.failure and run.failure.function not in run:
        parts.append((run.failure.function, str(run.failure)))
    return parts


def _task(work: Callable[[S], T], wanted: str | None, item: S) -> T:
    """`wanted` is a folder that exists until the survey ends, which a token in another process can see too."""
    token = CancelToken(lambda: wanted is not None and not Path(wanted).exists())
    return token.run(work, item)


def outcomes(
    work: Callable[[S], T], items: Sequence[S], executor: Executor | None, unit: str
) -> Generator[T | Exception, None, None]:
    """Each item's result in order, or its exception, such as a lost worker's. Closing it cancels the rest."""
    if executor is not None and not hasattr(executor, "submit"):
        raise MirlabError(f"executor must be a concurrent.futures executor, not {executor!r}")
    with ExitStack() as cleanup:
        is_local = isinstance(executor, ThreadPoolExecutor | ProcessPoolExecutor)
        task = partial(_task, work, cleanup.enter_context(temporary_folder()) if is_local else None)
        futures = cleanup.enter_context(closing(parallel.finished(task, items, executor=executor)))
        for future in progress(futures, len(items), unit):
            try:
                outcome: T | Exception = future.result()
            except Exception as error:
                outcome = error
            yield outcome


def check_option_names(options: Mapping[str, Any]) -> None:
    if unknown := options.keys() - (valid := list(signature(trace).parameters)[2:]):
        wrong = min(map(str, unknown))
        raise MirlabError(f"trace has no option {wrong!r}. {suggest(wrong, valid)}")


def as_list(paths: PathLike | Iterable[PathLike]) -> list[PathLike]:
    return list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]


def _is_ours(table: object) -> bool:
    return str(getattr(table, "__module__", "")).startswith("mirlab.tables")


def _table_of_one_history(table: str | Table) -> Table:
    from mirlab import tables
    from mirlab.tables.frames import DECLARED

    if callable(table) and not _is_ours(table):
        return table
    fitting = [name for name, each in DECLARED.items() if each.subject]
    name = str(getattr(table, "__name__", table))
    if name not in fitting:
        raise MirlabError(f"there is no table {name!r} of one history. {suggest(name, fitting)}")
    return cast(Table, getattr(tables, name))


def survey(
    paths: Iterable[PathLike], table: str | Table, executor: Executor | None = None, **options: Any
) -> pd.DataFrame:
    """Build one table over every function of many inputs, with the added columns `path`, `function` and `error`.

    An input or a function that fails does not stop the survey. It becomes a row with `error` set.

    Args:
        paths: The files to trace. A file with an unknown extension is read as a log.
        table: One of `mirlab.tables`, its name, or your own function that takes a history.
        executor: Any `concurrent.futures` executor. By default the work runs on every core.
        options: The options of `trace`, such as `target`.
    """
    import pandas as pd

    make = _table_of_one_history(table)
    check_option_names(options)
    given = as_list(paths)
    places = [str(path_of(path).absolute()) for path in given]

    frames = []
    with closing(outcomes(partial(_one_module, make, options), places, executor, "module")) as found:
        for name, outcome in zip(given, found, strict=True):
            parts: list[_Part] = [(None, described(outcome))] if isinstance(outcome, Exception) else outcome
            for function, part in parts:
                frame = pd.DataFrame({"error": [part]}) if isinstance(part, str) else part
                frames.append(_nullable(frame).assign(path=os.fspath(name), function=function))

    if _is_ours(make):
        # Its columns, even if every input failed.
        frames.insert(0, _nullable(make(History("", []))))
    result = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    own = ["path", "function", "error"]
    middle = [column for column in result.columns if column not in own]
    return result.reindex(columns=[*own[:2], *middle, "error"]).astype(dict.fromkeys(own, "string"))


def _nullable(frame: pd.DataFrame) -> pd.DataFrame:
    """An error row has no values, which would turn a column of integers into floats."""
    return frame.astype(
        {name: _NULLABLE[str(kind)] for name, kind in frame.dtypes.items() if str(kind) in _NULLABLE}
    )
