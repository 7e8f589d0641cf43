"""A trace that runs a compiler."""

from __future__ import annotations

import json
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mirlab import files
from mirlab.capture import whole
from mirlab.capture.capturing import Captured, capture
from mirlab.capture.compiles import Compile
from mirlab.capture.programs import STDIN
from mirlab.capture.spreading import spread
from mirlab.history import Failure, History, Trace
from mirlab.history.log import CAUSE_MARK, END_MARK, FAILURE_MARK, FORMAT, FORMAT_MARK, TOOL_MARK
from mirlab.names import demangled, matching

_CLANG_DROPS = (
    "clang",
    "a static or inline function that nothing calls, or that it inlined into every caller",
    "Remove `static`, or add __attribute__((used))",
)
_RUSTC_DROPS = (
    "rustc",
    "a function that is unused, generic, inlined, or small enough to leave to its callers",
    "Make it `pub`, and add #[inline(never)]",
)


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
        self.compile, name = compile_, compile_.program.given.name
        super().__init__(
            "code" if name == STDIN else name.rpartition("/")[2],
            [*compile_.program.functions, *self._outlined()],
            compile_.program.inputs,
        )

    def _outlined(self) -> list[str]:
        compile_, program = self.compile, self.compile.program
        if compile_.options.splices or program.module is not None:
            return []
        emitted = (
            compile_.whole_assembly if program.ir.may_outline(program.target, compile_.all_flags) else {}
        )
        return [name for name in emitted if name.startswith("OUTLINED_FUNCTION_")]

    def load(self, name: str) -> History:
        return capture(self.compile, name).history()

    @property
    def source(self) -> str:
        """The text that was compiled, with bitcode as IR."""
        program = self.compile.program
        return program.ir.text if program.given.language == "bc" else files.decode(program.given.data)

    @cached_property
    def assembly(self) -> str:
        """The whole module's, with Python passes and `disable` applied."""
        return files.decode(whole.output(self.compile))

    def save_object(self, path: files.PathLike) -> Path:
        """Write the whole module's object file, with Python passes and `disable` applied."""
        data = whole.output(self.compile, as_object=True)
        with files.replacing(path, self.inputs) as file:
            file.write(data)
        return files.path_of(path)

    def worked(self, work: Callable[[History], Any] | None) -> Generator[Any, None, None]:
        """Small functions share their runs of the compiler, and the work is spread over the cores."""
        return spread(self.compile, list(self), self._captured_together, work)

    def _captured_together(self, names: Sequence[str]) -> list[History]:
        compile_ = self.compile
        new = [name for name in names if name not in self._histories and name not in compile_.broken]
        shared = compile_.among(new)

        def load(name: str) -> History:
            captured = capture(shared if name in new and name not in compile_.broken else compile_, name)
            return replace(captured, compile=captured.compile.among(())).history()

        return [self._kept(name, load) for name in names]

    def why_missing(self, name: str | None = None) -> str:
        """Without a name, of every function that the front end left out."""
        program = self.compile.program
        dropped = program.dropped() if name is None else matching(name, program.dropped())
        tool, which, remedy = _RUSTC_DROPS if program.given.language == "rust" else _CLANG_DROPS
        names = ", ".join(map(demangled, dropped[:5]))
        return names and f"{tool} emitted no code for {names}: it drops {which}. {remedy}."

    @property
    def failure_is_cheap(self) -> bool:
        return self.compile.program.is_small or "failure" in vars(self)

    @cached_property
    def failure(self) -> Failure | None:
        """Why the compiler did not finish the whole program, if it did not."""
        compile_, functions = self.compile, self.compile.program.functions
        found = None
        if not (compile_.options.splices or (compile_.program.module and functions) or len(functions) == 1):
            original = compile_.original
            found = compile_.failure_in(
                original.run.result() if original and original.options == compile_.options else compile_.whole
            )
            if found is None:
                return None
        suspects = sorted(functions, key=lambda name: not found or name != found.function)
        return next(filter(None, (self[name].failure for name in suspects)), found)

    def save(self, path: files.PathLike) -> None:
        """Write LLVM's log of every function, which `read_log` opens. A name that ends in `.gz` compresses it."""
        compile_ = self.compile
        with (
            files.replacing(path, self.inputs) as file,
            files.compressed(file, path) as stream,
            closing(self.each()) as histories,
        ):
            stream.write(f'{FORMAT_MARK}{FORMAT}\ntarget triple = "{compile_.program.target}"\n'.encode())
            for history in histories:
                assert isinstance(history.origin, Captured)
                stream.write(history.origin.record.log)
                if history.failure:
                    stream.write(_recorded(history.failure).encode())
            stream.write(f"\n{END_MARK}\n".encode())
