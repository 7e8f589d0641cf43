"""The instructions of a function as machine-cse met them: those it kept, those it erased and those it made."""

from __future__ import annotations

from dataclasses import dataclass

from mirlab.diffing import Alignment, interleaved
from mirlab.explain.cse.decision import result
from mirlab.mir import Instruction


@dataclass(slots=True, eq=False)
class Node:
    block: int
    index: int
    """Its place among the nodes of its block."""
    instruction: Instruction
    """As the pass found it, or as it left one that it made."""
    position: int
    """In the function before the pass, or after it for one that it made."""
    final: Instruction | None
    """None if the pass erased it."""
    is_new: bool = False

    @property
    def label(self) -> str:
        return result(self.instruction) or self.instruction.opcode


def nodes(pairs: Alignment) -> dict[int, list[Node]] | None:
    """Each block's instructions, old and new. None if the change is not of a kind that machine-cse makes.

    It never moves an instruction or renames its result, so a pair that does is an erased one and its hoisted twin.
    """
    before, after = pairs.before, pairs.after
    if [(b.number, b.successors) for b in before.blocks] != [(b.number, b.successors) for b in after.blocks]:
        return None
    old, new, had = before.instructions, after.instructions, {None, *map(result, before.instructions)}
    blocks: dict[int, list[Node]] = {}
    for block, left, right in zip(before.blocks, before.spans, after.spans, strict=True):
        kept = pairs.in_order(left, right, lambda a, b: result(old[a]) == result(new[b]))
        rows = interleaved(kept, left, right)
        if any(a < 0 and result(new[b]) in had for a, b in rows):
            return None
        blocks[block.number] = [
            Node(block.number, index, new[b], b, new[b], True)
            if a < 0
            else Node(block.number, index, old[a], a, new[b] if b >= 0 else None)
            for index, (a, b) in enumerate(rows)
        ]
    return blocks
