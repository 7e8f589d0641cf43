"""Each spill and reload, with the shortage of registers behind it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from mirlab.analysis.graph import graph
from mirlab.explain.allocation.assignments import FAST, Round, rounds
from mirlab.explain.allocation.fast import leaving_their_block
from mirlab.explain.allocation.squeezes import Squeeze, Squeezes, callee, frame_registers, preserved_registers
from mirlab.history.history import History, Step, per_history
from mirlab.mir.model import counted


@dataclass(frozen=True, slots=True)
class Cause:
    """Why a vreg went to the stack, inferred from the function as the allocator received it."""

    reason: str
    detail: str
    squeeze: Squeeze | None = None
    live: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Spill:
    vreg: str | None
    kind: str
    folded: bool
    stack_slot: str
    block: int
    loop_depth: int
    cause: Cause
    step: Step
    position: int
    """In `step.after`."""


_UNKNOWN_OWNER = Cause("unexplained", "The dumps do not show which vreg this slot holds.")


def _reason(step: Step, vreg: str, squeeze: Squeeze | None) -> tuple[str, str]:
    function = step.before
    if step.name == FAST and vreg in leaving_their_block(function):
        return (
            "leaves-block",
            f"{vreg} outlives its block, and the fast allocator works one block at a time.",
        )
    if not squeeze:
        return "unexplained", f"There are no target facts for the class of {vreg}, so pressure is unknown."
    block = f"bb.{function.block_at(squeeze.position).number}"
    needed = counted(squeeze.pressure, f"{squeeze.pressure_set} register")
    if squeeze.across_call:
        call = callee(function.instructions[squeeze.position])
        where = f"across the call to {call} in {block}, where live values need {needed} and it preserves"
    else:
        where = f"in {block}, where live values need {needed} and there are"
    if squeeze.pressure > squeeze.limit:
        return "call" if squeeze.across_call else "pressure", f"{vreg} is live {where} {squeeze.limit}."
    return "unexplained", f"No shortage was found. {vreg} comes closest {where} {squeeze.limit}."


def _cause(step: Step, squeezes: Squeezes, vreg: str) -> Cause:
    squeeze = squeezes.tightest(vreg)
    calls = dict.fromkeys(callee(step.before.instructions[position]) for position in squeezes.calls(vreg))
    live = squeezes.rivals(vreg, squeeze) if squeeze else ()
    reason, detail = _reason(step, vreg, squeeze)
    if squeeze and squeezes.crosses_unknown_call(vreg):
        detail += " It also crosses a call whose regmask the dump does not give in full."
    return Cause(reason, detail, squeeze, tuple(live), tuple(calls))


def _of_round(history: History, each: Round) -> Iterator[Spill]:
    step, depth = each.step, graph(each.step.after).loop_depth
    squeezes = Squeezes(step.before, frame_registers(history), preserved_registers(history, step))
    spilled = {each.origins[access.slot] for access in each.accesses if access.slot in each.origins}
    causes = {vreg: _cause(step, squeezes, vreg) for vreg in spilled}
    for position, slot, kind in each.accesses:
        vreg, block = each.origins.get(slot), step.after.block_at(position).number
        cause = causes[vreg] if vreg else _UNKNOWN_OWNER
        yield Spill(vreg, kind, position in each.folded, slot, block, depth[block], cause, step, position)


@per_history
def spills(history: History) -> list[Spill]:
    """In layout order, as the allocator left them."""
    return [spill for each in rounds(history) if each.accesses for spill in _of_round(history, each)]
