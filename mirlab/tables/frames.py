"""From a function that gives rows to one that gives a DataFrame."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial, wraps
from importlib import import_module
from inspect import getdoc, signature
from typing import Any

import pandas as pd

from mirlab.errors import MirlabError, warn
from mirlab.explain.table import Table
from mirlab.history import History, Step, Trace
from mirlab.history.trace import on_all_cores
from mirlab.mir import MachineFunction, Module
from mirlab.runtime import collector

# Notebooks would typeset the text between two registers' dollar signs as a formula.
pd.set_option("display.html.use_mathjax", False)

_DTYPES: dict[object, str] = {str: "string", int: "int64", float: "float64", bool: "bool", list: "object"}
_DTYPES |= {str | None: "string", int | None: "Int64", float | None: "Float64"}
_DTYPES |= {bool | None: "boolean", list | None: "object"}
_ACCEPTED = {History: "Trace", MachineFunction: "Step | Module | History | Trace"}
_NEEDED = {
    History: "a History, such as run['f'], or a Trace",
    MachineFunction: "a function, such as step.after",
}
_Part = tuple[list[Any], str | None]


def _frame(table: Table, rows: Iterable[Any]) -> pd.DataFrame:
    columns = table.by_column(list(rows))
    return pd.DataFrame({name: pd.Series(values, dtype=_DTYPES[kind]) for name, values, kind in columns})


def dtypes(table: Table) -> dict[str, str]:
    return {name: _DTYPES[kind] for name, _, kind in table.by_column([])}


def _docstring(table: Table) -> str:
    """The docstring of the function that gives the rows, followed by the columns."""
    lines = [getdoc(table.rows) or "", "", "Columns:"]
    lines += [f"    {name}: {dtype}" for name, dtype in dtypes(table).items()]
    lines += ["", "The manual's API reference says what each column holds."]
    if table.subject:
        lines.append("Given a Trace, the table covers every function and starts with a `function` column.")
    return "\n".join(lines)


def _warned(parts: Iterable[_Part]) -> list[list[Any]]:
    """Each part's rows, after one warning for each different caveat."""
    every = list(parts)
    for caveat in dict.fromkeys(caveat for _, caveat in every if caveat):
        warn(caveat)
    return [rows for rows, _ in every]


def _of_each(table: Table, names: Iterable[str], parts: Iterable[_Part]) -> pd.DataFrame:
    owned = [(name, row) for name, rows in zip(names, _warned(parts), strict=True) for row in rows]
    frame = _frame(table, (row for _, row in owned))
    frame.insert(0, "function", pd.Series([name for name, _ in owned], dtype="string"))
    return frame


@collector.paused()
def frame_of(table: Table, /, *arguments: Any, **options: Any) -> pd.DataFrame:
    if not table.subject:
        return _frame(table, table.rows(*arguments, **options))
    given, *more = signature(table.rows).bind(*arguments, **options).args
    more = [list(each) if isinstance(each, Iterator) else each for each in more]
    rows_of = partial(table.rows_and_caveat, more)
    if isinstance(given, Trace):
        return _of_each(table, given, on_all_cores(given, rows_of, keep=True))
    if isinstance(given, Module) and issubclass(MachineFunction, table.accepted):
        return _of_each(table, given, map(rows_of, given.values()))
    subject = given.after if table.subject is MachineFunction and isinstance(given, Step) else given
    if not isinstance(subject, History | table.accepted):
        raise MirlabError(f"this table needs {_NEEDED[table.subject]}, not {type(given).__name__}")
    return _frame(table, *_warned([rows_of(given)]))


DECLARED: dict[str, Table] = {}


def useful_first(frame: pd.DataFrame) -> pd.DataFrame:
    """A table as it is shown. Any other frame, such as a choice of a table's columns, stays as it is."""
    own = tuple(name for name in frame.columns if name != "function")
    declared = next((each for each in DECLARED.values() if each.first and each.columns == own), None)
    return frame[declared.in_order_of_use(frame.columns)] if declared else frame


def table(
    path: str,
    *,
    after: str | None = None,
    first: str = "",
    in_explorer: bool = True,
    needs_registers: bool = False,
    of_final_code: str | None = None,
) -> Callable[..., pd.DataFrame]:
    """Declare the function at `path` within `mirlab.explain`, and give its counterpart for `mirlab.tables`."""
    module, _, name = path.rpartition(".")
    defined = vars(import_module(f"mirlab.explain.{module}"))
    rows, final = defined[name], defined[of_final_code] if of_final_code else None
    declared = DECLARED[name] = Table(rows, after, tuple(first.split()), in_explorer, needs_registers, final)

    @wraps(declared.rows)
    def frame(*arguments: Any, **options: Any) -> pd.DataFrame:
        return frame_of(declared, *arguments, **options)

    given, *rest = signature(declared.rows).parameters.values()
    if declared.subject:
        given = given.replace(annotation=f"{given.annotation} | {_ACCEPTED[declared.subject]}")
    shown = signature(frame).replace(parameters=[given, *rest], return_annotation="pd.DataFrame")
    frame.__module__, frame.__signature__ = "mirlab.tables", shown  # type: ignore[attr-defined]
    frame.__doc__ = _docstring(declared)
    return frame
