"""The backend's IR passes, which -print-changed does not show."""

from __future__ import annotations

import io

from mirlab.capture import recording
from mirlab.capture.captured import Captured
from mirlab.compile import flags
from mirlab.errors import warn
from mirlab.history import log
from mirlab.history.index import reading
from mirlab.history.ir_steps import IrStep, ir_steps


def answer(captured: Captured) -> list[IrStep]:
    """A loop pass's result is whole only in the dump before the next pass."""
    runner, compile_, function = captured.runner, captured.compile, captured.function
    if compile_.program.module is not None:
        return []
    shown = ["-print-before-all", "-print-after-all", "-print-isel-input", "-debug-pass=Executions"]
    if not flags.early_ends(compile_.all_flags):
        shown.append("-stop-before=finalize-isel")
    result = runner.run([*compile_.own_flags, *shown, *recording.only(runner, function)], captured.input)
    index = runner.once(("index", result.stderr), lambda: log.scan(io.BytesIO(result.stderr)))
    found = recording.log_of(index, function)
    entries = found.ir_entries if found else index.ir_entries.get(function, [])
    if result.stopped and not any(entry.kind == "shown" for entry in entries):
        tool = compile_.tool.name
        warn(
            f"{tool} {result.stopped} while showing the IR passes of {function}, so the later ones are missing."
        )
    steps = ir_steps(entries, reading(result.stderr))
    return [step for step in steps if step.name not in compile_.options.disable or step.changed]
