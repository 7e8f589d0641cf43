"""From each IR instruction through its DAG nodes to the machine instructions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mirlab.dag.model import CANNOT_SELECT
from mirlab.errors import MirlabError, warn
from mirlab.explain.combines.emission import emitted
from mirlab.explain.selection import lines_before_function
from mirlab.history import OBSERVED, History, Place
from mirlab.history.debug import is_dag_selector, selecting_steps, words_of
from mirlab.mir import MachineFunction
from mirlab.mir.ir import Statement, statements

_DUMP = re.compile(r"^SelectionDAG has \d+ nodes:$", re.M)
_ORDER = re.compile(r"^ +(t\d+): \S+ = ([\w.]+)(?:(?!# D:).)*?\[ORD=(\d+)\]", re.M)
_PHI = re.compile(r'\s+%(?:"[^"]*"|\S+) = phi ')
_FIRST_ORDER = 2
"""LLVM counts a block's instructions from here, without its phis. The arguments come before."""


@dataclass(slots=True)
class Link:
    block: int | None
    """The number of the machine block that the DAG belongs to. It is missing if LLVM's text does not say."""
    stage: str | None
    """The stage of SelectionDAG at which LLVM printed the node, such as `legalized` or `selected`."""
    ir: str | None
    """The IR instruction for which LLVM made the node. It is missing where that is unknown, as for an argument's nodes."""
    ir_line: int | None
    """The line of the IR instruction in `history.ir`, counting from 1. It is missing wherever `ir` is."""
    node: str
    """The node, as LLVM printed it."""
    instruction: str | None
    """The machine instruction that the node became. It is missing before the stage `selected`, and for a node that
    became no instruction or whose instruction was not found."""
    evidence: str
    """`inferred` if the instruction is a COPY, or one of several in its block with the same opcode, since those are
    paired with nodes by their order. Otherwise it is `observed`."""
    place: Place
    """The row points at the machine instruction. If there is none, `step` is missing."""


def _orders(history: History) -> list[dict[str, tuple[str, int]]]:
    """For each dump, each node's opcode and the place in its IR block of the instruction that LLVM made it for."""
    verbose = history.rerun("-dag-dump-verbose") if history.origin else history
    text = "".join(map(words_of, filter(is_dag_selector, selecting_steps(verbose))))
    return [
        {name: (opcode, int(order)) for name, opcode, order in reversed(_ORDER.findall(dump))}
        for dump in _DUMP.split(text)[1:]
    ]


def _ir_blocks(ir: str) -> dict[str | None, list[Statement]]:
    """The entry block is also under None, since it may have no label."""
    blocks: dict[str | None, list[Statement]] = {None: []}
    current = blocks[None]
    for each in statements(ir):
        if each.is_instruction and not _PHI.match(each.text):
            current.append(each)
        elif not each.is_instruction and each.text.rstrip().endswith(":"):
            current = blocks[each.result] = [] if blocks[None] else blocks[None]
    return blocks


def trail(history: History) -> Iterator[Link]:
    """One row for each DAG node at each stage, with the IR instruction that it is for and the instruction it became.

    It needs an LLVM with assertions. It compiles the function again to fill `ir`, so a log usually lacks that column's
    values. Nodes that have no operands get no rows.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.

    Raises:
        MirlabError: If there is no source of reasons.

    Examples:
        >>> tables.trail(history).query("ir == '%q = udiv i32 %x, 7'")
    """
    rows = list(links_of(history))
    ahead = lines_before_function(history) if any(row.ir_line for row in rows) else 0
    return (replace(row, ir_line=row.ir_line and row.ir_line + ahead) for row in rows)


def links_of(history: History) -> Iterator[Link]:
    """The trail, with `ir_line` counted in `history.function_ir`."""
    dags = [dag for dag in history.dags if dag.stage != CANNOT_SELECT]
    if not dags:
        return
    if "FastISel is enabled" in dags[0].log:
        warn(f"{history.name} has no trail, because FastISel gave SelectionDAG only parts of its blocks.")
        return
    orders, blocks = _orders(history), _ir_blocks(history.function_ir or "")
    if len(orders) != len(dags):
        raise MirlabError(f"{history.name} has other DAGs when LLVM is asked where their nodes came from")
    if not history.origin and not (history.function_ir and any(orders)):
        warn(
            f"the trail of {history.name} has no `ir`. A log tells it only if it was made with -dag-dump-verbose "
            "and has the IR that was selected. Trace the source or IR to have it."
        )
    elif "Eliding argument copy" in dags[0].log:
        warn(
            "LLVM leaves the elided copy of an argument out of its count, so the entry block's nodes have no `ir`."
        )
        blocks[None].clear()
    step = next(filter(is_dag_selector, history), None)
    function = step.after if step else MachineFunction(history.name)
    spans = {block.number: span for block, span in zip(function.blocks, function.spans, strict=True)}
    labels = {b.number: b.ir_block.removeprefix("%ir-block.") for b in function.blocks if b.ir_block}
    blocks.setdefault(labels.get(0), blocks[None])
    following = [*(dag.log for dag in dags[1:]), history.dags.rest]
    for dag, order, after_dump in zip(dags, orders, following, strict=True):
        number = -1 if dag.block is None else dag.block
        own = blocks.get(dag.ir_block or labels.get(number) or "", []) if number else blocks[None]
        links = emitted(after_dump, function, spans.get(number, range(0))) if dag.stage == "selected" else {}
        for node in (node for node in dag.nodes if node.operands):
            opcode, index = order.get(node.name, ("", 0))
            is_known = node.opcode.partition("::")[0] == opcode and 0 <= index - _FIRST_ORDER < len(own)
            source = own[index - _FIRST_ORDER] if is_known else None
            position, evidence = links.get(node.name, (-1, OBSERVED))
            yield Link(
                dag.block,
                dag.stage,
                " ".join(source.text.split()) if source else None,
                source.lines[0] + 1 if source else None,
                node.text,
                function.instructions[position].text if position >= 0 else None,
                evidence,
                Place(step.index if step and position >= 0 else -1, position),
            )
