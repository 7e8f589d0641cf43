"""Which machine instruction each node of a selected DAG became. LLVM emits them in the order of its schedule."""

from __future__ import annotations

import re
from itertools import accumulate
from typing import NamedTuple

from mirlab.dag.nodes import Node, Operand, parse_node
from mirlab.diffing import grouped
from mirlab.history import INFERRED, OBSERVED
from mirlab.mir import Instruction, MachineFunction

_SCHEDULE = re.compile(r"\*\*\* Final schedule \*\*\*\n((?:(?:SU\(| |\*|PHYS REG COPY).*\n|\n)*)")
_UNIT = re.compile(r"^SU\(\d+\): (t\d+: .*)\n+((?: +t\d+: .*\n+)*)", re.M)
_OPCODES = {
    "inlineasm": "INLINEASM",
    "inlineasm_br": "INLINEASM_BR",
    "eh_label": "EH_LABEL",
    "lifetime.start": "LIFETIME_START",
    "lifetime.end": "LIFETIME_END",
}
"""The nodes that are emitted without being selected."""
_REGISTER = re.compile(r"Register:\w+ ([%$]\w+)")


class Emitted(NamedTuple):
    position: int
    evidence: str


def _scheduled(text: str) -> list[Node]:
    """A unit names the last of the nodes that are glued together, and then the others."""
    schedule = _SCHEDULE.search(text)
    units = _UNIT.findall(schedule[1]) if schedule else []
    lines = (line.strip() for last, glued in units for line in [*glued.split("\n"), last])
    return list(filter(None, map(parse_node, lines)))


def _by_opcode(nodes: list[Node], function: MachineFunction, span: range) -> dict[int, Emitted]:
    """By index in the schedule. The nodes of one opcode pair off with its instructions, if there are as many."""
    indices = grouped(range(len(nodes)), lambda at: _OPCODES.get(nodes[at].opcode, nodes[at].opcode))
    positions = grouped(span, lambda at: function.instructions[at].opcode)
    return {
        index: Emitted(position, OBSERVED if len(own) == 1 else INFERRED)
        for opcode, own in indices.items()
        if opcode != "COPY" and len(own) == len(positions.get(opcode, ()))
        for index, position in zip(own, positions[opcode], strict=True)
    }


class _Registers:
    """The registers that hold the results of the nodes emitted so far."""

    def __init__(self) -> None:
        self._of: dict[str | None, list[str]] = {}

    def of(self, operand: Operand) -> str | None:
        if named := _REGISTER.match(operand.text):
            return named[1]
        results = self._of.get(operand.node, [])
        return results[operand.result] if operand.result < len(results) else None

    def note(self, node: Node, instruction: Instruction | None) -> None:
        if instruction:
            self._of[node.name] = [each.name for each in instruction.defs if each.name.startswith("%")]
        elif node.opcode == "CopyFromReg" and (source := self.of(node.operands[1]) or "").startswith("%"):
            self._of[node.name] = [source]

    def copied_by(self, node: Node) -> tuple[str | None, str | None]:
        """The destination and the source of the COPY that a node becomes. Neither, if too little is known."""
        if node.opcode == "CopyToReg":
            destination, source = map(self.of, node.operands[1:3])
            # The node that gives the value often writes a vreg itself, and that may be with a COPY.
            if destination != source and (source or (destination or "").startswith("$")):
                return destination, source
        elif node.opcode == "CopyFromReg":
            if (source := self.of(node.operands[1]) or "").startswith("$"):
                return None, source
        elif node.opcode in ("COPY", "COPY_TO_REGCLASS", "EXTRACT_SUBREG"):
            return None, self.of(node.operands[0])
        return None, None


def _is_copy(instruction: Instruction, destination: str | None, source: str | None) -> bool:
    return (
        instruction.opcode == "COPY"
        and destination in (None, instruction.defs[0].name)
        and source in (None, *(each.name for each in instruction.uses[:1]))
    )


def emitted(text: str, function: MachineFunction, span: range) -> dict[str, Emitted]:
    """By node. `text` follows the selected DAG's dump, and `span` is its block in the dump after the selector.

    Many kinds of node become a COPY, so that is looked for by its registers, between the instructions of the nodes
    that were scheduled around it.
    """
    nodes, code = _scheduled(text), function.instructions
    found = _by_opcode(nodes, function, span)
    positions = [found[at].position if at in found else span.stop for at in range(len(nodes))]
    stops = list(accumulate(reversed(positions), min))[::-1]
    registers, start = _Registers(), span.start
    for index, (node, stop) in enumerate(zip(nodes, stops, strict=True)):
        if any(ends := registers.copied_by(node)):
            position = next((at for at in range(start, stop) if _is_copy(code[at], *ends)), None)
            if position is not None:
                found[index] = Emitted(position, INFERRED)
        link = found.get(index)
        registers.note(node, code[link.position] if link else None)
        start = link.position + 1 if link else start
    return {nodes[index].name: link for index, link in found.items()}
