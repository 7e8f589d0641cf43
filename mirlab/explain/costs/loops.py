"""Each loop of the final code, and what one iteration costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from mirlab.analysis.frequency import frequencies
from mirlab.analysis.graph import graph
from mirlab.explain.allocation.shortages import callee
from mirlab.explain.allocation.slots import accesses
from mirlab.explain.costs.cycles import cpu_of, cycles, likeliest_path, mca_of
from mirlab.explain.cse.expressions import is_call
from mirlab.explain.emitted import is_emitted
from mirlab.history import History, Place, catalog
from mirlab.history.tracking import carried
from mirlab.memo import memoized
from mirlab.mir import Instruction
from mirlab.names import brief
from mirlab.target.facts import Facts, facts_for


@dataclass(slots=True, kw_only=True)
class Loop:
    header: int
    depth: int
    frequency: float
    instructions: int
    spills: int | None
    reloads: int | None
    copies: int | None
    cycles: float | None = None
    bottleneck: str | None = None
    cpu: str | None = None
    detail: str = ""
    blocks: tuple[int, ...]
    location: str | None
    place: Place


def _spill_slots(history: History) -> set[str] | None:
    steps = [step for step in history if step.name in catalog.ALLOCATORS]
    if not steps or not all(step.is_certain for step in steps):
        return None
    return {access.slot for step in steps if step.changed for access in accesses(step.before, step.after)}


def _copies(history: History) -> Collection[int] | None:
    """The positions in the final code of what were COPYs until they were expanded."""
    step = next((step for step in history if step.name == "postrapseudos"), None)
    if step is None:
        return None
    places = [Place(step.index, p, "before") for p, i in enumerate(step.before.instructions) if i.is_copy]
    return carried(history, places, history[-1])


def _why_no_estimate(code: list[Instruction], inner: list[int], facts: Facts | None) -> str:
    if call := next((each for each in code if is_call(each, facts)), None):
        name = callee(call)
        return f"it calls {'through a pointer' if name[0] == '(' else brief(name[1:])}, whose cost is unknown"
    return f"it holds the loop at bb.{inner[0]}, whose trip count is unknown" if inner else ""


def _line(code: list[Instruction]) -> str | None:
    """The source line that most of it comes from."""
    lines = Counter(i.location.rpartition(":")[0] for i in code if i.location and i.location.count(":") > 1)
    return next((line for line, _ in lines.most_common() if not line.endswith(":0")), None)


@memoized
def loops_by(history: History, mca: Path | None) -> list[Loop]:
    if not history or not (found := graph(function := history[-1].after).loops):
        return []
    facts, slots, copies = facts_for(function.target), _spill_slots(history), _copies(history)
    rows, paths = [], {}
    for header in (block.number for block in function.blocks if block.number in found):
        blocks = [block.number for block in function.blocks if block.number in found[header]]
        positions = [
            p for n in blocks for p in function.span_of[n] if is_emitted(function.instructions[p], facts)
        ]
        code = [function.instructions[p] for p in positions]
        touched = [[each for each in i.memory if each.place in (slots or ())] for i in code]
        row = Loop(
            header=header,
            depth=graph(function).loop_depth[header],
            frequency=round(frequencies(function)[header], 4),
            instructions=len(code),
            spills=None if slots is None else sum(any(m.is_store for m in each) for each in touched),
            reloads=None if slots is None else sum(any(m.is_load for m in each) for each in touched),
            copies=None if copies is None else sum(p in copies for p in positions),
            blocks=tuple(blocks),
            location=_line(code),
            place=Place(len(history) - 1, next(iter(function.span_of[header]), -1)),
        )
        rows.append(row)
        if why_not := _why_no_estimate(code, [n for n in blocks if n in found and n != header], facts):
            row.detail = f"No estimate: {why_not}."
        else:
            paths[header] = likeliest_path(function, header, found[header])
    costs = dict(zip(paths, cycles(history, list(paths.values()), mca), strict=True))
    for row in (row for row in rows if row.header in costs):
        (row.cycles, row.bottleneck, why_not), row.cpu = costs[row.header], cpu_of(history)
        path = ", ".join(f"bb.{n}" for n in paths[row.header])
        taken = f", along the likeliest path: {path}" * (len(paths[row.header]) < len(row.blocks))
        row.detail = f"No estimate: {why_not}." if why_not else f"llvm-mca's estimate for {row.cpu}{taken}."
    return rows


def loops(history: History) -> list[Loop]:
    """One row for each loop in the final code, with llvm-mca's estimate of its cycles per iteration."""
    return loops_by(history, mca_of(history))
