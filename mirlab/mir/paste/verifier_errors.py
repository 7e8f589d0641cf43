"""What LLVM's verifier printed about a function."""

from __future__ import annotations

import re

from mirlab.mir import syntax
from mirlab.mir.code import Instruction
from mirlab.mir.legacy import dumps as old_dumps
from mirlab.mir.model import MachineFunction
from mirlab.mir.operands import Register

_REPORT = re.compile(
    r"\*\*\* Bad machine code: (.*?) \*\*\*\s+- function:\s+(.*\S)"
    r"(?:\s+- basic block:\s+(?:%bb\.|BB#)(\d{1,9}).*)?(?:\s+- instruction:\s+(?:\d+B\s+)?(.*))?"
)


def _essentials(instruction: Instruction) -> list[object]:
    """A message prints classes and flags in its own way."""
    return [instruction.opcode, *(o.spelling if type(o) is Register else o for o in instruction.operands)]


def position_of(quoted: str, function: MachineFunction, block: int | None = None) -> int | None:
    """Of the instruction that a message quotes, if only one fits."""
    quoted = " ".join(quoted.split())
    try:
        text = old_dumps.modernized(quoted) if old_dumps.is_old(quoted) else quoted
        wanted = syntax.parse_instruction(text.removesuffix(" {"))
    except syntax.Mistake:
        return None
    essentials = _essentials(wanted)
    fits = [
        p
        for p, i in enumerate(function.instructions)
        if i.opcode == wanted.opcode and _essentials(i) == essentials
    ]
    if len(fits) > 1:
        fits = [p for p in fits if function.block_at(p).number == block]
    return fits[0] if len(fits) == 1 else None


def verifier_errors(text: str, function: MachineFunction) -> tuple[tuple[int | None, str], ...]:
    found = [
        (position_of(quoted, function, int(block or -1)), message)
        for message, name, block, quoted in _REPORT.findall(text)
        if name == function.name
    ]
    return tuple(dict.fromkeys(found))


def quoted_code(text: str) -> str:
    """Of reports that come without their dump, the blocks and instructions that they quote, each on its own line."""
    lines, seen = [""] * (text.count("\n") + 1), set()
    for report in _REPORT.finditer(text):
        for group, line in ((3, f"bb.{report[3]}:"), (4, f"  {report[4]}\n")):
            if report[4] and (report[3], line) not in seen:
                seen.add((report[3], line))
                lines[text.count("\n", 0, report.start(group))] = line.rstrip()
    return "\n".join([*lines, "..."]) if seen else ""
