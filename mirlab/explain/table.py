"""What a function that gives rows declares.

Its first parameter says what the table accepts, its row type's fields give the columns and their types, and its
docstring describes it. Nothing here imports pandas, so a worker process need not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from inspect import signature
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from mirlab.analysis.registers import why_no_registers
from mirlab.errors import MirlabError
from mirlab.history import History, Place, Step
from mirlab.mir import MachineFunction


def _cell_types(annotation: Any) -> set[Any]:
    """The plain types that a field's values have in a column."""
    origin = get_origin(annotation) or annotation
    if origin in (Union, UnionType):
        return set().union(*map(_cell_types, get_args(annotation)))
    if origin is Literal:
        return {type(_cell(each)) for each in get_args(annotation)}
    if isinstance(origin, type) and issubclass(origin, Enum):
        return {str}
    return {list if origin in (tuple, Sequence) else origin}


def _cell(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    return list(value) if type(value) is tuple else value


def _column_type(row: type, name: str, annotation: Any) -> Any:
    types = _cell_types(annotation)
    if types == {Place}:
        return Place
    for kind in (str, int, float, bool, list):
        if types - {NoneType} == {kind}:
            return kind | None if NoneType in types else kind
    raise MirlabError(
        f"{row.__name__}.{name} is of type {annotation}, which no column can hold. Use a Place, or else a str, "
        "int, float, bool, tuple, list, Enum or Literal of one type, with or without None."
    )


@dataclass(frozen=True)
class Table:
    rows: Callable[..., Iterable[Any]]
    after: str | None
    """For a table of one function, the pass whose result a history stands for, if not the last."""

    first: tuple[str, ...]
    """The columns that matter most, for where not all can be seen at once."""
    in_explorer: bool
    needs_registers: bool = False
    """Whether it means nothing on a target that has no physical registers."""
    of_final_code: Callable[[History], Iterable[Any]] | None = None
    """For a table of one function, what gives the rows of a history's last state, where the compile adds to them."""

    @cached_property
    def _types(self) -> list[Any]:
        return list(get_type_hints(self.rows).values())

    @property
    def row_type(self) -> type:
        row: type = get_args(self._types[-1])[0]
        return row

    @cached_property
    def _fields(self) -> dict[str, Any]:
        row = self.row_type
        return {name: _column_type(row, name, each) for name, each in get_type_hints(row).items()}

    @property
    def accepted(self) -> Any:
        return self._types[0]

    @cached_property
    def subject(self) -> type | None:
        """`History` or `MachineFunction`, if that is all it needs. Such a table is in `survey` and the explorer."""
        _, *others = signature(self.rows).parameters.values()
        kind = History if History in get_args(self._types[0]) else self._types[0]
        return (
            kind
            if kind in (History, MachineFunction) and all(each.default is None for each in others)
            else None
        )

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name, _, _ in self.by_column([]))

    def in_order_of_use(self, columns: Iterable[str]) -> list[str]:
        given = list(columns)
        return [name for name in dict.fromkeys(["function", *self.first, *given]) if name in given]

    @property
    def description(self) -> str:
        return (self.rows.__doc__ or "").partition("\n")[0]

    def by_column(self, rows: Sequence[Any]) -> Iterator[tuple[str, list[Any], Any]]:
        """Each column's name, cells and type."""
        for name, kind in self._fields.items():
            values = list(map(attrgetter(name), rows))
            if kind is Place:
                # Where a row points: `getattr(history[step], side).instructions[position]`. The explorer follows it.
                yield "step", [None if p.step < 0 else p.step for p in values], int | None
                yield "position", [None if p.position < 0 else p.position for p in values], int | None
                yield "side", [place.side for place in values], str
            else:
                is_plain = set(map(type, values)) <= {str, int, float, bool, NoneType}
                yield name, values if is_plain else list(map(_cell, values)), kind

    def caveat(self, subject: History | Step | MachineFunction) -> str | None:
        """Why the table has no rows for this subject's target."""
        if not self.needs_registers:
            return None
        return why_no_registers((subject.after if isinstance(subject, Step) else subject).target)

    def rows_and_caveat(self, more: Sequence[Any], subject: Any) -> tuple[list[Any], str | None]:
        return self.rows_of(more, subject), self.caveat(subject)

    def rows_at(self, history: History | None, function: MachineFunction) -> list[Any]:
        """Of one of a history's states."""
        if self.of_final_code and history and function is history[-1].after:
            return list(self.of_final_code(history))
        return list(self.rows(function))

    def rows_of(self, more: Sequence[Any], subject: Any) -> list[Any]:
        if isinstance(subject, Step) and self.subject is MachineFunction:
            return self.rows_at(
                subject.history if isinstance(subject.history, History) else None, subject.after
            )
        if isinstance(subject, History) and self.subject is MachineFunction:
            named = (step for step in subject if step.name == self.after)
            return (
                self.rows_at(subject, next(named, subject[0 if self.after else -1]).after) if subject else []
            )
        return list(self.rows(subject, *more))
