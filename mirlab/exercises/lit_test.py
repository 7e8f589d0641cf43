"""Running a student's lit test. `mirlab install` brings no FileCheck, so a subset of it is matched here.

The subset is one RUN line that pipes llc into FileCheck; CHECK, -NEXT, -SAME, -EMPTY, -NOT and -LABEL; and
patterns with `{{regex}}`, `[[NAME:regex]]` and `[[NAME]]`. Anything else is refused by name.
"""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from mirlab.errors import MirlabError
from mirlab.runtime.files import decode, temporary_folder
from mirlab.runtime.process import run
from mirlab.toolchain.locate import find_llc

_RUN = re.compile(r"llc ([^|;&>]*)\| *FileCheck( %s)?(?: --?check-prefix[= ]([\w-]+))?(?(2)| %s)")
_PIECE = re.compile(
    r"\{\{(?P<regex>.+?)\}\}|\[\[(?P<name>[A-Za-z_]\w*)(?::(?P<value>(?:\[[^]]*]|[^][])+))?]]"
)
_UNLIKE_POSIX = re.compile(r"\||\[[:^=.]|\\\w|\(\?|[*+?][?+]")
_LINE_BREAKS = {"-NEXT": 1, "-EMPTY": 1, "-SAME": 0}
"""How many must lie between the previous match and this one."""


def _squeezed(text: str) -> str:
    return re.sub(r"[ \t]+", " ", text)


@dataclass(frozen=True, slots=True)
class _Directive:
    prefix: str
    kind: str
    pattern: str

    def __str__(self) -> str:
        return f"{self.prefix}{self.kind}: {self.pattern}".strip()

    def search(self, text: str, variables: dict[str, str]) -> re.Match[str] | None:
        if self.kind == "-EMPTY":
            return re.search(r"(?m)(?<=\n)$", text)
        regex, done = "", 0
        for piece in _PIECE.finditer(self.pattern):
            regex += re.escape(self.pattern[done : piece.start()])
            name, done = piece["name"], piece.end()
            if not name:
                regex += f"(?:{piece['regex']})"
            elif piece["value"]:
                regex += f"(?P<{name}>{piece['value']})"
            elif f"(?P<{name}>" in regex:
                regex += f"(?P={name})"
            elif name in variables:
                regex += re.escape(variables[name])
            else:
                raise MirlabError(f"`{self}` uses `{name}`, which no earlier line defines.")
        try:
            return re.search(regex + re.escape(self.pattern[done:]), text, re.M)
        except re.error as error:
            raise MirlabError(f"`{self}` has a bad regular expression: {error.msg}.") from None


def _directives(text: str, prefix: str) -> list[_Directive]:
    start = rf"(?<![\w-])(?:COM|RUN|({re.escape(prefix)})(-[A-Z]+(?:-\w+)?)?(\{{LITERAL\}})?):(.*)"
    found: list[_Directive] = []
    for is_check, kind, literal, pattern in re.findall(start, _squeezed(text)):
        if not is_check:
            continue
        each = _Directive(prefix, kind + literal, pattern.strip())
        regexes = [piece["regex"] or piece["value"] or "" for piece in _PIECE.finditer(each.pattern)]
        if each.kind not in ("", "-NOT", "-LABEL", *_LINE_BREAKS):
            raise MirlabError(f"This check cannot run `{prefix}{each.kind}`. Use plain `{prefix}` lines.")
        if any(map(_UNLIKE_POSIX.search, regexes)) or re.search(r"\{\{|\[\[", _PIECE.sub("", each.pattern)):
            raise MirlabError(f"This check cannot match the pattern in `{each}`. Write a simpler one.")
        if bool(each.pattern) == (kind == "-EMPTY") or (kind == "-LABEL" and "[[" in each.pattern):
            raise MirlabError(f"FileCheck does not allow `{each}`.")
        if kind in _LINE_BREAKS and all(earlier.kind == "-NOT" for earlier in found):
            raise MirlabError(f"`{each}` needs a `{prefix}` line before it.")
        found.append(each)
    if not found:
        raise MirlabError(f"The test has no `{prefix}:` line.")
    return found


def _first_unmet(directives: list[_Directive], text: str, variables: dict[str, str]) -> _Directive | None:
    """In one stretch of the output, which no label divides."""
    banned: list[_Directive] = []
    for each in directives:
        if each.kind == "-NOT":
            banned.append(each)
            continue
        if not (found := each.search(text, variables)):
            return each
        skipped, text = text[: found.start()], text[found.end() :]
        variables |= found.groupdict()
        if each.kind in _LINE_BREAKS and skipped.count("\n") != _LINE_BREAKS[each.kind]:
            return each
        if present := next((ban for ban in banned if ban.search(skipped, variables)), None):
            return present
        banned = []
    return next((ban for ban in banned if ban.search(text, variables)), None)


class LitTest:
    """A test in the subset, or a `MirlabError` that says what is outside it."""

    def __init__(self, text: str) -> None:
        lines = re.findall(r"RUN:(.*)", re.sub(r"\\\n.*RUN:", " ", text))
        found = _RUN.fullmatch(" ".join(lines[0].split())) if len(lines) == 1 else None
        if not found or "%s" not in found[1]:
            raise MirlabError("The test needs one RUN line, of the form `llc ... %s | FileCheck %s`.")
        self._text, self._directives = text, _directives(text, found[3] or "CHECK")
        self.arguments = shlex.split(found[1])
        """llc's."""

    def output(self) -> str:
        """What today's llc prints for the RUN line."""
        name = "test.mir" if re.search(r"(?m)^---", self._text) else "test.ll"
        words = [word for word in self.arguments if word not in ("<", "<%s")]
        if "<" in self.arguments or "<%s" in self.arguments:
            words = [word for word in words if word != "%s"]
        with temporary_folder() as folder:
            Path(folder, name).write_text(self._text, encoding="utf-8")
            command = [str(find_llc().path), *(word.replace("%s", name) for word in words)]
            result = run(command, self._text.encode(), cwd=folder)
        if not result.ok:
            raise MirlabError(f"llc cannot run the test:\n{result.complaint[:2000]}")
        if not result.stdout:
            raise MirlabError("llc prints nothing for FileCheck to read. Does the RUN line have `-o -`?")
        return decode(result.stdout)

    def first_unmet(self, output: str) -> str | None:
        """The directive at which FileCheck fails on this output, or None if it passes."""
        rest, variables, waiting = _squeezed(output), dict[str, str](), list[_Directive]()
        for each in self._directives:
            waiting.append(each)
            if each.kind == "-LABEL":
                if not (label := each.search(rest, variables)):
                    return str(each)
                if unmet := _first_unmet(waiting, rest[: label.end()], variables):
                    return str(unmet)
                rest, waiting = rest[label.end() :], []
        unmet = _first_unmet(waiting, rest, variables)
        return str(unmet) if unmet else None
