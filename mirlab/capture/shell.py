"""Reading a shell's line without a shell."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from mirlab.errors import MirlabError

_SUBSTITUTION = r"`[^`]*`|\$\((?:[^()]|\([^()]*\))*\)"
_TOKEN = re.compile(
    r"[^\S\n]+|#[^\n]*"
    r"|(?P<redirect>\d*>&(?:\d+|-)|\d*>>?&?|&>>?|<)|(?P<operator>&&|\|\||\|&?|[;&()\n])"
    rf"""|(?P<word>(?:{_SUBSTITUTION}|[^\s|&;<>()'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+)"""
)
_PART = re.compile(r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)"|([^\\'"]+)""")


@dataclass(slots=True)
class Call:
    """One program and its arguments."""

    words: list[str] = field(default_factory=list)
    stdin: str | None = None
    """The file after `<`."""
    substitution: str | None = None
    """A part, such as `$(pwd)`, that only a shell could fill in."""


def pipelines(line: str, *, expand: bool = False) -> Iterator[list[Call]]:
    """What `;`, `&&` and newlines separate. `expand` fills in `~` and variables from the environment."""
    line, at = re.sub(r"\\\r?\n", "", line) + "\n", 0
    calls, redirect = [Call()], ""
    while at < len(line):
        token = _TOKEN.match(line, at)
        if not token:
            raise MirlabError(f"this quote is never closed: {line[at : at + 60].strip()}")
        at = token.end()
        if token["redirect"]:
            redirect = "" if re.search(r"&[\d-]", token[0]) else token[0]
        elif token["word"] and redirect:
            calls[-1].stdin = _unquoted(token[0], expand) if redirect == "<" else calls[-1].stdin
            redirect = ""
        elif token["word"]:
            live = re.search(_SUBSTITUTION, re.sub(r"\\.|'[^']*'(?![^`]*`[^`]*$)", "", token[0]))
            calls[-1].substitution = calls[-1].substitution or (token[0] if live else None)
            calls[-1].words.append(token[0] if live else _unquoted(token[0], expand))
        elif token["operator"] in ("|", "|&"):
            calls.append(Call())
        elif token["operator"]:
            if found := [call for call in calls if call.words]:
                yield found
            calls, redirect = [Call()], ""


def _unquoted(word: str, expand: bool) -> str:
    """shlex would keep the backslash of `"\\$"`, and forget which parts were quoted."""
    filled = os.path.expandvars if expand else str

    def part(found: re.Match[str]) -> str:
        if found[3] is None:
            return found[1] or found[2] or filled(found[4] or "")
        pieces = re.split(r'\\([$`"\\])', found[3])
        return "".join(piece if at % 2 else filled(piece) for at, piece in enumerate(pieces))

    text = _PART.sub(part, word)
    return os.path.expanduser(text) if expand and word[0] == "~" else text  # noqa: PTH111
