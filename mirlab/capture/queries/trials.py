"""Compiling the function with options that nobody has vouched for, where they can do no harm."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mirlab.capture import assembly, recording, splice
from mirlab.capture.captured import Captured
from mirlab.capture.capturing import capture
from mirlab.capture.partial_mir import documents_of
from mirlab.capture.runner import Runner
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import Environment, Rustc
from mirlab.compile.pipeline import pipeline_names
from mirlab.errors import MirlabError, ToolError, TransientError
from mirlab.history import History, catalog
from mirlab.runtime import files
from mirlab.runtime.files import decode

_MEMORY = 2 << 30
_MEMORY_PER_INPUT_BYTE = 200
_LEAST_SECONDS = 0.25
_SLOWDOWN = 10
_REFUSED = re.compile(r"for the --?(\S+) option: ")
_DUMP = re.compile(r"^# Machine code for function .*?^# End machine code", re.M | re.S)
_PLACEMENT = re.compile(r"^(?=\.?LBB|\t\.p2align)\t?\.?", re.M)


@contextmanager
def answer(captured: Captured, watched_pass: str | None) -> Iterator[Trials]:
    if captured.isolated:
        captured.runner.module.completed()  # Some flags need the whole module, less the functions that fail.
    with files.temporary_folder() as folder:
        yield Trials(captured, _scratch(captured.compile, Path(folder)), watched_pass)


class _Run(NamedTuple):
    code: str | None
    complaint: str = ""
    assembly: str | None = None


class Trials:
    """Runs of one function's compile with more flags. One that fails, crashes or hangs gives None."""

    def __init__(self, captured: Captured, scratch: Environment, watched_pass: str | None) -> None:
        self._captured, self._scratch, self._function = captured, scratch, captured.function
        self._watching = _printing_after(captured.compile, watched_pass) if watched_pass else []
        self._seconds: dict[bool, float] = {}
        """What a plain run took, by whether the function was isolated."""
        self._refused: set[str] = set()
        self.unchanged = self._timed_baseline(captured.isolated)
        """The code with no more flags."""

    def _runner(self, more: Sequence[str], timeout: float) -> Runner:
        compile_, options = self._captured.compile, self._captured.compile.options
        kept = flags.without(options.llc_args, {flags.name_of(flag) for flag in more})
        environment = replace(self._scratch, timeout=min(timeout, self._scratch.timeout))
        engine = replace(compile_.engine, environment=environment)
        options = replace(options, llc_args=(*kept, *more))
        runner = Runner.of(replace(compile_, engine=engine, options=options, reference=None))
        runner.module.failing.update(self._captured.runner.module.failing)
        return runner

    def _timed_baseline(self, isolate: bool) -> str:
        start = time.monotonic()
        code, complaint, emitted = self._run((), isolate, self._scratch.timeout)
        self._seconds[isolate] = time.monotonic() - start
        tool, traced = self._captured.compile.tool, self._captured.record.assembly
        if code is None:
            raise ToolError(f"{tool} could not compile {self._function} in a scratch folder: {complaint}")
        if traced and not assembly.same_code(traced, emitted):
            raise ToolError(
                f"{tool} now gives {self._function} other code than in this history, so no change could be "
                "put down to an option. If the source has changed, call trace again. Otherwise try history.rerun()."
            )
        return code

    def _timeout(self, isolate: bool) -> float:
        if isolate not in self._seconds:
            self._timed_baseline(isolate)
        return max(_LEAST_SECONDS, _SLOWDOWN * self._seconds[isolate])

    def _input(self, runner: Runner, isolate: bool) -> bytes:
        return runner.input_for(self._function, isolate, runner.module.failing - {self._function})

    def _run(self, more: Sequence[str], isolate: bool, timeout: float) -> _Run:
        runner, function = self._runner(more, timeout), self._function
        compile_, data, dumps = runner.compile, self._input(runner, isolate), ""
        if compile_.options.splices:
            try:
                record = splice.record(runner, function, compile_.flags_for(function), data)
            except TransientError:
                raise
            except MirlabError as error:  # The flags took away the place of a Python pass.
                return _Run(None, str(error))
            if record.failure:
                return _Run(None, record.failure.message)
            output, text = record.output, record.assembly
        else:
            watching = [*self._watching, *recording.only(runner, function)] if self._watching else []
            result = compile_.run([*compile_.flags_for(function), *watching], data)
            if not result.ok:
                return _Run(None, result.complaint)
            output, dumps = result.stdout, "".join(_DUMP.findall(decode(result.stderr))) if watching else ""
            emitted = assembly.by_function(decode(output), compile_.program.functions)
            text = emitted.get(assembly.symbol(function))
        if flags.early_ends(compile_.all_flags):
            code = documents_of(output).get(function)
        else:
            # Labels and alignments count, as if they were instructions.
            code = text and "\n".join(assembly.instructions(_PLACEMENT.sub("\tat .", text)))
        return _Run(None, "its output has no such function") if code is None else _Run(code + dumps, "", text)

    def printed(self, flag: str) -> str:
        """What the compiler, with its plugins loaded, writes to standard output given this flag."""
        runner = self._runner([flag], self._scratch.timeout)
        compile_, engine = runner.compile, runner.compile.engine
        extra, data = compile_.flags_for(self._function), self._input(runner, self._captured.isolated)
        if isinstance(engine, Rustc):  # Its `run` gives the file that it wrote.
            with files.temporary_folder() as folder:
                words = [*engine.words(extra), "--out-dir", folder]
                return decode(engine.environment.run(engine.tool, words, engine.stdin).stdout)
        return decode(compile_.run(extra, data).stdout)

    def needs_module(self, flag: str) -> bool:
        """Whether the flag lets other functions change this one, which was compiled without them."""
        program = self._captured.compile.program
        return self._captured.isolated and not program.ir.can_isolate(program.target, [flag])

    def code(self, more: Sequence[str]) -> str | None:
        """A text that differs from `unchanged` if the function's code does, or the dump after the watched pass.

        A flag that the command line's parser refuses is left out.
        """
        if not (more := [flag for flag in more if flag not in self._refused]):
            return self.unchanged
        isolate = self._captured.isolated and not any(map(self.needs_module, more))
        code, complaint, _ = self._run(more, isolate, self._timeout(isolate))
        if refused := flags.only(more, _REFUSED.findall(complaint)):
            self._refused.update(refused)
            return self.code(more)
        if len(more) == 1 and "timed out" in complaint:
            # This would cost the flag its row, and the machine may only have become busier.
            self._timed_baseline(isolate)
            return self._run(more, isolate, 3 * self._timeout(isolate)).code
        return code

    def history(self, flag: str) -> History | None:
        """As `History.rerun` gives it. It can be asked questions only while the scratch folder lasts."""
        runner = self._runner([flag], _SLOWDOWN * self._timeout(False))
        try:
            captured = capture(runner, self._function, isolate=self._captured.isolated)
        except TransientError:
            raise
        except MirlabError:
            return None
        return None if captured.record.failure else captured.history()


def _printing_after(compile_: Compile, pass_name: str) -> list[str]:
    """A pass's change may be undone later, and then only its dump shows it. An unregistered pass has none."""
    known = pipeline_names(
        compile_.engine.unbounded(), tuple(flags.without(compile_.own_flags, flags.BOUNDS))
    )
    return [f"-print-after={name}" for name in catalog.spellings(pass_name) if name in known][:1]


def _scratch(compile_: Compile, folder: Path) -> Environment:
    """Whatever the compiler writes by a relative path, or to its home or temporary folder, lands in `folder`."""
    own, empty = compile_.engine.environment, folder / "home"
    empty.mkdir()
    variables: dict[str, str | None] = {"TMPDIR": str(empty), "DISPLAY": None, "WAYLAND_DISPLAY": None}
    with compile_.tool.path.open("rb") as program:
        is_launcher = compile_.tool.name == "rustc" or program.read(2) == b"#!"
    if not is_launcher:
        # LLVM looks for its viewers on PATH. A script, or rustup, needs both to find the real compiler.
        variables |= {"PATH": str(empty), "HOME": str(empty)}
    return replace(
        own,
        cwd=_linked(compile_, folder / "root"),
        env=tuple((dict(own.env) | variables).items()),
        memory=_MEMORY + _MEMORY_PER_INPUT_BYTE * len(compile_.program.data),
    )


def _linked(compile_: Compile, root: Path) -> Path:
    """A stand-in for the working folder, in which links lead to what the compile reads by a relative path."""
    engine, cwd = compile_.engine, compile_.engine.environment.cwd.resolve()
    words = [str(engine.tool.path), *engine.words(compile_.own_flags)]
    named = {part for word in words for part in re.split("[/=,@]", word)}
    stand_in = root / cwd.relative_to(cwd.anchor)
    stand_in.mkdir(parents=True)
    for real in (cwd, *cwd.parents):
        with suppress(PermissionError):
            for entry in real.iterdir():
                link = root / entry.relative_to(cwd.anchor)
                # Source may include any file.
                if (entry.name in named or not engine.reads_ir) and not link.exists():
                    link.symlink_to(entry)
    return stand_in
