"""How many values of a function's IR are live at once."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from mirlab.mir.ir import NAME, Statement, statements

_VALUE = re.compile(rf"(?<!label )%({NAME})")
_SUCCESSOR = re.compile(rf"label %({NAME})")
_INCOMING = re.compile(rf"\[ %({NAME}), %({NAME}) \]")


@dataclass(slots=True)
class _Block:
    code: list[tuple[str | None, set[str]]] = field(default_factory=list)
    """Each instruction's result and operands. A phi's operands are read at the end of their own blocks."""
    successors: list[str] = field(default_factory=list)
    live_in: set[str] = field(default_factory=set)


def _opcode(statement: Statement) -> str:
    words = statement.text.partition(" = ")[2] if statement.result else statement.text
    return words.split()[0]


def _by_block(ir: str) -> list[tuple[str, Statement]]:
    """The instructions, each with its block. An entry block with no label is named ""."""
    found, block = [], ""
    for each in statements(ir):
        if each.is_instruction:
            found.append((block, each))
        elif each.result:
            block = each.result
    return found


def most_live(ir: str) -> int:
    """Arguments and results of any type count one each. An alloca does not, since it needs no register."""
    code, blocks = _by_block(ir), defaultdict[str, _Block](_Block)
    values = {each.result for _, each in code if _opcode(each) != "alloca"}
    values.update(re.findall(rf"%({NAME})[,)]", ir.partition("\n")[0]))
    labels, for_phis = {block for block, _ in code}, defaultdict[str, set[str]](set)
    for block, each in code:
        operands = set(_VALUE.findall(each.text)) & values - {each.result}
        if _opcode(each) == "phi":
            operands = set()
            for value, source in _INCOMING.findall(each.text):
                for_phis[source if source in labels else ""].add(value)
        blocks[block].code.append((each.result, operands))
        blocks[block].successors += _SUCCESSOR.findall(each.text)
    most, is_settled = 0, False
    while not is_settled:
        is_settled = True
        for name, block_ in reversed(list(blocks.items())):
            live = (for_phis[name] & values).union(*(blocks[each].live_in for each in block_.successors))
            for result, operands in reversed(block_.code):
                most = max(most, len(live))
                live.discard(result or "")
                live |= operands
            most, is_settled = max(most, len(live)), is_settled and live == block_.live_in
            block_.live_in = live
    return most


def sunk(before: str, after: str) -> tuple[Counter[str], str, str] | None:
    """The opcodes of the largest group of instructions that went from one block to a later one, and both blocks.

    Only instructions with a name can be followed, since a number may have gone to another.
    """
    was = {each.result: block for block, each in _by_block(before)}
    now = _by_block(after)
    order = {block: at for at, (block, _) in enumerate(now)}
    groups = defaultdict[tuple[str, str], Counter[str]](Counter)
    for block, each in now:
        source = was.get(each.result) if each.result and not each.result.isdigit() else None
        if source is not None and order.get(source, len(now)) < order[block]:
            groups[source, block][_opcode(each)] += 1
    largest = max(groups, key=lambda blocks: groups[blocks].total(), default=None)
    return (groups[largest], *largest) if largest else None
