"""`reduce`: llvm-reduce, with Python to say which inputs still show the fault."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from mirlab.capture import module_output
from mirlab.capture.live import LiveTrace
from mirlab.compile.description import Compile
from mirlab.compile.inputs import from_llc
from mirlab.errors import MirlabError, ToolError, TransientError, suppress_refusal, warn
from mirlab.history import Trace, failures
from mirlab.hunt import variants
from mirlab.hunt.oracles import ByTest, Flaky, Test
from mirlab.runtime import files, process
from mirlab.runtime.progress import progress
from mirlab.toolchain import locate
from mirlab.tracing import trace

Keeps = Callable[[Compile], bool]
_ASKS_PYTHON = 'echo "$1" > ask; read -r status < answer; exit "$status"\n'
_READS_MIR = 15
_FOREVER = 1e6


def reduce(path: files.PathLike | None = None, *, test: Test | None = None, **trace_options: Any) -> Trace:
    """Shrink an input with llvm-reduce, keeping its crash or error. The other options are those of `trace`.

    The result's `source` is the small input, with a RUN line. An interrupt gives the smallest found so far.

    Args:
        test: As for `bisect`, handed each object file. Whatever it says of the whole input, it says of the small one.

    Example:
        >>> print(mirlab.reduce("crash.ll", target="s390x").source)
    """
    run = trace(path, **trace_options)
    assert isinstance(run, LiveTrace)
    given = run.compile
    backend = replace(given, engine=given.engine.as_llc("reducing"), reference=None)
    is_mir = given.program.module is not None
    if is_mir and backend.tool.major < _READS_MIR:
        raise MirlabError(
            f"llvm-reduce reads MIR from LLVM {_READS_MIR} on. Reduce the IR that it came from."
        )
    data = from_llc.without_added_lines(backend, given.program.data)
    text = files.decode(data) if is_mir else from_llc.printed(backend, data)
    keeps = (
        _same_failure(run) if test is None else _same_verdict(backend, ByTest(test, given.options.timeout))
    )
    if not keeps(from_llc.with_input(backend, text)):
        raise MirlabError(f"{backend.tool} does not do the same on this input's IR, so it cannot be reduced")

    smallest = _reduced(backend, text, keeps)
    line = f"llc {shlex.join(backend.all_flags)} -o - %s"
    smallest = re.sub(r"(?m)^ *(; ModuleID|source_filename|[;#] RUN:).*\n", "", smallest)
    result = from_llc.with_input(backend, f"{'#' if is_mir else ';'} RUN: {line}\n{smallest}")
    return LiveTrace(
        replace(result, description=f"{backend.tool}, reduced from {Path(given.program.given.name).name}")
    )


def _same_failure(run: LiveTrace) -> Keeps:
    def gist(compile_: Compile) -> object:
        if compile_.options.splices or compile_.program.module is not None:
            failure = LiveTrace(compile_).failure
            return failure and failure.gist
        # One plain run is enough, and the verifier's banner names the pass.
        result = compile_.run(compile_.own_flags, compile_.program.data)
        failure = compile_.failure_in(result)
        return failure and (failure.gist, re.findall(rb"^# After .*", result.stderr, re.M)[:1])

    if not (wanted := gist(run.compile)):
        raise MirlabError(
            "this input compiles, so there is no failure to keep. Pass verify=True for the verifier's errors, "
            "or test= to keep something else."
        )
    return lambda compile_: gist(compile_) == wanted


def _same_verdict(backend: Compile, oracle: ByTest) -> Keeps:
    """Where -O0 gets the other verdict, it has to go on doing so. Otherwise any broken program would do."""
    try:
        wanted = oracle.confirmed(module_output.by_backend(backend, as_object=True))
    except Flaky as error:
        raise MirlabError(f"the test is flaky. {error}") from None
    if wanted.is_right is None:
        raise MirlabError(f"the input cannot be judged: {wanted.said}")
    is_contrast = oracle(variants.unoptimized(backend)).is_right is (not wanted.is_right)

    def keeps(compile_: Compile) -> bool:
        return oracle(compile_).is_right is wanted.is_right and (
            not is_contrast or oracle(variants.unoptimized(compile_)).is_right is (not wanted.is_right)
        )

    return keeps


def _reduced(backend: Compile, text: str, keeps: Keeps) -> str:
    """llvm-reduce's test is a line of shell, which passes the question on through a named pipe."""
    tool, is_mir = backend.tool, backend.program.module is not None
    if not (reducer := locate.companion(tool, "llvm-reduce")):
        raise ToolError(f"there is no llvm-reduce to go with {tool}. Run `mirlab install`.")
    tries: Iterator[int] = iter(progress(count(), None, "try"))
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
                is_kept = False
                with suppress_refusal(Exception):  # A user's test or pass may choke on a mutilated program.
                    is_kept = keeps(from_llc.with_input(backend, candidate))
                text = candidate if is_kept else text
                answer.write(b"0\n" if is_kept else b"1\n")
                return True

            command = [str(reducer), "--test=/bin/sh", "--test-arg=test.sh", name]
            if is_mir:
                command.append(f"-mtriple={backend.program.target}")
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


def _said(result: process.Result) -> str:
    failure = failures.find_failure(result.complaint.splitlines())
    return failure.message if failure else result.complaint[-500:]
