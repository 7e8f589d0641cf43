"""Which functions two compiles of a module set apart."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

from mirlab.capture import assembly
from mirlab.capture.function_outputs import Output, outputs
from mirlab.capture.live import LiveTrace
from mirlab.capture.partial_mir import documents_of
from mirlab.capture.runner import ModuleRuns
from mirlab.compile.engines import Engine
from mirlab.errors import MirlabError, warn
from mirlab.explain.allocation.slots import Access
from mirlab.explain.costs.spill_code import spill_code, written_spill_code
from mirlab.history import Trace
from mirlab.mir.symbols import demangled
from mirlab.runtime import parallel

_AFTER_LAYOUT = "funclet-layout"
"""A pass of every release that follows block placement and the target's late passes."""
_SPILLS_TO_REGISTERS = re.compile(r"\t(v_writelane|v_accvgpr|mfocrf|mfcr)")
"""How AMDGPU and PowerPC spill through a register of another kind. These instructions have other uses too."""


@dataclass(slots=True)
class Change:
    function: str
    same: bool
    instructions_a: int | None
    instructions_b: int | None
    spills_a: int | None
    spills_b: int | None
    reloads_a: int | None
    reloads_b: int | None
    frame_size_a: int | None
    frame_size_b: int | None


class _Measured(NamedTuple):
    assembly: str
    figures: tuple[int | None, ...]
    """Instructions, spills, reloads and the frame's size."""


def _outputs(run: LiveTrace) -> dict[str, Output]:
    if not run.compile.options.splices and (run.compile.program.module is None or run.compile.is_placed):
        return outputs(run.runner)
    # Each function takes its own way through llc.
    return {
        assembly.symbol(history.name): Output(
            history.assembly,
            next((int(r.message.split()[0]) for r in history.remarks if r.name == "StackSize"), None),
        )
        for history in run.values()
        if history.assembly
    }


def _final_mir(run: LiveTrace, engine: Engine) -> dict[str, str]:
    """Unlike assembly, it says which slots are for callee-saved registers. Empty if the compile cannot stop there."""
    options = run.compile.options
    stopping = replace(options, llc_args=(*options.llc_args, f"-stop-after={_AFTER_LAYOUT}"))
    result = ModuleRuns(replace(run.compile, engine=engine, options=stopping)).completed()[1]
    return documents_of(result.stdout) if result.ok else {}


def _measured(run: LiveTrace) -> dict[str, _Measured]:
    """A function's passes are captured only where its final MIR does not show all of its spill code."""
    names = {assembly.symbol(name): name for name in run}
    final_mir, found = cache(partial(_final_mir, run)), {}
    for symbol, output in _outputs(run).items():
        name, text = names.get(symbol), output.assembly
        spilling: list[Access] | None = None
        if name and output.engine and not _SPILLS_TO_REGISTERS.search(text):
            spilling = written_spill_code(final_mir(output.engine).get(name, ""), run.compile.program.target)
        if name and spilling is None and (history := run[name]) and not history.failure:
            spilling = spill_code(history)
        kinds = Counter(each.kind for each in spilling or ())
        counts = (None, None) if spilling is None else (kinds["spill"], kinds["reload"])
        # Braces mark a VLIW packet.
        real = [line for line in assembly.instructions(text) if line[0] not in "{}"]
        found[symbol] = _Measured(text, (len(real), *counts, output.frame_size))
    return found


def _renamed(ours: dict[str, _Measured], theirs: dict[str, _Measured]) -> dict[str, str]:
    """Their symbol for each of ours that they spell otherwise, as two releases of rustc do."""
    alone = [{n: demangled(n) for n in x if n not in y} for x, y in ((ours, theirs), (theirs, ours))]
    counts = Counter(text for side in alone for text in side.values())
    symbols = {text: name for name, text in alone[1].items() if counts[text] == 2}
    return {name: symbols[text] for name, text in alone[0].items() if text in symbols}


def _rank(row: Change) -> tuple[bool, int, int, int]:
    def loss(name: str) -> int:
        return (getattr(row, f"{name}_a") or 0) - (getattr(row, f"{name}_b") or 0)

    return row.same, loss("instructions"), loss("spills") + loss("reloads"), loss("frame_size")


def changes(a: Trace, b: Trace) -> list[Change]:
    """One row for each function of two traces, with those that grew most from `a` to `b` first."""
    if not isinstance(a, LiveTrace) or not isinstance(b, LiveTrace):
        wrong = b if isinstance(a, LiveTrace) else a
        what = "a log, which holds no assembly" if isinstance(wrong, Trace) else type(wrong).__name__
        raise MirlabError(
            f"changes needs two results of mirlab.trace, not {what}. compare takes one function"
        )
    ours, theirs = parallel.map(_measured, (a, b))
    for label, run, found in (("a", a, ours), ("b", b, theirs)):
        if missing := [name for name in run if assembly.symbol(name) not in found]:
            why = run.failure.headline if run.failure else "the compile stops early, or an IR pass deleted it"
            if not found:
                raise MirlabError(f"{label} has no assembly to compare: {why}")
            warn(f"{label} has no code for {', '.join(map(demangled, missing[:5]))}: {why}.")
    renamed, rows = _renamed(ours, theirs), []
    for name in [*ours, *(name for name in theirs if name not in ours and name not in renamed.values())]:
        x, y = ours.get(name), theirs.get(renamed.get(name, name))
        same = bool(x and y and assembly.same_code(x.assembly, y.assembly))
        figures = (each.figures if each else (None, None, None, None) for each in (x, y))
        rows.append(Change(name, same, *(n for pair in zip(*figures, strict=True) for n in pair)))
    return sorted(rows, key=_rank)
