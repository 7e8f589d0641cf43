"""The stack slots that an allocator made, and the instructions that touch them."""

from __future__ import annotations

from typing import NamedTuple

from mirlab.mir import NO_REGISTER, Instruction, MachineFunction, Register, Verbatim
from mirlab.target.facts import Facts, facts_for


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
    facts = facts_for(after.target) if slots else None
    return [
        Access(position, slot, kind)
        for position, instruction in enumerate(after.instructions if slots else ())
        for slot, kind in touched(instruction, facts)
        if slot in slots
    ]


def touched(instruction: Instruction, facts: Facts | None) -> list[tuple[str, str]]:
    """Each place that it reads (`reload`), then each that it writes (`spill`).

    BPF and Lanai give their spill code no memory operands, so there the opcode tells.
    """
    read = [m.place for m in instruction.memory if m.place and m.is_load]
    written = [m.place for m in instruction.memory if m.place and m.is_store]
    if not instruction.memory and facts and (opcode := facts.opcode(instruction.opcode)):
        named = [o.text for o in instruction.operands if type(o) is Verbatim and o.kind == "stack"]
        read = named if "load" in opcode.flags else []
        written = named if "store" in opcode.flags else []
    return [(place, "reload") for place in read] + [(place, "spill") for place in written]


def moved_register(instruction: Instruction, facts: Facts | None) -> Register | None:
    """The register that a bare load or store carries. None if the instruction plainly does more."""
    named = [r for r in instruction.registers if r.name != NO_REGISTER]
    # Spill code may name a stack pointer or a status register, and may store a zero register.
    named = [r for r in named if not (facts and facts.is_reserved(r.name))] or named
    explicit = [r for r in named if not r.is_implicit]
    places = touched(instruction, facts)
    if len(explicit) != 1 or len(places) != 1 or len(instruction.memory) > 1:
        return None
    if any(r.is_implicit and r.is_physical for r in named):
        return None
    return explicit[0] if explicit[0].is_def == (places[0][1] == "reload") else None
