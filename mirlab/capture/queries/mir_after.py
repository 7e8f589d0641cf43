"""The function as .mir, from a compile that stops after a pass or ends early anyway. It has what dumps leave out."""

from __future__ import annotations

from mirlab.capture import splice
from mirlab.capture.captured import Captured
from mirlab.capture.partial_mir import PartialMir
from mirlab.capture.queries.rerun import changed
from mirlab.errors import suppress_refusal
from mirlab.mir import MachineFunction


def answer(captured: Captured, pass_name: str) -> MachineFunction | None:
    """None if the compile cannot stop there."""
    with suppress_refusal():
        compile_, function = changed(captured.compile, (), (), pass_name), captured.function
        runner, extra = captured.runner.varied(compile_), compile_.flags_for(function)
        if compile_.options.splices:
            output = splice.record(runner, function, extra, captured.input).output
        else:
            output = runner.run(extra, captured.input).stdout
        return PartialMir(output, function, compile_.program.target).function if output else None
    return None
