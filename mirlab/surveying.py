"""`survey`: one table over many modules."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mirlab.errors import MirlabError, suggest
from mirlab.files import PathLike
from mirlab.pipeline.history import History, Record
from mirlab.pipeline.programs import LANGUAGES
from mirlab.pipeline.saved import read_log
from mirlab.pipeline.trace import Trace
from mirlab.toolchain import process
from mirlab.tracing import trace

if TYPE_CHECKING:
    import pandas as pd

Table = Callable[[History], "pd.DataFrame"]
_Part = tuple[str | None, "pd.DataFrame | str"]
"""A function's name, and its table or what went wrong."""
_NULLABLE = {"int64": "Int64", "bool": "boolean"}


def open_input(path: PathLike, **options: Any) -> Trace:
    """Trace source, IR or MIR. A file with any other extension is a log."""
    if "lang" in options or Path(path).suffix[1:].lower() in LANGUAGES:
        return trace(path, **options)
    if unused := options.keys() - {"target"}:
        raise MirlabError(
            f"{path} is read as a log, so the option {min(unused)} cannot apply. Set lang if it is code."
        )
    return read_log(path, **options)


def _one_module(path: str, table: Table, options: dict[str, Any]) -> list[_Part]:
    run = open_input(path, **options)
    parts: list[_Part] = []
    for name in run:
        try:
            history = run._load(name)  # Not kept, so memory does not grow with the module.
            parts += [(name, str(history.failure))] if history.failure else []
            parts += [(name, table(history))] if history else []
        except MirlabError as error:
            parts.append((name, str(error)))
    return parts


def survey(
    paths: Iterable[PathLike], table: str | Table, executor: Executor | None = None, **options: Any
) -> pd.DataFrame:
    """`table` for every function of every input, with `path`, `function` and `error` columns.

    A module or function that fails becomes a row with `error` set. `table` is a function of a history, or the
    name of one in `mirlab.tables`. `executor` is any `concurrent.futures` executor. `options` go to `trace`.
    """
    import pandas as pd
    from tqdm import tqdm

    from mirlab import tables

    if isinstance(table, str) and table not in tables.__all__:
        raise MirlabError(f"there is no table {table!r}. {suggest(table, tables.__all__)}")
    make: Table = getattr(tables, table) if isinstance(table, str) else table
    if unknown := options.keys() - (valid := list(signature(trace).parameters)[2:]):
        raise MirlabError(f"trace has no option {min(unknown)!r}. {suggest(min(unknown), valid)}")
    names = [os.fspath(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]

    frames = []
    with ExitStack() as cleanup:
        if executor is None:
            abandoned = threading.Event()
            executor = ThreadPoolExecutor(
                os.cpu_count(), initializer=process.stop_when, initargs=(abandoned,)
            )
            cleanup.enter_context(executor)
            cleanup.callback(abandoned.set)
        futures = [executor.submit(_one_module, str(Path(name).absolute()), make, options) for name in names]
        cleanup.callback(lambda: [future.cancel() for future in futures if not future.done()])
        for name, future in zip(names, tqdm(futures, unit="module", delay=1, leave=False), strict=True):
            try:
                parts = future.result()
            except (
                Exception
            ) as error:  # A lost worker or a fault in `table` costs one module, not the survey.
                parts = [
                    (
                        None,
                        str(error) if isinstance(error, MirlabError) else f"{type(error).__name__}: {error}",
                    )
                ]
            for function, part in parts:
                frame = pd.DataFrame({"error": [part]}) if isinstance(part, str) else part
                frames.append(_nullable(frame).assign(path=name, function=function))

    if getattr(make, "__module__", "").startswith("mirlab.tables"):
        frames.insert(
            0, _nullable(make(History("", Record([], bytes))))
        )  # Its columns, even if every input failed.
    result = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    own = ["path", "function", "error"]
    middle = [column for column in result.columns if column not in own]
    return result.reindex(columns=[*own[:2], *middle, "error"]).astype(dict.fromkeys(own, "string"))


def _nullable(frame: pd.DataFrame) -> pd.DataFrame:
    """An error row has no values, which would turn a column of integers into floats."""
    return frame.astype(
        {name: _NULLABLE[str(kind)] for name, kind in frame.dtypes.items() if str(kind) in _NULLABLE}
    )
