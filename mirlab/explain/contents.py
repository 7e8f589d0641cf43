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
    """The index of the step in the history."""
    pass_name: str
    """The pass's name on LLVM's command line, such as `machine-cse`."""
    run: int
    """Which run of that pass this is, counting from 1."""
    changed: bool
    """Whether the step's diff shows any change."""
    instructions: int
    """The number of instructions after the pass. Debug instructions count, and BUNDLE headers do not."""
    blocks: int
    """The number of blocks after the pass."""
    vregs: int
    """The number of different vregs that the instructions mention after the pass."""
    added: int
    """The number of instructions that the pass added."""
    removed: int
    """The number of instructions that the pass removed."""
    modified: int
    """The number of instructions that the pass changed and left in their place."""
    moved: int
    """The number of instructions that left their block or their order, whether or not their operands changed too."""
    phase: str
    """The part of the pipeline that the step belongs to, such as `Machine SSA` or `Register allocation`."""
    title: str
    """The pass's title, as LLVM prints it above a dump."""
    shown: bool
    """Whether the log has a dump on both sides of the pass. If it does not, `changed` and the counts mean nothing."""


def _vregs_in(block: Block) -> set[str]:
    return {r.name for i in block.instructions for r in i.registers if r.is_virtual}


def passes(history: History) -> Iterator[Pass]:
    """One row for each run of a pass, with what it changed and the size of the function after it.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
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
    """The index of the instruction in `function.instructions`."""
    block: int
    """The number of the block that holds the instruction."""
    opcode: str
    """The instruction's opcode, such as `COPY`."""
    text: str
    """The whole instruction, written as MIR."""
    location: str | None
    """The instruction's place in the source, as `file:line:column`. It is missing without line tables."""


def instructions(function: MachineFunction) -> Iterator[InstructionRow]:
    """One row for each instruction of a function, in layout order.

    Args:
        function: A function, or a step, which stands for the function after it. A history stands for its last state. A
            `Module` or a `Trace` covers all of its functions.
    """
    for position, i in enumerate(function.instructions):
        yield InstructionRow(position, function.block_at(position).number, i.opcode, i.text, i.location)


@dataclass(slots=True)
class BlockRow:
    block: int
    """The block's number, such as 2 for `bb.2`."""
    ir_block: str | None
    """The IR block that this block came from. It is missing if the MIR names none."""
    instructions: int
    """The number of instructions in the block, including debug instructions and BUNDLE headers."""
    predecessors: tuple[int, ...]
    """The numbers of the blocks that lead to this one."""
    successors: tuple[int, ...]
    """The numbers of the blocks that this one leads to."""
    loop_depth: int
    """The number of natural loops that hold the block."""
    live_ins: str
    """The physical registers that the MIR lists as live into the block, separated by spaces."""
    probabilities: tuple[float | None, ...]
    """The probability of each successor, from 0 to 1. An entry is `None` where the MIR gives none, as at `-O0`."""
    frequency: float
    """How often the block runs in one call of the function, as mirlab computes it from the probabilities."""
    bytes: int | None = None
    """The block's size in the object file, without `padding`. It is missing for a log, for any code but the final code,
    and where the size cannot be told."""
    padding: int | None = None
    """The number of bytes before the block that align it. It is missing wherever `bytes` is."""


def blocks(function: MachineFunction) -> Iterator[BlockRow]:
    """One row for each block of a function, in layout order.

    Args:
        function: A function, or a step, which stands for the function after it. A history stands for its last state. A
            `Module` or a `Trace` covers all of its functions.
    """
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
    """The vreg's name, such as `%3`."""
    reg_class: str | None
    """The vreg's register class. It is missing for a generic vreg, which has none yet."""
    bank: str | None
    """The vreg's register bank under GlobalISel. It is missing before a bank is chosen, and once the vreg has a class."""
    type: str | None
    """The vreg's type under GlobalISel, such as `s32`. It is missing if the vreg has none."""
    defs: int
    """The number of operands that define the vreg."""
    uses: int
    """The number of operands that use the vreg, not counting those of debug instructions."""
    size: int | None = None
    """The size in bits of a register of the vreg's class. It is missing if the target facts lack the class."""
    members: int | None = None
    """The number of registers in the vreg's class. It is missing if the target facts lack the class, or if the target
    allocates no registers."""
    defined_by: str | None = None
    """The opcode of the vreg's first definition in layout order. It is missing if nothing defines the vreg."""
    position: int | None = None
    """The index of that definition in `function.instructions`."""


def vregs(function: MachineFunction) -> Iterator[Vreg]:
    """One row for each vreg that an instruction of the function mentions.

    Args:
        function: A function, or a step, which stands for the function after it. A history stands for its state after
            `finalize-isel`, or else after its first step. A `Module` or a `Trace` covers all of its functions.
    """
    facts = facts_for(function.target)
    for v in analysis.vregs(function).values():
        row = Vreg(v.name, v.reg_class, v.bank, v.type, len(v.defs), len(v.uses))
        if known := facts.classes.get(v.reg_class or "") if facts else None:
            row.size = known.bits
            row.members = len(known.members) if backend_for(function.target).allocates_registers else None
        if v.defs:
            row.defined_by, row.position = function.instructions[v.defs[0]].opcode, v.defs[0]
        yield row
