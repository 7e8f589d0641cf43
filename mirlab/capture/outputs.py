"""What a compile emits for each function, from one run that prints no dumps."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from mirlab.capture import assembly, flags
from mirlab.capture.compiles import Compile
from mirlab.files import decode
from mirlab.toolchain.locate import llc_like

_FRAME_REMARKS = "-pass-remarks-analysis=prolog-?epilog"
_FRAME_SIZE = re.compile(r"(\d+) stack bytes in function(?: '(.*)')?")


class Output(NamedTuple):
    assembly: str
    frame_size: int | None


def _frame_sizes(said: str, symbols: list[str]) -> dict[str, int]:
    """Older releases do not name the function. They report each one, in order."""
    found = _FRAME_SIZE.findall(said)
    names = [assembly.symbol(name) for _, name in found]
    names = symbols if not any(names) and len(found) == len(symbols) else names
    return {name: int(size) for name, (size, _) in zip(names, found, strict=True)}


def outputs(compile_: Compile) -> dict[str, Output]:
    """By symbol. Python passes do not run. rustc marks no spills, so llc stands in where it gives the same code."""
    options, engine, original = compile_.options, compile_.engine, compile_.original
    own = original.assembly if original and original.options == options else {}
    if own and not engine.reads_ir and (llc := llc_like(engine.tool)):
        engine = engine.on(llc)
    asking = (*flags.without(options.llc_args, [flags.name_of(_FRAME_REMARKS)]), _FRAME_REMARKS)
    emitted, result = replace(compile_, engine=engine, options=replace(options, llc_args=asking)).completed()
    sizes = _frame_sizes(decode(result.stderr), list(emitted))
    found = {name: Output(text, sizes.get(name)) for name, text in emitted.items()}
    return found | {
        name: Output(text, None)
        for name, text in own.items()
        if not assembly.same_code(text, emitted.get(name))
    }
