"""Two ways to give one instruction the implicit operands of another."""

from __future__ import annotations

from dataclasses import replace

from mirlab.edit.handles import Code, as_instruction
from mirlab.errors import MirlabError
from mirlab.mir import Instruction, Register, RegMask


def copy_implicit_ops(dst: Code, src: Code) -> Instruction:
    """Return `dst` with all of `src`'s implicit operands and regmasks appended, even those that it has already.

    Args:
        dst, src: Two instructions, or their MIR text. Neither is changed.
    """
    target, source = as_instruction(dst), as_instruction(src)
    extra = [
        o for o in source.operands if isinstance(o, RegMask) or (isinstance(o, Register) and o.is_implicit)
    ]
    return replace(target, operands=(*target.operands, *extra))


def union_implicit_ops(dst: Code, src: Code) -> Instruction:
    """Return `dst` with the implicit operands of `src` that it lacks. A use and a def count as different operands.

    Args:
        dst, src: Two instructions, or their MIR text. Neither is changed. `src` must not have a regmask.
    """
    target, source = as_instruction(dst), as_instruction(src)
    if any(isinstance(o, RegMask) for o in source.operands):
        raise MirlabError(
            f"cannot take the union with '{source}': it has a regmask, and two masks do not merge operand by "
            "operand. Use copy_implicit_ops, or change the opcode in place."
        )
    operands = list(target.operands)
    present = {
        (o.spelling, o.is_def): (index, o)
        for index, o in enumerate(operands)
        if isinstance(o, Register) and o.is_implicit
    }
    for r in source.registers:
        if not r.is_implicit:
            continue
        index, first = present.get((r.spelling, r.is_def), (len(operands), r))
        # A register is dead, or its value unwanted, only if that was so on both instructions.
        merged = replace(
            first, flags=tuple(f for f in first.flags if f in r.flags or f not in ("dead", "undef"))
        )
        operands[index : index + 1] = [merged]
        present[r.spelling, r.is_def] = index, merged
    return replace(target, operands=tuple(operands))
