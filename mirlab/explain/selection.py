"""Which IR instruction each machine instruction came from."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from mirlab.diffing.equivalence import align_compiles, lines, same_code
from mirlab.errors import MirlabError, warn
from mirlab.history import INFERRED, OBSERVED, History, Place
from mirlab.mir.ir import NAME, statements
from mirlab.mir.symbols import demangled
from mirlab.runtime.memo import memoized


@dataclass(slots=True)
class Selected:
    instruction: str
    """The machine instruction, as the first step of instruction selection left it."""
    ir: str | None
    """The IR instruction that it came from. It is missing where LLVM keeps no origin, as for a constant or an
    argument's copy."""
    location: str | None
    """The machine instruction's place in the source, as `file:line:column`. It is missing without line tables."""
    evidence: str
    """`observed` if the second compile, which numbers the IR instructions, gave the same code. Otherwise the
    instructions are paired by likeness, and it is `inferred`."""
    block: int
    """The number of the block that holds the machine instruction."""
    ir_line: int | None
    """The line of the IR instruction in `history.ir`, counting from 1. It is missing wherever `ir` is."""
    place: Place
    """The row points at the machine instruction."""


def lines_before_function(history: History) -> int:
    """How many lines `history.ir` has ahead of the function."""
    name = re.search(rf"@(?:{NAME})\(", history.function_ir or "")
    found = name and re.search(rf"^ *define [^@\n]*{re.escape(name[0])}", history.ir or "", re.M)
    return found.string.count("\n", 0, found.start()) if found else 0


def selection(history: History) -> list[Selected]:
    """One row for each instruction that selection made, with the IR instruction that it came from.

    It compiles the function again, so it needs a trace of source or IR. Debug instructions have no rows.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    rows = selected(history)
    ahead = lines_before_function(history) if rows else 0
    return [replace(row, ir_line=row.ir_line and row.ir_line + ahead) for row in rows]


@memoized
def selected(history: History) -> list[Selected]:
    """The table's rows, with `ir_line` counted in `history.function_ir`."""
    if not history:
        return []
    if not history.origin or not history.function_ir or history[0].before.blocks:
        raise MirlabError(
            "following IR to machine instructions needs a trace of source or IR, not a log or MIR"
        )
    ours, numbered = history[0].after, history.origin.ask("selection")
    ir = {each.lines[0] + 1: " ".join(each.text.split()) for each in statements(history.function_ir)}
    starts = [each.lines[0] + 1 for each in statements(history.function_ir) if each.is_instruction]
    is_same = same_code(ours, numbered)
    if is_same:
        twins = dict(zip(lines(ours, frozenset()), lines(numbered, frozenset()), strict=True))
    else:
        forward = align_compiles(ours, numbered, frozenset()).forward
        twins = {position: forward[position] for position in lines(ours, frozenset())}
        warn(
            f"{demangled(history.name)} was selected differently once each IR instruction had a line number, "
            "so its instructions are paired with the IR by likeness."
        )
    rows = []
    for position, twin in twins.items():
        own, marked = ours.instructions[position], numbered.instructions[twin] if twin >= 0 else None
        words = (
            marked.location.split(":") if marked and marked.location and marked.opcode == own.opcode else []
        )
        line = next(
            (starts[int(w) - 1] for w in words[1:] if w.isdigit() and 0 < int(w) <= len(starts)), None
        )
        claim, block = OBSERVED if is_same else INFERRED, ours.block_at(position).number
        rows.append(
            Selected(own.text, ir.get(line or 0), own.location, claim, block, line, Place(0, position))
        )
    return rows
