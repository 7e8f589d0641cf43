"""Which llc, clang and dot to use."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from platformdirs import user_cache_path

from mirlab.errors import ToolError
from mirlab.runtime.files import PathLike, path_of
from mirlab.toolchain.tools import DEFAULT_VERSION, Tool, identify, working

Choice = int | PathLike | None


def home() -> Path:
    """Where `mirlab install` puts toolchains."""
    return path_of(os.environ.get("MIRLAB_HOME") or user_cache_path("mirlab")).absolute()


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
    hint = re.search(r"(?:/[a-z-]+-(\d\d)|/llvm-(\d+)/bin/[\w-]+)$", str(path.resolve()))
    return int(hint[1] or hint[2]) if hint else None


def _newest_program(name: str) -> Path | None:
    return max(_programs(name), key=lambda path: _hinted_major(path) or 0, default=None)


def every(name: str) -> list[Tool]:
    """Every working llc, or clang, newest first."""
    found = filter(None, (working(name, path) for path in _programs(name)))
    return sorted(found, key=lambda tool: tool.version, reverse=True)


def newest(name: str, least: int = 0, most: int = 10_000) -> Tool | None:
    """The newest llc, or clang, whose major version is within the bounds."""
    best: Tool | None = None
    for path in sorted(_programs(name), key=lambda p: -(_hinted_major(p) or 1000)):
        hint = _hinted_major(path)
        if hint and not (best.major if best else least) <= hint <= most:
            continue
        tool = working(name, path)
        if tool and least <= tool.major <= most and (not best or tool.version > best.version):
            best = tool
    return best


def chosen(llvm: Choice) -> str | None:
    """What `llvm=` or MIRLAB_LLVM asks for, if either does."""
    return os.environ.get("MIRLAB_LLVM") or None if llvm is None else str(llvm)


def find_llvm(llvm: Choice = None) -> Tool:
    """The llc that `llvm` names, else the one MIRLAB_LLVM names, else the newest. Where there is none, a clang."""
    choice = chosen(llvm)
    if choice is None:
        if tool := newest("llc") or newest("clang"):
            return tool
        raise ToolError(
            "no llc or clang was found. Run `mirlab install`, or set MIRLAB_LLVM to your own build."
        )
    if re.fullmatch(r"[1-9][0-9]{0,3}", choice):
        major = int(choice)
        if tool := newest("llc", major, major) or newest("clang", major, major):
            return tool
        majors = sorted({each.major for each in every("llc") + every("clang")}, reverse=True)
        have = ", ".join(map(str, majors)) or "none"
        raise ToolError(f"LLVM {major} was not found (found: {have}). Run `mirlab install {major}`.")
    given = path_of(choice)
    within = [p for name in ("llc", "clang") for f in (given / "bin", given) for p in _programs_in(f, name)]
    for candidate in (*within, given.absolute(), given):
        if program := shutil.which(candidate):
            path = Path(program).absolute()
            return identify("clang" if "clang" in path.name else "llc", path)
    raise ToolError(
        f"{'MIRLAB_LLVM' if llvm is None else 'llvm'}={choice!r} is not a major version, an llc, a clang or a "
        "folder with one. `mirlab doctor` lists what is installed, and `mirlab install` fetches LLVM."
    )


def beside(tool: Tool, name: str) -> Tool | None:
    """The llc or clang that was built with a tool."""
    if tool.name == name:
        return tool
    folders = dict.fromkeys((tool.path.resolve().parent, tool.path.parent))
    paths = (folder / each for folder in folders for each in (f"{name}-{tool.major}", name))
    found = (working(name, path) for path in paths if shutil.which(path))
    return next((other for other in found if other and other.major == tool.major), None)


def llc_like(tool: Tool) -> Tool | None:
    """An llc with the same major version of LLVM, which is what it takes to read the tool's IR and MIR."""
    return beside(tool, "llc") or newest("llc", tool.major, tool.major)


def find_llc(llvm: Choice = None) -> Tool:
    tool = find_llvm(llvm)
    if llc := llc_like(tool):
        return llc
    raise ToolError(f"this needs llc, and there is none to go with {tool}. Run `mirlab install`.")


def find_clang(tool: Tool) -> Tool:
    """The clang built with an llc, else the newest whose IR it can read."""
    if clang := beside(tool, "clang") or newest("clang", most=tool.major):
        return clang
    raise ToolError(
        f"C and C++ need a clang no newer than {tool}, and none was found. "
        f"Run `mirlab install {min(tool.major, DEFAULT_VERSION)}`."
    )


def find_dot() -> Path:
    dot = shutil.which(home() / "graphviz" / "bin" / "dot") or shutil.which("dot")
    if not dot:
        raise ToolError("Graphviz's dot was not found. Run `mirlab install`.")
    return Path(dot)


def find_linker() -> Path:
    if lld := shutil.which(home() / "lld" / "bin" / "ld.lld") or _newest_program("ld.lld"):
        return Path(lld)
    raise ToolError("running code needs the linker ld.lld, which was not found. Run `mirlab install`.")


def companion(tool: Tool, name: str) -> Path | None:
    """Another of LLVM's programs, such as llvm-mca: the one built with a tool, else the newest."""
    folders = (tool.path.resolve().parent, tool.path.parent)
    own = (path for folder in folders for path in _programs_in(folder, name))
    fitting = (path for path in own if _hinted_major(path) in (None, tool.major))
    return next(fitting, None) or _newest_program(name)
