"""Predecessors, dominators and loops. Blocks are named by their numbers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from mirlab.mir import MachineFunction
from mirlab.runtime.memo import memoized


class Graph:
    def __init__(self, function: MachineFunction) -> None:
        self.blocks = {block.number: block for block in function.blocks}
        self.successors = {
            b.number: [s for s in dict.fromkeys(b.successors) if s in self.blocks] for b in function.blocks
        }
        self.predecessors: dict[int, list[int]] = {number: [] for number in self.successors}
        for number, targets in self.successors.items():
            for target in targets:
                self.predecessors[target].append(number)
        self.entry = next(iter(self.successors), None)

    def walk(self, edges: dict[int, list[int]]) -> Iterator[tuple[int, bool]]:
        """Depth first from the entry: each block on entering it, and again, with True, on leaving."""
        if self.entry is None:
            return
        seen, stack = {self.entry}, [(self.entry, iter(edges[self.entry]))]
        yield self.entry, False
        while stack:
            child = next((n for n in stack[-1][1] if n not in seen), None)
            if child is None:
                yield stack.pop()[0], True
            else:
                seen.add(child)
                stack.append((child, iter(edges[child])))
                yield child, False

    @cached_property
    def reverse_postorder(self) -> list[int]:
        """Reachable blocks only."""
        return [number for number, leaving in self.walk(self.successors) if leaving][::-1]

    @cached_property
    def immediate_dominators(self) -> dict[int, int]:
        """The entry maps to itself, and unreachable blocks are absent."""
        order = self.reverse_postorder
        rank = {number: index for index, number in enumerate(order)}
        parent = {number: number for number in order[:1]}
        changed = True
        while changed:
            changed = False
            for number in order[1:]:
                best, *others = [p for p in self.predecessors[number] if p in parent]
                for other in others:
                    while best != other:
                        best, other = (
                            (parent[best], other) if rank[best] > rank[other] else (best, parent[other])
                        )
                changed |= parent.get(number) != best
                parent[number] = best
        return parent

    @cached_property
    def dominator_children(self) -> dict[int, list[int]]:
        children: dict[int, list[int]] = {number: [] for number in self.reverse_postorder}
        for number in self.reverse_postorder[1:]:
            children[self.immediate_dominators[number]].append(number)
        return children

    @cached_property
    def _clock(self) -> dict[tuple[int, bool], int]:
        return {event: time for time, event in enumerate(self.walk(self.dominator_children))}

    def dominates(self, a: int, b: int) -> bool:
        """False if either block is unreachable."""
        clock = self._clock
        return (
            (a, True) in clock and (b, True) in clock and clock[a, False] <= clock[b, False] < clock[a, True]
        )

    @cached_property
    def loops(self) -> dict[int, frozenset[int]]:
        """Each natural loop's blocks, by its header, outer loops first."""
        loops = {}
        for header in self.reverse_postorder:
            pending = [p for p in self.predecessors[header] if self.dominates(header, p)]
            if pending:
                body = {header}
                while pending:
                    if (number := pending.pop()) not in body and number in self.immediate_dominators:
                        body.add(number)
                        pending += self.predecessors[number]
                loops[header] = frozenset(body)
        return loops

    @cached_property
    def loop_depth(self) -> dict[int, int]:
        depth = dict.fromkeys(self.successors, 0)
        for body in self.loops.values():
            for number in body:
                depth[number] += 1
        return depth


@memoized
def graph(function: MachineFunction) -> Graph:
    return Graph(function)
