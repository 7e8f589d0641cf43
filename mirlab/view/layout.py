"""The sizes of a graph's boxes. They are reckoned from the text, so nothing has to be measured."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from functools import lru_cache
from math import ceil

from mirlab.analysis.graph import graph
from mirlab.mir import Block, MachineFunction
from mirlab.target.conditions import Conditions
from mirlab.view import tokens
from mirlab.view.placement import Layout, place

CHARACTER, LINE, PADDING, HEADER = 7.25, 17, 8, 22
"""Pixels, for a 12px monospace font. explorer.css uses the same."""
COLUMNS = 84
MOST_BLOCKS, NEIGHBOURHOOD = 400, 120
"""A picture holds all its text at once, so of a larger function it has only a neighbourhood."""
_MOST_BRANCHES = 16

Size = tuple[int, int]


def title(block: Block) -> str:
    return block.label if len(block.label) <= 44 else block.label[:43] + "…"


@lru_cache(maxsize=1 << 15)
def _extent(pieces: tokens.Tokens, hidden: str, notes: str) -> Size:
    shown = tokens.without(pieces, hidden)
    lines = tokens.wrapped((*shown, tokens.PLAIN + notes) if notes else shown, COLUMNS)
    return max(sum(map(len, line)) - len(line) for line in lines), len(lines)


def box_size(block: Block, hidden: str = tokens.DEBUG, conditions: Conditions = lambda _: {}) -> Size:
    """In characters and lines, without the kinds of token that are hidden, and with the names of conditions."""
    shown = [i for i in block.instructions if not (i.is_debug and tokens.DEBUG in hidden)]
    extents = [
        _extent(tokens.tokens(i), hidden, "".join(f" {each.name}" for each in conditions(i).values()))
        for i in shown
    ]
    return max([len(title(block)) + 14, *(w + 2 for w, _ in extents)]), sum(lines for _, lines in extents)


def neighbourhood(function: MachineFunction, centre: int) -> set[int]:
    """The indexes of the blocks to draw: all of them, or in a huge function those nearest to `centre`."""
    if len(function.blocks) <= MOST_BLOCKS:
        return set(range(len(function.blocks)))
    edges = graph(function)
    queue = deque([function.blocks[centre].number])
    seen = set(queue)
    while queue and len(seen) < NEIGHBOURHOOD:
        number = queue.popleft()
        fresh = [n for n in edges.successors[number] + edges.predecessors[number] if n not in seen]
        fresh = fresh[: min(_MOST_BRANCHES, NEIGHBOURHOOD - len(seen))]
        seen.update(fresh)
        queue += fresh
    return {index for index, block in enumerate(function.blocks) if block.number in seen}


def lay_out(function: MachineFunction, sizes: Mapping[int, Size]) -> Layout:
    """Of the blocks whose indexes have a size."""
    pixels = {
        index: (ceil(columns * CHARACTER) + 2 * PADDING, lines * LINE + HEADER + PADDING)
        for index, (columns, lines) in sizes.items()
    }
    return place(function, pixels)
