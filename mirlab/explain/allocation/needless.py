"""The reloads whose value some register still held, on every path that leads to them."""

from __future__ import annotations

from collections.abc import Iterable

from mirlab.analysis.graph import graph
from mirlab.explain.allocation.assignments import Round, rewriting
from mirlab.explain.allocation.slots import moved_register, touched
from mirlab.history import History, Place
from mirlab.history.tracking import carried
from mirlab.mir import Instruction, MachineFunction, RegMask
from mirlab.target.facts import Facts, facts_for

Held = frozenset[tuple[str, str]]
"""Each slot with each register that has its value."""


def _after(held: Held, instruction: Instruction, slots: Iterable[str], is_move: bool, facts: Facts) -> Held:
    """`slots` are those that it touches. `is_move` says that it is a bare spill or reload."""
    pairs = set(held)
    for mask in (o for o in instruction.operands if type(o) is RegMask):
        pairs = {pair for pair in pairs if pair[1] in (facts.preserved_by(mask) or ())}
    for written in instruction.defs:
        pairs = {pair for pair in pairs if not facts.overlap(pair[1], written.name)}
    if any(kind == "spill" for _, kind in touched(instruction, facts)):
        pairs = {pair for pair in pairs if pair[0] not in slots}
    if is_move and (register := moved_register(instruction, facts)):
        pairs |= {(slot, register.name) for slot in slots}
    elif instruction.is_copy:
        to, source = instruction.registers[:2]
        pairs |= {(slot, to.name) for slot, name in held if name == source.name}
    return frozenset(pairs)


def _holders(
    function: MachineFunction, slots: dict[int, set[str]], moves: set[int], facts: Facts
) -> dict[int, Held]:
    """What is held just before each instruction that touches a slot."""
    edges, found = graph(function), {}
    on_exit: dict[int, Held] = {}
    on_entry: dict[int, Held] = {}
    # An unwinder or an indirect jump may arrive with anything in the registers.
    unknown = {b.number for b in function.blocks if any("pad" in a or "inlineasm" in a for a in b.attributes)}
    changed = True
    while changed:
        changed = False
        for number in edges.reverse_postorder:
            arriving = [on_exit[n] for n in edges.predecessors[number] if n in on_exit]
            held = Held() if number == edges.entry or number in unknown else frozenset.intersection(*arriving)
            if on_entry.get(number) != held:
                on_entry[number], changed = held, True
                for at in function.span_of[number]:
                    if at in slots:
                        found[at] = held
                    if held or at in slots:
                        held = _after(held, function.instructions[at], slots.get(at, ()), at in moves, facts)
                on_exit[number] = held
    return found


def still_in(history: History, each: Round) -> dict[tuple[int, str], str]:
    """By a reload's position and slot, a register that made it needless once registers were assigned."""
    written = next((step for step in history[each.step.index :] if rewriting(step)), None)
    if not written or not (facts := facts_for(history.target)):
        return {}
    places = [Place(each.step.index, at) for at in dict.fromkeys(access.position for access in each.accesses)]
    origins = carried(history, places, written)
    ours = {access.slot for access in each.accesses}
    named = ({slot for slot, _ in touched(i, facts) if slot in ours} for i in written.after.instructions)
    slots = {at: names for at, names in enumerate(named) if names}
    moves = {at for at, origin in origins.items() if origin not in each.folded}
    return {
        (origins[at], slot): register
        for at, held in _holders(written.after, slots, moves, facts).items()
        for slot, register in sorted(held)
        if at in origins and slot in slots[at]
    }
