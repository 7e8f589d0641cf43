"""The successors of a block that does not list them."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cache

from mirlab.mir import triples
from mirlab.mir.code import Instruction
from mirlab.mir.operands import BlockRef
from mirlab.runtime.files import shipped


@cache
def barriers(target: str | None) -> frozenset[str]:
    """Opcodes that control never runs past. For an unknown target, those of any target."""
    table: dict[str, list[str]] = json.loads((shipped("targets") / "barriers.json").read_bytes())
    return frozenset(
        table.get(triples.backend(target).lower().replace("powerpc", "ppc"))
        or (opcode for each in table.values() for opcode in each)
    )


def ends_flow(instructions: Sequence[Instruction], target: str | None) -> bool:
    for instruction in reversed(instructions):
        if instruction.opcode in barriers(target):
            return True
        if not instruction.is_debug and not instruction.in_bundle:
            break
    return False


def infer_successors(
    instructions: Sequence[Instruction], following: int | None, target: str | None
) -> tuple[int, ...]:
    found = [
        operand.number
        for i in instructions
        if not i.is_phi and not i.in_bundle
        for operand in i.operands
        if isinstance(operand, BlockRef)
    ]
    if following is not None and not ends_flow(instructions, target):
        found.append(following)
    return tuple(dict.fromkeys(found))
