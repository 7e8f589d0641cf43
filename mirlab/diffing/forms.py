"""An instruction reduced to what matching and comparing look at."""

from __future__ import annotations

from typing import NamedTuple

from mirlab.mir import BlockRef, Instruction, Register

LIVENESS_FLAGS = frozenset({"killed", "dead", "renamable"})
_PASSING_FLAGS = LIVENESS_FLAGS | {"internal"}
"""`internal` comes and goes with the bundle around an instruction."""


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


def is_aside(instruction: Instruction) -> bool:
    """Whether it only speaks of other instructions."""
    return instruction.is_debug or instruction.is_bundle


def result_of(instruction: Instruction) -> str | None:
    """The register to the left of `=`, or the first of them."""
    first = instruction.operands[0] if instruction.operands else None
    return first.name if type(first) is Register and first.is_def and not first.is_implicit else None


def form(instruction: Instruction) -> Form:
    found: Form | None = instruction._form  # noqa: SLF001
    if found is None:
        object.__setattr__(instruction, "_form", found := _reduced(instruction))
    return found


def _reduced(instruction: Instruction) -> Form:
    core, shape = [instruction.opcode], [instruction.opcode]
    tokens, targets = [], []
    for operand in instruction.operands:
        if type(operand) is Register:
            core.append(f"{operand.spelling}=" if operand.is_def else operand.spelling)
            if not operand.is_implicit:
                tokens.append(operand.name)
                shape.append("_")
        else:
            if type(operand) is BlockRef:
                targets.append(operand.number)
                text = "%bb"
            else:
                text = str(operand)
            core.append(text)
            shape.append(text)
            tokens.append(text)
    return Form(
        " ".join(core),
        " ".join(shape),
        tuple(tokens),
        result_of(instruction),
        tuple(targets),
        bool(targets) and not instruction.is_phi,
    )


def _without_kills(text: str) -> str:
    return (
        text.replace("killed %", "%").replace("dead %", "%").replace("killed $", "$").replace("dead $", "$")
    )


def differs_only_in_liveness(old: Instruction, new: Instruction) -> bool:
    """A quick test, of two texts that differ. Several passes change nothing else, in most instructions."""
    return '"' not in old.text and _without_kills(old.text) == _without_kills(new.text)


def same_details(old: Instruction, new: Instruction) -> bool:
    """Given the same core and targets, whether the rest of what counts as code is the same too."""
    if old.flags != new.flags:
        return False
    for x, y in zip(old.registers, new.registers, strict=False):
        if x is not y:
            # A class printed on a use only repeats the one on its definition.
            if x.is_def and (x.constraint != y.constraint or x.type != y.type):
                return False
            if x.flags != y.flags and not _PASSING_FLAGS.issuperset(set(x.flags) ^ set(y.flags)):
                return False
    return old.attachments == new.attachments or _lasting(old) == _lasting(new)


def _lasting(instruction: Instruction) -> list[str]:
    return [a for a in instruction.attachments if not a.startswith("debug-")]
