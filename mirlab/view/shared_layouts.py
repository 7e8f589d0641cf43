"""Which snapshots share a layout of their CFG."""

from __future__ import annotations

from typing import Any

from mirlab.history import Step
from mirlab.mir import Block, MachineFunction
from mirlab.target.backends import backend_for
from mirlab.view import layout
from mirlab.view.tokens import DEBUG, LIVENESS, MEMORY

PLAIN, WITH_DETAILS, FOLDED = BOX_SIZES = range(3)
"""What a block's box has room for: its code, flags and memory operands too, or only its header."""


class SharedLayouts:
    """Consecutive snapshots with the same graph form a group, which shares one layout, so its blocks hold still."""

    def __init__(self) -> None:
        self.groups: list[list[tuple[MachineFunction, list[int]]]] = []
        """Each member, and for each of its blocks the index of that block in the group's first member."""

    def add(self, function: MachineFunction, step: Step | None) -> tuple[int, list[int]]:
        boxes = self._boxes_in_last_group(function, step) if step and self.groups else None
        if boxes is None:
            boxes = list(range(len(function.blocks)))
            self.groups.append([])
        self.groups[-1].append((function, boxes))
        return len(self.groups) - 1, boxes

    def _boxes_in_last_group(self, function: MachineFunction, step: Step) -> list[int] | None:
        last, boxes = self.groups[-1][-1]
        pairs = step.alignment
        if last is not step.before or not len(last.blocks) == len(function.blocks) == len(pairs.blocks):
            return None
        if any("successors" in pairs.header_changes(pair) for pair in pairs.block_pairs()):
            return None
        return [boxes[a] for a in sorted(pairs.blocks, key=pairs.blocks.__getitem__)]

    def layout(self, group: int, size: int) -> dict[str, Any]:
        hidden = "" if size == WITH_DETAILS else LIVENESS + MEMORY + DEBUG
        first = self.groups[group][0][0]
        conditions = backend_for(first.target).conditions
        sizes = dict.fromkeys(range(len(first.blocks)), (0, 0))
        members = {
            id(b): (b, box)
            for each, boxes in self.groups[group]
            for b, box in zip(each.blocks, boxes, strict=True)
        }
        for block, box in members.values():
            drawn = Block(block.number, name=block.name) if size == FOLDED else block
            columns, lines = layout.box_size(drawn, hidden, conditions)
            sizes[box] = max(sizes[box][0], columns), max(sizes[box][1], lines)
        return layout.lay_out(first, sizes)._asdict()
