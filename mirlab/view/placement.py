"""Where a graph's blocks and edges go: the likely path straight down, and each loop above what follows it.

Blocks are cut into paths, and each path is one column, packed to the left. An edge that passes a row runs in a lane,
which all edges to that block share, and turns only in the channels between rows. dot can be told some of this, and
then takes seconds for a few hundred blocks.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from mirlab.analysis.graph import graph
from mirlab.mir import MachineFunction

# All in pixels.
_GAP, _LANE, _TRACK, _CORNER = 26, 12, 9, 7
_INLET, _PORT = 20, 42
"""How far from a box's left edges come in, and how far apart they leave."""
_BELOW, _ABOVE = 20, 18
"""The room in a channel for the probabilities under a box, and for the arrow over one."""
_MOST_EXITS = 3
"""With more, a loop's small exits stay beside their branches. Below it they would make one very wide row."""
_LONGEST_NEAR = 10
"""A lane of more rows goes outside all blocks. Nearer, it would push aside every column that it passes."""

Point = tuple[int, int]
_Goal = tuple[int, bool]
"""A block, and whether the edges to it lead back."""


class Edge(NamedTuple):
    source: int
    target: int
    is_back: bool
    """Whether it closes a cycle."""
    start: Point
    end: Point
    path: str
    """For SVG. It arrives from above."""


class Layout(NamedTuple):
    """Blocks are named by their index in the function."""

    width: int
    height: int
    boxes: dict[int, tuple[int, int, int, int]]
    """Left, top, width and height."""
    edges: list[Edge]


@dataclass(slots=True)
class _Column:
    """A path, or with no blocks the lane that leads down to `goal`."""

    top: int
    bottom: int
    blocks: list[int] = field(default_factory=list)
    goal: int = -1
    branches: list[_Column] = field(default_factory=list)


class _Placement:
    """Blocks are named by their numbers."""

    def __init__(self, function: MachineFunction, sizes: Mapping[int, Point]) -> None:
        self.sizes, self.graph = sizes, graph(function)
        self.probabilities = {
            b.number: dict(zip(b.successors, b.probabilities, strict=True)) for b in function.blocks
        }
        self.reachable = [n for n in self.graph.reverse_postorder if n in sizes]
        self.unreachable = sorted(sizes.keys() - set(self.reachable))
        self.rank = {n: rank for rank, n in enumerate([*self.unreachable, *self.reachable])}
        self.successors = {n: [s for s in self.graph.successors[n] if s in sizes] for n in self.rank}
        self.sources: dict[_Goal, list[int]] = defaultdict(list)
        for number, successors in self.successors.items():
            for successor in successors:
                self.sources[self.goal(number, successor)].append(number)
        self.rows = self._rows()
        self.next: dict[int, int] = {}
        """Within a path."""
        self.left: dict[int, int] = {}
        self.lanes: dict[_Goal, int] = {}
        self.skyline = [0] * (max(self.rows.values(), default=0) + 1)
        pending = self._columns()[::-1]
        while pending:
            self._pack(column := pending.pop())
            # What spans less goes nearer, so that branches nest and do not cross.
            pending += sorted(column.branches, key=lambda each: (each.top - each.bottom, each.top))

    def goal(self, source: int, target: int) -> _Goal:
        return target, self.rank[target] <= self.rank[source]

    def _rows(self) -> dict[int, int]:
        around: dict[int, list[int]] = {n: [] for n in self.rank}
        for header, body in self.graph.loops.items():
            for number in body & self.rank.keys() if header in self.rank else ():
                around[number].append(header)
        exits = {
            header: {s for n in body & self.rank.keys() for s in self.successors[n]} - body
            for header, body in self.graph.loops.items()
        }
        rows: dict[int, int] = {}
        lowest: dict[int, int] = defaultdict(int)
        floors: dict[int, int] = {}
        """The row that a block's successors must be below."""
        # In this order a loop is finished before anything that it leads to.
        for number in sorted(self.rank, key=lambda n: [self.rank[each] for each in (*around[n], n)]):
            sources = self.sources[number, False]
            left = [loop for source in sources for loop in around[source] if loop not in around[number]]
            floors[number] = 1 + max(
                [*map(floors.__getitem__, sources), *map(lowest.__getitem__, left)], default=-1
            )
            is_bailout = (
                left
                and len(exits[left[-1]]) > _MOST_EXITS
                and len(sources) == 1 >= len(self.successors[number])
            )
            rows[number] = rows[sources[0]] + 1 if is_bailout else floors[number]
            floors[number] = max(rows[number], floors[number] - bool(is_bailout))
            for loop in around[number]:
                lowest[loop] = max(lowest[loop], floors[number])
        return rows

    def _path(self, number: int, taken: Mapping[int, _Column], reach: Mapping[int, int]) -> Iterator[int]:
        """It stays in its loop, then takes the likelier edge, then the longer way."""
        depth = self.graph.loop_depth
        while True:
            yield number
            merits = {
                s: (min(depth[s], depth[number]), round(self.probabilities[number][s] or 0, 2), reach[s])
                for s in self.successors[number]
                if s not in taken and self.rank[s] > self.rank[number]
            }
            if not merits:
                return
            self.next[number] = number = max(merits, key=merits.__getitem__)

    def _columns(self) -> list[_Column]:
        """Those that branch from no other."""
        rows, reach = self.rows, dict.fromkeys(self.rank, 0)
        roots: list[_Column] = []
        for number in reversed(self.rank):
            reach[number] = 1 + max(
                (reach[s] for s in self.successors[number] if self.rank[s] > self.rank[number]), default=0
            )
        owners: dict[int, _Column] = {}
        for start in (n for n in (*self.reachable, *self.unreachable) if n not in owners):
            blocks = list(self._path(start, owners, reach))
            spanned = [rows[n] for each in blocks for n in (each, *self.sources[each, True])]
            column = _Column(min(spanned), max(spanned), blocks)
            parents = [owners[n] for n in self.sources[start, False] if n in owners]
            (parents[-1].branches if parents else roots).append(column)
            owners |= dict.fromkeys(blocks, column)
        outer: list[_Column] = []
        for number, row in rows.items():
            far = [n for n in self.sources[number, False] if rows[n] < row - 1 and self.next.get(n) != number]
            if far:
                first = min(far, key=rows.__getitem__)
                lane = _Column(rows[first] + 1, row - 1, goal=number)
                (outer if row - rows[first] > _LONGEST_NEAR else owners[first].branches).append(lane)
        return roots + sorted(outer, key=lambda each: each.bottom - each.top)

    def _pack(self, column: _Column) -> None:
        span = slice(column.top, column.bottom + 1)
        left = max(self.skyline[span])
        if not column.blocks:
            self.lanes[column.goal, False] = left
            self.skyline[span] = [left + _LANE] * (span.stop - span.start)
            return
        # Edges that lead back run to the left of the path, those of outer loops farther out.
        levels: dict[int, int] = {}
        for header in (n for n in reversed(column.blocks) if self.sources[n, True]):
            end = max(self.rows[n] for n in self.sources[header, True])
            levels[header] = 1 + max((level for n, level in levels.items() if self.rows[n] <= end), default=0)
        left += _LANE * max(levels.values(), default=0) + _LANE
        self.lanes |= {(header, True): left - _LANE * level - _CORNER for header, level in levels.items()}
        self.skyline[span] = [left + _INLET + _LANE] * (span.stop - span.start)
        for number in column.blocks:
            self.left[number] = left
            self.skyline[self.rows[number]] = left + self.sizes[number][0] + _GAP

    def routes(self, source: int) -> Iterator[tuple[int, list[int], list[int]]]:
        """For each edge: its target, the x of each vertical stretch, and the channel of each turn, by the row below it."""
        left, row, straight = self.left[source], self.rows[source], self.next.get(source)
        ways = []
        for target in self.successors[source]:
            inlet, goal = self.left[target] + _INLET, self.goal(source, target)
            if target == straight:
                yield target, [inlet], []
            elif self.rows[target] == row + 1 and not goal[1]:
                ways.append((target, [inlet], [row + 1]))
            else:
                ways.append((target, [self.lanes[goal], inlet], [row + 1, self.rows[target]]))
        step = min(_PORT, (self.sizes[source][0] - 2 * _INLET) / max(1, len(ways)))
        for port, (target, xs, channels) in enumerate(sorted(ways, key=lambda way: way[1][0]), 1):
            yield target, [left + _INLET + round(port * step), *xs], channels


def _tracks(stretches: Mapping[_Goal, list[tuple[int, int]]]) -> dict[_Goal, int]:
    """Heights in one channel, given where each goal's edges enter and leave it. Those that go the same way do not cross."""

    def precedence(goal: _Goal) -> tuple[bool, int]:
        start, end = stretches[goal][0]
        return end > start, -start if end > start else start

    placed: list[tuple[int, int, int]] = []
    tracks = {}
    for goal in sorted(stretches, key=precedence):
        low, high = min(map(min, stretches[goal])), max(map(max, stretches[goal]))
        tracks[goal] = max(
            (track + 1 for a, b, track in placed if a <= high + _CORNER and low <= b + _CORNER), default=0
        )
        placed.append((low, high, tracks[goal]))
    return tracks


def _rounded(points: list[Point]) -> str:
    def toward(corner: Point, other: Point) -> str:
        return " ".join(
            str(a + max(-_CORNER, min(_CORNER, int((b - a) / 2)))) for a, b in zip(corner, other, strict=True)
        )

    corners = zip(points, points[1:], points[2:], strict=False)
    turns = "".join(
        f"L{toward(at, before)}Q{at[0]} {at[1]} {toward(at, after)}" for before, at, after in corners
    )
    return f"M{points[0][0]} {points[0][1]}{turns}V{points[-1][1]}"


def place(function: MachineFunction, sizes: Mapping[int, Point]) -> Layout:
    """`sizes` has the width and height of each block to draw, by its index."""
    index = {function.blocks[i].number: i for i in sizes}
    plan = _Placement(function, {number: sizes[i] for number, i in index.items()})
    routes = [(source, *route) for source in index for route in plan.routes(source)]
    channels: list[dict[_Goal, list[tuple[int, int]]]] = [{} for _ in range(len(plan.skyline) + 1)]
    for source, target, xs, turns in routes:
        for channel, stretch in zip(turns, pairwise(xs), strict=True):
            channels[channel].setdefault(plan.goal(source, target), []).append(stretch)
    tracks = list(map(_tracks, channels))
    heights = [0] * len(channels)
    for number, row in plan.rows.items():
        heights[row] = max(heights[row], plan.sizes[number][1])
    depths = [_BELOW + _TRACK * max(each.values(), default=0) + _ABOVE for each in tracks]
    top = 2 - _BELOW if tracks[0] else 2 - _BELOW - _ABOVE
    starts = list(accumulate(map(sum, zip(depths, heights, strict=True)), initial=top))
    tops = {number: starts[row] + depths[row] for number, row in plan.rows.items()}
    edges = []
    for source, target, xs, turns in routes:
        goal = plan.goal(source, target)
        levels = [starts[channel] + _BELOW + _TRACK * tracks[channel][goal] for channel in turns]
        ys = [tops[source] + plan.sizes[source][1], *levels, tops[target]]
        points = [(x, y) for x, ends in zip(xs, pairwise(ys), strict=True) for y in ends]
        edges.append(Edge(index[source], index[target], goal[1], points[0], points[-1], _rounded(points)))
    boxes = {i: (plan.left[number], tops[number], *sizes[i]) for number, i in index.items()}
    return Layout(max(plan.skyline), starts[-1] - _ABOVE, boxes, edges)
