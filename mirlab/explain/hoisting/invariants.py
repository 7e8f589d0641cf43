"""The instructions that compute the same thing in every iteration of their loop."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mirlab.analysis.graph import graph
from mirlab.analysis.vregs import definitions
from mirlab.explain.cse.expressions import flags_of, is_call
from mirlab.explain.emitted import is_emitted
from mirlab.mir import BlockRef, Instruction, MachineFunction
from mirlab.target.facts import Facts, facts_for


class Invariant(NamedTuple):
    position: int
    instruction: Instruction
    block: int
    header: int
    """Of its innermost loop."""


def units(name: str, facts: Facts | None) -> set[int | str]:
    return {*facts.units(name)} if facts else {name}


def _is_work(instruction: Instruction, facts: Facts | None) -> bool:
    """Nobody asks why a branch, a call or the setting up of its arguments stayed."""
    if instruction.is_phi or not is_emitted(instruction, facts) or is_call(instruction, facts):
        return False
    if "terminator" in (flags_of(instruction, facts) or ()) or any(
        type(o) is BlockRef for o in instruction.operands
    ):
        return False
    return not (instruction.is_copy and instruction.defs[0].is_physical) and "CALL" not in instruction.opcode


def invariants(function: MachineFunction) -> Iterator[Invariant]:
    """In SSA form. A load counts if its address is invariant, whatever the memory does."""
    loops, facts = graph(function).loops, facts_for(function.target)
    innermost = {number: header for header, body in loops.items() for number in body}
    written: dict[int, set[int | str]] = {header: set() for header in loops}
    for block in function.blocks:
        own = {u for i in block.instructions for r in i.defs if r.is_physical for u in units(r.name, facts)}
        for header in (header for header, body in loops.items() if block.number in body):
            written[header] |= own
    for number in (block.number for block in function.blocks if block.number in innermost):
        header = innermost[number]
        varying = set(written[header])
        for position in function.span_of[number]:
            each = function.instructions[position]
            is_invariant = _is_work(each, facts) and all(
                all(function.block_at(p).number not in loops[header] for p in definitions(function, r.name))
                if r.is_virtual
                else varying.isdisjoint(units(r.name, facts))
                for r in each.uses
                # A mode, such as a GPU's mask of active lanes, is no input.
                if not (r.is_implicit and facts and facts.is_reserved(r.name))
            )
            sets = {unit for r in each.defs if r.is_physical for unit in units(r.name, facts)}
            varying = varying - sets if is_invariant else varying | sets
            if is_invariant:
                yield Invariant(position, each, number, header)
