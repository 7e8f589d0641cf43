"""From what the user named to the compiles that it stands for."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mirlab.compile.inputs import commands, lit, lit_clang
from mirlab.compile.program import LANGUAGES, Input, read_input
from mirlab.errors import MirlabError
from mirlab.mir import counted
from mirlab.reviewing.rows import Job, Row
from mirlab.runtime import files
from mirlab.toolchain import locate
from mirlab.toolchain.tools import Tool

_NOT_COMPILED_ALONE = {"h", "hpp", "o", "obj"}
_ANY_BUT_HELPERS = re.compile(r"(?!(?:%?FileCheck(?:-\d+)?|cat|sed|grep|echo|diff)$)[^\s/]+")


def inputs(paths: Iterable[files.PathLike]) -> Iterator[Job | Row]:
    """A job for each file, or for each compile of a build. What cannot be opened is already a row."""
    for given in paths:
        path = files.path_of(given)
        job = Job(os.fspath(given), str(path.absolute()))
        try:
            found: list[Job | Row] = [job]
            if path.suffix == ".json" or os.path.exists(path / "compile_commands.json"):  # noqa: PTH110 (never raises)
                found = [*map(_of_entry, commands.entries_of(commands.database_of(path)))]
            elif os.path.isdir(path):  # noqa: PTH112 (never raises)
                found = list(_within(job))
            yield from found or [Row(job, error="there is no test or source in it")]
        except MirlabError as error:
            yield Row(job, error=str(error))


def _of_entry(entry: commands.Entry) -> Job:
    line = entry.line if isinstance(entry.line, str) else " ".join(map(str, entry.line))
    options = {"command": entry.line, "cwd": entry.folder}
    return Job(str(entry.source), str(entry.source), options=options, line=line)


def _within(folder: Job, above: tuple[str, ...] = ()) -> Iterator[Job | Row]:
    """`above` has the real paths of the folders that lead here, to which a link may lead back."""
    if (real := os.path.realpath(folder.place)) in above:
        return
    try:
        entries = sorted(os.scandir(folder.place), key=lambda entry: entry.name)
    except OSError as error:
        yield Row(folder, error=f"cannot read {folder.path}: {error.strerror}")
        return
    for entry in entries:
        job = Job(str(Path(folder.path, entry.name)), entry.path)
        extension = Path(entry.name).suffix[1:].lower()
        if entry.name.startswith("."):
            continue
        if os.path.isdir(entry):  # noqa: PTH112 (never raises)
            yield from _within(job, (*above, real))
        elif extension in LANGUAGES.keys() - _NOT_COMPILED_ALONE:
            is_special = os.path.exists(entry) and not entry.is_file()  # noqa: PTH110 (never raises)
            yield Row(job, error="it is not a regular file") if is_special else job
        elif extension in ("s", "test", "td", "yaml"):
            yield Row(job, error=f"not run: mirlab compiles no .{extension} files")


def of_file(file: Job, options: Mapping[str, Any]) -> Iterator[Job | Row]:
    """A job for each RUN line that can be followed, and a row for each other. `options` are those of a side."""
    if file.options or options.keys() & {"command", "build"} or options.get("run_line") == 0:
        yield file
        return
    given = read_input(file.place, None, options.get("lang"))
    tool = locate.find_llvm(options.get("llvm"))
    every = lit.run_lines(given, tool, _ANY_BUT_HELPERS) if b"RUN:" in given.data else []
    if not every:
        yield file
        return
    is_source = given.language not in ("ll", "mir")
    program = lit_clang.CLANG if is_source else lit.LLC
    lines = lit.run_lines(given, tool, program)
    if (wanted := options.get("run_line")) and wanted > len(lines):
        raise MirlabError(f"there is no run_line={wanted}: the test has {counted(len(lines), 'RUN line')}")
    for number, line in enumerate(lines, 1):
        if wanted not in (None, number):
            continue
        job = replace(file, run_line=number, is_clang_line=is_source, line=_spelled(line))
        reason = _obstacle(line, given, tool, is_source)
        yield Row(job, error=f"not run: {reason}") if reason else job
        if line.later_runs:
            yield Row(
                job, error="not run: the line runs the compiler again, and mirlab follows the first run"
            )
    # A line that only examines an earlier one's output compiles nothing.
    others = [line for line in every if not lines or "%s" in (*line.arguments, line.stdin)]
    compiling = {_spelled(line) for line in lines} | {" ".join(f) for line in lines for f in line.feeders}
    for line in others if not wanted else ():
        if not {_spelled(line), " ".join([line.program, *line.arguments])} & compiling:
            reason = f"this RUN line runs {line.program}, not {'clang' if is_source else 'llc'}"
            yield Row(replace(file, line=_spelled(line)), error=f"not run: {reason}")


def _spelled(line: lit.RunLine) -> str:
    words = (lit.literal(word) if "%" in word else shlex.quote(lit.literal(word)) for word in line.arguments)
    return " ".join([line.program, *words])


def _obstacle(line: lit.RunLine, given: Input, tool: Tool, is_source: bool) -> str:
    """`trace` would compile the file as it stands, which says nothing of such a line."""
    if line.undecided:
        return f"it depends on %if {line.undecided}, which mirlab cannot evaluate"
    if line.is_skipped:
        return "it is under a %if that does not hold here"
    if is_source:
        return ""
    if lit.fed(line, given) is None:
        return f"llc reads the output of {', '.join(words[0] for words in line.feeders if words)}"
    if others := lit.other_inputs(line, tool):
        return f"llc is given {' '.join(others)}, which is not the test itself"
    return ""


def arguments(job: Job, side: Mapping[str, Any]) -> dict[str, Any]:
    """What `trace` takes, after the path, for one side of a job."""
    if job.is_clang_line and job.run_line:
        given = read_input(job.place, None, side.get("lang"))
        tool = locate.find_llvm(side.get("llvm"))
        line = lit.run_lines(given, tool, lit_clang.CLANG)[job.run_line - 1]
        try:
            command = lit_clang.command(line, given, locate.find_clang(tool))
        except MirlabError as error:
            raise NotRunError(f"not run: {error}") from None
        return {**side, "command": command, "run_line": 1}
    return {**side, **job.options, **({"run_line": job.run_line} if job.run_line else {})}


class NotRunError(MirlabError):
    """A RUN line that mirlab refuses, which is the fault of neither compiler."""
