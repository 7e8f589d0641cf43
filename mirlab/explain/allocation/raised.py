"""The pass that raised a function's peak pressure, found by measuring the states before the allocator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mirlab.analysis.pressure import pressure
from mirlab.errors import MirlabError, TransientError
from mirlab.explain.allocation.budget import budget
from mirlab.explain.allocation.ir_pressure import most_live, sunk
from mirlab.explain.allocation.shortages import Shortage
from mirlab.history import History, Step
from mirlab.history.ir_steps import IrStep
from mirlab.mir import MachineFunction, counted
from mirlab.runtime.memo import memoized

_LONGEST_IR = 400
"""In lines. A longer function's IR passes take too long to capture for one sentence."""
_PROMOTERS = ("sroa", "mem2reg")
"""They make values of the source's variables, which were live all along."""


class _Rise(NamedTuple):
    at: int
    before: int
    after: int


def _rise(count: int, measure: Callable[[int], int], limit: int) -> _Rise | None:
    """Of `count` passes, the one that accounts for most of the excess. `measure(n)` is the peak after n of them."""
    low, high, first, last = 0, count, measure(0), measure(count)
    excess = last - limit
    if excess <= 0 or 2 * (last - first) <= excess:
        return None
    # Bisecting ends at a pass that crosses the line, and measures only a few states.
    line, before, after = limit + excess // 2, first, last
    if first > line:
        return None
    while high - low > 1:
        middle = (low + high) // 2
        if (peak := measure(middle)) > line:
            high, after = middle, peak
        else:
            low, before = middle, peak
    return _Rise(low, before, after) if 2 * (after - max(before, limit)) > excess else None


def _peak(history: History, function: MachineFunction, pressure_set: str) -> int:
    found = pressure(function, budget(history, function)).get(pressure_set)
    return found.peak if found else 0


def _ir_rise(steps: Sequence[IrStep], limit: int) -> str:
    steps = [step for step in steps if step.before != step.after]
    if not steps:
        return ""
    states = [steps[0].before, *(step.after for step in steps)]
    rise = _rise(len(steps), lambda n: most_live(states[n]), limit)
    if not rise or (step := steps[rise.at]).name in (*_PROMOTERS, "unlisted") or "may share" in step.note:
        return ""
    said = f"{step.label} raised the most IR values live at once from {rise.before} to {rise.after}"
    if (moved := sunk(step.before, step.after)) and 2 * moved[0].total() >= rise.after - rise.before:
        opcodes, source, block = moved
        kinds = ", ".join(f"{count} {opcode}" for opcode, count in opcodes.most_common())
        what = counted(opcodes.total(), "instruction")
        said += f": it sank {what} ({kinds}) from {f'%{source}' if source else 'the entry'} to %{block}"
    return said


def _before_selection(history: History, selected: int, limit: int) -> str:
    """IR values stand for registers only where there are about as many of them."""
    ir = history.function_ir
    if not history.origin or not ir or ir.count("\n") > _LONGEST_IR:
        return ""
    program, live = history.origin.compile.program, most_live(ir)
    if live <= limit or 4 * abs(live - selected) > selected:
        return ""
    try:
        if 2 * (live - most_live(program.ir.body(history.name))) > live - limit:
            said = _ir_rise(history.ir_steps, limit)
            return said and f"Before selection, {said}."
        # The optimizer has to run on the whole module again.
        said = _ir_rise(history.optimizer_steps, limit) if program.is_small else ""
    except TransientError:
        raise
    except MirlabError:
        return ""  # The compiler is too old to show them, or the source has changed.
    return said and f"In the optimizer, {said}."


@memoized
def _raised(history: History, allocator: int, pressure_set: str, limit: int) -> str:
    # Until selection is over, a vreg may have no class.
    start = next((step.index for step in history if step.name == "finalize-isel"), 0)
    steps = [step for step in history[start:allocator] if step.start is not step.end]
    if not (first := history[start].before).blocks:
        return ""

    def peak(count: int) -> int:
        return _peak(history, steps[count - 1].after if count else first, pressure_set)

    if rise := _rise(len(steps), peak, limit):
        step = steps[rise.at]
        return (
            ""
            if step.note and not step.is_python
            else (f"{step.label} raised the peak pressure from {rise.before} to {rise.after}.")
        )
    is_from_selection = 2 * (peak(0) - limit) >= peak(len(steps)) - limit
    return _before_selection(history, peak(0), limit) if is_from_selection else ""


@memoized
def _blocks_at_peak(history: History, step: int, pressure_set: str) -> set[int]:
    function = history[step].before
    measured = pressure(function, budget(history, function))[pressure_set]
    peak = measured.peak
    return {function.block_at(at).number for at, value in enumerate(measured.values) if value == peak}


def raised_by(history: History, allocator: Step, shortage: Shortage) -> str:
    """A sentence, if the shortage is in a block where the pressure peaks and one pass added most of the excess."""
    name = shortage.pressure_set
    if allocator.before.block_at(shortage.position).number not in _blocks_at_peak(
        history, allocator.index, name
    ):
        return ""
    return _raised(history, allocator.index, name, shortage.limit)
