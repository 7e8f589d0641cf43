"""`review`: what two compilers make of many tests, grouped by the cause of each difference."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mirlab.errors import MirlabError
from mirlab.reviewing import causes, jobs, plain
from mirlab.reviewing.markdown import markdown as markdown_of
from mirlab.reviewing.page import page
from mirlab.reviewing.plain import Pending, Sides
from mirlab.reviewing.rows import Job, Row
from mirlab.reviewing.summary import Summary
from mirlab.runtime import cancel, files, parallel
from mirlab.runtime.files import PathLike
from mirlab.runtime.workers import Workers
from mirlab.surveying import as_list, check_option_names, described, outcomes
from mirlab.toolchain import locate

if TYPE_CHECKING:
    import pandas as pd


def review(
    paths: PathLike | Iterable[PathLike],
    *,
    a: Mapping[str, Any],
    b: Mapping[str, Any],
    html: PathLike | None = None,
    markdown: PathLike | None = None,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """Compile every RUN line of every test in two ways, and name the cause of each difference.

    There is a row for each RUN line and function, with `path`, `run_line`, the columns of `tables.changes`, the
    cause's `stage`, `pass_name` and `detail`, a `note` and an `error`. Rows are grouped by cause, worst first.
    What fails or cannot be run is a row with `error` set.

    Args:
        paths: Lit tests, sources, folders of them, or a `compile_commands.json`.
        a, b: Each side's options for `trace`.
        html: Where to write a page that opens each difference side by side.
        markdown: Where to write a summary for a pull request.
        executor: Any `concurrent.futures` executor. By default the work runs on every core.

    Examples:
        >>> mirlab.review("llvm/test/CodeGen/RISCV", a={"llvm": "old/bin/llc"}, b={"llvm": "new/bin/llc"})
    """
    return frame(reviewed(paths, (a, b), html, markdown, executor))


def reviewed(
    paths: PathLike | Iterable[PathLike],
    sides: Sides,
    html: PathLike | None,
    markdown: PathLike | None,
    executor: Executor | None = None,
) -> Summary:
    sides = _checked("a", sides[0], executor), _checked("b", sides[1], executor)
    if sides[0].get("run_line") != sides[1].get("run_line"):
        raise MirlabError("a and b must have the same run_line, since each RUN line is compared with itself")
    given = as_list(paths)
    found = list(jobs.inputs(given))
    named = [*given, *(side["llvm"] for side in sides if isinstance(side.get("llvm"), str | os.PathLike))]
    inputs = [*map(files.path_of, named), *(files.path_of(each) / "compile_commands.json" for each in given)]
    inputs += [Path((each.job if isinstance(each, Row) else each).place) for each in found]
    _check_outputs([each for each in (html, markdown) if each is not None], inputs)

    summary = Summary(_rows(found, sides, html is not None, executor), sides)
    for path, write in ((markdown, markdown_of), (html, page)):
        if path is not None:
            with files.replacing(path) as file:
                file.write(write(summary).encode(errors="backslashreplace"))
    return summary


def _checked(name: str, side: object, executor: Executor | None) -> dict[str, Any]:
    """A mistake here would otherwise be an error in every row."""
    if not isinstance(side, Mapping):
        raise MirlabError(f"{name} must be a dict of trace's options, such as {{'llvm': 22}}, not {side!r}")
    check_option_names(side)
    plain.options_of(side)
    if not isinstance(line := side.get("run_line", 0), int) or line < 0:
        raise MirlabError(f"run_line must be a number from 1, or False, not {line!r}")
    if executor is None and side.get("llvm") is not None:  # A cluster has compilers of its own.
        locate.find_llvm(side["llvm"])
    return dict(side)


def _check_outputs(outputs: Sequence[PathLike], inputs: Sequence[Path]) -> None:
    """Before the work, which may take an hour."""
    if len({os.path.realpath(files.path_of(each)) for each in outputs}) < len(outputs):
        raise MirlabError("the page and the summary cannot be the same file")
    for given in outputs:
        path = Path(os.path.realpath(files.path_of(given)))
        if path.is_dir() or not path.parent.is_dir():
            raise MirlabError(
                f"cannot write {given}: {'it is a' if path.is_dir() else 'there is no such'} folder"
            )
        if path.exists() and any(os.path.exists(each) and path.samefile(each) for each in inputs):  # noqa: PTH110
            raise MirlabError(f"writing {given} would overwrite its own input")


def _rows(found: Sequence[Job | Row], sides: Sides, wants_html: bool, executor: Executor | None) -> list[Row]:
    results: list[Row | Pending] = [each for each in found if isinstance(each, Row)]
    to_read = [each for each in found if isinstance(each, Job)]
    with closing(outcomes(partial(plain.of_file, sides), to_read, executor, "file")) as judged:
        for file, outcome in zip(to_read, judged, strict=True):
            cancel.check()
            results += [Row(file, error=described(outcome))] if isinstance(outcome, Exception) else outcome

    rows = [each for each in results if isinstance(each, Row)]
    to_trace = [each for each in results if isinstance(each, Pending)]
    # Tracing is mostly Python's work, so threads would share one core. A Python pass may not pickle.
    is_worth_processes = executor is None and len(to_trace) > 2 and parallel.cores() > 1
    with closing(Workers(sides)) as workers:
        work = partial(causes.explained, sides, wants_html)
        if is_worth_processes and not any(plain.options_of(side).splices for side in sides):
            work = partial(workers.call, causes.explained, wants_html)
        with closing(outcomes(work, to_trace, executor, "difference")) as explained:
            for pending, traced in zip(to_trace, explained, strict=True):
                cancel.check()
                is_lost = isinstance(traced, Exception)
                rows += causes.unexplained(pending, described(traced), wants_html) if is_lost else traced  # type: ignore[arg-type]
    return rows


def frame(summary: Summary) -> pd.DataFrame:
    import pandas as pd

    from mirlab.tables.frames import DECLARED

    rows = summary.rows
    columns = {
        "path": pd.array([files.printable(row.job.path) for row in rows], "string"),
        "run_line": pd.array([row.job.run_line for row in rows], "Int64"),
        "function": pd.array([row.function for row in rows], "string"),
        "same": pd.array([row.same for row in rows], "boolean"),
    }
    for name in DECLARED["changes"].columns:
        if name not in columns:
            columns[name] = pd.array([row.figures.get(name) for row in rows], "Int64")
    for name in ("stage", "pass_name", "detail", "note", "error"):
        texts = (getattr(row, name) for row in rows)
        columns[name] = pd.array([text and files.printable(text) for text in texts], "string")
    return pd.DataFrame(columns)
