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
from mirlab.capture.machine_code import MachineCode, machine_code
from mirlab.capture.partial_mir import documents_of
from mirlab.capture.runner import ModuleRuns
from mirlab.compile.engines import Engine
from mirlab.errors import MirlabError, warn
from mirlab.explain.allocation.slots import Access
from mirlab.explain.costs.occupancy import Resources, resources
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
    """The function's symbol."""
    same: bool
    """Whether both sides have the function with the same instructions, and with the same size and occupancy where those
    are known."""
    instructions_a: int | None
    """The number of instructions in the function's assembly in `a`."""
    instructions_b: int | None
    """The number of instructions in the function's assembly in `b`."""
    spills_a: int | None
    """The number of spills in the final code of `a`, not counting the saves of callee-saved registers. It is missing if
    mirlab cannot follow the spill code."""
    spills_b: int | None
    """The number of spills in `b`, counted in the same way."""
    reloads_a: int | None
    """The number of reloads in the final code of `a`. It is missing wherever `spills_a` is."""
    reloads_b: int | None
    """The number of reloads in `b`, counted in the same way."""
    frame_size_a: int | None
    """The size in bytes of the stack frame in `a`. It is missing if LLVM does not report it."""
    frame_size_b: int | None
    """The size in bytes of the stack frame in `b`."""
    bytes_a: int | None
    """The function's size in the object file of `a`, with the padding inside it. It is missing if it cannot be told."""
    bytes_b: int | None
    """The function's size in the object file of `b`."""
    occupancy_a: int | None
    """The number of waves that fit on one SIMD in `a`. It is missing except for an AMDGPU kernel."""
    occupancy_b: int | None
    """The number of waves that fit on one SIMD in `b`."""
    vgprs_a: int | None
    """The number of VGPRs that the function uses in `a`. It is missing unless AMDGPU's assembly states it as a number."""
    vgprs_b: int | None
    """The number of VGPRs that the function uses in `b`."""
    agprs_a: int | None
    """The number of AGPRs that the function uses in `a`. It is missing unless AMDGPU's assembly states it as a number."""
    agprs_b: int | None
    """The number of AGPRs that the function uses in `b`."""
    sgprs_a: int | None
    """The number of SGPRs that the function uses in `a`. It is missing unless AMDGPU's assembly states it as a number."""
    sgprs_b: int | None
    """The number of SGPRs that the function uses in `b`."""


class _Measured(NamedTuple):
    assembly: str
    figures: tuple[int | None, ...]
    """Instructions, spills, reloads and the frame's size."""
    size: int | None
    resources: Resources

    @property
    def cells(self) -> tuple[int | None, ...]:
        return *self.figures, self.size, *self.resources


_ABSENT = _Measured("", (None, None, None, None), None, Resources())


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


def _code_by(run: LiveTrace, engine: Engine | None) -> MachineCode:
    """llc may stand in for rustc's assembly, but the object file is rustc's own."""
    runner = run.runner.on(engine) if engine and run.compile.engine.reads_ir else run.runner
    return machine_code(runner.module)


def _measured(run: LiveTrace) -> dict[str, _Measured]:
    """A function's passes are captured only where its final MIR does not show all of its spill code."""
    names = {assembly.symbol(name): name for name in run}
    final_mir, found = cache(partial(_final_mir, run)), {}
    code_by = cache(partial(_code_by, run))
    is_gpu = run.compile.program.target.startswith("amdgcn")
    stated = resources(code_by(None).assembly) if is_gpu else {}
    with parallel.Task(code_by(run.compile.engine).prepare) as assembling:
        emitted = _outputs(run)
        assembling.result()
    for symbol, output in emitted.items():
        name, text = names.get(symbol), output.assembly
        spilling: list[Access] | None = None
        if name and output.engine and not _SPILLS_TO_REGISTERS.search(text):
            spilling = written_spill_code(final_mir(output.engine).get(name, ""), run.compile.program.target)
        if name and spilling is None and (history := run[name]) and not history.failure:
            spilling = spill_code(history)
        kinds = Counter(each.kind for each in spilling or ())
        counts = (None, None) if spilling is None else (kinds["spill"], kinds["reload"])
        if output.engine or not run.compile.is_unchanged or not run.compile.engine.reads_ir:
            size = code_by(output.engine).size(symbol)
        else:
            size = None  # No run of the backend gives the code that the user's compiler does.
        figures = len(assembly.real_instructions(text)), *counts, output.frame_size
        found[symbol] = _Measured(text, figures, size, stated.get(symbol, Resources()))
    return found


def _is_same(x: _Measured, y: _Measured) -> bool:
    """The same instructions may be encoded or aligned otherwise, or share the GPU with fewer waves."""
    pairs = (x.size, y.size), (x.resources.occupancy, y.resources.occupancy)
    return assembly.same_code(x.assembly, y.assembly) and all(a == b or None in (a, b) for a, b in pairs)


def _renamed(ours: dict[str, _Measured], theirs: dict[str, _Measured]) -> dict[str, str]:
    """Their symbol for each of ours that they spell otherwise, as two releases of rustc do."""
    alone = [{n: demangled(n) for n in x if n not in y} for x, y in ((ours, theirs), (theirs, ours))]
    counts = Counter(text for side in alone for text in side.values())
    symbols = {text: name for name, text in alone[1].items() if counts[text] == 2}
    return {name: symbols[text] for name, text in alone[0].items() if text in symbols}


def _rank(row: Change) -> tuple[int, ...]:
    def loss(name: str) -> int:
        return (getattr(row, f"{name}_a") or 0) - (getattr(row, f"{name}_b") or 0)

    spilling = loss("spills") + loss("reloads")
    return row.same, loss("instructions"), spilling, loss("frame_size"), -loss("occupancy"), loss("bytes")


def changes(a: Trace, b: Trace) -> list[Change]:
    """One row for each function of two traces, with those that grew most from `a` to `b` first.

    If one trace lacks a function, all of that side's figures are missing.

    Args:
        a: The trace to compare against. It must come from `mirlab.trace`, since a log holds no assembly.
        b: Another trace of the same program, as by another LLVM or with other flags.
    """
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
        same = bool(x and y and _is_same(x, y))
        figures = ((each or _ABSENT).cells for each in (x, y))
        rows.append(Change(name, same, *(n for pair in zip(*figures, strict=True) for n in pair)))
    return sorted(rows, key=_rank)
