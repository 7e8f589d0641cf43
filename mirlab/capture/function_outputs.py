"""What a compile emits for each function, from one run that prints no dumps."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from mirlab.capture import assembly
from mirlab.capture.runner import ModuleRuns, Runner
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import Engine
from mirlab.runtime.files import decode
from mirlab.toolchain.locate import llc_like

_FRAME_REMARKS = "-pass-remarks-analysis=prolog-?epilog"
_FRAME_SIZE = re.compile(r"(\d+) stack bytes in function(?: '(.*)')?")


class Output(NamedTuple):
    assembly: str
    frame_size: int | None
    engine: Engine | None = None
    """One that gives this code."""


def _frame_sizes(said: str, symbols: list[str]) -> dict[str, int]:
    """Older releases do not name the function. They report each one, in order."""
    found = _FRAME_SIZE.findall(said)
    names = [assembly.symbol(name) for _, name in found]
    names = symbols if not any(names) and len(found) == len(symbols) else names
    return {name: int(size) for name, (size, _) in zip(names, found, strict=True)}


def _engines(compile_: Compile) -> Iterator[Engine]:
    """The quickest first. rustc marks no spills, so llc stands in for it if it gives the same code."""
    engine, reference = compile_.engine, compile_.reference
    if compile_.is_unchanged and not engine.reads_ir and (llc := llc_like(engine.tool)):
        yield engine.on(llc)
    else:
        yield engine
        yield from (
            each for each in (reference.fallbacks if reference else ()) if each.takes(compile_.own_flags)
        )


def outputs(runner: Runner) -> dict[str, Output]:
    """By symbol. Python passes do not run."""
    compile_, options = runner.compile, runner.compile.options
    asking = (*flags.without(options.llc_args, [flags.name_of(_FRAME_REMARKS)]), _FRAME_REMARKS)
    for engine in _engines(compile_):
        emitted, result = ModuleRuns(
            replace(compile_, engine=engine, options=replace(options, llc_args=asking))
        ).completed()
        # An llc that was chosen in place of the compiler's own backend is meant to give its own code.
        check = runner.check if compile_.is_unchanged else None
        own = check.assembly if check and check.reference.engine.tool == compile_.tool else {}
        others = {name: text for name, text in own.items() if not assembly.same_code(text, emitted.get(name))}
        if emitted and not others:
            break
    sizes = _frame_sizes(decode(result.stderr), list(emitted))
    return {
        name: Output(text, None) if name in others else Output(text, sizes.get(name), engine)
        for name, text in (emitted | others).items()
    }
