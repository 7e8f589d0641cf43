"""One function's part of llc's assembly."""

from __future__ import annotations

import re

_FUNCTION = re.compile(r"^[^\n]*-- Begin function ([^\n]*)\n.*?-- End function\n", re.M | re.S)
_COMMENT = re.compile(r"\s(?:#|//|;|@) .*")
_NUMBERED_LABEL = re.compile(
    r"(\b|\.|_)(LBB|LCPI|LJTI|Ltmp|Lpcrel_hi|Lfunc_[a-z]+|LPC|LC|L|lCPI|Lloh|Lexception)\d+"
)


def by_function(assembly: str) -> dict[str, str]:
    return {found[1]: found[0] for found in _FUNCTION.finditer(assembly)}


def instructions(assembly: str) -> list[str]:
    """Without directives, labels, comments, and the label numbers that count through a module."""
    lines = (_COMMENT.sub("", line).strip() for line in assembly.split("\n") if line.startswith("\t"))
    return [_NUMBERED_LABEL.sub(r"\1\2", line) for line in lines if line and line[0] not in ".#/;@"]
