"""Showing a student the function, the value or the table that a text speaks of."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, get_args

from mirlab.mir import Operand

if TYPE_CHECKING:
    from pandas import DataFrame
    from pandas.io.formats.style import Styler


@contextmanager
def trying(subject: object, caption: str = "The check tried it on this function:") -> Iterator[None]:
    """Inside a check: whatever goes wrong in this block, the hint ends with `subject` as a listing."""
    try:
        yield
    except BaseException as error:
        listing = str(subject).strip("\n")
        error.add_note(f"{caption}\n```\n{listing}\n```")
        raise


class _Spelling(str):
    def __repr__(self) -> str:
        return str(self)


def spelled(value: object) -> str:
    """Like `repr`, but with each operand in it as MIR writes it: `('ADD32rr', killed %3)`."""

    def respell(part: object) -> object:
        if isinstance(part, get_args(Operand)):
            return _Spelling(part)
        if isinstance(part, dict):
            return {respell(key): respell(each) for key, each in part.items()}
        for kind in (list, tuple, set, frozenset):
            if isinstance(part, kind):
                return kind(map(respell, part))
        return part

    return repr(respell(value))


def show(frame: DataFrame, *columns: str) -> Styler:
    """A table, or some of its columns, without the row numbers and with no text cut short."""
    style = frame[list(columns or frame.columns)].style.hide().format(escape="html", na_rep="", precision=2)
    style.set_table_attributes('class="mathjax_ignore"')  # A dollar sign starts a register, not a formula.
    return style.set_table_styles(
        [{"selector": "th, td", "props": "text-align: left; white-space: pre-wrap"}]
    )
