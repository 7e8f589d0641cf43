"""The diff that users see."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from mirlab.diffing import preambles
from mirlab.diffing.alignment import MOVED, Alignment, BlockPair
from mirlab.diffing.matching import align
from mirlab.mir import Instruction, MachineFunction, counted


class Change(NamedTuple):
    """One instruction, as it was `before` and as it is `after`."""

    before: Instruction
    after: Instruction


def _unpaired(function: MachineFunction, partners: Sequence[int]) -> tuple[Instruction, ...]:
    if -1 not in partners:
        return ()
    code = function.instructions
    return tuple([code[at] for at, partner in enumerate(partners) if partner < 0 and not code[at].is_bundle])


class Diff:
    """What changed from one function to another. False when nothing did; `print` shows it.

    Each instruction is in exactly one of `unchanged`, `modified`, `moved`, and `added` or `removed`. One that moved
    counts as moved even if its operands changed too. The BUNDLE that heads a group is in none: it is no instruction
    of the machine's, and the summary counts bundles instead.

    Args:
        before, after: The two functions.
        addresses: Whether both come from one run of the compiler, so that instructions' addresses are evidence.
    """

    def __init__(self, before: MachineFunction, after: MachineFunction, *, addresses: bool = True) -> None:
        self.before, self.after, self._addresses = before, after, addresses

    @classmethod
    def of(cls, alignment: Alignment) -> Diff:
        """The view of an alignment that is known already."""
        diff = cls(alignment.before, alignment.after)
        diff.alignment = alignment
        return diff

    @cached_property
    def alignment(self) -> Alignment:
        """The pairing, by position, that the lists are read from."""
        return align(self.before, self.after, addresses=self._addresses)

    def _pairs(self, positions: Iterable[int]) -> tuple[Change, ...]:
        old, new, forward = self.before.instructions, self.after.instructions, self.alignment.forward
        return tuple(Change(old[a], new[forward[a]]) for a in positions if not old[a].is_bundle)

    @property
    def added(self) -> tuple[Instruction, ...]:
        """The instructions that are only in `after`."""
        return _unpaired(self.after, self.alignment.backward)

    @property
    def removed(self) -> tuple[Instruction, ...]:
        """The instructions that are only in `before`."""
        return _unpaired(self.before, self.alignment.forward)

    @property
    def modified(self) -> tuple[Change, ...]:
        """Those that stayed in place and changed, each with its `.before` and `.after`."""
        return self._pairs(a for a, how in self.alignment.changes.items() if not how & MOVED)

    @property
    def moved(self) -> tuple[Change, ...]:
        """Those that left their block or its order, each with its `.before` and `.after`."""
        return self._pairs(a for a, how in self.alignment.changes.items() if how & MOVED)

    @property
    def unchanged(self) -> tuple[Change, ...]:
        """All the others, each with its `.before` and `.after`."""
        changes = self.alignment.changes
        return self._pairs(a for a, b in enumerate(self.alignment.forward) if b >= 0 and a not in changes)

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many instructions were added, removed, modified and moved."""
        old = self.before.instructions
        changes = [how for a, how in self.alignment.changes.items() if not old[a].is_bundle]
        moved = sum([how >= MOVED for how in changes])
        removed = len(self.removed)
        added = self.after.size - self.before.size + removed
        return {"added": added, "removed": removed, "modified": len(changes) - moved, "moved": moved}

    @cached_property
    def _structure(self) -> list[str]:
        """What changed other than instructions, in phrases."""
        pairs = [] if self.alignment.keeps_layout else self.alignment.block_pairs()
        blocks = Counter(
            "added" if a < 0 else "removed" if b < 0 else "moved"
            for a, b, far in pairs
            if far or min(a, b) < 0
        )
        paired = [BlockPair(a, b, False) for a, b in self.alignment.blocks.items()]
        headers = Counter(change for pair in paired for change in self.alignment.header_changes(pair))
        phrases = [f"{counted(blocks[v], 'block')} {v}" for v in ("added", "removed", "moved") if blocks[v]]
        if headers.pop("bundles", 0):
            totals = map(sum, zip(*map(self.alignment.regrouped, paired), strict=True))
            phrases += [
                f"{counted(n, 'bundle')} {v}" for n, v in zip(totals, ("formed", "undone"), strict=True) if n
            ]
        phrases += [f"{what} changed in {counted(count, 'block')}" for what, count in headers.items()]
        if self.before.frame != self.after.frame:
            phrases.append("stack frame changed")
        phrases += preambles.prologue_moves(self.alignment)
        if phrases or any(self.counts.values()):
            return phrases
        phrases = preambles.data_changes(self.alignment)
        if self.alignment.changes or len(self.before.instructions) != len(self.after.instructions):
            phrases.append("bundle headers changed")
        return phrases

    @property
    def summary(self) -> str:
        """The change in one line, such as `2 removed, 1 moved`."""
        counts = [f"{n:,} {verb}" for verb, n in self.counts.items() if n]
        return ", ".join(counts + self._structure) or "no change"

    def __bool__(self) -> bool:
        return any(self.counts.values()) or bool(self._structure)

    def __str__(self) -> str:
        """Each changed block, with `-` and `+` for old and new text, and `<` and `>` for a move."""
        lines = []
        for pair in self.alignment.block_pairs():
            marked = [line for row in self.alignment.rows(pair) for line in self._marked(*row)]
            sign = "+" if pair.before < 0 else "-" if pair.after < 0 else ">" if pair.moved else " "
            block = self.before.blocks[pair.before] if pair.after < 0 else self.after.blocks[pair.after]
            changes = self.alignment.header_changes(pair)
            if sign != " " or changes or any(line[0] != " " for line in marked):
                remark = f"  ; {', '.join(changes)} changed" if changes else ""
                lines += [f"{sign} {block.label}:{remark}", *marked]
        return "\n".join(lines) or self.summary

    def _marked(self, a: int, b: int) -> list[str]:
        old, new, pairs = self.before.instructions, self.after.instructions, self.alignment
        if b < 0:
            return [f"{'-' if pairs.forward[a] < 0 else '<'}   {old[a]}"]
        if a < 0:
            return [f"{'+' if pairs.backward[b] < 0 else '>'}   {new[b]}"]
        return [f"-   {old[a]}", f"+   {new[b]}"] if a in pairs.changes else [f"    {new[b]}"]

    def __repr__(self) -> str:
        return f"<Diff: {self.summary}>"
