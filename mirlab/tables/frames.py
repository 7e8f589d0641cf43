"""Rows as DataFrames with fixed columns and dtypes, for one function or for all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

import pandas as pd

from mirlab import collector
from mirlab.errors import MirlabError
from mirlab.history.history import History, Step
from mirlab.history.trace import Trace
from mirlab.mir.model import MachineFunction, Module

# Notebooks would typeset the text between two registers' dollar signs as a formula.
pd.set_option("display.html.use_mathjax", False)

TEXT, INT, FLOAT, BOOL, OBJECT = "string", "int64", "float64", "bool", "object"
OPTIONAL_INT, OPTIONAL_BOOL = "Int64", "boolean"

Columns = Mapping[str, str]
Rows = Iterable[Sequence[Any]]
Histories = History | Trace
Functions = MachineFunction | Step | Module | History | Trace

LINK = {"step": OPTIONAL_INT, "position": OPTIONAL_INT, "side": TEXT}
"""Where a row points: `getattr(history[step], side).instructions[position]`. The explorer follows it."""


def frame(columns: Columns, rows: Rows) -> pd.DataFrame:
    values = list(zip(*rows, strict=True)) or [()] * len(columns)
    pairs = zip(columns.items(), values, strict=True)
    return pd.DataFrame({name: pd.Series(list(column), dtype=dtype) for (name, dtype), column in pairs})


@collector.paused()
def of_histories(subject: Histories, columns: Columns, rows: Callable[[History], Rows]) -> pd.DataFrame:
    if isinstance(subject, History):
        return frame(columns, rows(subject))
    if not isinstance(subject, Trace):
        raise MirlabError(
            f"this table needs a History, such as run['f'], or a Trace, not {type(subject).__name__}"
        )
    with closing(subject.each()) as histories:
        every = [
            (name, *row) for name, history in zip(subject, histories, strict=True) for row in rows(history)
        ]
    return frame({"function": TEXT, **columns}, every)


def of_functions(
    subject: Functions,
    columns: Columns,
    rows: Callable[[MachineFunction], Rows],
    choose: Callable[[History], Step] = lambda history: history[-1],
) -> pd.DataFrame:
    """A step stands for the function after it, and a history for the function after the step chosen."""
    if isinstance(subject, History | Trace):
        return of_histories(subject, columns, lambda history: rows(choose(history).after) if history else ())
    if isinstance(subject, Module):
        return frame(
            {"function": TEXT, **columns}, [(n, *row) for n, f in subject.items() for row in rows(f)]
        )
    function = subject.after if isinstance(subject, Step) else subject
    if not isinstance(function, MachineFunction):
        raise MirlabError(f"this table needs a function, such as step.after, not {type(subject).__name__}")
    return frame(columns, rows(function))
