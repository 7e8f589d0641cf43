"""A scheduling region's graph, drawn by Graphviz, with its critical path."""

from __future__ import annotations

import re
import textwrap
from functools import cached_property
from html import escape

from mirlab.errors import MirlabError, NotFoundError
from mirlab.explain.scheduling import text_of
from mirlab.explain.scheduling.reading import EXIT, Attempt, Edge
from mirlab.explain.scheduling.tying import Region, scheduled
from mirlab.explain.scheduling.wording import brief
from mirlab.history import History, Step
from mirlab.mir import counted
from mirlab.plots.figures import BLUE, GREY, RED
from mirlab.toolchain.drawing import Drawing

_MOST_NODES = 50
_STYLES = {"data": ("solid", "black"), "memory": ("dashed", BLUE), "barrier": ("dashed", BLUE)}


def _label(*lines: str) -> str:
    """One of dot's HTML-like labels, which hold no control characters and expand `\\N` and its kin."""
    clean = (escape(re.sub(r"[\x00-\x1f]", "\ufffd", line)).replace("\\", "\\\\") for line in lines)
    return f"<{'<br/>'.join(clean)}>"


def _nodes(attempt: Attempt, around: int | None) -> set[int]:
    """All of a small region. Otherwise one node and its neighbours, or the critical path and its operands."""
    if around is not None:
        near = [n for e in attempt.edges if around in (e.source, e.target) for n in (e.source, e.target)]
        wanted = [around, *near]
    elif len(attempt.nodes) < _MOST_NODES or not attempt.critical_path:
        wanted = [*attempt.order, *(edge.target for edge in attempt.into.get(EXIT, ()))]
    else:
        path = [node for edge in attempt.critical_path for node in (edge.source, edge.target)]
        operands = [e.source for node in path for e in attempt.into.get(node, ()) if e.kind == "data"]
        return {*path, *list(dict.fromkeys([*path, *operands]))[:_MOST_NODES]}
    return set(list(dict.fromkeys(wanted))[:_MOST_NODES])


def _edges(attempt: Attempt, nodes: set[int]) -> list[Edge]:
    """Without those that only keep an order which other edges keep already."""
    edges = [edge for edge in attempt.edges if edge.source in nodes and edge.target in nodes]
    above: dict[int, set[int]] = {}
    indirect: dict[int, set[int]] = {}
    for node in [*attempt.proposed, EXIT]:
        direct = {e.source for e in attempt.into.get(node, ()) if e.is_required and e.source in nodes}
        if node in nodes:
            indirect[node] = set().union(*(above.get(source, ()) for source in direct))
            above[node] = direct | indirect[node]
    kept = {*attempt.critical_path, *(edge for edge in edges if edge.kind == "data" or not edge.is_required)}
    joined = {(edge.source, edge.target) for edge in kept if edge.is_required}
    return [
        edge
        for edge in edges
        if edge in kept or not (edge.source in indirect[edge.target] or (edge.source, edge.target) in joined)
    ]


class RegionGraph(Drawing):
    """Has `.svg`, `.dot` and `.save(path)`, and shows itself in a notebook."""

    def __init__(self, step: Step, region: Region, around: int | None) -> None:
        self._step, self._attempt = step, region.decisive
        if around is not None and around not in range(size := len(self._attempt.nodes)):
            raise NotFoundError(f"region {region.number} has nodes 0 to {size - 1}, and none is {around!r}")
        self._nodes = _nodes(self._attempt, around)
        self._title = (
            f"{step.after.name[:60]}, {step.label}, bb.{self._attempt.block}, region {region.number}"
        )

    @cached_property
    def dot(self) -> str:
        """Graphviz source."""
        import graphviz

        attempt, nodes = self._attempt, self._nodes
        path = set(attempt.critical_path)
        on_path = {node for edge in path for node in (edge.source, edge.target)}
        title = [self._title, f"The critical path, in red, takes {counted(attempt.cycles, 'cycle')}."]
        if (shown := len(nodes - {EXIT})) < len(attempt.nodes):
            title.append(f"Only {shown} of {len(attempt.nodes)} instructions are drawn.")
        title.append("Edges show latencies, and # the new order.")
        font = {"fontname": "monospace", "fontsize": "10"}
        source = graphviz.Digraph(
            graph_attr={**font, "label": _label(*title), "labelloc": "t", "ranksep": "0.25"},
            node_attr={**font, "shape": "box"},
            edge_attr={**font, "arrowsize": "0.7"},
        )
        for rank, node in enumerate([*attempt.order, EXIT], 1):
            if node in nodes:
                text = brief(text_of(self._step, attempt, node) or "the end of the block")
                note = "after the region" if node == EXIT else f"SU({node}), now #{rank}"
                source.node(
                    f"n{node % (len(attempt.nodes) + 1)}",
                    _label(*textwrap.wrap(text, 34, max_lines=3), note),
                    color=RED if node in on_path else GREY,
                    penwidth="2" if node in on_path else None,
                    style="dashed" if node == EXIT else None,
                )
        for edge in _edges(attempt, nodes):
            style, colour = _STYLES.get(edge.kind, ("dashed" if edge.is_required else "dotted", GREY))
            colour = RED if edge in path else colour
            source.edge(
                *(f"n{node % (len(attempt.nodes) + 1)}" for node in (edge.source, edge.target)),
                _label(f" {edge.latency} " if edge.kind == "data" else f" {edge.kind} {edge.latency} "),
                style=style,
                color=colour,
                fontcolor=colour,
                penwidth="2" if edge in path else None,
                weight="8" if edge in path else None,
            )
        return str(source.source)

    @cached_property
    def svg(self) -> str:
        """The drawing, as the text of an SVG file."""
        text = self._rendered("svg").decode()
        return text[text.index("<svg") :]

    def __repr__(self) -> str:
        return f"<RegionGraph of {self._title}: {counted(len(self._attempt.nodes), 'instruction')}>"


def dependences(
    subject: History | Step, region: int | None = None, *, around: int | None = None
) -> RegionGraph:
    """Draw the dependence graph of one scheduling region, with its critical path in red.

    For a region of 50 or more instructions, only the critical path and its operands are drawn.

    Args:
        subject: A scheduler's step, or a history, which stands for its first scheduler that has regions.
        region: A `region` of `tables.schedule`. By default it is the region with the most instructions.
        around: A `node` of `tables.schedule`, to draw only that instruction and its neighbours.
    """
    if not isinstance(subject, History | Step):
        raise MirlabError(f"this plot needs a history or a scheduler's step, not {type(subject).__name__}")
    runs = scheduled(subject)
    run = next((each for each in runs if each.regions), None)
    if not run:
        notes = " ".join(gap.detail for each in runs for gap in each.gaps)
        raise MirlabError(
            f"there is no region to draw. {notes or 'No machine scheduler worked on this code.'}"
        )
    if region is None:
        return RegionGraph(run.step, max(run.regions, key=lambda each: len(each.decisive.nodes)), around)
    if region not in range(len(run.regions)):
        raise NotFoundError(
            f"{run.step.label} has regions 0 to {len(run.regions) - 1}, and none is {region!r}"
        )
    return RegionGraph(run.step, run.regions[int(region)], around)
