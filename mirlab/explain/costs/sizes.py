"""The bytes that the final code takes in the object file, by line of assembly and by block."""

from __future__ import annotations

from bisect import bisect_right
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from mirlab.capture.machine_code import Piece
from mirlab.explain.emitted import block_starts, is_emitted
from mirlab.history import History
from mirlab.runtime.memo import memoized
from mirlab.runtime.parallel import Task
from mirlab.target.facts import facts_for


class BlockSize(NamedTuple):
    bytes: int | None = None
    padding: int | None = None
    """What aligns the block, and lies before it."""


@memoized
def line_sizes(history: History) -> list[tuple[Piece, int]]:
    """For `history.assembly`. Empty where they cannot be told."""
    if not history.origin or history.failure:
        return []
    # The assembly and the object file may each take a compile of the whole module.
    with Task(partial(history.origin.ask, "size")) as sizing:
        text = history.assembly
        sizing.result()
    return (text and history.origin.ask("line_sizes", text)) or []


def _size_of(pieces: list[tuple[Piece, int]]) -> BlockSize:
    padding = sum(size for piece, size in pieces if piece.is_padding)
    return BlockSize(sum(size for _, size in pieces) - padding, padding)


def _by_label(
    pieces: list[tuple[Piece, int]], starts: dict[int, int], entry: int
) -> dict[int, list[tuple[Piece, int]]]:
    """The pieces from each block's label to the next, and the padding just before it."""
    lines, owners = list(starts), [entry, *starts.values()]
    found: dict[int, list[tuple[Piece, int]]] = {number: [] for number in owners}
    for (piece, size), following in zip(pieces, [*(each.line for each, _ in pieces[1:]), None], strict=True):
        at = bisect_right(lines, piece.line)
        if piece.is_padding and at < len(lines) and (following is None or lines[at] < following):
            at += 1
        found[owners[at]].append((piece, size))
    return found


@memoized
def block_sizes(history: History) -> dict[int, BlockSize]:
    """By number, without the blocks whose size cannot be told."""
    if not history or not (pieces := line_sizes(history)):
        return {}
    function = history[-1].after
    order, facts = [block.number for block in function.blocks], facts_for(function.target)
    stretches = _by_label(pieces, block_starts(history.assembly or ""), order[0])
    if list(stretches) != [number for number in order if number in stretches]:
        return {}
    found = {}
    for start, end in pairwise([*(at for at, n in enumerate(order) if n in stretches), len(order)]):
        stretch = stretches[order[start]]
        if end == start + 1:
            found[order[start]] = _size_of(stretch)
            continue
        # Without comments, as from rustc, a block that is only fallen into has no label. Where each instruction
        # gave one line, counting them finds it.
        code = [each for each in stretch if not each[0].is_padding]
        owners = [
            number
            for number in order[start:end]
            for position in function.span_of[number]
            if is_emitted(function.instructions[position], facts)
        ]
        if len(owners) == len(code) and stretch[len(stretch) - len(code) :] == code:
            for number in order[start:end]:
                own = sum(size for owner, (_, size) in zip(owners, code, strict=True) if owner == number)
                found[number] = BlockSize(own, _size_of(stretch).padding if number == order[start] else 0)
    return found
