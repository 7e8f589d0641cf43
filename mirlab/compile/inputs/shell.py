"""What a POSIX shell would start for a line, worked out without running any of it.

docs/how-to/trace-my-build.md states the subset. What lies outside it is refused, but only where a compile depends on it.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from mirlab.compile.inputs.shell_syntax import DOUBLE_QUOTED, SUBSTITUTION, Group, Pipeline, Simple, parse

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S | re.A)
_VARIABLE = r"\$(?P<name>[A-Za-z_]\w*)|\$\{(?P<braced>[A-Za-z_]\w*)\}"
_EXPANSION = rf"\\\n|{_VARIABLE}|(?P<refused>{SUBSTITUTION}|\$[\d@*#?$!-])"
_BARE = re.compile(
    rf"""{_EXPANSION}|(?P<dollar>\$['"])|\\(?P<escaped>.)|'(?P<single>[^']*)'|(?P<double>{DOUBLE_QUOTED})"""
    r"|(?P<plain>.)",
    re.S | re.A,
)
_QUOTED = re.compile(rf"""{_EXPANSION}|\\(?P<escaped>[$`"\\])|(?P<single>.)""", re.S | re.A)
_CONDITIONS = ("if", "then", "elif", "else", "fi", "!")
_REFUSED = (
    ".", "source", "eval", "for", "while", "until", "case", "function", "pushd", "popd", "read", "declare",
    "typeset", "local", "readonly", "alias", "module",
)  # fmt: skip
_EXPECTED_TO_SUCCEED = ("cd", "export", "unset", "set", "mkdir", "rm", "echo", "true", ":")


@dataclass(frozen=True, slots=True)
class Call:
    """One program, as the shell would start it."""

    words: tuple[str, ...]
    cwd: Path
    env: tuple[tuple[str, str | None], ...] = ()
    """How its environment differs from ours. None removes a variable."""
    stdin: str | None = None
    outputs: tuple[str, ...] = ()
    is_piped_into: bool = False
    unknown: str = ""
    """A part of the line that this call depends on and that only a shell could work out."""
    unset: tuple[str, ...] = ()
    """The variables in its words that have no value."""


@dataclass(slots=True)
class _Shell:
    cwd: Path
    values: dict[str, str]
    exported: set[str]
    unknown: str = ""
    """As `Call.unknown`, for every later call."""
    unknown_values: dict[str, str] = field(default_factory=dict)
    open_ifs: int = 0


class _Expansion:
    """Turns a command's words into arguments, and notes what it could not fill in."""

    def __init__(self, shell: _Shell) -> None:
        self.shell, self.unknown = shell, ""
        self.unset: list[str] = []

    def text(self, word: str) -> str:
        """Neither split nor matched with files, as in an assignment."""
        return "".join(text for text, _ in self._pieces(word))

    def fields(self, word: str) -> Iterator[str]:
        characters: list[tuple[str, bool]] = []
        for text, is_quoted in [*self._pieces(word), (" ", False)]:
            for character in [text] if is_quoted else text:
                if is_quoted or character not in " \t\n":
                    characters.append((character, is_quoted))
                elif characters:
                    yield from self._matched(characters)
                    characters = []

    def _matched(self, characters: list[tuple[str, bool]]) -> list[str]:
        pattern = "".join(glob.escape(text) if is_quoted else text for text, is_quoted in characters)
        is_pattern = any(not is_quoted and text in "*?[" for text, is_quoted in characters)
        names = sorted(glob.glob(pattern, root_dir=self.shell.cwd)) if is_pattern else []  # noqa: PTH207
        return names or ["".join(text for text, _ in characters)]

    def _pieces(self, word: str, is_quoted: bool = False) -> Iterator[tuple[str, bool]]:
        """Each piece of text, and whether it was quoted."""
        if not is_quoted and (tilde := re.match(r"~[\w.-]*(?=/|$)", word)):
            home = self.shell.values.get("HOME") if tilde[0] == "~" else None
            yield home or os.path.expanduser(tilde[0]), True  # noqa: PTH111
            word = word[tilde.end() :]
        for part in (_QUOTED if is_quoted else _BARE).finditer(word):
            kind = part.lastgroup
            if kind in ("name", "braced"):
                yield self._value(part[kind]), is_quoted
            elif kind in ("refused", "dollar"):
                self.unknown = self.unknown or (part[0] if kind == "refused" else word)
                yield part[0], True
            elif kind == "double":
                yield "", True
                yield from self._pieces(part[0][1:-1], is_quoted=True)
            elif kind:
                yield part[kind], kind != "plain"

    def _value(self, name: str) -> str:
        self.unknown = self.unknown or self.shell.unknown_values.get(name, "")
        if name not in self.shell.values:
            self.unset.append(name)
        return self.shell.values.get(name, "")


def calls(line: str, cwd: Path) -> Iterator[Call]:
    shell = _Shell(cwd, {**os.environ, "PWD": str(cwd)}, set(os.environ))
    return _run_all(parse(line), shell)


def _run_all(pipelines: list[Pipeline], shell: _Shell) -> Iterator[Call]:
    chain = []
    for pipeline in pipelines:
        chain.append(pipeline)
        if pipeline.followed_by in (";", "&") or pipeline is pipelines[-1]:
            yield from _run_chain(chain, deepcopy(shell) if pipeline.followed_by == "&" else shell)
            chain = []


def _run_chain(chain: list[Pipeline], shell: _Shell) -> Iterator[Call]:
    """Pipelines joined by && and ||. A cd or an assignment counts only for the calls that cannot run without it."""
    conditions: set[str] = set()
    is_guarded = False
    for pipeline in chain:
        before = deepcopy(shell)
        for number, stage in enumerate(pipeline.stages):
            yield from _run(stage, shell if len(pipeline.stages) == 1 else deepcopy(shell), number > 0)
        conditions |= {"if"} if shell.open_ifs else set()
        if conditions and (before.cwd, before.values) != (shell.cwd, shell.values):
            is_guarded = True
        if is_guarded and (conditions != {"&&"} or pipeline.followed_by != "&&"):
            shell.unknown = shell.unknown or f"a cd or an assignment that depends on {max(conditions)}"
        if pipeline.followed_by == "||" or not _succeeds(pipeline):
            conditions.add(pipeline.followed_by)


def _succeeds(pipeline: Pipeline) -> bool:
    last = pipeline.stages[-1]
    if isinstance(last, Group):
        return all(map(_succeeds, last.body))
    return all(map(ASSIGNMENT.fullmatch, last.words)) or last.words[0] in _EXPECTED_TO_SUCCEED


def _run(stage: Simple | Group, shell: _Shell, is_piped_into: bool) -> Iterator[Call]:
    if isinstance(stage, Group):
        yield from _run_all(stage.body, deepcopy(shell) if stage.is_subshell else shell)
        return
    words, assignments = list(stage.words), []
    while words and words[0] in (*_CONDITIONS, "do"):
        shell.open_ifs += {"if": 1, "fi": -1}.get(words.pop(0), 0)
    while words and ASSIGNMENT.fullmatch(words[0]):
        assignments.append(words.pop(0))
    expansion = _Expansion(shell)
    arguments = [each for word in words for each in expansion.fields(word)]
    if not arguments:
        _assign(assignments, shell, exports=False)
    elif arguments[0] == "export":
        _assign(words[1:], shell, exports=True)
    elif arguments[0] == "unset":
        shell.values = {name: value for name, value in shell.values.items() if name not in arguments[1:]}
    elif arguments[0] == "cd":
        _change_folder(arguments[1:], shell, expansion.unknown)
    elif arguments[0] in _REFUSED or (arguments[0] == "set" and re.search(r" -\w*[af]", " ".join(arguments))):
        shell.unknown = f"`{arguments[0]}`"
    else:
        own = deepcopy(shell)
        _assign(assignments, own, exports=True)
        stdin = stage.stdin and expansion.text(stage.stdin)
        exported = (why for name, why in own.unknown_values.items() if name in own.exported)
        yield Call(
            tuple(arguments),
            shell.cwd,
            _environment(own),
            stdin,
            tuple(map(_Expansion(shell).text, stage.outputs)),
            is_piped_into,
            own.unknown or expansion.unknown or next(exported, ""),
            tuple(dict.fromkeys(expansion.unset)),
        )


def _assign(words: list[str], shell: _Shell, exports: bool) -> None:
    for word in words:
        name, assigns, value = word.partition("=")
        if assigns:
            expansion = _Expansion(shell)
            paths = [value] if re.search("['\"\\\\`(]", value) else value.split(":")  # Each may start with ~.
            shell.values[name] = ":".join(map(expansion.text, paths))
            shell.unknown_values.pop(name, None)
            if expansion.unknown:
                shell.unknown_values[name] = expansion.unknown
        if exports:
            shell.exported.add(name)
        if name in ("IFS", "CDPATH") or not name.isidentifier():
            shell.unknown = word


def _change_folder(arguments: list[str], shell: _Shell, unknown: str) -> None:
    """`..` undoes the last name, also after a symbolic link."""
    names = [word for word in arguments if word not in ("--", "-L", "-P")] or [shell.values.get("HOME", "/")]
    folder = shell.cwd / (shell.values.get("OLDPWD", "") if names == ["-"] else names[0])
    folder = Path(os.path.realpath(folder) if "-P" in arguments else os.path.normpath(folder))
    shell.values |= {"OLDPWD": str(shell.cwd), "PWD": str(folder)}
    shell.cwd = folder
    shell.unknown = shell.unknown or unknown or (f"cd {' '.join(names)}" if len(names) > 1 else "")


def _environment(shell: _Shell) -> tuple[tuple[str, str | None], ...]:
    values = ((name, shell.values.get(name)) for name in sorted(shell.exported - {"PWD", "OLDPWD"}))
    return tuple((name, value) for name, value in values if value != os.environ.get(name))
