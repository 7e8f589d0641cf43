"""Where Graphviz puts a function's blocks and edges. Boxes have fixed sizes, so dot never measures text."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from mirlab.analysis.graph import graph
from mirlab.errors import ToolError
from mirlab.files import decode
from mirlab.mir import Block, MachineFunction
from mirlab.toolchain import process
from mirlab.toolchain.locate import find_dot
from mirlab.view import tokens

CHARACTER, LINE, PADDING, HEADER = 7.25, 17, 8, 22
"""Pixels, for a 12px monospace font. explorer.css uses the same."""
COLUMNS = 84
MOST_BLOCKS = 400
"""dot's time grows faster than the graph, so beyond this only a neighbourhood is drawn."""
NEIGHBOURHOOD = 120
CENTRE_SPACING = 40
"""The explorer asks for neighbourhoods only around every so many blocks. cfg.js uses the same."""

Point = tuple[float, float]
Size = tuple[int, int]


@dataclass(slots=True)
class Layout:
    width: float
    height: float
    boxes: dict[int, tuple[float, float, float, float]] = field(default_factory=dict)
    """Left, top, width and height, by the block's index in the function."""
    edges: list[tuple[int, int, bool, list[Point]]] = field(default_factory=list)
    """From, to, whether it is a loop's back edge, and the control points of a cubic spline."""


def title(block: Block) -> str:
    return block.label if len(block.label) <= 44 else block.label[:43] + "…"


@lru_cache(maxsize=1 << 15)
def _extent(pieces: tokens.Tokens, hidden: str) -> Size:
    lines = tokens.wrapped(tokens.without(pieces, hidden), COLUMNS)
    return max(sum(map(len, line)) - len(line) for line in lines), len(lines)


def box_size(block: Block, hidden: str = tokens.DEBUG) -> Size:
    """In characters and lines, without the kinds of token that are hidden."""
    shown = [i for i in block.instructions if not (i.is_debug and tokens.DEBUG in hidden)]
    extents = [_extent(tokens.tokens(i), hidden) for i in shown]
    return max([len(title(block)) + 14, *(w + 2 for w, _ in extents)]), sum(lines for _, lines in extents)


def neighbourhood(function: MachineFunction, centre: int) -> set[int]:
    """The indexes of the blocks to draw: all of them, or in a huge function those nearest to `centre`."""
    if len(function.blocks) <= MOST_BLOCKS:
        return set(range(len(function.blocks)))
    edges = graph(function)
    queue = deque(block.number for block in function.blocks[centre : centre + CENTRE_SPACING])
    seen = set(queue)
    while queue and len(seen) < NEIGHBOURHOOD:
        number = queue.popleft()
        fresh = [n for n in edges.successors[number] + edges.predecessors[number] if n not in seen]
        fresh = fresh[: min(16, NEIGHBOURHOOD - len(seen))]
        seen.update(fresh)
        queue += fresh
    return {index for index, block in enumerate(function.blocks) if block.number in seen}


def lay_out(function: MachineFunction, sizes: Sequence[Size], shown: set[int]) -> Layout:
    edges = graph(function)
    index = {block.number: i for i, block in enumerate(function.blocks) if i in shown}
    lines = [
        "digraph {",
        "nodesep=.45 ranksep=.55",
        'node [shape=box fixedsize=true label=""]',
        "edge [dir=none]",
    ]
    if len(shown) > 40:
        lines.append("nslimit=2 mclimit=.3 searchsize=10")
    for i in index.values():
        width, height = sizes[i][0] * CHARACTER + 2 * PADDING, sizes[i][1] * LINE + HEADER + PADDING
        lines.append(f"{i} [width={width / 72:.3f} height={height / 72:.3f}]")
    back = set()
    for number, i in index.items():
        for successor in edges.successors[number]:
            if successor in index:
                if edges.dominates(successor, number):
                    back.add((i, index[successor]))
                lines.append(f"{i} -> {index[successor]}")
    result = process.run([find_dot(), "-Tplain"], "\n".join([*lines, "}"]).encode(), timeout=120)
    if not result.stdout:
        raise ToolError(f"dot failed: {result.complaint}")
    return _read_plain(decode(result.stdout), back)


def _read_plain(text: str, back: set[tuple[int, int]]) -> Layout:
    """dot's plain format is in inches, with y growing upwards."""
    header, *rows = [line.split() for line in text.replace("\\\n", "").splitlines()]
    layout = Layout(round(float(header[2]) * 72), round(float(header[3]) * 72))

    def point(x: str, y: str) -> Point:
        return round(float(x) * 72), round(layout.height - float(y) * 72)

    for row in rows:
        if row[0] == "node":
            (x, y), width, height = (
                point(row[2], row[3]),
                round(float(row[4]) * 72),
                round(float(row[5]) * 72),
            )
            layout.boxes[int(row[1])] = (x - width / 2, y - height / 2, width, height)
        elif row[0] == "edge":
            ends, numbers = (int(row[1]), int(row[2])), row[4 : 4 + 2 * int(row[3])]
            layout.edges.append((*ends, ends in back, list(map(point, numbers[::2], numbers[1::2]))))
    return layout
