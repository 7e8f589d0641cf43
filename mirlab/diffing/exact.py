"""Aligning across the rewriter or the fast allocator, where nothing has to be guessed.

They keep every instruction and its order, except for the copies that they make pointless. So all but the copies pair
off, and addresses pair the copies too.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from mirlab.diffing.alignment import Alignment
from mirlab.mir import Instruction, MachineFunction


def align_rewritten(
    before: MachineFunction, after: MachineFunction, spills: Container[int]
) -> tuple[Alignment, set[int]]:
    """And the blocks in which the copies were paired too. A block that changed in any other way is left out."""
    was, now = before.instructions, after.instructions
    places = {block.number: index for index, block in enumerate(after.blocks)}
    blocks, pairs, complete = {}, {}, set()
    for index, block in enumerate(before.blocks):
        if block.number not in places:
            continue
        old = [a for a in before.spans[index] if not was[a].is_debug]
        new = [b for b in after.spans[places[block.number]] if not now[b].is_debug and b not in spills]
        if (found := _by_address(was, now, old, new)) is not None:
            complete.add(index)
        else:
            left = [a for a in old if was[a].opcode not in ("COPY", "KILL")]
            right = [b for b in new if now[b].opcode not in ("COPY", "KILL")]
            if [was[a].opcode for a in left] != [now[b].opcode for b in right]:
                continue
            found = dict(zip(left, right, strict=True))
        blocks[index] = places[block.number]
        pairs.update(found)
    return Alignment(before, after, blocks, [pairs.get(a, -1) for a in range(len(was))]), complete


def _by_address(
    was: Sequence[Instruction], now: Sequence[Instruction], old: list[int], new: list[int]
) -> dict[int, int] | None:
    found = {now[b].address: b for b in new}
    if None in found or any(was[a].address is None for a in old):
        return None
    pairs = {a: found[was[a].address] for a in old if was[a].address in found}
    kept = all(now[b].opcode in (was[a].opcode, "KILL") for a, b in pairs.items())
    return pairs if kept and all(a in pairs or was[a].is_copy for a in old) else None
