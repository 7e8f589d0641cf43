"""Showing a student the function, the value or the table that a text speaks of."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast, get_args

from mirlab.mir import Operand

if TYPE_CHECKING:
    from pandas import DataFrame
    from pandas.io.formats.style import Styler

_OPERANDS = {kind.__name__: kind for kind in get_args(Operand)}
_RAW_OPERAND = re.compile(rf"\b({'|'.join(_OPERANDS)})\((?:'[^']*'|\([^()]*\)|[^()'])*\)")


@contextmanager
def trying(subject: object, caption: str = "The check tried it on this function:") -> Iterator[None]:
    """Inside a check: whatever goes wrong in this block, the hint ends with `subject` as a listing."""
    try:
        yield
    except BaseException as error:
        listing = str(subject).strip("\n")
        error.add_note(f"{caption}\n```\n{listing}\n```")
        raise


def without_raw_operands(text: str) -> str:
    """Python's own errors quote an operand by its `repr`, which has every field."""

    def respell(raw: re.Match[str]) -> str:
        try:
            call = cast(ast.Call, ast.parse(raw[0], mode="eval").body)
            fields = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
            return str(_OPERANDS[raw[1]](**fields))
        except (SyntaxError, TypeError, ValueError):  # It only looked like one.
            return raw[0]

    return _RAW_OPERAND.sub(respell, text)


def spelled(value: object) -> str:
    """Like `repr`, but with each operand in it as MIR writes it: `('ADD32rr', killed %3)`."""
    return without_raw_operands(repr(value))


def show(frame: DataFrame, *columns: str) -> Styler:
    """A table, or some of its columns, without the row numbers and with no text cut short."""
    style = frame[list(columns or frame.columns)].style.hide().format(escape="html", na_rep="", precision=2)
    style.set_table_attributes('class="mathjax_ignore"')  # A dollar sign starts a register, not a formula.
    return style.set_table_styles(
        [{"selector": "th, td", "props": "text-align: left; white-space: pre-wrap"}]
    )
