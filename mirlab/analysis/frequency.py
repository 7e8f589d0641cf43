"""How often each block runs in one call, as LLVM estimates it from the branch probabilities.

Each cycle is solved on its own, innermost first, and then stands in the code around it as one node. For a natural loop
that is exact. For a cycle with several entries it is an approximation, and LLVM's passes act on that, so it is kept.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from mirlab.analysis.graph import graph
from mirlab.mir import Block, MachineFunction
from mirlab.runtime.memo import memoized

_MOST_ITERATIONS = 4096
"""What LLVM assumes of a loop that never ends."""
_LEAST_CHANCE = 2.0**-31
"""What LLVM gives an edge whose probability is zero."""


def chances(block: Block) -> dict[int, float]:
    """Of going to each successor. Where MIR gives none, they are equal."""
    found: dict[int, float] = defaultdict(float)
    for number, chance in zip(block.successors, block.probabilities, strict=True):
        found[number] += 1 / len(block.successors) if chance is None else chance
    return found


@dataclass(slots=True)
class _Node:
    """A block, or a solved cycle under the number of its first header."""

    runs: dict[int, float]
    """How often each of its blocks runs, each time that it is entered."""
    exits: dict[int, float]
    """The chance of leaving it for each block."""


def _shares(weights: Mapping[int, float]) -> dict[int, float]:
    total = sum(weights.values())
    return {number: weight / total for number, weight in weights.items()} if total else {}


def _cycles(edges: Mapping[int, list[int]], sources: Mapping[int, list[int]]) -> Iterator[set[int]]:
    """The strongly connected components of more than one node. `edges` is in reverse postorder."""
    seen: set[int] = set()
    for start in edges:
        found, pending = set(), [start]
        while pending:
            if (number := pending.pop()) not in seen:
                seen.add(number)
                found.add(number)
                pending += sources[number]
        if len(found) > 1:
            yield found


class _Solver:
    def __init__(self, function: MachineFunction) -> None:
        self.rank = {number: rank for rank, number in enumerate(graph(function).reverse_postorder)}
        self.owner = {number: number for number in self.rank}
        """The node that each block is now part of."""
        self.nodes = {}
        for block in (each for each in function.blocks if each.number in self.rank):
            exits = {to: max(chance, _LEAST_CHANCE) for to, chance in chances(block).items()}
            self.nodes[block.number] = _Node({block.number: 1.0}, _shares(exits))

    def _nodes_of(self, blocks: Iterable[int]) -> list[int]:
        return sorted({self.owner[number] for number in blocks}, key=self.rank.__getitem__)

    def fold_irreducible(self, blocks: Iterable[int], header: int | None) -> None:
        """Solve the cycles among these blocks that do not pass through the header."""
        members = self._nodes_of(blocks)
        edges: dict[int, list[int]] = {number: [] for number in members}
        sources: dict[int, list[int]] = {number: [] for number in members}
        for number in members:
            for target in map(self.owner.get, self.nodes[number].exits):
                if target is not None and target in edges and target != header:
                    edges[number].append(target)
                    sources[target].append(number)
        for cycle in list(_cycles(edges, sources)):
            entries = {number for number in cycle if not cycle.issuperset(sources[number])}
            # The head of a cycle within the cycle counts as a header too.
            inner = {
                number
                for number in cycle
                if any(self.rank[each] >= self.rank[number] for each in set(sources[number]) - entries)
            }
            self.fold(cycle, self._nodes_of(entries | inner))

    def flow(self, blocks: Iterable[int], headers: list[int]) -> tuple[dict[int, float], dict[int, float]]:
        """In one trip from the headers: what reaches each node, and what goes back to a header or leaves."""
        mass = dict.fromkeys(headers, 1 / len(headers))
        within = dict.fromkeys((each for each in self._nodes_of(blocks) if each not in mass), 0.0)
        onward: dict[int, float] = defaultdict(float)
        for number in [*headers, *within]:
            own = mass[number] if number in mass else within[number]
            for block, chance in self.nodes[number].exits.items():
                target = self.owner.get(block, block)
                (within if target in within else onward)[target] += own * chance
        return mass | within, onward

    def runs(self, mass: Mapping[int, float], trips: float = 1) -> dict[int, float]:
        return {
            block: trips * share * count
            for number, share in mass.items()
            for block, count in self.nodes[number].runs.items()
        }

    def fold(self, blocks: Iterable[int], headers: list[int]) -> None:
        """Replace a cycle with one node."""
        mass, exits = self.flow(blocks, headers)
        mass |= _shares({number: exits.pop(number, 0.0) for number in headers})
        # A node with no exits is an endless loop, and what enters it does not come back either.
        leaving = sum(exits.values()) + sum(mass[number] for number in mass if not self.nodes[number].exits)
        runs = self.runs(mass, 1 / leaving if leaving else _MOST_ITERATIONS)
        self.nodes[headers[0]] = _Node(runs, _shares(exits))
        self.owner.update(dict.fromkeys(runs, headers[0]))


@memoized
def frequencies(function: MachineFunction) -> dict[int, float]:
    """By block number. A block that cannot be reached has 0."""
    edges, solver = graph(function), _Solver(function)
    if edges.entry is None:
        return {}
    for header, body in reversed(edges.loops.items()):
        solver.fold_irreducible(body, header)
        solver.fold(body, [header])
    solver.fold_irreducible(edges.reverse_postorder, None)
    runs = solver.runs(solver.flow(edges.reverse_postorder, [edges.entry])[0])
    return {block.number: runs.get(block.number, 0.0) for block in function.blocks}
