"""Which new instructions stand for each one that a pass expanded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from mirlab.diffing.alignment import Alignment
from mirlab.diffing.forms import form
from mirlab.diffing.sequences import gaps
from mirlab.mir import Instruction, Register
from mirlab.runtime.memo import memoized
from mirlab.target.facts import Facts, facts_for

_LOOK_AHEAD = 16
"""How many instructions in a row may have expanded to nothing."""


def replacements(pairs: Alignment) -> list[tuple[range, range]]:
    """The positions on both sides between each two instructions that kept their opcode and their order.

    One may span blocks, because some expansions branch.
    """
    old, new = pairs.before.instructions, pairs.after.instructions
    whole = range(len(old)), range(len(new))
    kept = pairs.in_order(*whole, lambda a, b: old[a].opcode == new[b].opcode)
    return [gap for gap in gaps(kept, *whole) if all(gap)]


def overlap(facts: Facts | None, left: Sequence[Register], right: Sequence[Register]) -> bool:
    return any(
        facts.overlap(x.name, y.name) if facts else x.name == y.name
        for x in left
        for y in right
        if x.is_physical or x.is_virtual
    )


def expansions(pairs: Alignment) -> dict[int, list[int]]:
    """Positions before to positions after. Neighbours expand in order, and registers tell them apart."""
    old, new = pairs.before.instructions, pairs.after.instructions
    facts, kept_blocks = facts_for(pairs.before.target), set(pairs.numbers.values())
    found: dict[int, list[int]] = defaultdict(list)

    def affinity(a: int, b: int) -> float:
        home = pairs.after.block_at(b).number
        if home in kept_blocks and pairs.home(a) != home:
            return -1
        writes = overlap(facts, old[a].defs, new[b].defs)
        same_kind = bool(old[a].defs) == bool(new[b].defs) and bool(old[a].memory) == bool(new[b].memory)
        reads = overlap(facts, old[a].uses, new[b].uses)
        done = old[a].is_copy and any(form(new[p]).result == form(old[a]).result for p in found.get(a, ()))
        return (
            (2 if writes and not done else 0) + reads + (0.6 if pairs.forward[a] == b else 0) + same_kind / 2
        )

    for left, right in replacements(pairs):
        sources = [a for a in left if _replaced(old[a], new, pairs.forward[a])]
        at = 0
        for b in (b for b in right if sources and _replaced(new[b], old, pairs.backward[b])):
            scores = [affinity(a, b) for a in sources[at : at + _LOOK_AHEAD]]
            if max(scores) >= 0:
                at += scores.index(max(scores))
                found[sources[at]].append(b)
    return dict(found)


@memoized
def expanded_pseudos(pairs: Alignment) -> dict[int, list[int]]:
    """Of `expansions`, the pseudos that became several instructions of one block, which registers tie to them."""
    old, after, facts = pairs.before.instructions, pairs.after, facts_for(pairs.before.target)

    def may_expand(instruction: Instruction) -> bool:
        # What appears beside a phi or a copy of a vreg is as likely another's copy, or spill code.
        if instruction.is_phi or (instruction.is_copy and any(r.is_virtual for r in instruction.registers)):
            return False
        opcode = facts.opcode(instruction.opcode) if facts else None
        return opcode is not None and "pseudo" in opcode.flags

    if -1 not in pairs.backward:
        return {}
    replaced = (a for a, each in enumerate(old) if _replaced(each, after.instructions, pairs.forward[a]))
    if not (pseudos := {a for a in replaced if may_expand(old[a])}):
        return {}
    return {
        a: tied
        for a, code in expansions(pairs).items()
        if a in pseudos and after.block_at(code[0]) is after.block_at(code[-1])
        if len(tied := _tied_to(old[a], code, after.instructions, facts)) > 1
    }


def _tied_to(
    pseudo: Instruction, code: list[int], new: Sequence[Instruction], facts: Facts | None
) -> list[int]:
    """Those that name one of the pseudo's explicit registers, and those that compute what these read."""
    named = [r for r in pseudo.registers if not r.is_implicit]
    read: list[Register] = []
    tied: list[int] = []
    for position in (p for p in reversed(code) if not new[p].is_bundle):
        if overlap(facts, named, new[position].registers) or overlap(facts, read, new[position].defs):
            read += new[position].uses
            tied.insert(0, position)
    # A combine that gives the result a new vreg leaves only a part of its code tied.
    results, written = [r for r in named if r.is_def], [r for p in tied for r in new[p].defs]
    return tied if not results or overlap(facts, results, written) else []


def _replaced(instruction: Instruction, others: Sequence[Instruction], link: int) -> bool:
    return (link < 0 or others[link].opcode != instruction.opcode) and not instruction.is_debug
