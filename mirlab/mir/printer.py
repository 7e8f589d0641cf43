"""The model as .mir text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mirlab.mir.operands import Operand, Register

if TYPE_CHECKING:
    from mirlab.mir.model import Block, Instruction, MachineFunction, Module

PROPERTY_KEYS = {
    "legalized": "Legalized",
    "regBankSelected": "RegBankSelected",
    "selected": "Selected",
    "failedISel": "FailedISel",
    "tracksRegLiveness": "TracksLiveness",
}


def result_count(operands: tuple[Operand, ...]) -> int:
    """How many operands stand to the left of `=`."""
    for count, operand in enumerate(operands):
        if type(operand) is not Register or not operand.is_def or operand.is_implicit:
            return count
    return len(operands)


def instruction(item: Instruction) -> str:
    split = result_count(item.operands)
    rest = [
        f"def {o}" if type(o) is Register and o.is_def and not o.is_implicit else str(o)
        for o in item.operands[split:]
    ]
    text = " ".join([*item.flags, item.opcode, ", ".join([*rest, *item.attachments])]).rstrip()
    if split:
        text = f"{', '.join(map(str, item.operands[:split]))} = {text}"
    return f"{text} :: {', '.join(map(str, item.memory))}" if item.memory else text


def opcodes(items: Sequence[Instruction]) -> str:
    return " ".join(item.opcode for item in items)


def texts(items: Sequence[Instruction]) -> str:
    """On one line."""
    return " ; ".join(item.text for item in items)


def block(item: Block) -> Iterator[str]:
    yield f"{item.label} ({', '.join(item.attributes)}):" if item.attributes else f"{item.label}:"
    if not item.successors_inferred:
        weights = item.weights or (None,) * len(item.successors)
        edges = [
            f"%bb.{number}" if weight is None else f"%bb.{number}(0x{weight:08x})"
            for number, weight in zip(item.successors, weights, strict=True)
        ]
        yield f"  successors: {', '.join(edges)}".rstrip()
    if item.live_ins:
        yield f"  liveins: {', '.join(item.live_ins)}"
    continues = [i.in_bundle for i in item.instructions[1:]] + [False]
    for current, more in zip(item.instructions, continues, strict=False):
        if current.in_bundle:
            yield f"    {current}"
            if not more:
                yield "  }"
        else:
            yield f"  {current} {{" if more else f"  {current}"


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def function(item: MachineFunction) -> str:
    plain = item.name.isidentifier() and item.name.isascii()
    lines = ["---", f"name: {item.name if plain else quoted(item.name)}"]
    lines += [f"{key}: true" for key, word in PROPERTY_KEYS.items() if word in item.properties]
    if item.declared:
        lines.append("registers:")
        for vreg in item.declared:
            row = [("id", vreg.name[1:]), ("class", vreg.constraint or "_"), *vreg.extras]
            lines.append(f"  - {{ {', '.join(f'{key}: {value}' for key, value in row)} }}")
    lines += item.header
    if item.blocks:
        lines.append("body: |")
        for each in item.blocks:
            lines += [*(f"  {line}" for line in block(each)), ""]
        lines.pop()
    return "\n".join([*lines, "...", ""])


def module(item: Module) -> str:
    documents = [function(f) for f in item.values()]
    if item.ir is not None:
        body = "".join(f"  {line}\n" for line in item.ir.strip().split("\n"))
        documents.insert(0, f"--- |\n{body}...\n")
    return "".join(documents)
