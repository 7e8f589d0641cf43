"""What is there: passes, instructions, blocks and vregs."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from mirlab.analysis import vregs as analysis
from mirlab.analysis.graph import graph
from mirlab.history import catalog
from mirlab.history.history import History, Step
from mirlab.mir.model import Block, MachineFunction
from mirlab.tables.frames import (
    BOOL,
    INT,
    OBJECT,
    OPTIONAL_INT,
    TEXT,
    Functions,
    Histories,
    Rows,
    of_functions,
    of_histories,
)
from mirlab.target.facts import facts_for

_CHANGES = ("added", "removed", "modified", "moved")


def _sizes(history: History) -> Iterator[tuple[int, int, int]]:
    """The instructions, blocks and vregs after each step. Most blocks outlast many steps."""
    names: dict[int, set[str]] = {}
    last, sizes = None, (0, 0, 0)
    for step in history:
        if step.after is not last:
            last = step.after
            names = {id(b): names[id(b)] if id(b) in names else _vregs_in(b) for b in last.blocks}
            sizes = len(last.instructions), len(last.blocks), len(set[str]().union(*names.values()))
        yield sizes


def _vregs_in(block: Block) -> set[str]:
    return {r.name for i in block.instructions for r in i.registers if r.is_virtual}


def passes(history: Histories) -> pd.DataFrame:
    """One row for each run of a pass: how it changed the function, and the size it left it at."""

    def rows(history: History) -> Rows:
        phases = catalog.phases([s.name for s in history])
        for step, phase, sizes in zip(history, phases, _sizes(history), strict=True):
            counts = [step.diff._counts[c] for c in _CHANGES] if step.changed else [0] * len(_CHANGES)
            yield step.index, step.name, step.run, step.changed, *sizes, *counts, phase, step.title

    columns = {"step": INT, "pass_name": TEXT, "run": INT, "changed": BOOL}
    columns |= dict.fromkeys(("instructions", "blocks", "vregs", *_CHANGES), INT) | {
        "phase": TEXT,
        "title": TEXT,
    }
    return of_histories(history, columns, rows)


def instructions(function: Functions) -> pd.DataFrame:
    """One row for each instruction. A history stands for its last state."""

    def rows(function: MachineFunction) -> Rows:
        for position, i in enumerate(function.instructions):
            yield position, function.block_at(position).number, i.opcode, i.text, i.location

    columns = {"position": INT, "block": INT, "opcode": TEXT, "text": TEXT, "location": TEXT}
    return of_functions(function, columns, rows)


def blocks(function: Functions) -> pd.DataFrame:
    """One row for each block, in layout order. A history stands for its last state."""

    def rows(function: MachineFunction) -> Rows:
        edges = graph(function)
        for b in function.blocks:
            around = list(edges.predecessors[b.number]), list(b.successors), edges.loop_depth[b.number]
            yield b.number, b.ir_block, len(b.instructions), *around, " ".join(b.live_ins)

    columns = {
        "block": INT,
        "ir_block": TEXT,
        "instructions": INT,
        "predecessors": OBJECT,
        "successors": OBJECT,
    }
    return of_functions(function, columns | {"loop_depth": INT, "live_ins": TEXT}, rows)


def _selected(history: History) -> Step:
    return next((step for step in history if step.name == "finalize-isel"), history[0])


def vregs(function: Functions) -> pd.DataFrame:
    """One row for each vreg in use. A history stands for its state after instruction selection."""

    def rows(function: MachineFunction) -> Rows:
        facts = facts_for(function.target)
        for v in analysis.vregs(function).values():
            known = facts.classes.get(v.reg_class or "") if facts else None
            sizes = (known.bits, len(known.members)) if known else (None, None)
            position = v.defs[0] if v.defs else None
            opcode = None if position is None else function.instructions[position].opcode
            yield v.name, v.reg_class, v.bank, v.type, len(v.defs), len(v.uses), *sizes, opcode, position

    columns = {"vreg": TEXT, "reg_class": TEXT, "bank": TEXT, "type": TEXT, "defs": INT, "uses": INT}
    columns |= {"size": OPTIONAL_INT, "members": OPTIONAL_INT, "defined_by": TEXT, "position": OPTIONAL_INT}
    return of_functions(function, columns, rows, _selected)
