"""What is there: passes, instructions, blocks and vregs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from mirlab.analysis import vregs as analysis
from mirlab.analysis.frequency import frequencies
from mirlab.analysis.graph import graph
from mirlab.explain.costs.sizes import BlockSize, block_sizes
from mirlab.history import History, catalog
from mirlab.mir import Block, MachineFunction
from mirlab.runtime.progress import progress
from mirlab.target.backends import backend_for
from mirlab.target.facts import facts_for


@dataclass(slots=True)
class Pass:
    step: int
    pass_name: str
    run: int
    changed: bool
    instructions: int
    blocks: int
    vregs: int
    added: int
    removed: int
    modified: int
    moved: int
    phase: str
    title: str
    shown: bool


def _vregs_in(block: Block) -> set[str]:
    return {r.name for i in block.instructions for r in i.registers if r.is_virtual}


def passes(history: History) -> Iterator[Pass]:
    """One row for each run of a pass: how it changed the function, and the size it left it at."""
    names: dict[int, set[str]] = {}
    last, sizes = None, (0, 0, 0)
    for step, phase in zip(
        progress(history, len(history), "pass"), catalog.phases([step.name for step in history]), strict=True
    ):
        if step.after is not last:
            # Most blocks outlast many steps.
            last = step.after
            names = {id(b): names[id(b)] if id(b) in names else _vregs_in(b) for b in last.blocks}
            sizes = last.size, len(last.blocks), len(set[str]().union(*names.values()))
        added, removed, modified, moved = step.diff.counts.values() if step.changed else (0, 0, 0, 0)
        counts = *sizes, added, removed, modified, moved
        yield Pass(step.index, step.name, step.run, step.changed, *counts, phase, step.title, step.is_shown)


@dataclass(slots=True)
class InstructionRow:
    position: int
    block: int
    opcode: str
    text: str
    location: str | None


def instructions(function: MachineFunction) -> Iterator[InstructionRow]:
    """One row for each instruction. A history stands for its last state."""
    for position, i in enumerate(function.instructions):
        yield InstructionRow(position, function.block_at(position).number, i.opcode, i.text, i.location)


@dataclass(slots=True)
class BlockRow:
    block: int
    ir_block: str | None
    instructions: int
    predecessors: tuple[int, ...]
    successors: tuple[int, ...]
    loop_depth: int
    live_ins: str
    probabilities: tuple[float | None, ...]
    frequency: float
    bytes: int | None = None
    padding: int | None = None


def blocks(function: MachineFunction) -> Iterator[BlockRow]:
    """One row for each block, in layout order. A history stands for its last state."""
    edges, runs = graph(function), frequencies(function)
    for b in function.blocks:
        around = tuple(edges.predecessors[b.number]), b.successors, edges.loop_depth[b.number]
        flow = b.probabilities, runs[b.number]
        yield BlockRow(b.number, b.ir_block, len(b.instructions), *around, " ".join(b.live_ins), *flow)


def final_blocks(history: History) -> Iterator[BlockRow]:
    """Only the final code has an encoding, and so a size."""
    sizes = block_sizes(history)
    for row in blocks(history[-1].after):
        row.bytes, row.padding = sizes.get(row.block, BlockSize())
        yield row


@dataclass(slots=True)
class Vreg:
    vreg: str
    reg_class: str | None
    bank: str | None
    type: str | None
    defs: int
    uses: int
    size: int | None = None
    members: int | None = None
    defined_by: str | None = None
    position: int | None = None


def vregs(function: MachineFunction) -> Iterator[Vreg]:
    """One row for each vreg in use. A history stands for its state after instruction selection."""
    facts = facts_for(function.target)
    for v in analysis.vregs(function).values():
        row = Vreg(v.name, v.reg_class, v.bank, v.type, len(v.defs), len(v.uses))
        if known := facts.classes.get(v.reg_class or "") if facts else None:
            row.size = known.bits
            row.members = len(known.members) if backend_for(function.target).allocates_registers else None
        if v.defs:
            row.defined_by, row.position = function.instructions[v.defs[0]].opcode, v.defs[0]
        yield row
