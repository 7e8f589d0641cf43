"""The source lines that instructions came from."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from mirlab.errors import MirlabError
from mirlab.history import History
from mirlab.history.log import unquote
from mirlab.runtime import files

# A report is meant to be shared, so debug information must not be able to pull any other file into it.
_SOURCE = re.compile(r"\.(c|h|i|ii|cc|cpp|cxx|hh|hpp|inc|def|m|mm|cu|cl|rs|zig|swift|f|f90|d|jl)$", re.I)


def excerpts(history: History, places: Iterable[tuple[str, int]]) -> dict[str, dict[int, str]]:
    """For each file, the stretches of it that instructions point to."""
    wanted: dict[str, set[int]] = defaultdict(set)
    for file, line in places:
        wanted[file].update(range(line - 3, line + 4))
    sources = {}
    for file, numbers in wanted.items():
        lines = source_lines(history, file)
        sources[file] = {n: lines[n - 1][:400] for n in sorted(numbers) if 0 < n <= len(lines)}
    return sources


def source_lines(history: History, file: str) -> list[str]:
    """The lines of a file that debug information names; none if it cannot be found."""
    folders = [Path()]
    if history.origin:
        program = history.origin.compile.program
        name, data = program.given.name, program.given.data
        named = re.findall(r'!DIFile\(filename: ("[^"]*"), directory: ("[^"]*")', program.ir.text)
        folders = [Path(unquote(folder)) for each, folder in named if unquote(each) == file]
        if file == name == "<stdin>" or any(
            os.path.normpath(each / file) == os.path.normpath(name) for each in folders
        ):
            # Debug information in IR names the C that it was made from, never the IR itself.
            return [] if b"!DIFile(" in data else files.decode(data).splitlines()
        folders.append(Path(name).parent)
    for folder in folders if _SOURCE.search(file) else ():
        try:
            return files.decode(files.read_bytes(folder / file)).splitlines()
        except MirlabError:
            continue
    return []
