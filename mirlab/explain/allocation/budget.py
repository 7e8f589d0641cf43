"""The registers that one function's allocator had to work with."""

from __future__ import annotations

from mirlab.analysis.registers import RegisterFile, adjusted_file, register_file, why_no_registers
from mirlab.history import History
from mirlab.mir import MachineFunction
from mirlab.runtime.memo import memoized
from mirlab.target.facts import Facts, facts_for


@memoized
def _asked(history: History) -> dict[str, bool]:
    facts = facts_for(history.target)
    if not facts or not history.origin or not history or why_no_registers(history.target):
        return {}
    names = {name for each in facts.classes.values() if each.allocatable for name in each.members}
    if str(history.origin.compile.tool.major) != facts.llvm.partition(".")[0]:
        names = {name for name in names if not facts.is_reserved(name)}  # It lacks many of the rest.
    reserved: dict[str, bool] = history.origin.ask("reserved", names)
    return reserved


def _frame_registers(history: History, facts: Facts) -> set[str]:
    """A frame or base pointer: what only the prologue sets, from the stack pointer."""
    step = next((step for step in history if step.name == "prologepilog"), None)
    if not step:
        return set()
    taken = {unit for i in step.before.instructions for r in i.defs for unit in facts.units(r.name)}
    units = {
        unit
        for instruction in step.after.instructions
        if not instruction.memory and any(facts.is_reserved(r.name) for r in instruction.uses)
        if (opcode := facts.opcode(instruction.opcode)) and "load" not in opcode.flags
        for r in instruction.defs
        if not r.is_implicit and taken.isdisjoint(facts.units(r.name))
        for unit in facts.units(r.name)
    }
    return {name for name in facts.register_names if not units.isdisjoint(facts.units(name))}


@memoized
def _reserved(history: History) -> frozenset[tuple[str, bool]]:
    facts = facts_for(history.target)
    seen = dict.fromkeys(_frame_registers(history, facts), True) if facts and not _asked(history) else {}
    return frozenset((_asked(history) or seen).items())


def is_exact(history: History) -> bool:
    """Whether llc named the reserved registers. Otherwise they are the target's usual ones and a frame pointer."""
    return bool(_asked(history))


def budget(history: History | None, function: MachineFunction) -> RegisterFile:
    """For one state of a history, or for a function on its own."""
    usual = register_file(function)
    return adjusted_file(usual, _reserved(history)) if history else usual
