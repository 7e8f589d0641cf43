"""LLVM's command-line options, each as one word: `-name` or `-name=value`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from mirlab.toolchain.tools import Tool

STARTS = ("start-before", "start-after")
STOPS = ("stop-before", "stop-after")
LISTS_PASSES = ("run-pass", "passes")
BOUNDS = (*STARTS, *STOPS, *LISTS_PASSES)
LOADS = ("load", "load-pass-plugin")

_REPORTS = re.compile(
    r"print-.*|filter-(print-funcs|passes)|debug(-only|-pass.*)?|stats(-json)?|time-passes|track-memory"
    r"|o|x|filetype|asm-verbose|asm-show-inst|show-mc-.*|compile-twice|help.*|version"
)
_WRITES = re.compile(r"(^|[-=,<(])(view\w*|dot|dotcfg)(-|$|=)|^-(save-stats|time-trace|mcfg-)")
_OF_FILES = re.compile(r"file|path|dir|output|log|plugin|channel|dump|exe|summar", re.I)
_ONLY_READS = re.compile(
    r"basic-block-sections|split-dwarf-file|(fs|sample)-\S*file|pass-remarks(-missed|-analysis)?"
)


def name_of(flag: str) -> str:
    return flag.lstrip("-").partition("=")[0] if not re.fullmatch(r"-O\d", flag) else "O"


def values(flags: Iterable[str], *names: str) -> list[str]:
    return [flag.partition("=")[2] for flag in flags if name_of(flag) in names]


def last(flags: Iterable[str], name: str) -> str:
    return ["", *values(flags, name)][-1]


def only(flags: Iterable[str], names: Collection[str]) -> list[str]:
    return [flag for flag in flags if name_of(flag) in names]


def without(flags: Iterable[str], names: Collection[str]) -> list[str]:
    return [flag for flag in flags if name_of(flag) not in names]


def joined(words: Iterable[str], tool: Tool) -> list[str]:
    """With `--name value` as `-name=value`. Words that are no option, such as the input, stay as they are."""
    found, rest = [], iter(words)
    for word in rest:
        flag = re.sub(r"^--(?=\w)", "-", word)
        # Only the help says which options take a value.
        if re.fullmatch(r"-[\w-]+", flag) and re.match(r"=?<| <", tool.options.get(flag[1:], "")):
            flag += f"={next(rest, '')}"
        found.append(re.sub(r"^-O=", "-O", flag))
    return found


def changes_code(flag: str) -> bool:
    """False for those that choose what is printed and where, which is mirlab's to choose."""
    return not _REPORTS.fullmatch(name_of(flag))


def reaches_outside(flag: str, tool: Tool) -> bool:
    """Whether a flag could load code, write a file or start a program."""
    name, described = name_of(flag), tool.options.get(name_of(flag))
    if flag.startswith("@") or name in LOADS or _WRITES.search(flag):
        return True
    # Which of a backend's own options name a file shows only in their help.
    takes_text = "=" in flag and not re.match(r"=<(u?int|u?long|number|value|N)>| ", described or "")
    return takes_text and bool(_OF_FILES.search(name + (described or ""))) and not _ONLY_READS.fullmatch(name)
