"""From a function that gives rows to one that gives a DataFrame.

The function is the whole declaration. Its first parameter says what the table accepts, its row type's fields give the
columns and their dtypes, and its docstring describes it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, wraps
from importlib import import_module
from inspect import signature
from operator import attrgetter
from typing import Any, get_args, get_origin, get_type_hints

import pandas as pd

from mirlab import collector
from mirlab.errors import MirlabError
from mirlab.history import History, Place, Step, Trace
from mirlab.mir import MachineFunction, Module

# Notebooks would typeset the text between two registers' dollar signs as a formula.
pd.set_option("display.html.use_mathjax", False)

_DTYPES: dict[object, str] = {
    str: "string",
    str | None: "string",
    int: "int64",
    int | None: "Int64",
    bool: "bool",
}
_DTYPES |= {float: "float64", float | None: "Float64", bool | None: "boolean"}
_ACCEPTED = {History: "History | Trace", MachineFunction: "MachineFunction | Step | Module | History | Trace"}
_NEEDED = {
    History: "a History, such as run['f'], or a Trace",
    MachineFunction: "a function, such as step.after",
}


@dataclass(frozen=True)
class Table:
    rows: Callable[..., Iterable[Any]]
    after: str | None
    """For a table of one function, the pass whose result a history stands for, if not the last."""

    @cached_property
    def _types(self) -> list[Any]:
        return list(get_type_hints(self.rows).values())

    @property
    def subject(self) -> type | None:
        """`History` or `MachineFunction`, if that is all it needs. Such a table is in `survey` and the explorer."""
        return self._types[0] if self._types[0] in _ACCEPTED and len(self._types) == 2 else None

    @property
    def description(self) -> str:
        return (self.rows.__doc__ or "").partition("\n")[0]

    def _columns(self, rows: list[Any]) -> Iterator[tuple[str, list[Any], str]]:
        for name, kind in get_type_hints(get_args(self._types[-1])[0]).items():
            values = list(map(attrgetter(name), rows))
            if kind is Place:
                # Where a row points: `getattr(history[step], side).instructions[position]`. The explorer follows it.
                yield "step", [place.step for place in values], "Int64"
                yield "position", [None if p.position < 0 else p.position for p in values], "Int64"
                yield "side", [place.side for place in values], "string"
            elif get_origin(kind) is tuple:
                yield name, list(map(list, values)), "object"
            else:
                yield name, values, _DTYPES[kind]

    def _frame(self, rows: Iterable[Any]) -> pd.DataFrame:
        columns = self._columns(list(rows))
        return pd.DataFrame({name: pd.Series(values, dtype=dtype) for name, values, dtype in columns})

    def _rows_of(self, subject: Any) -> Iterable[Any]:
        if isinstance(subject, History) and self.subject is MachineFunction:
            named = (step for step in subject if step.name == self.after)
            return self.rows(next(named, subject[0 if self.after else -1]).after) if subject else ()
        return self.rows(subject)

    def _of_each(self, names: Iterable[str], subjects: Iterable[History | MachineFunction]) -> pd.DataFrame:
        tables = [list(self._rows_of(each)) for each in subjects]
        owners = [name for name, rows in zip(names, tables, strict=True) for _ in rows]
        frame = self._frame(row for rows in tables for row in rows)
        frame.insert(0, "function", pd.Series(owners, dtype="string"))
        return frame

    @collector.paused()
    def of(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        if not self.subject:
            return self._frame(self.rows(*arguments, **options))
        (given,) = signature(self.rows).bind(*arguments, **options).args
        if isinstance(given, Trace):
            with closing(given.each()) as histories:
                return self._of_each(given, histories)
        if self.subject is MachineFunction and isinstance(given, Module):
            return self._of_each(given, given.values())
        subject = given.after if self.subject is MachineFunction and isinstance(given, Step) else given
        if not isinstance(subject, History | self.subject):
            raise MirlabError(f"this table needs {_NEEDED[self.subject]}, not {type(given).__name__}")
        return self._frame(self._rows_of(subject))


DECLARED: dict[str, Table] = {}


def table(path: str, *, after: str | None = None) -> Callable[..., pd.DataFrame]:
    """Declare the function at `path` within `mirlab.explain`, and give its counterpart for `mirlab.tables`."""
    module, _, name = path.rpartition(".")
    declared = DECLARED[name] = Table(getattr(import_module(f"mirlab.explain.{module}"), name), after)

    @wraps(declared.rows)
    def frame(*arguments: Any, **options: Any) -> pd.DataFrame:
        return declared.of(*arguments, **options)

    first, *rest = signature(declared.rows).parameters.values()
    first = first.replace(annotation=_ACCEPTED[declared.subject]) if declared.subject else first
    shown = signature(frame).replace(parameters=[first, *rest], return_annotation="pd.DataFrame")
    frame.__module__, frame.__signature__ = "mirlab.tables", shown  # type: ignore[attr-defined]
    return frame
