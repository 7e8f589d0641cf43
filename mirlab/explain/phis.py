"""Each phi through widening, bank selection, instruction selection and its elimination into copies."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from mirlab.analysis.vregs import VregInfo, definitions, vregs
from mirlab.diffing import form
from mirlab.explain.copies import by_birth
from mirlab.explain.decisions import findings, global_isel
from mirlab.history import INFERRED, History, Link, Place, Step, lifetimes, weakest
from mirlab.mir.code import texts
from mirlab.runtime.memo import memoized


@dataclass(slots=True, kw_only=True)
class Phi:
    vreg: str | None
    opcode: str
    block: int
    incoming: tuple[str, ...]
    predecessors: tuple[int, ...]
    created_by: str
    type: str | None = None
    legal_type: str | None = None
    retyped_by: str | None = None
    conversions: str = ""
    """The opcodes that gave each incoming value the new type."""
    bank: str | None = None
    reg_class: str | None = None
    selected_by: str | None = None
    final_vreg: str | None = None
    outcome: str = "pending"
    """`eliminated` into copies, `replaced`, `merged`, `erased` or `pending`."""
    pass_name: str | None = None
    copies: int = 0
    copies_left: int = 0
    became: str = ""
    evidence: str
    place: Place
    legalizer_action: str | None = None
    """What the legalizer says it did, such as `legal` or `widen narrow`. None without LLVM's words."""


def phis(history: History) -> Iterator[Phi]:
    """One row for each G_PHI or PHI: its type, bank and class at each stage, and the copies it cost."""
    # What GlobalISel did before it fell back was thrown away, and is not worth a compile to learn.
    legalizer = None if history.fallback else next((s for s in history if s.name == "legalizer"), None)
    for life in lifetimes(history, lambda instruction: instruction.is_phi):
        first = life.born.instruction(history)
        phi = Phi(
            vreg=form(first).result,
            opcode=first.opcode,
            block=life.born.block(history),
            incoming=tuple(r.spelling for r in first.uses),
            predecessors=form(first).targets,
            created_by=life.born.maker(history),
            evidence=life.evidence,
            place=life.last,
        )
        _note(phi, _result(history, life.born))
        phi.type = phi.legal_type
        name = phi.vreg
        for link in life.links:
            _update(history, phi, link)
            if legalizer and link.step.index < legalizer.index:
                name = phi.final_vreg
        if legalizer and name and phi.opcode == "G_PHI" and life.born.step <= legalizer.index:
            phi.legalizer_action = _legalizer_actions(legalizer).get(name)
        if life.end:
            _end(history, phi, life.end)
        yield phi


@memoized
def _legalizer_actions(step: Step) -> dict[str, str]:
    """By the phi's result. Widening gives a phi a new one, under which the legalizer visits it again."""
    actions: dict[str, str] = {}
    for each in reversed(findings(step, global_isel.CHANNELS) or ()):
        if each.pattern is not global_isel.HIT:
            later = actions.get(each.facts.get("becomes", ""), "legal")
            action = each.pattern.reason
            actions[each.facts["vreg"]] = action if later == "legal" else f"{action} {later}"
    return actions


def _result(history: History, place: Place) -> VregInfo | None:
    registers = place.instruction(history).registers
    return vregs(place.function(history)).get(registers[0].name) if registers else None


def _note(phi: Phi, result: VregInfo | None) -> None:
    if result:
        phi.final_vreg, phi.legal_type = result.name, result.type or phi.legal_type
        phi.bank, phi.reg_class = result.bank or phi.bank, result.reg_class or phi.reg_class


def _update(history: History, phi: Phi, link: Link) -> None:
    step, old, new = link.step, link.start.instruction(history), link.place.instruction(history)
    if old is new:
        return
    result = _result(history, link.place)
    if result and result.type and phi.legal_type and result.type != phi.legal_type:
        phi.retyped_by = step.name
        sources = (definitions(step.after, r.name) for r in new.uses)
        phi.conversions = " ".join(step.after.instructions[places[0]].opcode for places in sources if places)
    if old.opcode != new.opcode:
        phi.selected_by = step.name
    _note(phi, result)


def _end(history: History, phi: Phi, link: Link) -> None:
    step, a, b, _ = link
    # The copies reuse the memory of the phis before them, but no phi is left that this one could be.
    all_gone = b < 0 and "NoPHIs" in step.after.properties and step.after.instructions
    claim = Place(step.index, 0).evidence(history) if all_gone else link.evidence
    phi.evidence = weakest(phi.evidence, claim)
    phi.pass_name, heir = step.name, step.relatives.merged.get(a, b)
    if heir < 0:
        phi.outcome = "erased"
    elif (joined := step.after.instructions[heir]).is_phi:
        phi.outcome, phi.evidence = "merged", INFERRED
    else:
        phi.outcome = "replaced" if "IsSSA" in step.after.properties else "eliminated"
        is_fed = phi.outcome == "eliminated" and joined.is_copy
        feeds = definitions(step.after, joined.registers[1].name) if is_fed else []
        places = [place for p in (*feeds, heir) if (place := Place(step.index, p)) in by_birth(history)]
        made = [by_birth(history)[place] for place in places]
        phi.copies = len(made)
        phi.copies_left = sum(copy.outcome not in ("coalesced", "erased") for copy in made)
        phi.became = texts([place.instruction(history) for place in places])
        phi.evidence = weakest(phi.evidence, *(copy.evidence for copy in made))
