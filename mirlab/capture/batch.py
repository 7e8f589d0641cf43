"""Small functions are compiled in batches, because starting the compiler takes longer than compiling one.

Each dump costs time in proportion to the whole input, so a batch stays small.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from mirlab.runtime.files import decode

MOST_LINES, _MOST_MEMBERS = 800, 32
_PLAIN_NAME = re.compile(r"[\w$.-]+", re.ASCII)
_LAST_WORDS = (
    re.compile(rb"\n# End machine code for function (.*)\.\n"),
    re.compile(rb" on (\S+) (?:omitted because no change|filtered out) \*\*\*\n"),
    re.compile(rb"' on Function '(.*)'\.\.\.\n"),
    re.compile(rb"\*\*\* IR Dump After Machine Outliner().*\n"),  # It names none, and is for all.
)


def batches(lines: Mapping[str, int], most_lines: int = MOST_LINES) -> Iterator[tuple[str, ...]]:
    """Of functions with so many lines of IR each. A large one, or one whose name a log may garble, stays alone."""
    members: list[str] = []
    for name, count in lines.items():
        if 2 * count > most_lines or not _PLAIN_NAME.fullmatch(name):
            yield (name,)
            continue
        if len(members) == _MOST_MEMBERS or count + sum(map(lines.__getitem__, members)) > most_lines:
            yield tuple(members)
            members.clear()
        members.append(name)
    if members:
        yield tuple(members)


def logs_by_function(log: bytes) -> dict[str, bytes]:
    """What LLVM would have printed for each alone. A pass's messages stand ahead of the line that names its function."""
    ends = sorted((found.end(), found[1]) for pattern in _LAST_WORDS for found in pattern.finditer(log))
    parts: dict[bytes, list[bytes]] = defaultdict(list)
    start = 0
    for (end, name), (_, following) in zip(ends, [*ends[1:], (0, None)], strict=False):
        if name != following:
            for owner in [name] if name else parts:
                parts[owner].append(log[start:end])
            start = end
    return {decode(name): b"".join(each) for name, each in parts.items()}
