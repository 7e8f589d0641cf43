"""Which llc, clang and dot to use."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from mirlab.errors import ToolError
from mirlab.files import PathLike, decode, path_of
from mirlab.toolchain.process import run

DEFAULT_VERSION = 22
Choice = int | PathLike | None


def home() -> Path:
    """Where `mirlab install` puts toolchains."""
    return path_of(os.environ.get("MIRLAB_HOME") or user_cache_path("mirlab")).absolute()


def stamp(path: Path) -> tuple[int, int, int]:
    """Changes when the program is rebuilt or replaced."""
    try:
        stat = path.stat()
    except OSError as error:
        raise ToolError(f"cannot run {path}: {error.strerror}") from None
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


@dataclass(frozen=True, slots=True)
class Llc:
    path: Path
    stamp: tuple[int, int, int]
    version: tuple[int, ...]
    default_triple: str
    architectures: tuple[str, ...]

    @property
    def major(self) -> int:
        return self.version[0]

    @property
    def release(self) -> str:
        return ".".join(map(str, self.version))

    def has_option(self, name: str) -> bool:
        return name in _options(self)


@cache
def _options(llc: Llc) -> frozenset[str]:
    return frozenset(re.findall(r"^  --?([\w-]+)", decode(run([llc.path, "--help-hidden"]).stdout), re.M))


@cache
def _probe(path: Path, built: tuple[int, int, int]) -> Llc:
    result = run([path, "--version"], timeout=30)
    text = decode(result.stdout)
    version = re.search(r"LLVM version (\d+(?:\.\d+)*)", text)
    if not version or "Registered Targets" not in text:
        said = "" if result.ok else f": {result.complaint}"
        raise ToolError(f"{path} does not answer --version as llc does{said}")
    triple = re.search(r"Default target: (\S+)", text)
    return Llc(
        path,
        built,
        tuple(map(int, version[1].split("."))),
        triple[1] if triple else "",
        tuple(re.findall(r"^    (\S+)\s+- ", text, re.M)),
    )


def _programs(name: str) -> list[Path]:
    """`name` and `name-NN` in mirlab's installs, then on PATH."""
    folders = [*sorted(home().glob("llvm-*/bin")), *map(Path, filter(None, os.get_exec_path()))]
    found: dict[Path, Path] = {}
    for folder in folders:
        for path in _programs_in(folder, name):
            found.setdefault(path.resolve(), path.absolute())
    return list(found.values())


def _programs_in(folder: Path, name: str) -> list[Path]:
    paths = [folder / name, *sorted(folder.glob(f"{name}-[0-9][0-9]"))]
    return [path for path in paths if shutil.which(path)]


def _hinted_major(path: Path) -> int | None:
    """The version in `llc-19` or `llvm-19/bin/llc`, which saves starting each candidate."""
    hint = re.search(r"(?:/llc-(\d\d)|/llvm-(\d+)/bin/llc)$", str(path.resolve()))
    return int(hint[1] or hint[2]) if hint else None


def all_llcs() -> list[Llc]:
    """Every working llc, newest first."""
    return sorted(filter(None, map(_working, _programs("llc"))), key=lambda llc: llc.version, reverse=True)


def _working(path: Path) -> Llc | None:
    try:
        return _probe(path, stamp(path))
    except ToolError:
        return None


def _search(major: int | None) -> Llc:
    best: Llc | None = None
    for path in sorted(_programs("llc"), key=lambda p: -(_hinted_major(p) or 1000)):
        hint = _hinted_major(path)
        if hint and (hint != major if major else best and hint <= best.major):
            continue
        llc = _working(path)
        if llc and major in (None, llc.major) and (not best or llc.major > best.major):
            best = llc
    if best:
        return best
    if major is None:
        raise ToolError("no llc was found. Run `mirlab install`, or set MIRLAB_LLVM to your own build.")
    have = ", ".join(dict.fromkeys(str(llc.major) for llc in all_llcs())) or "none"
    raise ToolError(f"LLVM {major} was not found (found: {have}). Run `mirlab install {major}`.")


def find_llc(llvm: Choice = None) -> Llc:
    """The llc that `llvm` names, else the one MIRLAB_LLVM names, else the newest."""
    origin = "llvm"
    if llvm is None:
        origin, llvm = "MIRLAB_LLVM", os.environ.get("MIRLAB_LLVM") or None
    if llvm is None:
        return _search(None)
    if re.fullmatch(r"[1-9][0-9]{0,3}", str(llvm)):
        return _search(int(str(llvm)))
    given = path_of(str(llvm))
    choices = [*_programs_in(given / "bin", "llc"), *_programs_in(given, "llc"), given.absolute(), given]
    for choice in choices:
        if program := shutil.which(choice):
            path = Path(program).absolute()
            return _probe(path, stamp(path))
    raise ToolError(
        f"{origin}={str(llvm)!r} is not a major version, an llc or a folder with one. "
        "`mirlab doctor` lists what is installed, and `mirlab install` fetches LLVM."
    )


@cache
def _clang_major(path: Path, built: tuple[int, int, int]) -> int:
    version = re.search(r"clang version (\d+)", decode(run([path, "--version"], timeout=30).stdout))
    return int(version[1]) if version else 0


def find_clang(llc: Llc) -> Path:
    """The clang built with llc, else the newest whose IR llc can read."""
    for folder in (llc.path.resolve().parent, llc.path.parent):
        if shutil.which(own := folder / f"clang-{llc.major}"):
            return own
    candidates = _programs_in(llc.path.resolve().parent, "clang") + _programs("clang")
    usable = [(major, p) for p in candidates if 0 < (major := _clang_major(p, stamp(p))) <= llc.major]
    if not usable:
        raise ToolError(
            f"C and C++ need a clang no newer than llc {llc.release}, and none was found. "
            f"Run `mirlab install {min(llc.major, DEFAULT_VERSION)}`."
        )
    return max(usable, key=lambda pair: pair[0])[1]


def find_dot() -> Path:
    dot = shutil.which(home() / "graphviz" / "bin" / "dot") or shutil.which("dot")
    if not dot:
        raise ToolError("Graphviz's dot was not found. Run `mirlab install`.")
    return Path(dot)
