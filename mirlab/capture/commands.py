"""The compile in a line from a build's log, or in its compile_commands.json."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mirlab import files, limits
from mirlab.capture import options, shell
from mirlab.errors import MirlabError, NotFoundError, suggest, warn

_COMPILER = re.compile(
    r"(?:[\w.+-]+-)?(llc|rustc|clang(?:\+\+|-cl)?|gcc|g\+\+|cc|c\+\+)(?:-[\w.]+)*(?:\.exe)?"
)
_WRAPPER = re.compile(r"s?ccache|distcc|icecc|buildcache")
_VARIABLE = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)
_AROUND = (
    (r"(?m)^\s*\[ *\d+(?:/\d+|%)\] *", ""),  # ninja's count
    (r"(?m)^\s*Running `(.*)`\s*$", r"\1"),  # cargo
    (r"(?m)^g?make(?:\[\d+\])?: Entering directory [`'](.*)'$", r"cd '\1'"),
    (
        r"`test -f '([^']*)' \|\| echo '([^']*)'`\1",
        r"\2\1",
    ),  # automake, for a source outside the build folder
)


@dataclass(frozen=True, slots=True)
class Command:
    program: str
    arguments: tuple[str, ...]
    cwd: Path
    env: tuple[tuple[str, str], ...] = ()
    stdin: str | None = None

    @property
    def family(self) -> str:
        """`llc`, `rustc`, or `cc` for a compiler of C."""
        named = _COMPILER.fullmatch(Path(self.program).name)
        return named[1] if named and named[1] in ("llc", "rustc") else "cc"

    def names(self, word: str, path: Path) -> bool:
        return same_file(self.cwd / word, path)

    def located(self) -> Path | None:
        """The program, and not the ccache that may stand under its name."""
        name, path = Path(self.program).name, dict(self.env).get("PATH") or os.environ.get("PATH", "")
        named = [self.cwd / self.program] if "/" in self.program else []
        if named and not _WRAPPER.fullmatch(named[0].resolve().name):
            return named[0] if shutil.which(named[0]) else None
        on_path = (self.cwd / folder / name for folder in path.split(os.pathsep))
        return next(
            (p for p in on_path if shutil.which(p) and not _WRAPPER.fullmatch(p.resolve().name)), None
        )


def from_line(
    line: str | Sequence[files.PathLike], cwd: files.PathLike | None, source: Path | None = None
) -> Command:
    """The first compile in a line, or the one that names `source`."""
    folder = files.path_of(cwd or ".").absolute()
    if isinstance(line, str):
        for pattern, replacement in _AROUND:
            line = re.sub(pattern, replacement, line)
        pipelines = list(shell.pipelines(line, expand=True))
    else:
        pipelines = [
            [shell.Call(list(options.arguments(map(str, line) if isinstance(line, Sequence) else line)))]
        ]
    found = list(_compiles(pipelines, folder))
    if not found:
        shown = " ".join(word for calls in pipelines for call in calls for word in call.words)[:120]
        raise MirlabError(f"there is no clang, gcc, llc or rustc in this command: {shown!r}")
    naming = (c for c in found if source and any(c.names(word, source) for word in c.arguments))
    chosen = next(naming, found[0])
    if not chosen.cwd.is_dir():
        raise MirlabError(f"the command's folder, {chosen.cwd}, does not exist")
    return replace(chosen, arguments=tuple(_expanded(chosen.arguments, chosen)))


def same_file(a: Path, b: Path) -> bool:
    return os.path.realpath(a) == os.path.realpath(b)


def _compiles(pipelines: list[list[shell.Call]], folder: Path) -> Iterator[Command]:
    for calls in pipelines:
        if calls[0].words[:1] == ["cd"]:
            folder = folder.joinpath(*calls[0].words[1:2])
            continue
        starts = [_compiler_at(call.words, folder) for call in calls]
        if any(start is not None for start in starts[1:]):
            raise MirlabError(
                "this command pipes another program's output into the compiler. Write that to a file, and name it."
            )
        if (start := starts[0]) is not None:
            call = calls[0]
            if call.substitution:
                raise MirlabError(
                    f"mirlab uses no shell, so it cannot fill in {call.substitution}. Put in its value."
                )
            env = [
                (named[1], named[2]) for word in call.words[:start] if (named := _VARIABLE.fullmatch(word))
            ]
            yield Command(call.words[start], tuple(call.words[start + 1 :]), folder, tuple(env), call.stdin)


def _compiler_at(words: list[str], folder: Path) -> int | None:
    """Whatever comes first is a wrapper, such as ccache, env or libtool. A script of any name may be the compiler."""
    if words[:1] in (["echo"], ["printf"]):
        return None
    names = [None if _VARIABLE.fullmatch(word) or word[:1] == "-" else Path(word).name for word in words]
    known = (
        at for at, name in enumerate(names) if name and _COMPILER.fullmatch(name) and not _is_source(name)
    )
    unknown = (at for at, name in enumerate(names) if name and not _WRAPPER.fullmatch(name))
    return next(
        known, next(unknown, None) if {"-c", "-S"} & {*words} and any(map(_is_source, words)) else None
    )


def _is_source(word: str) -> bool:
    return bool(re.search(r"\.(c|cc|cpp|cxx|m|mm|ll|bc|mir|rs|o|d)$", word, re.I))


def _expanded(words: Sequence[str], command: Command, depth: int = 0) -> Iterator[str]:
    """With what each response file holds in its place."""
    for word in words:
        if not word.startswith("@"):
            yield word
        elif depth > limits.NESTING:
            raise MirlabError(f"the response file {word[1:]} includes itself")
        else:
            text = files.decode(files.read_bytes(command.cwd / word[1:]))
            inner = (
                text.splitlines()
                if command.family == "rustc"
                else options.arguments(text.replace("\\\n", ""))
            )
            yield from _expanded(inner, command, depth + 1)


def from_build(path: files.PathLike, build: files.PathLike) -> tuple[Command, Path]:
    """A file's compile, and where the file is. A path that is not here may be the end of one in the build."""
    database = files.path_of(build).absolute()
    if database.is_dir():
        database /= "compile_commands.json"
        if not database.exists():
            raise MirlabError(
                f"{database.parent} has no compile_commands.json. CMake writes one with "
                "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON, Meson always does, and `bear -- make` makes one for make."
            )
    try:
        entries = [
            (database.parent / entry["directory"], entry["file"], entry.get("arguments") or entry["command"])
            for entry in json.loads(files.decode(files.read_bytes(database)))
        ]
        sources = [Path(os.path.normpath(folder / file)) for folder, file, _ in entries]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        problem = f"an entry has no {error}" if isinstance(error, KeyError) else error
        raise MirlabError(f"{database} is not a compilation database: {problem}") from None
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
        message = (
            f"the build compiles {path} {len(hits)} times, and this is the first. Pass another as command=."
        )
        warn(message)
    if isinstance(line, str):
        line = line.replace("\\$$", "\\$")  # CMake leaves in the escape that is meant for make and ninja.
    return from_line(line, folder, sources[hits[0]]), sources[hits[0]]
