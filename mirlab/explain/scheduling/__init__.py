"""What the machine scheduler placed where, and why, read from the text that it prints under `-debug`.

`reading.py` reads the text, `tying.py` finds its instructions in the step's dumps, and `wording.py` has the sentences.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mirlab.analysis.pressure import main_sets, pressure
from mirlab.analysis.registers import why_no_registers
from mirlab.explain.allocation.budget import budget
from mirlab.explain.decisions.patterns import UNEXPLAINED
from mirlab.explain.scheduling.reading import EXIT, Attempt, Edge, Pick
from mirlab.explain.scheduling.tying import Region, scheduled
from mirlab.explain.scheduling.wording import HEURISTICS, brief, edge_sentence, shared_register
from mirlab.history import History, Step
from mirlab.history.tracking import INFERRED, OBSERVED
from mirlab.mir import Instruction, counted
from mirlab.target.facts import facts_for


def _instruction(step: Step, attempt: Attempt, node: int) -> Instruction | None:
    if node in attempt.before:
        return step.before.instructions[attempt.before[node]]
    return step.after.instructions[attempt.after[node]] if node in attempt.after else None


def text_of(step: Step, attempt: Attempt, node: int) -> str | None:
    """As a dump has it, or else as the scheduler printed it. None for the end of a block."""
    if instruction := _instruction(step, attempt, node):
        return instruction.text
    return attempt.boundary if node == EXIT else attempt.nodes[node].text


@dataclass(slots=True)
class Placement:
    pass_name: str
    """The scheduler's pass, such as `machine-scheduler`."""
    step: int
    """The index of that pass in the history."""
    block: int | None
    """The number of the block that holds the region. It is missing if it is unknown."""
    reason: str
    """LLVM's word for the heuristic that chose the instruction, such as `ONLY1` or `REG-CRIT`. It is `reverted` if the
    target restored the old order, and `no-reason` if LLVM's text names no heuristic."""
    detail: str
    """Sentences that explain the heuristic, and say what the instruction waits for."""
    evidence: str
    """`observed` if LLVM names the heuristic, `inferred` for an `ONLY1` that is read from the length of the queue, and
    otherwise `unexplained`."""
    said: str
    """The lines of LLVM's debug text that announce the choice. It is empty if there are none."""
    region: int | None = None
    """The number of the scheduling region. The regions of a step are numbered from 0 in layout order."""
    node: int | None = None
    """The instruction's number in its region, which LLVM prints as `SU(n)`. A bundle is one node."""
    instruction: str | None = None
    """The instruction that was placed."""
    position_before: int | None = None
    """The index of the instruction in `step.before.instructions`. It is missing if it was not found there."""
    position_after: int | None = None
    """The index of the instruction in `step.after.instructions`. It is missing if it was not found there."""
    turn: int | None = None
    """The number of instructions that the scheduler had already placed in this region. It is missing if the schedule
    was reverted."""
    end: str | None = None
    """The end of the region from which the instruction was placed, `top` or `bottom`. It is missing if the schedule was
    reverted, or if LLVM does not say."""
    candidates: int | None = None
    """The number of instructions that were available at that end, including this one. It is missing in the same cases."""
    latency: int | None = None
    """The instruction's own latency, in cycles."""
    depth: int | None = None
    """The length in cycles of the longest chain of dependences above the instruction."""
    height: int | None = None
    """The length in cycles of the longest chain of dependences below the instruction."""
    critical: bool | None = None
    """Whether the instruction is on the region's critical path. Of several equally long paths, one is marked."""
    held_by: str | None = None
    """The instruction that holds this one back the longest, by an edge that the scheduler must obey. It is missing if
    there is no such edge."""
    held_kind: str | None = None
    """The kind of that edge, such as `data` or `memory`. It is missing wherever `held_by` is."""


def _why(attempt: Attempt, pick: Pick | None) -> tuple[str, str, str]:
    """The reason, its sentence and its evidence."""
    if attempt.is_reverted:
        return "reverted", "The target threw the new schedule away and restored the old order.", OBSERVED
    if not pick or not pick.word:
        return "no-reason", "mirlab found no heuristic for this pick in LLVM's text.", UNEXPLAINED
    if pick.word not in HEURISTICS:
        return pick.word, "mirlab has no description of this heuristic.", OBSERVED
    return pick.word, HEURISTICS[pick.word], INFERRED if pick.is_inferred else OBSERVED


def _holding(attempt: Attempt, node: int, ranks: dict[int, int]) -> Edge | None:
    """The required edge that allows it the latest cycle. Among equals, that from the nearest instruction."""
    edges = (edge for edge in attempt.into.get(node, ()) if edge.is_required)
    return max(edges, key=lambda e: (attempt.arrival(e), ranks[e.source], e.kind == "data"), default=None)


def _placements(step: Step, region: Region) -> Iterator[Placement]:
    attempt = region.decisive
    ranks = {node: rank for rank, node in enumerate(attempt.order)}
    critical = {node for edge in attempt.critical_path for node in (edge.source, edge.target)}
    for node in attempt.order:
        pick, held = attempt.picks.get(node), _holding(attempt, node, ranks)
        reason, detail, evidence = _why(attempt, pick)
        row = Placement(step.name, step.index, attempt.block, reason, detail, evidence, "")
        row.region, row.node, row.instruction = region.number, node, text_of(step, attempt, node)
        row.position_before, row.position_after = attempt.before.get(node), attempt.after.get(node)
        _, row.latency, row.depth, row.height = attempt.nodes[node]
        row.critical = node in critical
        if pick and not attempt.is_reverted:
            row.turn, row.end, row.candidates, row.said = pick.turn, pick.end, pick.ready, pick.said
            if pick.pending:
                row.detail += f" {counted(pick.pending, 'other')} had to wait for a latency or a busy unit."
            if node in attempt.moved_copies:
                row.detail += (
                    " Later it was moved next to the other end of its physical register's live range."
                )
        if held:
            row.held_by, row.held_kind = text_of(step, attempt, held.source), held.kind
            wait = f"{held.kind}, {counted(held.latency, 'cycle')}"
            row.detail += f" It waits for `{brief(row.held_by or '')}` ({wait})."
        for side, position in (("before", row.position_before), ("after", row.position_after)):
            if position is None:
                row.detail += f" mirlab did not find it in this block of the dump {side} the pass."
        if None in (row.position_before, row.position_after) and attempt.stage:
            row.detail += (
                " AMDGPU's rematerialization stage can move an instruction to another block, and back."
            )
        yield row


def schedule(subject: History | Step) -> Iterator[Placement]:
    """One row for each instruction that a machine scheduler placed: where, by which heuristic, and what it waits for.

    The rows of a region are in its new order. They are read from `Step.debug`, so they need an LLVM with assertions. A
    step or a block that mirlab cannot account for gets a row with no `region`, whose `reason` is `left-out`,
    `unrecognized` or `unaccounted`.

    Args:
        subject: A history, one step of a machine scheduler, or a `Trace` to cover all of its functions.

    Raises:
        MirlabError: If there is no source of reasons, or if the step is not a scheduler's.

    Examples:
        >>> tables.schedule(history["machine-scheduler"])
    """
    for step, regions, gaps in scheduled(subject):
        for region in regions:
            yield from _placements(step, region)
        for gap in gaps:
            yield Placement(step.name, step.index, gap.block, gap.reason, gap.detail, UNEXPLAINED, gap.said)


@dataclass(slots=True)
class Dependence:
    pass_name: str
    """The scheduler's pass, such as `machine-scheduler`."""
    step: int
    """The index of that pass in the history."""
    block: int | None
    """The number of the block that holds the region. It is missing if it is unknown."""
    kind: str
    """The kind of edge: `data`, `anti`, `output`, `memory`, `barrier` or `artificial`, or else `weak` or `cluster`,
    which the scheduler need not obey."""
    detail: str
    """A sentence that says why `target` waits for `source`."""
    region: int | None = None
    """The number of the scheduling region. The regions of a step are numbered from 0 in layout order."""
    source: str | None = None
    """The instruction that comes first."""
    target: str | None = None
    """The instruction that waits, which may be the one that ends the region. It is missing for the end of the block."""
    latency: int | None = None
    """The number of cycles that `target` should wait after `source`."""
    register: str | None = None
    """The register behind a `data`, `anti` or `output` edge. For the last two, it is missing unless there is just one
    register that both instructions spell alike."""
    required: bool | None = None
    """Whether the order after the pass must obey the edge."""
    critical: bool | None = None
    """Whether the edge is on the region's critical path. Of several equally long paths, one is marked."""
    source_before: int | None = None
    """The index of `source` in `step.before.instructions`. It is missing if it was not found there."""
    target_before: int | None = None
    """The index of `target` in `step.before.instructions`. It is missing if it was not found there."""
    source_after: int | None = None
    """The index of `source` in `step.after.instructions`. It is missing if it was not found there."""
    target_after: int | None = None
    """The index of `target` in `step.after.instructions`. It is missing if it was not found there."""


def _dependences(step: Step, region: Region) -> Iterator[Dependence]:
    attempt = region.decisive
    critical = set(attempt.critical_path)
    for edge in attempt.edges:
        ends = edge.source, edge.target
        source, target = (text_of(step, attempt, node) for node in ends)
        register = shared_register(edge, *(_instruction(step, attempt, node) for node in ends))
        detail = edge_sentence(edge, source or "", target, register, leaves=edge.target == EXIT)
        # The order that a revert restores was made without these edges.
        is_void = attempt.is_reverted and edge.kind == "artificial"
        if is_void:
            detail += " The schedule that obeyed it was reverted."
        yield Dependence(
            *(step.name, step.index, attempt.block, edge.kind, detail, region.number),
            *(source, target, edge.latency, register, edge.is_required and not is_void, edge in critical),
            *(positions.get(node) for positions in (attempt.before, attempt.after) for node in ends),
        )


def dependences(subject: History | Step) -> Iterator[Dependence]:
    """One row for each edge of a machine scheduler's graph: `target` waits for `source`, and `detail` says why.

    The rows are read from `Step.debug`, so they need an LLVM with assertions. A step or a block that mirlab cannot
    account for gets a row with no `region`, whose `kind` is `left-out`, `unrecognized` or `unaccounted`.

    Args:
        subject: A history, one step of a machine scheduler, or a `Trace` to cover all of its functions.

    Raises:
        MirlabError: If there is no source of reasons, or if the step is not a scheduler's.

    Examples:
        >>> tables.dependences(history["machine-scheduler"]).query("kind == 'memory'")
    """
    for step, regions, gaps in scheduled(subject):
        for region in regions:
            yield from _dependences(step, region)
        for gap in gaps:
            yield Dependence(step.name, step.index, gap.block, gap.reason, gap.detail)


@dataclass(slots=True)
class RegionRow:
    pass_name: str
    """The scheduler's pass, such as `machine-scheduler`."""
    step: int
    """The index of that pass in the history."""
    block: int | None
    """The number of the block that holds the region. It is missing if it is unknown."""
    region: int | None = None
    """The number of the scheduling region. The regions of a step are numbered from 0 in layout order."""
    instructions: int | None = None
    """The number of instructions in the region. A bundle counts as one."""
    reordered: bool | None = None
    """Whether the pass changed the order of the region's instructions."""
    critical_path: int | None = None
    """The length in cycles of the region's longest chain of dependences."""
    pressure_set: str | None = None
    """The pressure set that the next three columns describe. All four are missing if the target has no facts, or if no
    register is live."""
    pressure_before: int | None = None
    """The highest pressure within the region before the pass, in registers."""
    pressure_after: int | None = None
    """The highest pressure within the region after the pass, in registers."""
    limit: int | None = None
    """The number of registers that the pressure set has available."""
    stages: Sequence[str] = ()
    """On AMDGPU, each stage that scheduled the region, and whether its result was `kept` or `reverted`. On other
    targets the list is empty."""
    detail: str = ""
    """Why mirlab could not account for a step or a block. It is empty in the row of a region."""


_Pressures = dict[str, tuple[Sequence[int], Sequence[int], int]]
"""By pressure set: the pressure at each position before and after a step, and the limit."""


def _pressures(step: Step) -> _Pressures:
    target = step.after.target
    if not facts_for(target) or why_no_registers(target):
        return {}
    file = budget(step.history if isinstance(step.history, History) else None, step.after)
    before, after = pressure(step.before, file), pressure(step.after, file)
    names = [*main_sets(step.after, file), *main_sets(step.before, file)]
    return {
        n: (before[n].values, after[n].values, after[n].limit) for n in names if n in before and n in after
    }


def _peak(values: Sequence[int], positions: dict[int, int]) -> int | None:
    own = [at for node, at in positions.items() if node != EXIT]
    return max(values[min(own) : max(own) + 1], default=0) if own else None


def _region_rows(step: Step, region: Region, pressures: _Pressures) -> Iterator[RegionRow]:
    attempt, first, last = region.decisive, region.attempts[0], region.attempts[-1]
    old = [attempt.before[node] for node in attempt.order if node in attempt.before]
    stages = tuple(
        f"{each.stage}: {'reverted' if each.is_reverted else 'kept'}"
        for each in region.attempts
        if each.stage
    )
    for name in pressures or [""]:
        row = RegionRow(
            step.name, step.index, attempt.block, region.number, len(attempt.nodes), stages=stages
        )
        row.reordered, row.critical_path = old != sorted(old), attempt.cycles
        if name:
            row.pressure_set, (before, after, row.limit) = name, pressures[name]
            row.pressure_before, row.pressure_after = _peak(before, first.before), _peak(after, last.after)
        yield row


def schedule_regions(subject: History | Step) -> Iterator[RegionRow]:
    """One row for each scheduling region and pressure set: its critical path, and its peak pressure before and after.

    The pressure is counted as in `tables.pressure`, and is not the scheduler's own estimate. The regions are read from
    `Step.debug`, so they need an LLVM with assertions. A step or a block that mirlab cannot account for gets a row with
    no `region`.

    Args:
        subject: A history, one step of a machine scheduler, or a `Trace` to cover all of its functions.

    Raises:
        MirlabError: If there is no source of reasons, or if the step is not a scheduler's.

    Examples:
        >>> tables.schedule_regions(history).query("pressure_after > limit")
    """
    for step, regions, gaps in scheduled(subject):
        pressures = _pressures(step) if regions else {}
        for region in regions:
            yield from _region_rows(step, region, pressures)
        for gap in gaps:
            yield RegionRow(step.name, step.index, gap.block, detail=gap.detail)
