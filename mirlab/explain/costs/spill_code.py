"""What the allocator's spills and reloads have become in the final code."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from mirlab.explain.allocation.slots import Access, accesses, moved_register
from mirlab.explain.emitted import is_emitted
from mirlab.explain.hoisting.invariants import units
from mirlab.history import History, Place, Step, catalog
from mirlab.history.tracking import carried
from mirlab.mir import Instruction, MachineFunction
from mirlab.mir.reader import read_text
from mirlab.runtime.memo import memoized
from mirlab.target.facts import facts_for

_EXPANDS = re.compile("prologepilog|pseudo|lower-sgpr-spills")
_EMERGENCY_SLOT_SIZE = 8
"""A large frame keeps such a slot for the register scavenger, and seldom uses it."""
_PLAIN_SPILL_SLOT = re.compile(r"type: +spill-slot(?![^}]*callee-saved-register: +'\$)")
_SLOT = re.compile(r"%stack\.\d+")


def _touched(instruction: Instruction, slots: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each slot and kind. An instruction that stores a pair has two, and one for `%stack.0 + 4` counts too."""
    places = {(m.place or "", m.is_load, m.is_store) for m in instruction.memory if not instruction.is_bundle}
    for place, is_load, is_store in sorted(places):
        if (slot := _SLOT.match(place)) and slot[0] in slots:
            if is_load:
                yield slot[0], "reload"
            if is_store:
                yield slot[0], "spill"


def _in_memory(function: MachineFunction, slots: Collection[str]) -> list[Access]:
    code = enumerate(function.instructions if slots else ())
    return [Access(at, *each) for at, instruction in code for each in _touched(instruction, slots)]


def _expansions(step: Step, slots: Collection[str]) -> Iterator[tuple[Access, list[int]]]:
    """Each access that the step replaced, with the new instructions that stand where it stood."""
    before, after, pairs = step.before, step.after, step.alignment
    gone = [
        each
        for each in _in_memory(before, slots)
        if (at := pairs.forward[each.position]) < 0
        or after.instructions[at].opcode != before.instructions[each.position].opcode
    ]
    replaced = {each.position for each in gone}
    for each in gone:
        block = before.block_at(each.position).number
        span = after.span_of.get(pairs.numbers.get(block, -1), range(0))
        kept = [p for p in before.span_of[block] if p not in replaced and pairs.forward[p] in span]
        start = max((pairs.forward[p] + 1 for p in kept if p < each.position), default=span.start)
        stop = min((pairs.forward[p] for p in kept if p > each.position), default=span.stop)
        yield each, list(range(start, stop))


def _parts(step: Step, access: Access, code: list[int]) -> list[int]:
    """The instruction that takes each part of the spilled register, or that gives it back."""
    facts, is_reload = facts_for(step.after.target), access.kind == "reload"
    pseudo = step.before.instructions[access.position]
    # The facts reserve registers that only some CPUs have, and then a pseudo's first operand tells.
    whole = moved_register(pseudo, facts) or next(iter(pseudo.registers), None)
    left, found = units(whole.name, facts) if whole and whole.is_physical else set(), []
    # A reload may use its own register for the address first, so it is the last write that counts.
    for position in reversed(code) if is_reload else code:
        each = step.after.instructions[position]
        own = (r for r in each.registers if r.is_def == is_reload and r.is_physical and not r.is_implicit)
        moved = {unit for r in own for unit in units(r.name, facts)}
        if moved & left and is_emitted(each, facts):
            left -= moved
            found.append(position)
    return found


@memoized
def spill_code(history: History) -> list[Access] | None:
    """By position in the final code. None if the history does not show the allocator's work.

    Most of it names its slot to the end. The rest is followed from the pass that expanded it: AMDGPU's moves to
    lanes and accumulators, and what a target builds with no memory operand, as for PowerPC's condition registers.
    """
    allocators = [step for step in history if step.name in catalog.ALLOCATORS]
    if not allocators or not all(step.is_certain for step in allocators):
        return None
    made = {step: accesses(step.before, step.after) for step in allocators if step.changed}
    slots = {access.slot for each in made.values() for access in each}
    followed: dict[int, Access] = {}
    staging: set[int] = set()
    for step in history[allocators[0].index :] if slots else ():
        if not _EXPANDS.search(step.name) or not step.changed:
            continue
        parts: dict[int, Access] = {}
        # What goes to memory by way of another register has been counted when it left its own.
        second_legs: set[int] = set()
        direct: set[int] = set()
        for access, code in _expansions(step, slots):
            if own := _parts(step, access, code):
                after = step.after.instructions
                named = {p for p in code if (access.slot, access.kind) in _touched(after[p], slots)}
                parts |= {p: access for p in own if p not in named}
                direct |= named.intersection(own)
                second_legs |= named if not named.issuperset(own) else set()
        for at, origin in carried(history, [Place(step.index, p) for p in parts], history[-1]).items():
            followed[at] = parts[origin]._replace(position=at)
        staging.update(carried(history, [Place(step.index, p) for p in second_legs - direct], history[-1]))
    for step, each in made.items():
        # BPF's and Lanai's never has a memory operand.
        bare = {a.position: a for a in each if not step.after.instructions[a.position].memory}
        for at, origin in carried(history, [Place(step.index, p) for p in bare], history[-1]).items():
            followed[at] = bare[origin]._replace(position=at)
    in_memory = _in_memory(history[-1].after, slots)
    if slots and not in_memory and not followed:
        return None  # It could not be followed, as into M68k's MOVEM.
    accounted_for = staging | followed.keys()
    return [*(each for each in in_memory if each.position not in accounted_for), *followed.values()]


def written_spill_code(document: str, target: str) -> list[Access] | None:
    """The same from a function's final .mir. None if there is none, or if a slot's accesses do not name it."""
    if not _PLAIN_SPILL_SLOT.search(document):  # Most functions have none, and need not be parsed.
        return [] if document else None
    (function,) = read_text(document, "<llc output>", target).values()
    slots = {
        f"%stack.{o.index}": o for o in function.frame if o.is_spill_slot and o.index >= 0 and not o.saves
    }
    found = _in_memory(function, slots)
    unnamed = slots.keys() - {each.slot for each in found}
    return found if all(slots[name].size == _EMERGENCY_SLOT_SIZE for name in unnamed) else None
