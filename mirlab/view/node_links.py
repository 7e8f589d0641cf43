"""For each block's DAG, the line of IR that each node is for and the machine instruction that it became."""

from __future__ import annotations

from mirlab.dag import Dag
from mirlab.dag.rewrites import name_of
from mirlab.errors import MirlabError
from mirlab.explain.combines.emission import emitted
from mirlab.explain.combines.trail import links_of
from mirlab.explain.selection import selected
from mirlab.history import INFERRED, OBSERVED, History
from mirlab.history.debug import debug_text, is_dag_selector
from mirlab.mir import MachineFunction
from mirlab.view.parts import Json, by_block, unfolding

Links = dict[str, tuple[int, str]]
"""By a node's name, a line or a position, and the evidence for it."""


def links(history: History, *, may_compile: bool) -> Json:
    """`tables.trail` takes another compile. Without it, the nodes' IR is worked back from their instructions'."""
    selector = next(filter(is_dag_selector, unfolding(history).values()), None)
    if not selector or debug_text(selector).text is None or not history.dags:
        raise MirlabError("This function has no DAGs.")
    if "FastISel is enabled" in history.dags[0].log:
        raise MirlabError("Nodes have no links here, because FastISel selected parts of the blocks.")
    blocks, by_dag = by_block(history), _positions(history)
    positions = {name: by_dag.get(stages[-1], {}) for name, stages in blocks.items()}
    if not history.origin or not history.function_ir:
        return {"positions": positions, "lines": {}, "caveat": "A log does not say which IR a node is for."}
    if may_compile:
        return {"positions": positions, "lines": _asked(history, blocks)}
    if not history or history[0] is not selector:
        caveat = "A report does not hold which IR these nodes are for. The explorer in a notebook can ask."
        return {"positions": positions, "lines": {}, "caveat": caveat}
    origins = {row.place.position: (row.ir_line, row.evidence) for row in selected(history) if row.ir_line}
    lines = {name: [_worked_back(stages, positions[name], origins)] for name, stages in blocks.items()}
    return {"positions": positions, "lines": lines}


def _positions(history: History) -> dict[Dag, Links]:
    """For each selected DAG, its nodes' positions in the selector's code, with the evidence."""
    step, dags = next(filter(is_dag_selector, history), None), history.dags
    code = step.after if step else MachineFunction(history.name)
    spans = dict(zip((block.number for block in code.blocks), code.spans, strict=True))
    return {
        dag: dict(emitted(after_dump, code, spans[dag.block]))
        for dag, after_dump in zip(dags, [*(dag.log for dag in dags[1:]), dags.rest], strict=False)
        if dag.stage == "selected" and dag.block in spans
    }


def _asked(history: History, blocks: dict[str, list[Dag]]) -> dict[str, list[Links]]:
    """Stage by stage."""
    found = {(row.block, row.stage, row.node): row.ir_line for row in links_of(history)}

    def of(dag: Dag) -> Links:
        lines = {node.name: found.get((dag.block, dag.stage, node.text)) for node in dag.nodes}
        return {name: (line, OBSERVED) for name, line in lines.items() if line}

    return {name: list(map(of, stages)) for name, stages in blocks.items()}


def _worked_back(stages: list[Dag], positions: Links, origins: dict[int, tuple[int, str]]) -> Links:
    """A rewritten node is taken to be for the same IR as its result, and a new node as the one it was made from."""
    lines = {
        name: (origins[position][0], evidence if origins[position][1] == OBSERVED else INFERRED)
        for name, (position, evidence) in positions.items()
        if position in origins
    }
    seen, made = set(stages[0].parsed), []
    for dag in stages:
        for rewrite in dag.rewrites:
            results = map(name_of, [*rewrite.after, *reversed(rewrite.created)])
            # A node that was there before is for its own IR.
            new = [name for name in results if name not in seen]
            # Rewriting a branch or a load mostly rebuilds its operands, which are for other IR.
            has_chain = "ch" in rewrite.before.split()[1].split(",")
            if not has_chain or rewrite.after:
                made.append((name_of(rewrite.before), new[:1] if has_chain else new, has_chain))
            seen.update(new)
        seen.update(dag.parsed)
    for old, new, _ in reversed(made):
        if known := next((lines[name] for name in new if name in lines), None):
            lines.setdefault(old, (known[0], INFERRED))
    for old, new, has_chain in made:
        for name in new if old in lines and not has_chain else ():
            lines.setdefault(name, (lines[old][0], INFERRED))
    return lines
