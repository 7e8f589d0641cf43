"""Each phi through widening, bank selection, instruction selection and its elimination into copies."""

from __future__ import annotations

from dataclasses import dataclass, field

from mirlab.analysis.vregs import VregInfo, vregs
from mirlab.explain.copies import Copy, copies
from mirlab.explain.kinship import definitions, kinship
from mirlab.explain.links import INFERRED, Place, changes, evidence, first_seen, sighting, weakest
from mirlab.history.history import History, Step, per_history
from mirlab.mir.model import MachineFunction


@dataclass(slots=True)
class Phi:
    born: Place
    last: Place
    evidence: str
    first: VregInfo | None = None
    final_vreg: str | None = None
    legal_type: str | None = None
    retyped_by: str | None = None
    conversions: list[str] = field(default_factory=list)
    """The opcodes that gave each incoming value the new type."""
    bank: str | None = None
    reg_class: str | None = None
    selected_by: str | None = None
    outcome: str = "pending"
    """`eliminated` into copies, `replaced`, `merged`, `erased` or `pending`."""
    pass_name: str | None = None
    copies: list[Copy] = field(default_factory=list)


@per_history
def phis(history: History) -> list[Phi]:
    found = [_start(history, *each) for each in first_seen(history, lambda i: i.is_phi)]
    alive = {phi.born.position: phi for phi in found}
    for step in changes(history):
        survivors = {}
        for a, phi in alive.items():
            b = step.diff._forward[a]
            phi.evidence = weakest(phi.evidence, evidence(step, a, b) if b >= 0 else _ending(step, a))
            if b >= 0 and step.after.instructions[b].is_phi:
                survivors[b] = phi
                _update(phi, step, a, b)
            else:
                _end(history, phi, step, a)
        alive = survivors
        for b, instruction in enumerate(step.after.instructions):
            if instruction.is_phi and b not in alive:
                alive[b] = _start(history, Place(step.index, b), sighting(step, b))
                found.append(alive[b])
    for position, phi in alive.items():
        phi.last = Place(len(history) - 1, position)
    return found


def _ending(step: Step, a: int) -> str:
    """The copies reuse the memory of the phis before them, but no phi is left that this one could be."""
    return (
        sighting(step, 0)
        if "NoPHIs" in step.after.properties and step.after.instructions
        else evidence(step, a, -1)
    )


def _result(function: MachineFunction, position: int) -> VregInfo | None:
    registers = function.instructions[position].registers
    return vregs(function).get(registers[0].name) if registers else None


def _start(history: History, place: Place, claim: str) -> Phi:
    phi = Phi(place, place, claim, _result(place.function(history), place.position))
    _note(phi, phi.first)
    return phi


def _note(phi: Phi, result: VregInfo | None) -> None:
    if result:
        phi.final_vreg, phi.legal_type = result.name, result.type or phi.legal_type
        phi.bank, phi.reg_class = result.bank or phi.bank, result.reg_class or phi.reg_class


def _update(phi: Phi, step: Step, a: int, b: int) -> None:
    old, new = step.before.instructions[a], step.after.instructions[b]
    if old is new:
        return
    result = _result(step.after, b)
    if result and result.type and phi.legal_type and result.type != phi.legal_type:
        phi.retyped_by = step.name
        sources = (definitions(step.after, r.name) for r in new.uses)
        phi.conversions = [step.after.instructions[places[0]].opcode for places in sources if places]
    if old.opcode != new.opcode:
        phi.selected_by = step.name
    _note(phi, result)


def _end(history: History, phi: Phi, step: Step, a: int) -> None:
    phi.pass_name, phi.last = step.name, Place(step.index, a, "before")
    heir = kinship(step).merged.get(a, step.diff._forward[a])
    if heir < 0:
        phi.outcome = "erased"
    elif step.after.instructions[heir].is_phi:
        phi.outcome, phi.evidence = "merged", INFERRED
    else:
        phi.outcome = "replaced" if "IsSSA" in step.after.properties else "eliminated"
        made, joined = _copies_by_birth(history), step.after.instructions[heir]
        positions = [heir]
        if phi.outcome == "eliminated" and joined.is_copy:
            positions = [*definitions(step.after, joined.registers[1].name), heir]
        phi.copies = [made[place] for p in positions if (place := Place(step.index, p)) in made]


@per_history
def _copies_by_birth(history: History) -> dict[Place, Copy]:
    return {copy.born: copy for copy in copies(history)}
