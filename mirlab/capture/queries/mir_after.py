"""The function as .mir, from a compile that stops after a pass or ends early anyway. It has what dumps leave out."""

from __future__ import annotations

from mirlab.capture import splice
from mirlab.capture.captured import Captured
from mirlab.capture.partial_mir import PartialMir, documents_of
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
        if not output:
            return None
        document = runner.once(("documents", output), lambda: documents_of(output)).get(function, "")
        return PartialMir(document.encode(), function, compile_.program.target).function
    return None
