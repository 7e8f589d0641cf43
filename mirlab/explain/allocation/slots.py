"""The stack slots that an allocator made, and the instructions that touch them."""

from __future__ import annotations

from typing import NamedTuple

from mirlab.mir import NO_REGISTER, Instruction, MachineFunction, Register, Verbatim
from mirlab.target.facts import Facts


class Access(NamedTuple):
    position: int
    slot: str
    kind: str
    """`spill` or `reload`."""


def _slots_named(function: MachineFunction) -> set[str]:
    operands = (o for instruction in function.instructions for o in instruction.operands)
    return {o.text for o in operands if type(o) is Verbatim and o.text.startswith("%stack.")}


def accesses(before: MachineFunction, after: MachineFunction) -> list[Access]:
    """A dump does not say which frame objects are spill slots. They are those that the allocator added."""
    declared = {f"%stack.{each.index}" for each in before.frame}
    slots = _slots_named(after) - _slots_named(before) - declared
    return [
        Access(position, memory.place, kind)
        for position, instruction in enumerate(after.instructions if slots else ())
        for kind in ("reload", "spill")
        for memory in instruction.memory
        if memory.place
        and memory.place in slots
        and (memory.is_load if kind == "reload" else memory.is_store)
    ]


def moved_register(instruction: Instruction, facts: Facts | None) -> Register | None:
    """The register that a bare load or store carries. None if the instruction plainly does more."""
    named = [r for r in instruction.registers if r.name != NO_REGISTER]
    # Spill code may name a stack pointer or a status register, and may store a zero register.
    named = [r for r in named if not (facts and facts.is_reserved(r.name))] or named
    explicit = [r for r in named if not r.is_implicit]
    if len(explicit) != 1 or len(instruction.memory) != 1:
        return None
    if any(r.is_implicit and r.is_physical for r in named):
        return None
    memory = instruction.memory[0]
    return explicit[0] if explicit[0].is_def == memory.is_load != memory.is_store else None
