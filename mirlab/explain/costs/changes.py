"""Which functions two compiles of a module set apart."""

from __future__ import annotations

import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from mirlab.capture import assembly
from mirlab.capture.live import LiveTrace
from mirlab.capture.outputs import Output, outputs
from mirlab.errors import MirlabError, warn
from mirlab.history import Trace
from mirlab.names import demangled
from mirlab.progress import stop_when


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


def _outputs(run: LiveTrace) -> dict[str, Output]:
    if not run.compile.options.splices and (run.compile.program.module is None or run.compile.is_placed):
        return outputs(run.compile)
    # Each function takes its own way through llc.
    return {
        assembly.symbol(history.name): Output(
            history.assembly,
            next((int(r.message.split()[0]) for r in history.remarks if r.name == "StackSize"), None),
        )
        for history in run.values()
        if history.assembly
    }


def _figures(output: Output | None) -> tuple[int | None, ...]:
    if output is None:
        return None, None, None, None
    text = output.assembly
    marked = [
        len(re.findall(rf"-(?:byte|size) (?:Folded )?{kind}\b", text))
        if "-- Begin function" in text
        else None
        for kind in ("Spill", "Reload")
    ]
    real = [line for line in assembly.instructions(text) if line[0] not in "{}"]  # Braces mark a VLIW packet.
    return len(real), *marked, output.frame_size


def _renamed(ours: dict[str, Output], theirs: dict[str, Output]) -> dict[str, str]:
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
    """One row for each function of two traces, with those that grew most from `a` to `b` first. No pass is captured."""
    if not isinstance(a, LiveTrace) or not isinstance(b, LiveTrace):
        wrong = b if isinstance(a, LiveTrace) else a
        what = "a log, which holds no assembly" if isinstance(wrong, Trace) else type(wrong).__name__
        raise MirlabError(
            f"changes needs two results of mirlab.trace, not {what}. compare takes one function"
        )
    abandoned = threading.Event()
    with ThreadPoolExecutor(1, initializer=stop_when, initargs=(abandoned.is_set,)) as pool:
        try:
            second = pool.submit(_outputs, b)
            ours, theirs = _outputs(a), second.result()
        finally:
            abandoned.set()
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
        rows.append(
            Change(name, same, *(n for pair in zip(_figures(x), _figures(y), strict=True) for n in pair))
        )
    return sorted(rows, key=_rank)
