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
    """Of `expansions`, the pseudos that became several instructions. A bundle's header is not one of those."""
    old, new, facts = pairs.before.instructions, pairs.after.instructions, facts_for(pairs.before.target)

    def is_pseudo(instruction: Instruction) -> bool:
        opcode = facts.opcode(instruction.opcode) if facts else None
        return opcode is not None and "pseudo" in opcode.flags

    pseudos = {a for a, each in enumerate(old) if _replaced(each, new, pairs.forward[a]) and is_pseudo(each)}
    if not pseudos or -1 not in pairs.backward:
        return {}
    found = {a: [b for b in own if not new[b].is_bundle] for a, own in expansions(pairs).items()}
    return {a: own for a, own in found.items() if a in pseudos and len(own) > 1}


def _replaced(instruction: Instruction, others: Sequence[Instruction], link: int) -> bool:
    return not instruction.is_debug and (link < 0 or others[link].opcode != instruction.opcode)
