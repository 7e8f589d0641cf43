"""Each spill and reload, with the shortage of registers behind it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from mirlab.analysis.graph import graph
from mirlab.explain.allocation.assignments import FAST, Round, rounds
from mirlab.explain.allocation.fast import leaving_their_block
from mirlab.explain.allocation.needless import still_in
from mirlab.explain.allocation.raised import raised_by
from mirlab.explain.allocation.shortages import Shortage, Shortages, callee
from mirlab.history import INFERRED, OBSERVED, History, Place, Step
from mirlab.runtime.memo import memoized


@dataclass(slots=True, kw_only=True)
class Spill:
    vreg: str | None
    """The vreg that the slot holds, as it reached the allocator. It is missing if mirlab cannot tell which vreg that is."""
    kind: str
    """`spill` for a store to the slot, or `reload` for a load from it."""
    folded: bool
    """Whether the instruction also does other work, as `CMP32mi` does."""
    block: int
    """The number of the block that holds the instruction."""
    loop_depth: int
    """The number of natural loops that hold that block."""
    stack_slot: str
    """The spill slot, as numbered before `stack-slot-coloring`."""
    reason: str = "unexplained"
    """Why the vreg was spilled: `pressure` if more values are live than there are registers, `call` if more are live
    across a call than it preserves, `leaves-block` for the fast allocator's rule, or `unexplained`."""
    pressure: int | None = None
    """The number of registers needed where the vreg's shortage is worst. At a call, it counts the values that are live
    across the call. It is missing if the vreg or its class is unknown, as are the next three columns."""
    limit: int | None = None
    """The number of registers available at that point. At a call, it counts those that the call preserves."""
    pressure_set: str | None = None
    """LLVM's name for the set of registers that `pressure` and `limit` count, such as `GR16`."""
    squeezed_at: int | None = None
    """The point where the shortage is worst, as an index into `history[step].before.instructions`."""
    live: Sequence[str] = ()
    """The other vregs and physical registers that compete for the set at that point."""
    calls: tuple[str, ...] = ()
    """The callees of the calls that the vreg is live across, each named once. A call through a pointer is `(indirect)`."""
    detail: str = "The dumps do not show which vreg this slot holds."
    """A sentence that gives the reason with its numbers."""
    instruction: str
    """The instruction that spills or reloads, as the allocator left it."""
    place: Place
    """The row points at that instruction."""
    evidence: str = OBSERVED
    """`inferred` if the row names a vreg and a reason, since the dumps state neither. It is `observed` if the row
    reports only the access."""
    still_in: str | None
    """For a reload, a register that still held the value on every path to it, once registers were assigned. It is
    missing if there is none."""


def _reason(step: Step, shortages: Shortages, vreg: str, shortage: Shortage | None) -> tuple[str, str]:
    function = step.before
    if step.name == FAST and vreg in leaving_their_block(function):
        detail = f"{vreg} outlives its block, and the fast allocator works one block at a time."
        return "leaves-block", detail
    if not shortage:
        return "unexplained", f"There are no target facts for the class of {vreg}, so pressure is unknown."
    block = f"bb.{function.block_at(shortage.position).number}"
    needed = shortages.needed(shortage)
    if shortage.across_call:
        call = callee(function.instructions[shortage.position])
        where = f"across the call to {call} in {block}, where live values need {needed} and it preserves"
    else:
        where = f"in {block}, where live values need {needed} and there are"
    if shortage.pressure > shortage.limit:
        return "call" if shortage.across_call else "pressure", f"{vreg} is live {where} {shortage.limit}."
    return "unexplained", f"No shortage was found. {vreg} comes closest {where} {shortage.limit}."


def _cause(history: History, step: Step, shortages: Shortages, vreg: str) -> dict[str, Any]:
    """The fields that all of one vreg's rows share, from the function as the allocator received it."""
    worst = shortages.tightest(vreg)
    reason, detail = _reason(step, shortages, vreg, worst)
    if worst and reason == "pressure" and (raised := raised_by(history, step, worst)):
        detail += f" {raised}"
    if worst and shortages.crosses_unknown_call(vreg):
        detail += " It also crosses a call whose regmask the dump does not give in full."
    found: dict[str, Any] = {
        "reason": reason,
        "detail": detail,
        "calls": shortages.callees(vreg),
        "evidence": INFERRED,
    }
    if worst:
        found |= {"pressure": worst.pressure, "limit": worst.limit, "pressure_set": worst.pressure_set}
        found |= {"squeezed_at": worst.position, "live": shortages.rivals(vreg, worst)}
    return found


def _of_round(history: History, each: Round) -> Iterator[Spill]:
    step, depth = each.step, graph(each.step.after).loop_depth
    shortages = Shortages(history, step)
    cause = cache(lambda vreg: _cause(history, step, shortages, vreg) if vreg else {})
    held = still_in(history, each)
    for position, slot, kind in each.accesses:
        vreg, block = each.origins.get(slot), step.after.block_at(position).number
        yield Spill(
            vreg=vreg,
            kind=kind,
            folded=position in each.folded,
            block=block,
            loop_depth=depth[block],
            stack_slot=slot,
            still_in=held.get((position, slot)) if kind == "reload" else None,
            instruction=step.after.instructions[position].text,
            place=Place(step.index, position),
            **cause(vreg),
        )


@memoized
def spills(history: History) -> list[Spill]:
    """One row for each spill and each reload, with the place where its vreg is most short of registers.

    The rows are the spill code that the register allocator inserted. The saves of callee-saved registers are not among
    them.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    return [spill for each in rounds(history) if each.accesses for spill in _of_round(history, each)]
