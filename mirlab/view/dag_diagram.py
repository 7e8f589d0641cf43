"""`draw_dag`: a SelectionDAG as a picture, laid out by Graphviz."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from functools import cached_property
from html import escape

from mirlab.dag import Dag, DagDiff, Dags, Node, Operand
from mirlab.dag.model import STAGES
from mirlab.dag.nodes import plain
from mirlab.errors import MirlabError
from mirlab.mir import counted
from mirlab.toolchain.drawing import Drawing
from mirlab.view import bundle, listings
from mirlab.view.diagram import dot_label
from mirlab.view.labels import brief_leaf, node_marks

MOST_NODES, NEIGHBOURHOOD = 400, 60
"""dot takes minutes over thousands of nodes, so of a larger DAG only a neighbourhood is drawn."""
_WIDEST, _OPERANDS_IN_A_ROW, _SMALL, _MOST_USERS = 44, 8, 24, 12
_SIGNS = {"added": "+ ", "replaced": "→ ", "modified": "~ ", "removed": "− ", "unselected": "✗ "}
_FILLS = {"added": "added", "replaced": "moved", "modified": "modified", "removed": "removed", "": "block"}


def _edge_style(kind: str) -> dict[str, str]:
    colours = bundle.colours()
    if kind == "chain":
        return {"color": colours["accent"], "style": "dashed"}
    if kind == "glue":
        return {"color": colours["back-edge"], "penwidth": "3"}
    return {"color": colours["muted"], "style": "dotted" if kind == "unknown" else "solid"}


def _short(text: str) -> str:
    return dot_label(text if len(text) <= _WIDEST else text[: _WIDEST - 1] + "…")


def _folded(operand: Operand, dag: Dag) -> str:
    if operand.kind != "leaf":
        return operand.text
    return brief_leaf(dag[operand.node].inline_text if operand.node else plain(operand.text))


def _row(cells: list[str]) -> str:
    style = f'border="0" columns="*" color="{bundle.colours()["rule"]}" cellspacing="0" cellpadding="3"'
    return f"<tr><td><table {style}><tr>{''.join(cells)}</tr></table></td></tr>"


def _box(node: Node, dag: Dag, change: str, note: str) -> str:
    colours = bundle.colours()
    fill = colours["removed-ink" if change == "unselected" else f"{_FILLS[change]}-fill"]
    inputs = []
    for index, operand in enumerate(node.operands):
        ink = colours["ink"] if operand.kind == "leaf" else _edge_style(operand.kind)["color"]
        inputs.append(f'<td port="i{index}"><font color="{ink}">{_short(_folded(operand, dag))}</font></td>')
    rows = [_row(inputs[at : at + _OPERANDS_IN_A_ROW]) for at in range(0, len(inputs), _OPERANDS_IN_A_ROW)]
    heading = f"{_SIGNS.get(change, '')}{node.name}: <b>{_short(node.opcode)}</b>"
    small = "".join(
        f'<br/><font point-size="9">{_short(text)}</font>'
        for text in (plain(node.details).strip(), note)
        if text
    )
    rows.append(f'<tr><td bgcolor="{fill}" cellpadding="3">{heading}{small}</td></tr>')
    if node.types:
        rows.append(
            _row([f'<td port="o{index}">{_short(each)}</td>' for index, each in enumerate(node.types)])
        )
    frame = f'border="{3 if change == "unselected" else 1}" color="{colours["faint"]}" bgcolor="white"'
    return f'<<table {frame} cellborder="0" cellspacing="0" cellpadding="0">{"".join(rows)}</table>>'


def _neighbourhood(dag: Dag, centre: str) -> set[str]:
    """The entry token is not walked through, since it is next to nodes that have nothing else in common."""
    neighbours = defaultdict(list)
    for node in dag.nodes:
        for source in (each.node for each in node.operands if each.node and each.kind != "leaf"):
            neighbours[node.name].append(source)
            if source in dag and dag[source].opcode != "EntryToken":
                neighbours[source].append(node.name)
    seen, queue = {centre}, deque([centre])
    while queue:
        for name in neighbours[queue.popleft()]:
            if name not in seen and len(seen) < NEIGHBOURHOOD:
                seen.add(name)
                queue.append(name)
    return seen


def _hubs(nodes: list[Node]) -> set[str]:
    """The nodes whose edges would cross a large picture from end to end. Their users name them anyway."""
    if len(nodes) <= _SMALL:
        return set()
    users = Counter(name for node in nodes for name in {each.node for each in node.operands})
    return {node.name for node in nodes if node.opcode == "EntryToken" or users[node.name] > _MOST_USERS}


class DagDiagram(Drawing):
    """Has `.svg`, `.dot` and `.save(path)`, and shows itself in a notebook."""

    def __init__(self, dag: Dag, around: str | None, diff: bool) -> None:
        self._dag, self._diff = dag, dag.diff if diff else DagDiff()
        self._marks = node_marks(dag, self._diff)
        self._nodes = [node for node in dag.nodes if node is dag.unselected or not node.is_leaf] or dag.nodes
        # A node that became a constant has no box to be named in.
        self._gone = self._diff.removed + [old for old, new in self._diff.replaced if new.name not in dag]
        self._part = ""
        if around is not None or len(self._nodes) > MOST_NODES:
            changed = next((node for node in self._nodes if node.name in self._marks), self._nodes[-1])
            centre = dag[around] if around is not None else dag.unselected or changed
            near, total = _neighbourhood(dag, centre.name), len(self._nodes)
            self._nodes = [node for node in self._nodes if node.name in near]
            self._part = f"{len(self._nodes)} of {total:,} nodes, around {centre.name}"
        if self._part or len(self._gone) > MOST_NODES:
            near = {node.name for node in self._nodes if node.opcode != "EntryToken"}
            self._gone = [node for node in self._gone if any(each.node in near for each in node.operands)]
            del self._gone[NEIGHBOURHOOD:]

    def _caption(self) -> str:
        summary = self._diff.summary if self._diff else ""
        unread = f"{counted(len(self._dag.unread), 'line')} not read" if self._dag.unread else ""
        words = " · ".join(filter(None, [self._dag.title[-160:], self._part, summary, unread]))
        keys = {"value": "── value", "chain": "- - chain", "glue": "━━ glue"}
        legend = "   ".join(
            f'<font color="{_edge_style(kind)["color"]}">{key}</font>' for kind, key in keys.items()
        )
        return f'<{dot_label(words)} <br align="left"/>{legend}<br align="left"/>>'

    @cached_property
    def dot(self) -> str:
        """Graphviz source. Each operand is above its users."""
        import graphviz

        font = {"fontname": "monospace", "fontsize": "11"}
        layout = {"ranksep": "0.35", "nodesep": "0.2", "nslimit": "4", "mclimit": "0.5"}
        is_large = len(self._nodes) + len(self._gone) > 2 * NEIGHBOURHOOD
        if is_large:
            layout["splines"] = "polyline"
        graph = graphviz.Digraph(
            graph_attr={"label": self._caption(), "labelloc": "t", "labeljust": "l", **layout, **font},
            node_attr={"shape": "plain", **font},
            edge_attr={"arrowsize": "0.6"},
        )
        dag, before = self._dag, self._dag.previous or self._dag
        boxes = [(node.name, node, dag, *self._marks.get(node.name, ("", ""))) for node in self._nodes]
        boxes += [(f"old_{node.name}", node, before, "removed", "") for node in self._gone]
        drawn = {key for key, *_ in boxes} - _hubs([node for _, node, *_ in boxes])
        for key, node, owner, change, note in boxes:
            # dot reads entities in a tooltip, and backslashes twice.
            tooltip = (
                re.sub(r"[\x00-\x1f]", "\ufffd", node.text).replace("&", "&amp;").replace("\\", "\\" * 4)
            )
            graph.node(key, _box(node, owner, change, note), tooltip=tooltip)
            for index, operand in enumerate(node.operands):
                source, style = operand.node, _edge_style(operand.kind)
                if change == "removed":
                    source = f"old_{source}" if f"old_{source}" in drawn else source
                    style = {"color": bundle.colours()["removed-ink"], "style": "dotted"}
                if source in drawn and operand.kind not in ("leaf", "unknown"):
                    # Ports pull each box aside a little, which adds up to a slant in a long chain.
                    ends = (
                        (source, key) if is_large else (f"{source}:o{operand.result}:s", f"{key}:i{index}:n")
                    )
                    graph.edge(*ends, **style)
        return str(graph.source)

    @cached_property
    def svg(self) -> str:
        """The drawing, as the text of an SVG file."""
        text = self._rendered("svg").decode()
        return text[text.index("<svg") :]

    def __repr__(self) -> str:
        return f"<Diagram of {self._dag!r}>"


def draw_dag(dag: Dag, *, around: str | None = None, diff: bool = True) -> DagDiagram:
    """A SelectionDAG's picture, with `.svg`, `.dot` and `.save(path)`.

    Args:
        dag: One of `History.dags`, or of what `parse_dags` gives.
        around: A node's name, to draw only the 60 nodes nearest to it. A DAG of more than 400 is always drawn so,
            by default around the node that could not be selected or the first that changed.
        diff: Whether to mark what the stage changed.
    """
    if not isinstance(dag, Dag):
        raise MirlabError(f"draw_dag needs one DAG, such as history.dags[0], not {type(dag).__name__}")
    return DagDiagram(dag, around, diff)


def dag_html(dag: Dag) -> str:
    return draw_dag(dag)._repr_html_()


def diff_html(diff: DagDiff) -> str:
    return listings.page(f"<b>{diff.summary}</b><pre>{escape(str(diff))}</pre>")


def dags_html(dags: Dags) -> str:
    """A line for each block's DAG, with the index and size of each of its stages."""
    if not dags:
        return listings.page("No SelectionDAG was built. GlobalISel and FastISel need none.")
    stages = list(dict.fromkeys(dag.stage for dag in sorted(dags, key=_stage_order)))
    rows: list[tuple[Dag, dict[str | None, str]]] = []
    for index, dag in enumerate(dags):
        if not dag.previous:
            rows.append((dag, {}))
        failed = f" ✗ {dag.unselected.name}" if dag.unselected else ""
        rows[-1][1][dag.stage] = f"<b>[{index}]</b> {counted(len(dag.nodes), 'node')}{failed}"
    head = "".join(f"<th>{stage or ''}</th>" for stage in stages)
    body = "".join(
        f"<tr><th>{escape(first.title.removesuffix(first.stage or '').rstrip(', '))}</th>"
        + "".join(f"<td>{cells.get(stage, '')}</td>" for stage in stages)
        + "</tr>"
        for first, cells in rows
    )
    table = f"<table><tr><th></th>{head}</tr>{body}</table>"
    return f'<div class="mathjax_ignore" style="overflow:auto;max-height:60vh">{table}</div>'


def _stage_order(dag: Dag) -> int:
    return STAGES.index(dag.stage) if dag.stage in STAGES else len(STAGES)
