"""The machine scheduler's debug text as data: each try at a region, with its graph, its picks and its result."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

EXIT = -1
"""The number of LLVM's ExitSU, which stands for the instruction or the end of the block that follows a region."""

_BANNER = "********** MI Scheduling **********\n"
_HEADING = re.compile(r".*:%bb\.(\d+) ?.*\n +From: .*\n+ +To: (.*)")
_STAGE = re.compile(r"^Starting scheduling stage: (.*)", re.M)
_PICKING = re.compile(r"^\*\* \w+::schedule picking next node\n", re.M)
_FINAL = re.compile(r"^\*\*\* Final schedule for .*\n((?:.+\n)*)", re.M)
_NODE = re.compile(r"^(?:SU\((\d+)\)|ExitSU): +(.*)\n+(  # preds left.*\n(?:  .*\n)*)", re.M)
_FIGURE = re.compile(r"^  (Latency|Depth|Height) +: (\d+)", re.M)
_EDGE = re.compile(r"^    (?:SU\((\d+)\)|ExitSU): (\w+) +Latency=(\d+) ?(?:Reg=(\S+)|(\w*))", re.M)
_KINDS = {"Out": "output"}
_PLACED = re.compile(r"^(?:\*\* )?Scheduling SU\((\d+)\)( \(only one\))?.*", re.M)
_PICK = re.compile(r"^(?:Pick (?:Top|Bot)|Picking: +Cand SU\(\d+\)) (\S+).*", re.M)
_COSTS = re.compile(r"^\*\* (?:Best so far|Tried) *: .*", re.M)
_END = re.compile(r"^(Top|Bot)Q\.A @", re.M)


class Node(NamedTuple):
    text: str
    latency: int
    depth: int
    height: int


class Edge(NamedTuple):
    source: int
    target: int
    kind: str
    latency: int
    register: str | None

    @property
    def is_required(self) -> bool:
        """The scheduler may go against the others."""
        return self.kind not in ("weak", "cluster")


class Pick(NamedTuple):
    turn: int
    end: str | None
    """The end of the region from which it was placed: `top` or `bottom`."""
    word: str | None
    is_inferred: bool
    ready: int | None
    """How many instructions were in that end's queue of available ones."""
    said: str
    pending: int = 0
    """How many more had their edges met, but were not available yet."""


@dataclass(eq=False)
class Attempt:
    """One run of the scheduler over one region. Nodes are numbered in the order in which it found them."""

    block: int
    boundary: str | None
    """The instruction that ends the region, if the end of the block does not."""
    stage: str | None
    region: int | None
    """AMDGPU's number for the region, which is the same in each stage."""
    nodes: list[Node]
    edges: list[Edge]
    picks: dict[int, Pick]
    proposed: list[int]
    is_reverted: bool
    moved_copies: set[int]
    """Copies that it moved again after it had placed them."""
    before: dict[int, int] = field(default_factory=dict)
    """The position of each node in the step's first dump, once `tying` has found it."""
    after: dict[int, int] = field(default_factory=dict)

    @property
    def order(self) -> list[int]:
        """The nodes as it left them."""
        return list(range(len(self.nodes))) if self.is_reverted else self.proposed

    @cached_property
    def into(self) -> dict[int, list[Edge]]:
        found: dict[int, list[Edge]] = {}
        for edge in self.edges:
            found.setdefault(edge.target, []).append(edge)
        return found

    def arrival(self, edge: Edge) -> int:
        """The first cycle that this edge allows its target."""
        return self.nodes[edge.source].depth + edge.latency

    @cached_property
    def critical_path(self) -> list[Edge]:
        """A longest chain of edges by LLVM's depths, from the top. Empty if no edge takes a cycle."""
        path: list[Edge] = []
        edges = self.edges
        while edges and self.arrival(last := max(edges, key=lambda e: (self.arrival(e), e.kind == "data"))):
            path.append(last)
            edges = self.into.get(last.source, [])
        return path[::-1]

    @property
    def cycles(self) -> int:
        """The length of the critical path."""
        return max(map(self.arrival, self.edges), default=0)


class Unread(NamedTuple):
    block: int | None
    text: str


def _graph(text: str) -> tuple[list[Node], list[Edge]] | None:
    nodes: list[Node] = []
    edges = []
    for number, instruction, body in _NODE.findall(text):
        if not number:
            continue
        figures = _FIGURE.findall(body)
        successors = re.search(r"^  Successors:\n((?:    .*\n)*)", body, re.M)
        lines = successors[1] if successors else ""
        found = _EDGE.findall(lines)
        if int(number) != len(nodes) or len(figures) != 3 or len(found) != lines.count("\n"):
            return None
        nodes.append(Node(instruction, **{name.lower(): int(value) for name, value in figures}))
        for target, kind, latency, register, order in found:
            name = _KINDS.get(kind) or (order or kind).lower()
            edges.append(Edge(int(number), int(target or EXIT), name, int(latency), register or None))
    return (nodes, edges) if nodes and all(edge.target < len(nodes) for edge in edges) else None


def _pick(turn: int, text: str, placed: re.Match[str]) -> Pick:
    choosing, line = text[: placed.start()], placed[0].rstrip()
    if line.startswith("**"):  # SystemZ's strategy after allocation, which works from the top.
        costs = [each.rstrip() for each in _COSTS.findall(choosing)]
        word = "only one" if placed[2] else "Best so far" if costs else None
        available = re.search(r"^\*\* Available: (.*)", choosing, re.M)
        ready = available[1].count("SU(") if available else 1 if placed[2] else None
        return Pick(turn, "top", word, False, ready, "\n".join([*costs, line]))
    zone = _END.search(text, placed.end())
    end = {"Top": "top", "Bot": "bottom"}[zone[1]] if zone else None
    queues = dict(re.findall(rf"^Queue {zone[1]}Q\.([AP]): (.*)", choosing, re.M) if zone else [])
    ready, pending = len(queues["A"].split()) if "A" in queues else None, len(queues.get("P", "").split())
    candidates = re.findall(rf"Cand SU\({placed[1]}\) (?!NOCAND).*", choosing)
    if picks := list(_PICK.finditer(choosing)):
        said = [" ".join(each.split()) for each in (*candidates[-1:], picks[-1][0])]
        return Pick(turn, end, picks[-1][1], False, ready, "\n".join([*said, line]), pending)
    # AMDGPU's strategy, and any that works from one end only, announces no pick where it had no choice.
    word = "ONLY1" if ready == 1 and "Cand SU(" not in choosing else None
    return Pick(turn, end, word, word is not None, ready, "\n".join([*candidates[-1:], line]), pending)


def _attempt(text: str, stage: str | None) -> Attempt | Unread:
    heading, final = _HEADING.match(text), _FINAL.search(text)
    opening, *turns = _PICKING.split(text[: final.start()] if final else text)
    graph = _graph(opening)
    proposed = [int(number) for number in re.findall(r"^SU\((\d+)\):", final[1], re.M)] if final else []
    if not heading or not final or not graph or sorted(proposed) != list(range(len(graph[0]))):
        return Unread(int(heading[1]) if heading else None, text)
    placed = ((turn, _PLACED.search(turn)) for turn in turns)
    picks = {int(line[1]): _pick(at, turn, line) for at, (turn, line) in enumerate(placed) if line}
    verdict = text[final.start() :]
    region = re.search(r"^Region: (\d+)\.", verdict, re.M)
    return Attempt(
        int(heading[1]),
        None if heading[2].startswith("End") else heading[2],
        stage,
        int(region[1]) if region else None,
        *graph,
        picks,
        proposed,
        is_reverted="Attempting to revert scheduling." in verdict,
        moved_copies=set(map(int, re.findall(r"Rescheduling physreg copy SU\((\d+)\)", text))),
    )


def read(text: str) -> list[Attempt | Unread]:
    """In the order of the text."""
    parts = text.split(_BANNER)
    # AMDGPU lists its regions before it schedules any.
    first = next((at for at, part in enumerate(parts) if "All regions recorded" in part), 0)
    found, stage = [], None
    for earlier, part in zip(parts[first:], parts[first + 1 :], strict=False):
        stage = [stage, *_STAGE.findall(earlier)][-1]
        # It also announces a region that a stage then skips.
        if not stage or "::schedule starting" in part:
            found.append(_attempt(part, stage))
    return found
