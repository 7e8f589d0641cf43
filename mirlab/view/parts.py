"""The parts that a step unfolds into: a selector's blocks, their stages and their rewrites, or GlobalISel's rewrites.

A position in the pipeline is a step and a path of names below it, such as `("bb.0", "legalized", 2)`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from mirlab.dag import Dag, Node, Operand
from mirlab.dag.model import CANNOT_SELECT
from mirlab.dag.nodes import parse_node, plain
from mirlab.dag.rewrites import Rewrite, name_of
from mirlab.errors import MirlabError, suggest
from mirlab.explain.combines import global_isel
from mirlab.history import INFERRED, OBSERVED, History, Step
from mirlab.history.debug import debug_text, is_dag_selector, is_global_isel_rewriter, selecting_steps
from mirlab.mir.ir import statements
from mirlab.view.labels import brief_leaf, node_marks

Json = dict[str, Any]
PartPath = tuple[str | int, ...]

_STAGES = {
    "initial": "The block's IR as a graph of operations, with arguments, calls and returns already lowered.",
    "optimized lowered": "The combiner simplifies the graph, while any type and operation is still allowed.",
    "type-legalized": "Values of types that no register holds are promoted, expanded, split or widened.",
    "optimized type-legalized": "The combiner tidies up after the type legalizer.",
    "vector-legalized": "Vector operations that the target lacks are rewritten or unrolled.",
    "vector/type-legalized": "Types are legalized again, since unrolling can bring illegal ones back.",
    "optimized vector-legalized": "The combiner tidies up after the vector legalizer.",
    "legalized": "Operations that the target lacks are expanded, promoted, or lowered by its own code.",
    "optimized legalized": "The combiner runs once more, and may now make only legal operations.",
    "selected": "Patterns and the target's own code turn the nodes into machine instructions.",
    CANNOT_SELECT: "No pattern matched the marked node. These are the nodes that the error lists.",
}


def unfolding(history: History) -> dict[int, Step]:
    """The steps that have parts, by index. One that did not finish has no index, and goes under the last."""
    steps = [s for s in selecting_steps(history) if is_dag_selector(s) or is_global_isel_rewriter(s)]
    # GlobalISel's pipeline has SelectionDAG's pass too, which does nothing unless it is fallen back on.
    working = [each for each in steps if each is history.unfinished_step or each.start is not each.end]
    selector = next(filter(is_dag_selector, reversed(working)), None)
    found: dict[int, Step] = {}
    for step in (each for each in steps if each is selector or not is_dag_selector(each)):
        found.setdefault(max(0, len(history) - 1) if step is history.unfinished_step else step.index, step)
    return found


def outline(history: History) -> Json:
    """What the page knows before anything is unfolded. It takes no compile."""
    return {
        str(index): {
            "name": step.name,
            "hasDags": is_dag_selector(step),
            "isFinished": step is not history.unfinished_step,
        }
        for index, step in unfolding(history).items()
    }


def by_block(history: History) -> dict[str, list[Dag]]:
    """Each DAG's stages. A block for which LLVM built several is `bb.3`, `bb.3 (2)` and so on."""
    groups: list[list[Dag]] = []
    for dag in history.dags:
        if not groups or not (dag.previous or dag.stage == CANNOT_SELECT):
            groups.append([])
        groups[-1].append(dag)
    named, seen = {}, Counter[str]()
    for stages in groups:
        seen[name := f"bb.{stages[0].block}"] += 1
        named[name if seen[name] == 1 else f"{name} ({seen[name]})"] = stages
    return named


def path_of(history: History, dag: Dag) -> PartPath:
    for name, stages in by_block(history).items():
        if dag in stages:
            return name, dag.stage or ""
    raise MirlabError(f"{dag!r} is not among the DAGs of {history.name}")


def checked(parts: Json, path: Sequence[object]) -> PartPath:
    """The path, if it names a part. A block stands for its first stage."""
    found: list[str | int] = []
    for name in path:
        named = parts.get("blocks") or parts.get("stages") or ()
        count, where = len(parts.get("rewrites", ())), ", ".join(map(str, found)) or "this step"
        if named:
            if (name := str(name)) not in (names := [each["name"] for each in named]):
                raise MirlabError(f"{where} has no part {name!r}. {suggest(name, names)}")
            parts = named[names.index(name)]
        elif type(name) is int and 1 <= name <= count:
            parts = {}
        else:
            has = f"Its rewrites are numbered 1 to {count}." if count else "It has none."
            raise MirlabError(f"{where} has no part {name!r}. {has}")
        found.append(name)
    return (*found, parts["stages"][0]["name"]) if "stages" in parts else tuple(found)


def node_names(parts: Json, path: PartPath) -> set[str]:
    """Those of the block that the path is in."""
    blocks = (block for block in parts.get("blocks", ()) if block["name"] in path[:1])
    return {node[0] for block in blocks for node in block["nodes"]}


def of_step(history: History, index: int) -> Json:
    step = unfolding(history).get(index)
    if step is None:
        raise MirlabError("this step has no parts: only the passes of instruction selection unfold")
    debug = debug_text(step)
    if debug.text is None:
        raise MirlabError(debug.note)
    if not is_dag_selector(step):
        return {"rewrites": list(_generic_rewrites(step, debug.text))}
    if not history.dags:
        raise MirlabError("No SelectionDAG was built for this function. FastISel and GlobalISel need none.")
    labels = {b.number: b.ir_block.removeprefix("%ir-block.") for b in step.after.blocks if b.ir_block}
    starts = {s.result: s.lines[0] + 1 for s in statements(history.function_ir or "") if not s.is_instruction}
    blocks = []
    for name, stages in by_block(history).items():
        first, nodes = stages[0], _Nodes()
        label = first.ir_block or labels.get(-1 if first.block is None else first.block)
        block = {"name": name, "number": first.block, "label": label, "irLine": label and starts.get(label)}
        blocks.append(block | {"stages": [_stage(dag, nodes) for dag in stages], "nodes": nodes.table})
    return {"blocks": blocks, "about": _STAGES}


def rewrites_in(parts: Json) -> list[Json]:
    stages = (stage for block in parts.get("blocks", ()) for stage in block["stages"])
    return [rewrite for stage in stages for rewrite in stage["rewrites"]]


def _generic_rewrites(step: Step, text: str) -> Iterator[Json]:
    for row in global_isel.rows(step, text):
        before, after = row.before.splitlines(), (row.after or "").splitlines()
        opcodes = [_opcode(lines[at]) for lines, at in ((before, 0), (after, -1)) if lines]
        yield {
            "label": " → ".join(opcodes) if after else f"{opcodes[0]}: {row.action}",
            "kind": row.kind,
            "action": row.action,
            "evidence": row.evidence,
            "block": row.block,
            "before": before,
            "after": after,
        }


def _opcode(instruction: str) -> str:
    words = (instruction.partition(" = ")[2] or instruction).split()
    return next((word for word in words if not word.islower()), instruction)


class _Nodes:
    """Each distinct line of one block is sent once: its name, types, opcode, operands and whole text."""

    def __init__(self) -> None:
        self.table: list[list[Any]] = []
        self.latest: dict[str, Node] = {}
        """Each node as it was last printed. A rewrite's line does not say what kind its operands are."""
        self._numbers: dict[str, int] = {}
        self._read: dict[str, Node] = {}

    def number(self, node: Node) -> int:
        if node.text not in self._numbers:
            self._numbers[node.text], self._read[node.text] = len(self.table), node
            operands = [self._operand(each) for each in node.operands]
            opcode = node.opcode + plain(node.details) if node.is_leaf else node.opcode
            self.table.append([node.name, ",".join(node.types), opcode, operands, node.text])
        return self._numbers[node.text]

    def read(self, line: str) -> Node:
        """A line that is no node is still shown as it is."""
        node = self._read.get(line) or parse_node(line) or Node(name_of(line), "?", (), (), "", None, line)
        self.latest[node.name] = node
        return node

    def _operand(self, operand: Operand) -> list[str]:
        """A leaf's words, or the operand's words and kind."""
        if not operand.node:
            return [brief_leaf(plain(operand.text))]
        source = self.latest.get(operand.node)
        if source and source.is_leaf:
            return [brief_leaf(source.inline_text)]
        return [operand.text, source.kind_of(operand.result) if source else "unknown"]


def _stage(dag: Dag, nodes: _Nodes) -> Json:
    diff = dag.diff
    olds = [*diff.removed, *(old for old, new in diff.replaced if old.name not in dag)]
    gone = list(map(nodes.number, olds))
    nodes.latest = dag.parsed | nodes.latest
    rewrites = [_rewrite(each, dag, nodes) for each in dag.rewrites]
    nodes.latest |= dag.parsed
    return {
        "name": dag.stage,
        "nodes": [nodes.number(node) for node in dag.nodes if not node.is_leaf or node is dag.unselected],
        "gone": gone,
        "marks": node_marks(dag, diff),
        "heirs": {old.name: new.name for old, new in diff.replaced if old.name != new.name},
        "counts": {how: len(each) for how, each in vars(diff).items() if each},
        "summary": diff.summary if dag.previous else "",
        "unread": dag.unread,
        "rewrites": rewrites,
    }


def _rewrite(rewrite: Rewrite, dag: Dag, nodes: _Nodes) -> Json:
    """As in `tables.combines`, the nodes that were created stand for a result that LLVM does not name."""
    before = nodes.read(rewrite.before)
    number = nodes.number(before)
    created, after = list(map(nodes.read, rewrite.created)), list(map(nodes.read, rewrite.after))
    result = (after[-1] if rewrite.kind == "select" else after[0]) if after else None
    named = {node.name for node in after}
    created = [node for node in created if not node.is_leaf and node.name not in named]
    is_failure = dag.stage == CANNOT_SELECT and dag.unselected and dag.unselected.name == before.name
    action = CANNOT_SELECT if is_failure else rewrite.action
    return {
        "label": f"{before.opcode} → {result.opcode}" if result else f"{before.opcode}: {action}",
        "kind": rewrite.kind,
        "action": action,
        "evidence": OBSERVED if after or is_failure else INFERRED,
        "before": [number],
        "after": list(map(nodes.number, after or created)),
        "created": list(map(nodes.number, created if after else [])),
        "said": dag.log[slice(*rewrite.span)].strip("\n"),
    }
