"""An answer's value, whichever way the student wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from mirlab.exercises.showing import spelled
from mirlab.mir import Block, Register

Form = str | list[str] | dict[str, str]
_WANTED = {
    "number": "a whole number",
    "truth": "`True` or `False`",
    "vreg": 'a vreg in quotes, such as `"%7"`',
    "register": "a register's name in quotes",
    "name": "a name in quotes",
    "text": "text between triple quotes",
}


def _one(value: object, form: str) -> object:
    """None if it has no such reading."""
    if form == "text":
        return value if isinstance(value, str) else None
    if isinstance(value, list | tuple | set | frozenset) and len(value) == 1:
        return _one(next(iter(value)), form)
    if isinstance(value, Block):
        value = value.number
    word = str(value.name if isinstance(value, Register) else value).strip(" \n`'\"")
    if form == "truth":
        return {"true": True, "yes": True, "false": False, "no": False}.get(word.lower())
    if form == "number":
        number = re.fullmatch(r"(?:%?bb\.)?(-?\d+)(?:\.0*)?", word)
        return number and int(number[1])
    if form == "name":
        name = getattr(value, "name", word)
        return name if isinstance(value, str) or hasattr(value, "name") else None
    # A class, a subregister or a flag may have been copied along with the name.
    register = re.fullmatch(r"(?:[a-z-]+ )*([%$]?)(\w+)(?:[.:(]\S*)?", word)
    if not register or value is None or isinstance(value, bool):
        return None
    return f"${register[2].lower()}" if form == "register" else (register[1] or "%") + register[2]


def read_as(answer: object, form: Form) -> Any:
    """The answer in one spelling, so that `"3"` is `3` and `"%0, %3:gr64"` is `["%0", "%3"]`.

    `form` is `"number"`, `"truth"`, `"vreg"`, `"register"`, `"name"` or `"text"`; a list of one of those, for any
    number of them; or a dict of them. An answer with no such reading fails an `assert` that says what is wanted.
    """
    if isinstance(form, dict):
        keys = ", ".join(f'`"{key}"`' for key in form)
        assert isinstance(answer, Mapping) and answer.keys() == form.keys(), (
            f"Give a dict with the keys {keys}."
        )
        return {key: read_as(answer[key], each) for key, each in form.items()}
    if isinstance(form, list):
        assert answer is not None, "That gives nothing, not a list. Is `return` missing?"
        assert not isinstance(answer, Mapping) or not answer, "Give a list, not a dict."
        items = re.findall(r"[^\s,\[\]{}]+", answer) if isinstance(answer, str) else answer
        return [read_as(each, form[0]) for each in (items if isinstance(items, Iterable) else [items])]
    value = _one(answer, form)
    assert value is not None, f"Give {_WANTED[form]}, not `{spelled(answer):.80}`."
    return value
