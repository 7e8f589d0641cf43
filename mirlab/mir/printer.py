"""The documents of a .mir file, from the parts of a function."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from mirlab.mir.code import Block, Instruction, VirtualRegister

PROPERTY_KEYS = {
    "legalized": "Legalized",
    "regBankSelected": "RegBankSelected",
    "selected": "Selected",
    "failedISel": "FailedISel",
    "tracksRegLiveness": "TracksLiveness",
}


def opcodes(items: Sequence[Instruction]) -> str:
    return " ".join(item.opcode for item in items)


def texts(items: Sequence[Instruction]) -> str:
    """On one line."""
    return " ; ".join(item.text for item in items)


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def function(
    name: str,
    properties: Collection[str],
    declared: Sequence[VirtualRegister],
    header: Sequence[str],
    blocks: Sequence[Block],
) -> str:
    plain = name.isidentifier() and name.isascii()
    lines = ["---", f"name: {name if plain else quoted(name)}"]
    lines += [f"{key}: true" for key, word in PROPERTY_KEYS.items() if word in properties]
    if declared:
        lines.append("registers:")
        for vreg in declared:
            row = [("id", vreg.name[1:]), ("class", vreg.constraint or "_"), *vreg.extras]
            lines.append(f"  - {{ {', '.join(f'{key}: {value}' for key, value in row)} }}")
    lines += header
    if blocks:
        lines.append("body: |")
        for each in blocks:
            lines += [*(f"  {line}" for line in str(each).split("\n")), ""]
        lines.pop()
    return "\n".join([*lines, "...", ""])


def module(ir: str | None, functions: Sequence[str]) -> str:
    documents = list(functions)
    if ir is not None:
        body = "".join(f"  {line}\n" for line in ir.strip().split("\n"))
        documents.insert(0, f"--- |\n{body}...\n")
    return "".join(documents)
