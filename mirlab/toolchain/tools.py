"""A program that holds LLVM's backend, and what it says of itself."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mirlab.errors import ToolError, TransientError
from mirlab.runtime.files import decode
from mirlab.runtime.process import run

DEFAULT_VERSION = 22
NEWEST_TESTED = 23
Stamp = tuple[int, int, int]

_ASKS_VERSION = {"llc": ["--version"], "clang": ["--version"], "rustc": ["--version", "--verbose"]}
_SAYS_VERSION = {
    "llc": r"LLVM version (\d+(?:\.\d+)*)(?s:.*)Registered Targets",
    "clang": r"clang version (\d+(?:\.\d+)*)",
    "rustc": r"LLVM version: (\d+(?:\.\d+)*)",
}
_ASKS_OPTIONS = {
    "llc": ["--help-hidden"],
    "clang": ["-cc1", "-mllvm", "--help-hidden"],
    "rustc": ["-Cllvm-args=--help-hidden", "-"],
}


def stamp(path: Path) -> Stamp:
    """Changes when the program is rebuilt or replaced."""
    try:
        stat = path.stat()
    except OSError as error:
        raise ToolError(f"cannot use {path}: {error.strerror}") from None
    return stat.st_mtime_ns, stat.st_size, stat.st_ino


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    """`llc`, `clang` or `rustc`."""
    path: Path
    stamp: Stamp
    version: tuple[int, ...]
    """Of the LLVM in it. `(0,)` where that is unknown."""
    default_triple: str
    architectures: tuple[str, ...]
    vendor_name: str = ""
    """As `Apple clang 17.0.0`, whose number is Xcode's and not that of any LLVM."""

    @property
    def major(self) -> int:
        return self.version[0]

    @property
    def release(self) -> str:
        return f"of {self.vendor_name}" if self.vendor_name else ".".join(map(str, self.version))

    @property
    def options(self) -> Mapping[str, str]:
        """LLVM's own options in this tool, each with the rest of its line of help, such as `=<int> - The limit`."""
        return _options(self)

    @property
    def has_assertions(self) -> bool:
        """Only such a build has the options that make passes print their reasons."""
        return "debug-only" in self.options

    def __str__(self) -> str:
        if self.name == "rustc":
            return f"rustc with LLVM {self.release}"
        return self.vendor_name or f"{self.name} {self.release}"


@cache
def _options(tool: Tool) -> dict[str, str]:
    listing = decode(run([tool.path, *_ASKS_OPTIONS[tool.name]]).stdout)
    # An option whose value may be left out is listed first without it.
    return dict(reversed(re.findall(r"^  --?([\w-]+)(.*)", listing, re.M)))


def identify(name: str, path: Path) -> Tool:
    """The tool at `path`, or an error if it does not answer as `name` does."""
    return _identify(name, path, stamp(path))


@cache
def _identify(name: str, path: Path, built: Stamp) -> Tool:
    result = run([path, *_ASKS_VERSION[name]], timeout=30)
    text = decode(result.stdout)
    version = re.search(_SAYS_VERSION[name], text)
    if not version:
        said = "" if result.ok else f": {result.complaint}"
        raise ToolError(f"{path} does not answer --version as {name} does{said}")
    triple = re.search(r"(?:Default target|Target|host): (\S+)", text)
    vendor_name = f"Apple clang {version[1]}" if "Apple clang version" in text else ""
    return Tool(
        name,
        path,
        built,
        (0,) if vendor_name else tuple(map(int, version[1].split("."))),
        triple[1] if triple else "",
        tuple(re.findall(r"^    (\S+)\s+- ", text, re.M)),
        vendor_name,
    )


def working(name: str, path: Path) -> Tool | None:
    try:
        return identify(name, path)
    except TransientError:
        raise
    except ToolError:
        return None
