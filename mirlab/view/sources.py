"""The source lines that instructions came from."""

from __future__ import annotations

import re
from pathlib import Path

from mirlab import files
from mirlab.errors import MirlabError
from mirlab.pipeline.history import History
from mirlab.pipeline.log import unquote

# A report is meant to be shared, so debug information must not be able to pull any other file into it.
_SOURCE = re.compile(r"\.(c|h|i|ii|cc|cpp|cxx|hh|hpp|inc|def|m|mm|cu|cl|rs|zig|swift|f|f90|d|jl)$", re.I)


def source_lines(history: History, file: str) -> list[str]:
    """The lines of a file that debug information names; none if it cannot be found."""
    compilation = history._compilation
    folders = [Path()]
    if compilation:
        program = compilation.program
        if program.source is not None and (
            file == "<stdin>" or program.name.endswith(f"/{file.lstrip('/')}")
        ):
            return program.source.splitlines()
        named = re.findall(r'!DIFile\(filename: ("[^"]*"), directory: ("[^"]*")', compilation.ir.text)
        folders = [Path(unquote(folder)) for name, folder in named if unquote(name) == file]
        folders.append(Path(program.name).parent)
    for folder in folders if _SOURCE.search(file) else ():
        try:
            return files.decode(files.read_bytes(folder / file)).splitlines()
        except MirlabError:
            continue
    return []
