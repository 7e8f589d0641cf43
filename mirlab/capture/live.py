"""A trace that runs a compiler."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from mirlab.capture import every_function, front_end, module_output
from mirlab.capture.captured import Captured
from mirlab.capture.capturing import capture
from mirlab.capture.module_platform import platform_of
from mirlab.capture.runner import Runner
from mirlab.compile.description import Compile
from mirlab.compile.program import STDIN
from mirlab.errors import warn
from mirlab.history import Failure, History, Trace
from mirlab.history.log import CAUSE_MARK, END_MARK, FAILURE_MARK, FORMAT, FORMAT_MARK, TOOL_MARK
from mirlab.history.reasons import debug_saved
from mirlab.history.spreading import Spreader, Work
from mirlab.history.trace import on_all_cores
from mirlab.running.programs import run_object
from mirlab.runtime import files, limits
from mirlab.runtime.supervised import Limits, Run


def _recorded(failure: Failure) -> str:
    """The tool and the cause have lines of their own, which readers that do not know them pass over."""
    fields = asdict(failure)
    tool, cause = fields.pop("tool"), {name: fields.pop(name) for name in ("ir_instruction", "feature")}
    lines = [f"{TOOL_MARK}{tool}", f"{FAILURE_MARK}{json.dumps(fields)}"]
    if any(cause.values()):
        lines.append(f"{CAUSE_MARK}{json.dumps(cause)}")
    return "\n".join(["", *lines, ""])


class LiveTrace(Trace):
    def __init__(self, compile_: Compile) -> None:
        self.compile, self.runner, name = compile_, Runner.of(compile_), compile_.program.given.name
        super().__init__(
            "code" if name == STDIN else name.rpartition("/")[2],
            [*compile_.program.functions, *self._outlined()],
            compile_.program.inputs,
        )
        self._aliases.update(compile_.program.aliases)
        self._spreader = Spreader(self.runner)

    def _outlined(self) -> list[str]:
        compile_, program = self.compile, self.compile.program
        if compile_.options.splices or program.module is not None:
            return []
        emitted = (
            self.runner.module.assembly if program.ir.may_outline(program.target, compile_.all_flags) else {}
        )
        return [name for name in emitted if name.startswith("OUTLINED_FUNCTION_")]

    def load(self, name: str) -> History:
        return capture(self.runner, name).history()

    @property
    def source(self) -> str:
        """The text that was compiled, with bitcode as IR."""
        program = self.compile.program
        return program.ir.text if program.given.language == "bc" else files.decode(program.given.data)

    @cached_property
    def assembly(self) -> str:
        """The whole module's, with Python passes and `disable` applied."""
        return files.decode(module_output.output(self.compile))

    def save_object(self, path: files.PathLike) -> Path:
        """Write the whole module's object file, with Python passes and `disable` applied."""
        data = module_output.output(self.compile, as_object=True)
        with files.replacing(path, self.inputs) as file:
            file.write(data)
        return files.path_of(path)

    def run(
        self,
        *args: object,
        stdin: bytes | str = b"",
        link: Sequence[files.PathLike] = (),
        timeout: float = limits.PROGRAM_SECONDS,
        memory: int = limits.PROGRAM_MEMORY_BYTES,
        output: int = limits.PROGRAM_OUTPUT_BYTES,
    ) -> Run:
        platform, allowed = platform_of(self.compile), Limits(timeout, memory, output)
        run = run_object(self._object, platform, link=link, arguments=args, stdin=stdin, limits=allowed)
        if run.stopped:
            warn(f"the program did not run to its end: {run.reason}.")
        return run

    @cached_property
    def _object(self) -> bytes:
        return module_output.output(self.compile, as_object=True)

    def each(self) -> Generator[History, None, None]:
        """Small functions share their runs of the compiler."""
        return every_function.histories(self.runner, list(self), self._captured_together)

    def _spread(self, work: Work, keep: bool) -> list[Any]:
        together = self._captured_together
        return every_function.results(self._spreader, self.runner, list(self), together, work, keep)

    def loaders(self) -> Iterator[tuple[str, Callable[[], History]]]:
        for names in every_function.grouped(self.runner, list(self)):
            shared = self.runner.among(names)
            yield from ((name, partial(self._load_among, shared, name)) for name in names)

    def _load_among(self, shared: Runner, name: str) -> History:
        return capture(self.runner if name in shared.module.failing else shared, name).history()

    def _captured_together(self, names: Sequence[str]) -> list[History]:
        failing = self.runner.module.failing
        new = [name for name in names if name not in self._histories and name not in failing]
        shared = self.runner.among(new)

        def load(name: str) -> History:
            """A history that is kept does not keep its batch's runs."""
            captured = capture(shared if name in new and name not in failing else self.runner, name)
            return replace(captured, runner=captured.runner.among(())).history()

        return [self._kept(name, load) for name in names]

    def why_missing(self, name: str | None = None) -> str:
        """Without a name, of every function that the front end left out."""
        return front_end.why_dropped(self.runner, name)

    @property
    def failure_is_cheap(self) -> bool:
        return self.compile.program.is_small or "failure" in vars(self)

    @cached_property
    def failure(self) -> Failure | None:
        """Why the compiler did not finish the whole program, if it did not."""
        compile_, functions = self.compile, self.compile.program.functions
        found = None
        if not (compile_.options.splices or (compile_.program.module and functions) or len(functions) == 1):
            reference = compile_.reference if compile_.is_unchanged else None
            found = compile_.failure_in(reference.run.result() if reference else self.runner.module.result)
            if found is None:
                return None
        suspects = sorted(functions, key=lambda name: not found or name != found.function)
        return next(filter(None, (self[name].failure for name in suspects)), found)

    @cached_property
    def _every_reason(self) -> dict[str, str]:
        """Kept, since `-debug` prints addresses, and a trace that is saved twice should give the same file."""
        return dict(zip(self, on_all_cores(self, debug_saved.saved_line), strict=True))

    def save(self, path: files.PathLike, *, reasons: bool | None = None) -> None:
        """Write LLVM's log of every function, which `read_log` opens.

        Args:
            path: A name that ends in `.gz` compresses it.
            reasons: Whether to keep each step's `debug`, if there is an LLVM with assertions. By default, a small
                program keeps that of every function, and a large one that of the functions already asked about.
        """
        compile_ = self.compile
        if reasons or (reasons is None and compile_.program.is_small):
            debug = self._every_reason
        else:
            asked = [each for each in list(self._histories.values()) if reasons is None and each.debug_source]
            debug = {history.name: debug_saved.saved_line(history) for history in asked}
        with (
            files.replacing(path, self.inputs) as file,
            files.compressed(file, path) as stream,
            closing(self.each()) as histories,
        ):
            stream.write(f'{FORMAT_MARK}{FORMAT}\ntarget triple = "{compile_.program.target}"\n'.encode())
            for history in histories:
                assert isinstance(history.origin, Captured)
                stream.write(history.origin.record.log)
                stream.write(debug.get(history.name, "").encode())
                if history.failure:
                    stream.write(_recorded(history.failure).encode())
            stream.write(f"\n{END_MARK}\n".encode())
