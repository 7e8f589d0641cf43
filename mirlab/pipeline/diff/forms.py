"""An instruction reduced to what matching and comparing look at."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from mirlab.mir.model import Instruction
from mirlab.mir.operands import BlockRef, Register

LIVENESS_FLAGS = frozenset({"killed", "dead", "renamable"})


class Form(NamedTuple):
    core: str
    """The opcode and operands, without flags, classes or block numbers."""
    shape: str
    """The opcode and the explicit operands that are not registers."""
    tokens: tuple[str, ...]
    """The explicit operands; a register is its name."""
    result: str | None
    targets: tuple[int, ...]
    is_branch: bool
    details: str
    """With `core` and `targets`, all that counts as code."""
    liveness: str


@lru_cache(maxsize=1 << 16)
def form(instruction: Instruction) -> Form:
    core, shape = [instruction.opcode], [instruction.opcode]
    details = list(instruction.flags)
    liveness: list[str] = []
    tokens, targets = [], []
    for index, operand in enumerate(instruction.operands):
        if type(operand) is Register:
            core.append(f"{operand.spelling}=" if operand.is_def else operand.spelling)
            if not operand.is_implicit:
                tokens.append(operand.name)
                shape.append("_")
            # A class printed on a use only repeats the one on its definition.
            if operand.is_def and (operand.constraint or operand.type):
                details.append(f"{index}:{operand.constraint}({operand.type})")
            for flag in operand.flags:
                (liveness if flag in LIVENESS_FLAGS else details).append(f"{index}{flag}")
        else:
            text = str(operand)
            if type(operand) is BlockRef:
                targets.append(operand.number)
                text = "%bb"
            core.append(text)
            shape.append(text)
            tokens.append(text)
    details += [a for a in instruction.attachments if not a.startswith("debug-")]
    first = instruction.operands[0] if instruction.operands else None
    return Form(
        " ".join(core),
        " ".join(shape),
        tuple(tokens),
        first.name if type(first) is Register and first.is_def and not first.is_implicit else None,
        tuple(targets),
        bool(targets) and not instruction.is_phi,
        " ".join(details),
        " ".join(liveness),
    )
