"""From the nodes of the scheduler's graphs to positions in the dumps before and after its step.

A region is a run of instructions, so it is found as a whole, and equal instructions are told apart by their order.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from mirlab.diffing import grouped
from mirlab.errors import MirlabError
from mirlab.explain.decisions.locating import plain
from mirlab.explain.scheduling.reading import EXIT, Attempt, Unread, read
from mirlab.history import History, Step
from mirlab.history.debug import debug_text
from mirlab.mir import MachineFunction

SCHEDULERS = ("machine-scheduler", "postmisched")
LIST_SCHEDULER = "post-RA-sched"
_END_OF_BLOCK = ""


@dataclass(frozen=True)
class Region:
    number: int
    attempts: list[Attempt]

    @property
    def decisive(self) -> Attempt:
        """The last attempt that was kept, or the last of all if each was reverted."""
        return next((each for each in reversed(self.attempts) if not each.is_reverted), self.attempts[-1])


class Gap(NamedTuple):
    """Something that the tables cannot tell."""

    reason: str
    detail: str
    block: int | None = None
    said: str = ""


class Scheduled(NamedTuple):
    step: Step
    regions: list[Region]
    gaps: list[Gap]


def _key(text: str) -> str:
    return plain(text).partition(" :: ")[0].rstrip(", ")


def _keys(attempt: Attempt, order: Sequence[int]) -> list[str]:
    return [_key(attempt.nodes[node].text) for node in order]


class _Block:
    """The instructions of a block that can be nodes."""

    def __init__(self, function: MachineFunction, number: int) -> None:
        self.code = code = function.instructions
        self.span = function.span_of.get(number, range(0))
        self.positions = [
            at
            for at in self.span
            if not (code[at].is_debug or code[at].in_bundle or code[at].opcode == "PSEUDO_PROBE")
        ]
        self.keys = [*(_key(code[at].text) for at in self.positions), _END_OF_BLOCK]
        self.indices = grouped(range(len(self.keys)), self.keys.__getitem__)

    def starts(self, keys: list[str]) -> list[int]:
        """Where a region with these instructions, the last of them its boundary, may start."""
        found = [at for at in self.indices.get(keys[0], ()) if self.keys[at : at + len(keys)] == keys]
        return [at for at in found if len(keys) > 2 or not self._is_alone(at)] or found

    def _is_alone(self, index: int) -> bool:
        """Most targets skip a region of one instruction, unless it has a debug instruction too."""
        position, stop = self.positions[index], [*self.positions, self.span.stop][index + 1]
        above = self.positions[index - 1] + 1 if index else self.span.start
        return all(self.code[at].in_bundle for at in range(above, stop) if at != position)


_Wanted = tuple[Attempt, list[int], dict[int, int]]
"""An attempt, its nodes in the order of a dump, and where to put their positions."""


def _runs(block: _Block, wanted: Sequence[_Wanted]) -> list[int | None]:
    """The start of each region, given from the top down."""
    found: list[int | None] = []
    free = 0
    for attempt, order, _ in wanted:
        keys = [*_keys(attempt, order), _key(attempt.boundary or _END_OF_BLOCK)]
        found.append(start := next((at for at in block.starts(keys) if at >= free), None))
        free = free if start is None else start + len(keys)
    return found


def _tie_block(block: _Block, wanted: list[_Wanted]) -> None:
    """`wanted` is in the likelier order, but a strategy may take a block's regions from either end."""
    starts = _runs(block, wanted)
    if None in starts and (others := _runs(block, wanted[::-1])[::-1]).count(None) < starts.count(None):
        starts = others
    for (attempt, order, positions), start in zip(wanted, starts, strict=True):
        if start is not None:
            positions.update(zip([*order, EXIT], block.positions[start:], strict=False))
            continue
        # AMDGPU may sink an instruction out of a region or into it, and not schedule it again.
        keys = [*_keys(attempt, order), _key(attempt.boundary or _END_OF_BLOCK)]
        counts = Counter(keys)
        for node, key in zip([*order, EXIT], keys, strict=True):
            if key and counts[key] == 1 == len(block.indices.get(key, ())):
                positions[node] = block.positions[block.indices[key][0]]


def _tie(function: MachineFunction, wanted: list[_Wanted]) -> None:
    for indices in grouped(range(len(wanted)), lambda at: wanted[at][0].block).values():
        _tie_block(_Block(function, wanted[indices[0]][0].block), [wanted[at] for at in indices])


def _same_nodes(earlier: Attempt, later: Attempt) -> list[tuple[int, int]]:
    """A later attempt numbers the nodes in the order that the one before it left."""
    order = earlier.order
    old, new = _keys(earlier, order), _keys(later, range(len(later.nodes)))
    runs = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    return [(EXIT, EXIT), *((order[a + at], b + at) for a, b, size in runs for at in range(size))]


def _regions(step: Step, attempts: list[Attempt], *, is_top_down: bool) -> list[Region]:
    by_region: dict[Hashable, list[Attempt]] = {}
    for each in attempts:
        by_region.setdefault(each if each.region is None else each.region, []).append(each)
    tries = list(by_region.values()) if is_top_down else list(by_region.values())[::-1]
    _tie(step.before, [(first, list(range(len(first.nodes))), first.before) for first, *_ in tries])
    _tie(step.after, [(last, last.order, last.after) for *_, last in tries])
    for own in tries:
        links = [(a, b, _same_nodes(a, b)) for a, b in pairwise(own)]
        for earlier, later, pairs in links:
            later.before.update((new, earlier.before[old]) for old, new in pairs if old in earlier.before)
        for earlier, later, pairs in reversed(links):
            earlier.after.update((old, later.after[new]) for old, new in pairs if new in later.after)
    tries.sort(key=lambda own: min(own[0].before.values(), default=len(step.before.instructions)))
    return [Region(number, own) for number, own in enumerate(tries)]


def _unaccounted(step: Step, regions: list[Region]) -> list[int]:
    """The blocks whose code changed outside what was tied to both dumps."""
    tied = [
        (each.before[node], each.after[node])
        for each in (region.decisive for region in regions)
        for node in each.before.keys() & each.after.keys()
    ]
    sides = (step.before, {old for old, _ in tied}), (step.after, {new for _, new in tied})

    def rest(function: MachineFunction, known: set[int], number: int) -> list[str]:
        block = _Block(function, number)
        return [key for at, key in zip(block.positions, block.keys, strict=False) if at not in known]

    return [n for n in step.before.span_of if rest(*sides[0], n) != rest(*sides[1], n)]


def _of_step(step: Step) -> Scheduled:
    if step.name == LIST_SCHEDULER:
        detail = f"{step.label} is LLVM's older list scheduler, whose text mirlab does not read. It is in `step.debug`."
        return Scheduled(step, [], [Gap("unrecognized", detail)] if step.changed else [])
    debug = debug_text(step)
    if not debug.has_source:
        raise MirlabError(debug.note)
    if debug.text is None:
        return Scheduled(step, [], [Gap("left-out", debug.note)])
    parts = read(debug.text)
    attempts = [each for each in parts if isinstance(each, Attempt)]
    # Only SystemZ's strategy, which announces each block, is known to take regions from the top.
    regions = _regions(step, attempts, is_top_down="** Entering %bb." in debug.text)
    unread = "mirlab cannot read what the scheduler printed for a region. The text is in `step.debug`."
    gaps = [Gap("unrecognized", unread, *each) for each in parts if isinstance(each, Unread)]
    changed = (
        "The pass changed bb.{} in a way that the schedules in its text do not account for. See `step.diff`."
    )
    told = {gap.block for gap in gaps}
    gaps += [Gap("unaccounted", changed.format(n), n) for n in _unaccounted(step, regions) if n not in told]
    return Scheduled(step, regions, gaps)


def scheduled(subject: History | Step) -> list[Scheduled]:
    """What each run of a scheduler did."""
    names = (*SCHEDULERS, LIST_SCHEDULER)
    if isinstance(subject, History):
        return [_of_step(step) for step in subject if step.name in names]
    if subject.name not in names:
        raise MirlabError(
            f"{subject.label} is not a machine scheduler. Give the history, or its step {' or '.join(SCHEDULERS)}."
        )
    return [_of_step(subject)]
