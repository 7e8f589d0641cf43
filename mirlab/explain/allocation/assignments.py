"""Each vreg's register or stack slot."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from mirlab.analysis.vregs import vregs
from mirlab.errors import MirlabError
from mirlab.explain.allocation.fast import FastRewriting
from mirlab.explain.allocation.rewriting import Rewriting
from mirlab.explain.allocation.slots import Access, accesses
from mirlab.explain.allocation.splitting import Splitting
from mirlab.explain.decisions import findings
from mirlab.explain.decisions.patterns import facts_of
from mirlab.history import INFERRED, History, Place, Step, catalog
from mirlab.mir import MachineFunction
from mirlab.runtime.memo import memoized

FAST, REWRITER = "regallocfast", "virtregrewriter"


@dataclass(frozen=True, slots=True)
class Round:
    """One run of an allocator. Some targets allocate one kind of register at a time."""

    step: Step
    accesses: list[Access] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)
    """For new vregs and slots, the vreg of `step.before` that each holds, where that can be told."""
    folded: frozenset[int] = frozenset()
    suspects: frozenset[str] = frozenset()
    """The vregs that may be in some slot."""


@dataclass(frozen=True, slots=True)
class Assignment:
    vreg: str
    """The vreg, as the allocator received or made it."""
    reg_class: str | None
    """The vreg's register class at that time."""
    physreg: str | None
    """The vreg's own register. The fast allocator may use several, and this is the first. It is missing if the vreg got
    none, as when it lives on only in pieces."""
    stack_slot: str | None
    """The vreg's spill slot, as numbered before `stack-slot-coloring`. Several are separated by spaces. It is missing
    unless the outcome is `spilled`."""
    outcome: str
    """What became of the vreg: `assigned` a register, `split` into pieces with no slot, `spilled`, `erased`, `pending`
    if the history ends first, or `unexplained`."""
    origin: str | None
    """For a piece that the allocator made, the vreg that it was cut from. It is missing for an original vreg, and where
    it cannot be told."""
    pieces: tuple[str, ...]
    """For an original vreg, the pieces that the allocator cut from it."""
    physregs: tuple[str, ...]
    """Every register that the vreg or its pieces occupy."""
    place: Place
    """The row points at the vreg's first definition or use, where the allocator received or made it."""
    evidence: str
    """`observed` for an original vreg that is `assigned` or `pending`, if the dumps have instruction addresses. All
    other rows are `inferred`."""


@memoized
def rewriting(step: Step) -> Rewriting | None:
    """For a step that put registers in the place of vregs. Of the allocators, only the fast one does that itself."""
    if step.changed and step.name == FAST and step.is_certain:
        return FastRewriting(step.before, step.after, accesses(step.before, step.after))
    return Rewriting(step.before, step.after) if step.changed and step.name == REWRITER else None


@memoized
def round_of(step: Step) -> Round:
    if not step.changed:
        return Round(step)
    if not step.is_certain:
        raise MirlabError(
            f"the log does not show {step.after.name} just before {step.name}, so the allocator's work "
            "cannot be told from that of earlier passes. Make the log with -print-after-all."
        )
    touched = accesses(step.before, step.after)
    slots = {access.slot for access in touched}
    if isinstance(fast := rewriting(step), FastRewriting):
        return Round(step, touched, fast.owners, frozenset(), frozenset().union(*map(fast.suspects, slots)))
    splitting = Splitting(step.alignment, touched)
    folded = frozenset(access.position for access in touched if splitting.is_folded(access.position))
    new = {name: origin for name, origin in splitting.origins.items() if name != origin}
    if not slots.issubset(new):
        new |= _reported_owners(step)
    suspects = (frozenset([new[slot]]) if slot in new else splitting.suspects(slot) for slot in slots)
    return Round(step, touched, new, folded, frozenset().union(*suspects))


def _reported_owners(step: Step) -> dict[str, str]:
    """The vreg that greedy says it spilled to each slot. Its words take a compile, so the dumps are tried first."""
    lines = "From original {vreg}", "Merged spilled regs: SS#{slot} {}"
    spilled = filter(None, (facts_of(lines, each.said) for each in findings(step, "regalloc") or ()))
    return {f"%stack.{each['slot']}": each["vreg"] for each in spilled if each["vreg"] in vregs(step.before)}


def rounds(history: History) -> list[Round]:
    return [round_of(step) for step in history if step.name in catalog.ALLOCATORS]


def _in_use(function: MachineFunction) -> dict[str, int]:
    """Each vreg's first definition, or else its first use."""
    return {
        name: (info.defs or info.uses)[0]
        for name, info in vregs(function).items()
        if info.uses or not all(function.instructions[p].is_debug for p in info.defs)
    }


def _arrivals(history: History) -> dict[str, Place]:
    """Where each vreg first meets an allocator. An idle run, as x86's for tile registers, does not count."""
    every = [each.step for each in rounds(history)]
    found: dict[str, Place] = {}
    for step in [step for step in every if step.changed or step is every[-1]]:
        for side, function in (("before", step.before), ("after", step.after)):
            for name, at in _in_use(function).items():
                found.setdefault(name, Place(step.index, at, side))
    return found


@memoized
def assignments(history: History) -> list[Assignment]:
    """One row for each vreg that reached allocation, and for each piece that the allocator cut from one.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    if not rounds(history):
        return []
    arrivals = _arrivals(history)
    registers: dict[str, list[str]] = {}
    for written in filter(None, map(rewriting, history)):
        registers |= written.all_registers()
    origins: dict[str, str] = {}
    for each in rounds(history):
        origins |= {name: origins.get(origin, origin) for name, origin in each.origins.items()}
    pieces: dict[str, list[str]] = defaultdict(list)
    slots: dict[str, list[str]] = defaultdict(list)
    for name in sorted(origins, key=lambda name: (len(name), name)):
        (pieces if name in arrivals else slots)[origins[name]].append(name)
    last = rounds(history)[-1].step
    survivors, unallocated = _in_use(last.after), _in_use(history[-1].after)
    # A vreg that is gone may live on in a piece or a slot whose origin could not be told.
    made = [name for name, place in arrivals.items() if place.side == "after"]
    made += [access.slot for each in rounds(history) for access in each.accesses]
    may_be_erased = last.name != FAST and all(name in origins for name in made)

    def record(name: str, place: Place) -> Assignment:
        own = registers.get(name, [])
        if slots[name]:
            outcome = "spilled"
        elif any(name in each.suspects for each in rounds(history)):
            outcome = "unexplained"
        elif pieces[name] or own:
            outcome = "split" if pieces[name] else "assigned"
        elif name in unallocated:
            outcome = "pending"
        else:
            outcome = "erased" if may_be_erased and name not in survivors else "unexplained"
        return Assignment(
            name,
            vregs(place.function(history))[name].reg_class,
            own[0] if own else None,
            " ".join(slots[name]) or None,
            outcome,
            origins.get(name),
            tuple(pieces[name]),
            tuple(dict.fromkeys([*own, *(r for piece in pieces[name] for r in registers.get(piece, ()))])),
            place,
            # A register is read from the operands that it replaced. Pieces and slots are traced back to their vreg.
            place.evidence(history)
            if outcome in ("assigned", "pending") and name not in origins
            else INFERRED,
        )

    return [record(name, place) for name, place in arrivals.items()]
