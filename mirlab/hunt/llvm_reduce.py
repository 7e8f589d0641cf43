"""Driving llvm-reduce, with Python to say which inputs still show the fault."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from mirlab.capture import opt
from mirlab.capture.live import LiveTrace
from mirlab.compile.description import Compile
from mirlab.compile.inputs import from_llc
from mirlab.errors import MirlabError, ToolError, TransientError, suppress_refusal, warn
from mirlab.history import failures
from mirlab.runtime import files, process
from mirlab.runtime.progress import progress
from mirlab.toolchain import locate

Keeps = Callable[[str], bool]
"""Whether this IR or MIR still shows the fault."""
_ASKS_PYTHON = 'echo "$1" > ask; read -r status < answer; exit "$status"\n'
_HEADING = re.compile(r"^ *(; ModuleID|source_filename|[;#] RUN:).*\n", re.M)
_READS_MIR = 15
_FOREVER = 1e6


def start(given: Compile) -> tuple[Compile, str]:
    """The same compile by llc, and the text that it reads."""
    backend = replace(given, engine=given.engine.as_llc("reducing"), reference=None)
    is_mir = given.program.module is not None
    if is_mir and backend.tool.major < _READS_MIR:
        raise MirlabError(
            f"llvm-reduce reads MIR from LLVM {_READS_MIR} on. Reduce the IR that it came from."
        )
    data = from_llc.without_added_lines(backend, given.program.data)
    return backend, files.decode(data) if is_mir else from_llc.printed(backend, data)


def traced(backend: Compile, smallest: str, opt_pass: str = "") -> LiveTrace:
    """With an `opt_pass`, llc compiles what that makes of the input."""
    comment, llc = ";" if backend.program.module is None else "#", shlex.join(["llc", *backend.all_flags])
    line = f"{llc} -o - %s"
    if opt_pass:
        line = f"{shlex.join(['opt', *opt.words_for(backend, opt_pass)])} %s | {llc} -o -"
    result = from_llc.with_input(backend, f"{comment} RUN: {line}\n{_HEADING.sub('', smallest)}")
    result = opt.after(result, opt_pass) if opt_pass else result
    return LiveTrace(
        replace(result, description=f"{backend.tool}, reduced from {Path(backend.program.given.name).name}")
    )


def shrunk(backend: Compile, text: str, keeps: Keeps, skipped: Collection[str] = ()) -> str:
    """llvm-reduce's test is a line of shell, which passes the question on through a named pipe.

    `skipped` names the kinds of change that it should not try.
    """
    tool, is_mir = backend.tool, backend.program.module is not None
    if not (reducer := locate.companion(tool, "llvm-reduce")):
        raise ToolError(f"there is no llvm-reduce to go with {tool}. Run `mirlab install`.")
    tries: Iterator[int] = iter(progress(count(), None, "try"))
    answers = {_gist(text): True}  # llvm-reduce asks about the same input again and again.
    with files.temporary_folder() as folder:
        name = "input.mir" if is_mir else "input.ll"
        Path(folder, name).write_text(text, errors="surrogateescape")
        Path(folder, "test.sh").write_text(_ASKS_PYTHON)
        for pipe in ("ask", "answer"):
            os.mkfifo(Path(folder, pipe))
        with Path(folder, "ask").open("r+b", 0) as ask, Path(folder, "answer").open("r+b", 0) as answer:
            os.set_blocking(ask.fileno(), False)

            def serve(_: bytearray) -> bool:
                nonlocal text
                if not (asked := ask.read(1 << 16)):
                    return False
                next(tries)
                candidate = Path(folder, os.fsdecode(asked[:-1])).read_text(errors="surrogateescape")
                if (gist := _gist(candidate)) not in answers:
                    answers[gist] = is_kept(keeps, candidate)
                text = candidate if answers[gist] else text
                answer.write(b"0\n" if answers[gist] else b"1\n")
                return True

            command = [str(reducer), "--test=/bin/sh", "--test-arg=test.sh", name]
            command += [f"-mtriple={backend.program.target}"] if is_mir else _all_but(command, skipped)
            try:
                result = process.run(
                    command, cwd=folder, env={"TMPDIR": folder}, timeout=_FOREVER, meanwhile=serve
                )
                problem = "" if result.ok else f"llvm-reduce failed: {_said(result)}"
            except TransientError as error:
                problem = str(error)
            except KeyboardInterrupt:
                problem = "The reduction was interrupted."
    if problem and not next(tries):
        raise ToolError(problem)
    if problem:
        warn(f"{problem}\nThis is the smallest input found until then.")
    return text


def is_kept(keeps: Keeps, text: str) -> bool:
    with suppress_refusal(Exception):  # A user's test or pass may choke on a mutilated program.
        return keeps(text)
    return False


def _gist(text: str) -> int:
    return hash(re.sub(r"(?m)^; ModuleID.*\n| +; preds = .*", "", text))


def _all_but(command: Sequence[str], skipped: Collection[str]) -> list[str]:
    """The oldest releases have no list to choose from. Some that have one go through it only once by default."""
    if not skipped:
        return []
    listed = files.decode(process.run([*command, "--print-delta-passes"]).stdout).partition("MIR:")[0]
    wanted = [name for name in re.findall(r"(?m)^  ([\w-]+)$", listed) if name not in skipped]
    return [f"--delta-passes={','.join(wanted)}", "--max-pass-iterations=5"] if wanted else []


def _said(result: process.Result) -> str:
    failure = failures.find_failure(result.complaint.splitlines())
    return failure.message if failure else result.complaint[-500:]
