"""The function's part of the compiler's assembly."""

from __future__ import annotations

from mirlab.capture import assembly
from mirlab.capture.captured import Captured
from mirlab.errors import warn
from mirlab.mir.symbols import demangled


def answer(captured: Captured) -> str | None:
    """Label numbers count through a module, so an isolated function's own assembly serves only as a check."""
    runner, compile_, name = captured.runner, captured.compile, demangled(captured.function)
    traced, symbol = captured.record.assembly, assembly.symbol(captured.function)
    own = runner.check.assembly.get(symbol) if runner.check and traced else None
    if traced is None or assembly.same_code(own, traced):
        return own
    whole = runner.module.assembly.get(symbol) if captured.isolated or compile_.options.splices else traced
    if compile_.options.splices:
        whole = whole if assembly.same_code(whole, traced) else traced
    elif whole is None:
        failure = compile_.failure_in(runner.module.result)
        said = failure.message.partition("\n")[0] if failure else "it has no such function"
        warn(f"{name} was compiled on its own, and could not be checked against the whole module ({said}).")
    elif not assembly.same_code(whole, traced):
        runner.module.not_isolable.add(captured.function)
        warn(
            f"{name} compiles differently on its own, so these steps do not end in this assembly. "
            "history.rerun() captures them again from the whole module."
        )
    text = whole or traced
    return assembly.without_line_table(text) if compile_.program.has_added_lines else text
