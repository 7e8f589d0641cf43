"""Phis, and one definition that reaches every use."""

from __future__ import annotations

from mirlab.analysis.checks.problems import ERROR, WARNING, Problem, Problems, is_dump, said_to_be_ssa
from mirlab.analysis.graph import graph
from mirlab.analysis.vregs import vregs
from mirlab.mir import BlockRef, Instruction, MachineFunction, Register


def _incoming(phi: Instruction) -> list[tuple[Register, int]]:
    pairs = zip(phi.operands[1::2], phi.operands[2::2], strict=False)
    return [(r, b.number) for r, b in pairs if type(r) is Register and type(b) is BlockRef]


def phi_types(function: MachineFunction) -> Problems:
    """A plain PHI is not held to this."""
    for position, phi in enumerate(function.instructions):
        if phi.opcode != "G_PHI" or not phi.registers:
            continue
        types = {r.name: function.vregs[r.name].type if r.is_virtual else None for r in phi.registers}
        result = phi.registers[0].name
        if function.is_fragment:
            types = {name: type_ for name, type_ in types.items() if type_ or name == result}
        if untyped := [name for name, type_ in types.items() if not type_]:
            message = f"every operand of a G_PHI needs a type, and there is none for {', '.join(untyped)}"
            yield Problem("phi-type", position, message)
        elif others := [f"{name} is {type_}" for name, type_ in types.items() if type_ != types[result]]:
            yield Problem("phi-type", position, f"{result} is {types[result]}, but {' and '.join(others)}")


def phi_predecessors(function: MachineFunction) -> Problems:
    for position, phi in enumerate(function.instructions):
        if not phi.is_phi:
            continue
        edges, here = graph(function), function.block_at(position).number
        incoming = _incoming(phi)
        if 2 * len(incoming) + 1 != sum(not getattr(o, "is_implicit", False) for o in phi.operands):
            yield Problem("phi-predecessors", position, "a phi takes a result, then pairs of value and block")
            continue
        named, actual = {number for _, number in incoming}, set(edges.predecessors[here])
        for number in sorted(named - actual):
            yield Problem("phi-predecessors", position, f"bb.{number} is not a predecessor of bb.{here}")
        if here in edges.immediate_dominators:
            for number in sorted(actual - named):
                yield Problem(
                    "phi-predecessors", position, f"no value comes from the predecessor bb.{number}"
                )


def is_ssa(function: MachineFunction) -> bool:
    said = said_to_be_ssa(function)
    return all(len(v.defs) <= 1 for v in vregs(function).values()) if said is None else said


def single_definitions(function: MachineFunction) -> Problems:
    """llc takes a .mir file with a second definition to have left SSA, unless it says `isSSA: true`."""
    said = said_to_be_ssa(function)
    repeated = [v for v in vregs(function).values() if len(v.defs) > 1]
    if not repeated or said is False:
        return
    # llc checks a .mir file on loading it, and later only while the function tracks liveness.
    is_checked = said and ("TracksLiveness" in function.properties or not is_dump(function))
    if said or any(i.is_phi or i.opcode.startswith("G_") for i in function.instructions):
        for v in repeated:
            first = f"{function.instructions[v.defs[0]].opcode} in bb.{function.block_at(v.defs[0]).number}"
            message = f"{v.name} is already defined by {first}, and SSA allows one definition"
            yield Problem("ssa", v.defs[1], message, ERROR if is_checked else WARNING)


def reaching_definitions(function: MachineFunction) -> Problems:
    """llc checks this only where the function tracks liveness."""
    known = vregs(function)
    if not known or (function.target or "").startswith("spirv"):
        return  # SPIR-V names and decorates a value before defining it.
    severity = ERROR if "TracksLiveness" in function.properties else WARNING
    in_ssa = is_ssa(function)
    for v in known.values():
        if not v.defs:
            for position in dict.fromkeys(v.uses):
                if _reads(function.instructions[position], v.name):
                    yield Problem("ssa", position, f"{v.name} is read but never defined", severity)
        elif in_ssa and len(v.defs) == 1:
            for position in dict.fromkeys(v.uses):
                if message := _unreached(function, v.name, v.defs[0], position):
                    yield Problem("ssa", position, message, severity)


def _reads(instruction: Instruction, name: str) -> bool:
    return any(r.name == name and r.reads for r in instruction.uses)


def _unreached(function: MachineFunction, name: str, definition: int, use: int) -> str | None:
    home, here = function.block_at(definition).number, function.block_at(use).number
    user = function.instructions[use]
    if home == here and definition < use and not user.is_phi:
        return None
    edges = graph(function)
    if user.is_phi:
        needed = [number for r, number in _incoming(user) if r.name == name and r.reads]
    elif home == here:
        # The head of a bundle repeats the operands of its members.
        early = _reads(user, name) and here in edges.immediate_dominators and user.opcode != "BUNDLE"
        return f"{name} is read before its definition" if early else None
    else:
        needed = [here]
    for number in needed:
        if not edges.dominates(home, number) and number in edges.immediate_dominators and _reads(user, name):
            return f"{name} is defined in bb.{home}, which does not dominate bb.{number}"
    return None
