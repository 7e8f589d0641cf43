"""The compile in a line from a build's log, or in its compile_commands.json."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mirlab.compile import options
from mirlab.compile.inputs import launchers, shell
from mirlab.errors import MirlabError, NotFoundError, suggest, warn
from mirlab.runtime import files, limits

_COMPILER = re.compile(
    r"(?:[\w.+-]+-)?(llc|rustc|clang(?:\+\+|-cl)?|gcc|g\+\+|cc|c\+\+)(?:-(?!tidy|format|scan|ar\b)[\w.]+)*(?:\.exe)?"
)
_SOURCE = re.compile(r"\.(c|cc|cpp|cxx|c\+\+|cppm|i|ii|m|mm|cl|cu|hip|ll|bc|mir|rs)$", re.I)
_LOG_NOISE = (
    ("\\A\ufeff", ""),
    (r"\r\n?", "\n"),
    (r"(?<=\\)[ \t]+\n", "\n"),  # what a terminal pads a continued line with
    (r"(?m)^[ \t]*\[ *\d+(?:/\d+|%)\] *", ""),  # ninja's count
    (r"(?m)^[ \t]*[$+] ", ""),  # a prompt, or the trace of `sh -x`
    (r"(?m)^\s*Running `(.*)`\s*$", r"\1"),  # cargo
    (r"`test -f '([^']*)' \|\| echo '([^']*)'`\1", r"\2\1"),  # automake's source outside the build folder
    (r"depbase=`echo [^`]*`", "depbase=.deps"),  # and its name for the dependency file
)
_MAKES_FOLDER = re.compile(r"^(?:g?make(?:\[\d+\])?|ninja): (Entering|Leaving) directory [`'](.*)' *$", re.M)
_RESPONSE_WORD = re.compile(r"""(?:\\.|"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|[^ \t\r\n])+""", re.S)


@dataclass(frozen=True, slots=True)
class Command:
    program: str
    arguments: tuple[str, ...]
    cwd: Path
    env: tuple[tuple[str, str | None], ...] = ()
    stdin: str | None = None

    @property
    def family(self) -> str:
        """`llc`, `rustc`, or `cc` for a compiler of C."""
        named = _COMPILER.fullmatch(Path(self.program).name)
        return named[1] if named and named[1] in ("llc", "rustc") else "cc"

    @property
    def expanded(self) -> list[str]:
        """The arguments, with what each response file holds in its place."""
        return expanded(self.arguments, self.cwd, by_line=self.family == "rustc")

    def names(self, path: Path) -> bool:
        return any(same_file(self.cwd / word, path) for word in self.expanded)

    def located(self) -> Path | None:
        """The program, and not the ccache that may stand under its name."""
        name, path = Path(self.program).name, dict(self.env).get("PATH") or os.environ.get("PATH", "")
        named = [self.cwd / self.program] if "/" in self.program else []
        if named and not launchers.CACHES.fullmatch(named[0].resolve().name):
            return named[0] if shutil.which(named[0]) else None
        on_path = (self.cwd / folder / name for folder in path.split(os.pathsep))
        return next(
            (p for p in on_path if shutil.which(p) and not launchers.CACHES.fullmatch(p.resolve().name)), None
        )


def from_line(
    line: str | Sequence[files.PathLike], cwd: files.PathLike | None, source: Path | None = None
) -> Command:
    """The first compile in a line, or the first that names `source`."""
    folder = files.path_of(cwd or ".").absolute()
    if isinstance(line, str):
        calls = list(shell.calls(_without_log_noise(line, folder), folder))
    else:
        calls = [shell.Call(options.arguments(line), folder)]
    calls = [launchers.unwrapped(call) for call in calls]
    compiles = _compiles(calls)
    if not compiles:
        shown = " ".join(word for call in calls for word in call.words)[:120] or str(line)[:120]
        raise MirlabError(
            f"there is no clang, gcc, llc or rustc in this command: {shown!r}. Give the line that compiles "
            "your file, as `make V=1`, `ninja -v` or `cargo build -vv` prints it."
        )
    candidates = (
        [at for at, each in compiles.items() if source and each.names(source)]
        or [at for at, each in compiles.items() if any(map(_SOURCE.search, each.expanded))]
        or list(compiles)[:1]
    )
    at = next((at for at in compiles if calls[at].is_piped_into and at - 1 in candidates), candidates[0])
    _check(compiles[at], calls[at], calls[:at])
    if len(candidates) > 1:
        warn(
            f"this line has {len(candidates)} compiles, and mirlab shows the first. Pass another on its own."
        )
    return compiles[at]


def same_file(a: Path, b: Path) -> bool:
    return os.path.realpath(a) == os.path.realpath(b)


def _without_log_noise(line: str, folder: Path) -> str:
    entered = [folder]

    def cd(said: re.Match[str]) -> str:
        if said[1] == "Entering":
            entered.append(entered[-1] / said[2])
        elif len(entered) > 1:
            entered.pop()
        return f"cd {shlex.quote(str(entered[-1]))}"

    for pattern, replacement in _LOG_NOISE:
        line = re.sub(pattern, replacement, line)
    return _MAKES_FOLDER.sub(cd, line)


def _compiles(calls: list[shell.Call]) -> dict[int, Command]:
    """By their place among the calls. Where no program has a compiler's name, any that gets -c may be one."""
    programs = {
        at: call for at, call in enumerate(calls) if call.words[:1] not in [(), ("echo",), ("printf",)]
    }
    starts = {at: start for at, call in programs.items() if (start := _compiler_at(call.words)) is not None}
    starts = starts or {
        at: 0
        for at, call in programs.items()
        if {"-c", "-S"} & {*call.words} and any(map(_SOURCE.search, call.words))
    }
    return {at: _command(calls[at], start) for at, start in starts.items()}


def _command(call: shell.Call, start: int) -> Command:
    return Command(call.words[start], call.words[start + 1 :], call.cwd, call.env, call.stdin)


def _compiler_at(words: Sequence[str]) -> int | None:
    for at, word in enumerate(words):
        is_file = _SOURCE.search(word) or word.endswith((".o", ".d"))
        if word[:1] != "-" and "=" not in word and not is_file and _COMPILER.fullmatch(Path(word).name):
            return at
    return None


def _check(command: Command, call: shell.Call, earlier: list[shell.Call]) -> None:
    if call.unknown:
        raise MirlabError(f"mirlab uses no shell, so it cannot fill in {call.unknown}. Put in its value.")
    if call.is_piped_into:
        raise MirlabError(
            "this command pipes another program's output into the compiler. Write that to a file, and name it."
        )
    if not command.cwd.is_dir():
        raise MirlabError(
            f"the command's folder, {command.cwd}, does not exist. A relative folder in the command "
            "starts from cwd=, which is the current folder by default."
        )
    launchers.check(call.words[: -len(command.arguments) - 1], command.arguments)
    if call.unset:
        warn(f"${', $'.join(call.unset)} is not set in this Python, so it adds nothing to the command")
    sources = {command.cwd / word for word in command.expanded if _SOURCE.search(word)}
    for other in earlier:
        named = other.words[1:] if other.words[:1] not in [("echo",), ("printf",), ("test",), ("[",)] else ()
        if touched := sources & {other.cwd / word for word in (*named, *other.outputs)}:
            warn(f"mirlab does not run {other.words[0]}, so this is {min(touched).name} as it stands")


def expanded(words: Sequence[str], cwd: Path, by_line: bool = False, depth: int = 0) -> list[str]:
    """With what each response file holds in its place. An @word that names no file is an ordinary word."""
    found = []
    for word in words:
        if not word.startswith("@") or not os.path.isfile(cwd / word[1:]):  # noqa: PTH113 (never raises)
            found.append(word)
        elif depth > limits.NESTING:
            raise MirlabError(f"the response file {word[1:]} includes itself")
        else:
            text = files.read_bytes(cwd / word[1:]).decode("utf-8-sig", "surrogateescape")
            inner = text.splitlines() if by_line else [*map(_unquoted, _RESPONSE_WORD.findall(text))]
            found += expanded(inner, cwd, by_line, depth + 1)
    return found


def _unquoted(word: str) -> str:
    """In a response file, unlike in a shell, a backslash escapes any character within either kind of quotes."""
    unescaped = partial(re.sub, r"(?s)\\(.)", r"\1")
    part = r"""(?s)\\(.)|"((?:\\.|[^"\\])*)"?|'((?:\\.|[^'\\])*)'?"""
    return re.sub(part, lambda found: found[1] or unescaped(found[2] or found[3] or ""), word)


class Entry(NamedTuple):
    """One compile of a compile_commands.json."""

    folder: Path
    source: Path
    line: str | list[str]


def database_of(build: files.PathLike) -> Path:
    database = files.path_of(build).absolute()
    if database.is_dir():
        database /= "compile_commands.json"
        if not database.exists():
            raise MirlabError(
                f"{database.parent} has no compile_commands.json. CMake writes one with "
                "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON, Meson always does, and `bear -- make` makes one for make."
            )
    return database


def entries_of(database: Path) -> list[Entry]:
    entries = []
    try:
        for entry in json.loads(files.read_bytes(database).decode("utf-8-sig", "surrogateescape")):
            folder, file = database.parent / entry["directory"], entry["file"]
            line = entry.get("arguments") or entry["command"]
            if isinstance(line, str):
                line = line.replace(
                    "\\$$", "\\$"
                )  # CMake leaves in the escape that is meant for make and ninja.
            entries.append(Entry(folder, Path(os.path.normpath(folder / file)), line))
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        problem = f"an entry has no {error}" if isinstance(error, KeyError) else error
        raise MirlabError(f"{database} is not a compilation database: {problem}") from None
    return entries


def from_build(path: files.PathLike, build: files.PathLike) -> tuple[Command, Path]:
    """A file's compile, and where the file is. A path that is not here may be the end of one in the build."""
    database = database_of(build)
    entries = entries_of(database)
    sources = [entry.source for entry in entries]
    wanted = files.path_of(path)
    if wanted.exists():
        hits = [n for n, source in enumerate(sources) if same_file(source, wanted)]
    else:
        hits = [n for n, source in enumerate(sources) if source.parts[-len(wanted.parts) :] == wanted.parts]
    if len(distinct := {str(sources[n]) for n in hits}) != 1:
        how_many = "several files" if hits else "no file"
        twins = sorted(distinct or {str(source) for source in sources if source.name == wanted.name})
        near = f"It has {', '.join(twins)}." if twins else suggest(wanted.name, (s.name for s in sources))
        raise NotFoundError(f"{database} compiles {how_many} called {path}. {near}")
    folder, _, line = entries[hits[0]]
    if any(entries[n][2] != line for n in hits):
        warn(f"the build compiles {path} {len(hits)} times, and this is the first. Pass another as command=.")
    return from_line(line, folder, sources[hits[0]]), sources[hits[0]]
