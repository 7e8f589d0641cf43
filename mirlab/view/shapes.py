"""Which snapshots share a layout of their CFG."""

from __future__ import annotations

from typing import Any

from mirlab.history import Step
from mirlab.mir import Block, MachineFunction
from mirlab.target.backends import backend_for
from mirlab.view import layout
from mirlab.view.tokens import DEBUG, LIVENESS, MEMORY

PLAIN, ROOMY, FOLDED = ROOMS = range(3)
"""What a block's box has room for: its code, flags and memory operands too, or only its header."""


class Shapes:
    """Snapshots grouped into runs with the same graph. A run shares one layout, so its blocks hold still."""

    def __init__(self) -> None:
        self.runs: list[list[tuple[MachineFunction, list[int]]]] = []
        """Each member, and for each of its blocks the index of that block in the run's first member."""

    def add(self, function: MachineFunction, step: Step | None) -> tuple[int, list[int]]:
        slots = self._carried(function, step) if step and self.runs else None
        if slots is None:
            slots = list(range(len(function.blocks)))
            self.runs.append([])
        self.runs[-1].append((function, slots))
        return len(self.runs) - 1, slots

    def _carried(self, function: MachineFunction, step: Step) -> list[int] | None:
        last, slots = self.runs[-1][-1]
        pairs = step.alignment
        if last is not step.before or not len(last.blocks) == len(function.blocks) == len(pairs.blocks):
            return None
        if any("successors" in pairs.header_changes(pair) for pair in pairs.block_pairs()):
            return None
        return [slots[a] for a in sorted(pairs.blocks, key=pairs.blocks.__getitem__)]

    def layout(self, run: int, room: int) -> dict[str, Any]:
        hidden = "" if room == ROOMY else LIVENESS + MEMORY + DEBUG
        first = self.runs[run][0][0]
        conditions = backend_for(first.target).conditions
        sizes = dict.fromkeys(range(len(first.blocks)), (0, 0))
        members = {
            id(b): (b, slot)
            for each, slots in self.runs[run]
            for b, slot in zip(each.blocks, slots, strict=True)
        }
        for block, slot in members.values():
            drawn = Block(block.number, name=block.name) if room == FOLDED else block
            columns, lines = layout.box_size(drawn, hidden, conditions)
            sizes[slot] = max(sizes[slot][0], columns), max(sizes[slot][1], lines)
        placed = layout.lay_out(first, sizes)
        return {"width": placed.width, "height": placed.height, "boxes": placed.boxes, "edges": placed.edges}
