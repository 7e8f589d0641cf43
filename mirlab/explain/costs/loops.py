"""Each loop of the final code, and what one iteration costs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from mirlab.analysis.frequency import frequencies
from mirlab.analysis.graph import graph
from mirlab.explain.allocation.shortages import callee
from mirlab.explain.allocation.slots import Access
from mirlab.explain.costs import caveats
from mirlab.explain.costs.cycles import cpu_of, cycles, likeliest_path, mca_of
from mirlab.explain.costs.sizes import block_sizes
from mirlab.explain.costs.spill_code import spill_code
from mirlab.explain.cse.expressions import is_call
from mirlab.explain.emitted import is_emitted
from mirlab.history import History, Place
from mirlab.history.tracking import carried
from mirlab.mir import Instruction
from mirlab.mir.symbols import brief
from mirlab.runtime.memo import memoized
from mirlab.target.facts import facts_for


@dataclass(slots=True, kw_only=True)
class Loop:
    header: int
    """The number of the loop's header block."""
    depth: int
    """How deeply the loop is nested, counting from 1 for an outermost loop."""
    frequency: float
    """How often the header runs in one call of the function, going by the branch probabilities."""
    instructions: int
    """The number of instructions that reach the assembly, over all of the loop's blocks, including its inner loops."""
    spills: int | None
    """The number of spills in those blocks. It is missing if mirlab cannot follow the allocator's spill code to the end."""
    reloads: int | None
    """The number of reloads in those blocks. It is missing wherever `spills` is."""
    copies: int | None
    """The number of instructions in those blocks that were COPYs until `postrapseudos`. It is missing if the history
    lacks that pass."""
    cycles: float | None = None
    """llvm-mca's estimate of the cycles for one iteration, along the likeliest path. It is missing if there is no
    estimate, as for a loop with a call or an inner loop."""
    bottleneck: str | None = None
    """What bounds the estimate, such as `dispatch width`, `latency` or the busiest resources. It is missing wherever
    `cycles` is."""
    cpu: str | None = None
    """The CPU that the code was tuned for, which llvm-mca models. It is missing for a log, and for a loop with a call
    or an inner loop."""
    detail: str = ""
    """Sentences that give the path and the caveat of the estimate, or that say why there is no estimate."""
    blocks: tuple[int, ...]
    """The numbers of the loop's blocks in layout order, including those of its inner loops."""
    location: str | None
    """The source line that the most instructions of the loop come from, as `file:line`. It is missing without line
    tables."""
    place: Place
    """The row points at the first instruction of the header, in the final code."""
    caveat: str = ""
    """What the estimate had to assume about the loop's memory accesses and branches. It is empty if it assumed nothing."""
    bytes: int | None = None
    """The sum of the sizes of the loop's blocks, without padding. It is missing if the size of any block cannot be told."""


def _copies(history: History) -> Collection[int] | None:
    """The positions in the final code of what were COPYs until they were expanded."""
    step = next((step for step in history if step.name == "postrapseudos"), None)
    if step is None:
        return None
    places = [Place(step.index, p, "before") for p, i in enumerate(step.before.instructions) if i.is_copy]
    return carried(history, places, history[-1])


class _Contents(NamedTuple):
    """What one block adds to each loop that holds it."""

    counts: Counter[str]
    """Of each `instruction`, `copy`, `spill` and `reload`."""
    lines: list[str]
    call: Instruction | None


def _contents(history: History, copies: Collection[int], spilling: Iterable[Access]) -> dict[int, _Contents]:
    """By block, in layout order. Each block is read once, however many loops it is in."""
    function, contents = history[-1].after, {}
    facts = facts_for(function.target)
    for number, span in function.span_of.items():
        positions = [p for p in span if is_emitted(function.instructions[p], facts)]
        code = [function.instructions[p] for p in positions]
        contents[number] = _Contents(
            Counter(instruction=len(code), copy=sum(p in copies for p in positions)),
            [i.location.rpartition(":")[0] for i in code if i.location and i.location.count(":") > 1],
            next((each for each in code if is_call(each, facts)), None),
        )
    for each in spilling:
        contents[function.block_at(each.position).number].counts[each.kind] += 1
    return contents


def _why_no_estimate(body: list[_Contents], inner: list[int]) -> str:
    if call := next((block.call for block in body if block.call), None):
        name = callee(call)
        return f"it calls {'through a pointer' if name[0] == '(' else brief(name[1:])}, whose cost is unknown"
    return f"it holds the loop at bb.{inner[0]}, whose trip count is unknown" if inner else ""


def _line(body: list[_Contents]) -> str | None:
    """The source line that most of it comes from."""
    lines = Counter(chain.from_iterable(block.lines for block in body))
    return next((line for line, _ in lines.most_common() if not line.endswith(":0")), None)


def _estimate(history: History, rows: dict[int, Loop], paths: dict[int, list[int]], mca: Path | None) -> None:
    """llvm-mca either lets every load pass every store, or none. It is asked both ways where that may matter."""
    function = history[-1].after
    costs = dict(zip(paths, cycles(history, list(paths.values()), mca), strict=True))
    traffic = {header: caveats.Traffic(history, path) for header, path in paths.items()}
    mixed = [header for header in paths if costs[header].cycles and traffic[header].loads_and_stores]
    waiting = dict(zip(mixed, cycles(history, [paths[n] for n in mixed], mca, "-noalias=false"), strict=True))
    for header, path in paths.items():
        row, cost, said = rows[header], costs[header], []
        row.cpu = cpu_of(history)
        if cost.why_not:
            row.detail = f"No estimate: {cost.why_not}."
            continue
        if header in waiting:
            cost, caveat = traffic[header].judged(cost, waiting[header])
            said.append(caveat)
        said.append(caveats.branching(function, row.blocks, path))
        row.cycles, row.bottleneck, row.caveat = cost.cycles, cost.bottleneck, " ".join(filter(None, said))
        listed = ", ".join(f"bb.{n}" for n in path)
        taken = f", along the likeliest path: {listed}" if len(path) < len(row.blocks) else ""
        row.detail = f"llvm-mca's estimate for {row.cpu}{taken}. {row.caveat}".strip()


@memoized
def loops_by(history: History, mca: Path | None) -> list[Loop]:
    if not history or not (found := graph(function := history[-1].after).loops):
        return []
    spilling, copies = spill_code(history), _copies(history)
    contents = _contents(history, copies or (), spilling or ())
    layout = {number: index for index, number in enumerate(contents)}
    rows, paths = {}, {}
    for header in (number for number in layout if number in found):
        blocks = sorted(found[header], key=layout.__getitem__)
        body = [contents[number] for number in blocks]
        rows[header] = row = Loop(
            header=header,
            depth=graph(function).loop_depth[header],
            frequency=round(frequencies(function)[header], 4),
            instructions=sum(block.counts["instruction"] for block in body),
            spills=None if spilling is None else sum(block.counts["spill"] for block in body),
            reloads=None if spilling is None else sum(block.counts["reload"] for block in body),
            copies=None if copies is None else sum(block.counts["copy"] for block in body),
            blocks=tuple(blocks),
            location=_line(body),
            place=Place(len(history) - 1, next(iter(function.span_of[header]), -1)),
        )
        if why_not := _why_no_estimate(body, [n for n in blocks if n in found and n != header]):
            row.detail = f"No estimate: {why_not}."
        else:
            paths[header] = likeliest_path(function, header, found[header])
    _estimate(history, rows, paths, mca)
    return list(rows.values())


def _bytes(history: History, blocks: Collection[int]) -> int | None:
    sizes = block_sizes(history)
    return sum(sizes[n].bytes or 0 for n in blocks) if sizes.keys() >= set(blocks) else None


def loops(history: History) -> list[Loop]:
    """One row for each loop in the final code, with llvm-mca's estimate of its cycles per iteration.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    return [replace(row, bytes=_bytes(history, row.blocks)) for row in loops_by(history, mca_of(history))]
