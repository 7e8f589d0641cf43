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
    """The vreg that the phi defined when it was created."""
    opcode: str
    """The phi's opcode when it was created, which is `G_PHI` or `PHI`."""
    block: int
    """The number of the phi's block when it was created."""
    incoming: tuple[str, ...]
    """The phi's incoming vregs when it was created."""
    predecessors: tuple[int, ...]
    """The numbers of the blocks that those vregs come from, in the same order."""
    created_by: str
    """The pass that made the phi, or `input` if the first snapshot already holds it."""
    type: str | None = None
    """The type of the phi's result when it was created, such as `s8`. It is missing outside GlobalISel."""
    legal_type: str | None = None
    """The last type that the phi's result had. It is missing outside GlobalISel."""
    retyped_by: str | None = None
    """The last pass that changed the type. It is missing if the type never changed."""
    conversions: str = ""
    """The opcode that gave each incoming value the new type, separated by spaces. It is empty if the type never changed."""
    bank: str | None = None
    """The last register bank that the phi's result had. It is missing if it never had one."""
    reg_class: str | None = None
    """The last register class that the phi's result had. It is missing if it never had one."""
    selected_by: str | None = None
    """The pass that turned the G_PHI into a PHI. It is missing if no pass did."""
    final_vreg: str | None = None
    """The last name of the phi's result. Widening a phi changes that name."""
    outcome: str = "pending"
    """How the phi ended: `eliminated` into copies, `replaced` while still in SSA form, `merged` with another phi,
    `erased`, or `pending` if the history ends first."""
    pass_name: str | None = None
    """The pass that ended the phi. It is missing if the outcome is `pending`."""
    copies: int = 0
    """The number of COPYs that took the phi's place, in its own block and in its predecessors."""
    copies_left: int = 0
    """The number of those COPYs that were neither coalesced nor erased by the end of the history."""
    became: str = ""
    """Those COPYs, separated by semicolons. It is empty if there are none."""
    evidence: str
    """`observed` if instruction addresses confirm the phi and its copies at every step, and otherwise `inferred`."""
    place: Place
    """The row points at the phi where it was last seen."""
    legalizer_action: str | None = None
    """What the legalizer says that it did to a G_PHI, such as `legal`, or `widen narrow` for two actions in turn. It is
    missing for a PHI, and without an LLVM with assertions."""


def phis(history: History) -> Iterator[Phi]:
    """One row for each G_PHI or PHI, with its type, bank and class at each stage, and the copies that it became.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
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
