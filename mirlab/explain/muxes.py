"""SystemZ's Mux pseudos, which stand for a low-word or a high-word instruction until registers are known."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from mirlab.diffing.expansion import expansions
from mirlab.history import INFERRED, History, Place, lifetimes, weakest
from mirlab.mir import Instruction
from mirlab.mir.code import opcodes, texts

_WORD = re.compile(r"\$r\d+([lh])")
_EXPANDERS = ("systemz-post-rewrite", "postrapseudos", "systemz-expand-pseudo", "finalize-isel")


@dataclass(slots=True)
class Mux:
    instruction: str
    """The pseudo, as it was last seen."""
    pseudo: str
    """The pseudo's opcode, such as `LHIMux`."""
    words: str | None
    """Whether the pseudo's 32-bit registers are `low` words, `high` words or `mixed`. It is missing if the pseudo names
    no such physical register."""
    created_by: str
    """The pass that made the pseudo, or `input` if the first snapshot already holds it."""
    outcome: str
    """How the pseudo ended: `expanded`, `replaced` by some other pass, `erased`, or `pending` if the history ends first."""
    pass_name: str | None
    """The pass that ended the pseudo. It is missing if the outcome is `pending`."""
    expanded_to: str
    """The opcodes that took the pseudo's place, separated by spaces. It is empty if there are none."""
    became: str
    """The instructions that took the pseudo's place, separated by semicolons. It is empty if there are none."""
    evidence: str
    """`observed` if instruction addresses confirm each step of the way, and otherwise `inferred`."""
    place: Place
    """The row points at the pseudo where it was last seen."""


def _words(instruction: Instruction) -> str | None:
    """`low`, `high` or `mixed`, by the 32-bit registers among its operands."""
    halves = {m[1] for r in instruction.registers if not r.is_implicit and (m := _WORD.fullmatch(r.name))}
    return None if not halves else "mixed" if len(halves) > 1 else "low" if "l" in halves else "high"


def mux_expansions(history: History) -> Iterator[Mux]:
    """One row for each SystemZ Mux pseudo, with the instructions that it became.

    A Mux pseudo stands for a low-word or a high-word instruction until its registers are known.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    expanded = cache(expansions)
    for life in lifetimes(history, lambda instruction: "Mux" in instruction.opcode):
        last, outcome, name, claim, made = life.last.instruction(history), "pending", None, life.evidence, []
        if life.end:
            step, a, b, _ = life.end
            expands = step.name in _EXPANDERS or not step.is_certain
            positions = (expanded(step.alignment) if expands else {}).get(a, [b] if b >= 0 else [])
            made = [step.after.instructions[position] for position in positions]
            outcome, name = "erased" if not made else "expanded" if expands else "replaced", step.name
            claim = INFERRED if made and (b < 0 or len(made) > 1) else weakest(claim, life.end.evidence)
        what = last.text, last.opcode, _words(last), life.born.maker(history)
        yield Mux(*what, outcome, name, opcodes(made), texts(made), claim, life.last)
