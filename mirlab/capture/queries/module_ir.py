"""The IR that the selector was given for a function, as a module that compiles by itself."""

from __future__ import annotations

import re
from dataclasses import replace

from mirlab.capture import recording
from mirlab.capture.captured import Captured
from mirlab.compile import flags
from mirlab.compile.isolation import IrModule
from mirlab.errors import ToolError

_BANNER = "*** Final LLVM Code input to ISel ***"
_LAST_LINES = re.compile(r"(?:(?:[;!^].*|(?:declare|attributes) .*|)\n)*")


def answer(captured: Captured) -> str:
    """A dump of one function numbers its metadata and attributes for itself, so LLVM has to print the module."""
    captured = replace(captured, runner=captured.runner.among(()))  # A batch would declare its other members.
    runner, compile_, function = captured.runner, captured.compile, captured.function
    given = compile_.program.ir
    if compile_.program.module is not None:
        return given.text
    shown = ["-print-isel-input", "-print-module-scope", *recording.only(runner, function)]
    if not flags.early_ends(compile_.all_flags):
        shown.append("-stop-before=finalize-isel")
    result = compile_.run([*compile_.own_flags, *shown], captured.input)
    dumps = result.stderr.decode(errors="surrogateescape").split(_BANNER)[1:]
    dump = next((each for each in dumps if f"(function: {function})\n" in each[: len(function) + 20]), None)
    if not dump and captured.record.ir == given.body(function):
        return given.alone(function)  # The compile ended before selection.
    if not dump or "\n}\n" not in dump:
        why = result.stopped or "printed no module"
        raise ToolError(f"{compile_.tool.name} {why} when asked for the IR of {function}. See function_ir.")
    code, brace, rest = dump[dump.index("; ModuleID") :].rpartition("\n}\n")
    last_lines = _LAST_LINES.match(rest)  # Warnings and errors may follow.
    return IrModule(code + brace + (last_lines[0] if last_lines else "")).alone(function)
