"""From a function that gives rows to one that gives a DataFrame.

The function is the whole declaration. Its first parameter says what the table accepts, its row type's fields give the
columns and their dtypes, and its docstring describes it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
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
_ACCEPTED = {History: "Trace", MachineFunction: "Step | Module | History | Trace"}
_NEEDED = {
    History: "a History, such as run['f'], or a Trace",
    MachineFunction: "a function, such as step.after",
}


@dataclass(frozen=True)
class Table:
    rows: Callable[..., Iterable[Any]]
    after: str | None
    """For a table of one function, the pass whose result a history stands for, if not the last."""

    first: tuple[str, ...]
    """The columns that matter most, for where not all can be seen at once."""
    in_explorer: bool

    @cached_property
    def _types(self) -> list[Any]:
        return list(get_type_hints(self.rows).values())

    @property
    def subject(self) -> type | None:
        """`History` or `MachineFunction`, if that is all it needs. Such a table is in `survey` and the explorer."""
        _, *others = signature(self.rows).parameters.values()
        kind = History if History in get_args(self._types[0]) else self._types[0]
        return kind if kind in _ACCEPTED and all(each.default is None for each in others) else None

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name, _, _ in self._columns([]))

    def in_order_of_use(self, columns: Iterable[str]) -> list[str]:
        given = list(columns)
        return [name for name in dict.fromkeys(["function", *self.first, *given]) if name in given]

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

    def _rows_of(self, subject: Any, more: Sequence[Any]) -> Iterable[Any]:
        if isinstance(subject, History) and self.subject is MachineFunction:
            named = (step for step in subject if step.name == self.after)
            return self.rows(next(named, subject[0 if self.after else -1]).after) if subject else ()
        return self.rows(subject, *more)

    def _of_each(self, names: Iterable[str], subjects: Iterable[object], more: Sequence[Any]) -> pd.DataFrame:
        tables = [list(self._rows_of(each, more)) for each in subjects]
        owners = [name for name, rows in zip(names, tables, strict=True) for _ in rows]
        frame = self._frame(row for rows in tables for row in rows)
        frame.insert(0, "function", pd.Series(owners, dtype="string"))
        return frame

    @collector.paused()
    def of(self, *arguments: Any, **options: Any) -> pd.DataFrame:
        if not self.subject:
            return self._frame(self.rows(*arguments, **options))
        given, *more = signature(self.rows).bind(*arguments, **options).args
        if isinstance(given, Trace):
            with closing(given.each()) as histories:
                return self._of_each(given, histories, more)
        if isinstance(given, Module) and issubclass(MachineFunction, self._types[0]):
            return self._of_each(given, given.values(), more)
        subject = given.after if self.subject is MachineFunction and isinstance(given, Step) else given
        if not isinstance(subject, History | self._types[0]):
            raise MirlabError(f"this table needs {_NEEDED[self.subject]}, not {type(given).__name__}")
        return self._frame(self._rows_of(subject, more))


DECLARED: dict[str, Table] = {}


def useful_first(frame: pd.DataFrame) -> pd.DataFrame:
    """A table as it is shown. Any other frame, such as a choice of a table's columns, stays as it is."""
    own = tuple(name for name in frame.columns if name != "function")
    declared = next((each for each in DECLARED.values() if each.first and each.columns == own), None)
    return frame[declared.in_order_of_use(frame.columns)] if declared else frame


def table(
    path: str, *, after: str | None = None, first: str = "", in_explorer: bool = True
) -> Callable[..., pd.DataFrame]:
    """Declare the function at `path` within `mirlab.explain`, and give its counterpart for `mirlab.tables`."""
    module, _, name = path.rpartition(".")
    rows = getattr(import_module(f"mirlab.explain.{module}"), name)
    declared = DECLARED[name] = Table(rows, after, tuple(first.split()), in_explorer)

    @wraps(declared.rows)
    def frame(*arguments: Any, **options: Any) -> pd.DataFrame:
        return declared.of(*arguments, **options)

    given, *rest = signature(declared.rows).parameters.values()
    if declared.subject:
        given = given.replace(annotation=f"{given.annotation} | {_ACCEPTED[declared.subject]}")
    shown = signature(frame).replace(parameters=[given, *rest], return_annotation="pd.DataFrame")
    frame.__module__, frame.__signature__ = "mirlab.tables", shown  # type: ignore[attr-defined]
    return frame
