"""The diff that users see."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from mirlab.diff.blocks import match_blocks
from mirlab.diff.forms import form, same_details
from mirlab.diff.matching import Matcher, spans
from mirlab.diff.sequences import in_order
from mirlab.mir.model import Block, Instruction, MachineFunction, counted

# The ways a pair of instructions can differ, as bits.
CODE, LIVENESS, MEMORY, DEBUG, MOVED = 1, 2, 4, 8, 16


class Change(NamedTuple):
    before: Instruction
    after: Instruction


class Row(NamedTuple):
    """One line of a side-by-side view. A side is a position in `instructions`, or -1."""

    before: int
    after: int


class BlockPair(NamedTuple):
    """Indexes into `blocks` on each side, or -1."""

    before: int
    after: int
    moved: bool


class Diff:
    """Each instruction is in exactly one of `unchanged`, `modified`, `moved`, and `added` or `removed`.

    An instruction that moved counts as moved even if its operands changed too. False when nothing changed.
    """

    def __init__(self, before: MachineFunction, after: MachineFunction, *, addresses: bool = True) -> None:
        self.before, self.after = before, after
        self._blocks = match_blocks(before.blocks, after.blocks, addresses)
        matcher = Matcher(before, after, self._blocks)
        if matcher.was and matcher.now:
            matcher.match(addresses)
        self._numbers = matcher.numbers
        self._forward, self._backward = array("i", matcher.forward), array("i", matcher.backward)
        self._aspects: dict[int, int] = {}
        """For each position in `before` that moved or was modified, how."""
        old, new, forward = before.instructions, after.instructions, matcher.forward
        moved = matcher.moved()
        renumbered = self._renumbered
        for a in range(len(old)) if renumbered else matcher.was:
            if (b := forward[a]) >= 0:
                x, y = old[a], new[b]
                alike = (
                    x.text == y.text and x.in_bundle == y.in_bundle and not (renumbered and "%bb." in x.text)
                )
                if how := (0 if alike else self._compare(x, y)) | (MOVED if a in moved else 0):
                    self._aspects[a] = how

    @cached_property
    def _renumbered(self) -> bool:
        """Whether the same block number may mean another block, or none, afterwards."""
        return len(self._numbers) < len(self.before.blocks) or any(a != b for a, b in self._numbers.items())

    def _compare(self, old: Instruction, new: Instruction) -> int:
        was, now = form(old), form(new)
        retargeted = was.targets and tuple([self._numbers.get(n) for n in was.targets]) != now.targets
        if was.core != now.core or retargeted or not same_details(old, new):
            return DEBUG if old.is_debug else CODE
        return (
            LIVENESS * ([r.flags for r in old.registers] != [r.flags for r in new.registers])
            | MEMORY * (old.memory is not new.memory and old.memory != new.memory)
            | DEBUG * (old.attachments != new.attachments)
        )

    def _changes(self, positions: Iterator[int]) -> tuple[Change, ...]:
        old, new = self.before.instructions, self.after.instructions
        return tuple(Change(old[a], new[self._forward[a]]) for a in positions)

    @property
    def added(self) -> tuple[Instruction, ...]:
        return tuple([i for i, a in zip(self.after.instructions, self._backward, strict=True) if a < 0])

    @property
    def removed(self) -> tuple[Instruction, ...]:
        return tuple([i for i, b in zip(self.before.instructions, self._forward, strict=True) if b < 0])

    @property
    def modified(self) -> tuple[Change, ...]:
        return self._changes(a for a, how in self._aspects.items() if not how & MOVED)

    @property
    def moved(self) -> tuple[Change, ...]:
        return self._changes(a for a, how in self._aspects.items() if how & MOVED)

    @property
    def unchanged(self) -> tuple[Change, ...]:
        return self._changes(a for a, b in enumerate(self._forward) if b >= 0 and a not in self._aspects)

    @cached_property
    def _counts(self) -> dict[str, int]:
        moved = sum(how >= MOVED for how in self._aspects.values())
        return {
            "added": self._backward.count(-1),
            "removed": self._forward.count(-1),
            "modified": len(self._aspects) - moved,
            "moved": moved,
        }

    def _block_pairs(self) -> list[BlockPair]:
        """In the new layout, with each removed block after the one it used to follow."""
        stayed = {a for a, _ in in_order(sorted(self._blocks.items()))}
        origin = {b: a for a, b in self._blocks.items()}
        gone: dict[int, list[BlockPair]] = {}
        anchor = -1
        for a in range(len(self.before.blocks)):
            if a in stayed:
                anchor = self._blocks[a]
            elif a not in self._blocks:
                gone.setdefault(anchor, []).append(BlockPair(a, -1, False))
        pairs = list(gone.get(-1, ()))
        for b in range(len(self.after.blocks)):
            pairs += [
                BlockPair(origin.get(b, -1), b, b in origin and origin[b] not in stayed),
                *gone.get(b, ()),
            ]
        return pairs

    def _aligned(self) -> Iterator[tuple[BlockPair, list[Row]]]:
        """A moved instruction has two rows: where it left, and where it arrived."""
        old_spans, new_spans = [*spans(self.before), range(0)], [*spans(self.after), range(0)]
        for pair in self._block_pairs():
            left, right = old_spans[pair.before], new_spans[pair.after]
            rows, j = [], right.start
            for a in left:
                b = self._forward[a]
                if b < 0 or self._aspects.get(a, 0) & MOVED:
                    rows.append(Row(a, -1))
                else:
                    rows += [*(Row(-1, p) for p in range(j, b)), Row(a, b)]
                    j = b + 1
            yield pair, rows + [Row(-1, p) for p in range(j, right.stop)]

    def _header_changes(self, old: Block, new: Block) -> list[str]:
        changes = []
        if {self._numbers.get(n) for n in old.successors} != set(new.successors):
            changes.append("successors")
        elif old.weights != new.weights or old.successors != new.successors:
            was = {self._numbers[n]: p or 0 for n, p in zip(old.successors, old.probabilities, strict=True)}
            if any(
                abs(was[n] - (p or 0)) > 1e-4 for n, p in zip(new.successors, new.probabilities, strict=True)
            ):
                changes.append("probabilities")
        if old.live_ins != new.live_ins and set(old.live_ins) != set(new.live_ins):
            changes.append("live-ins")
        if old.attributes != new.attributes:
            changes.append("attributes")
        return changes

    @cached_property
    def _structure(self) -> list[str]:
        """What changed other than instructions, in phrases."""
        pairs = self._block_pairs()
        counts = {
            "added": sum(p.before < 0 for p in pairs),
            "removed": sum(p.after < 0 for p in pairs),
            "moved": sum(p.moved for p in pairs),
        }
        phrases = [f"{counted(n, 'block')} {verb}" for verb, n in counts.items() if n]
        headers = [
            change
            for a, b in self._blocks.items()
            if self._renumbered or self.before.blocks[a] is not self.after.blocks[b]
            for change in self._header_changes(self.before.blocks[a], self.after.blocks[b])
        ]
        phrases += [
            f"{what} changed in {counted(headers.count(what), 'block')}" for what in dict.fromkeys(headers)
        ]
        if frame_objects(self.before) != frame_objects(self.after):
            phrases.append("stack frame changed")
        return phrases

    @property
    def summary(self) -> str:
        counts = [f"{n:,} {verb}" for verb, n in self._counts.items() if n]
        return ", ".join(counts + self._structure) or "no change"

    def __bool__(self) -> bool:
        return any(self._counts.values()) or bool(self._structure)

    def __str__(self) -> str:
        """Each changed block, with `-` and `+` for old and new text, and `<` and `>` for a move."""
        lines = []
        old, new = self.before, self.after
        for pair, rows in self._aligned():
            marked = [line for row in rows for line in self._marked(row)]
            sign = "+" if pair.before < 0 else "-" if pair.after < 0 else ">" if pair.moved else " "
            block = old.blocks[pair.before] if pair.after < 0 else new.blocks[pair.after]
            changes = self._header_changes(old.blocks[pair.before], block) if sign in " >" else []
            if sign != " " or changes or any(line[0] != " " for line in marked):
                remark = f"  ; {', '.join(changes)} changed" if changes else ""
                lines += [f"{sign} {block.label}:{remark}", *marked]
        return "\n".join(lines) or self.summary

    def _marked(self, row: Row) -> list[str]:
        old, new = self.before.instructions, self.after.instructions
        if row.after < 0:
            return [f"{'-' if self._forward[row.before] < 0 else '<'}   {old[row.before]}"]
        if row.before < 0:
            return [f"{'+' if self._backward[row.after] < 0 else '>'}   {new[row.after]}"]
        if row.before in self._aspects:
            return [f"-   {old[row.before]}", f"+   {new[row.after]}"]
        return [f"    {new[row.after]}"]

    def __repr__(self) -> str:
        return f"<Diff: {self.summary}>"


def frame_objects(function: MachineFunction) -> list[str]:
    return [line.strip() for line in function.preamble if line.lstrip().startswith("fi#")]
