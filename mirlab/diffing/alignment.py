"""The one pairing of two functions' blocks and instructions."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from mirlab.diffing import sequences
from mirlab.diffing.blocks import References
from mirlab.diffing.forms import LIVENESS_FLAGS, differs_only_in_liveness, form, is_aside, same_details
from mirlab.diffing.sequences import Pair, in_order
from mirlab.mir import Block, Instruction, MachineFunction
from mirlab.mir.code import UNLABELLED

# The ways a pair of instructions can differ, as bits.
CODE, LIVENESS, MEMORY, DEBUG, MOVED = 1, 2, 4, 8, 16
_SLOT_SPACING = 16


def _liveness(instruction: Instruction) -> list[frozenset[str]]:
    return [LIVENESS_FLAGS.intersection(r.flags) for r in instruction.registers]


def _same_registers(old: Instruction, new: Instruction) -> bool:
    return [r.spelling for r in old.registers] == [r.spelling for r in new.registers]


def _bundles(function: MachineFunction, span: range) -> set[tuple[int, ...]]:
    """The positions of the real instructions in each."""
    code = function.instructions
    groups: list[list[int]] = []
    for at in span:
        if code[at].in_bundle and groups:
            groups[-1].append(at)
        else:
            groups.append([at])
    return {tuple(at for at in group if not is_aside(code[at])) for group in groups if len(group) > 1}


class BlockPair(NamedTuple):
    """Indexes into `blocks` on each side, or -1."""

    before: int
    after: int
    moved: bool


class Alignment:
    """Which block became which, and which instruction. A position indexes `instructions`, and -1 is nothing.

    Attributes:
        blocks: Indexes into `before.blocks` to indexes into `after.blocks`.
        numbers: The same, by block number.
        forward, backward: Each position's partner on the other side.
    """

    def __init__(
        self, before: MachineFunction, after: MachineFunction, blocks: dict[int, int], forward: Sequence[int]
    ) -> None:
        self.before, self.after, self.blocks, self.forward = before, after, blocks, array("i", forward)
        self.numbers = {before.blocks[a].number: after.blocks[b].number for a, b in blocks.items()}
        self.edited: Collection[int] = range(len(before.blocks))
        """The blocks whose instructions may have changed. Narrowing it saves work."""

    @cached_property
    def backward(self) -> Sequence[int]:
        origins = [-1] * len(self.after.instructions)
        for a, b in enumerate(self.forward):
            if b >= 0:
                origins[b] = a
        return array("i", origins)

    @cached_property
    def references(self) -> References:
        """What each `%bb.N` is called afterwards, even where a fragment does not show that block."""
        return References(self.before, self.after, self.blocks)

    @cached_property
    def is_renumbered(self) -> bool:
        """Whether the same block number may mean another block, or none, afterwards."""
        return len(self.numbers) < len(self.before.blocks) or any(a != b for a, b in self.numbers.items())

    @property
    def keeps_layout(self) -> bool:
        """Whether no block was added, removed or moved."""
        stayed = sum(a == b for a, b in self.blocks.items())
        return stayed == len(self.before.blocks) == len(self.after.blocks)

    @cached_property
    def changes(self) -> dict[int, int]:
        """For each position in `before` that moved or was modified, how."""
        old, new, renumbered = self.before.instructions, self.after.instructions, self.is_renumbered
        found = {}
        for index in range(len(self.before.blocks)) if renumbered else self.edited:
            left = self.before.spans[index]
            right = self.after.spans[self.blocks[index]] if index in self.blocks else range(0)
            stayed = self._stayed(left, right)
            for a, b in enumerate(self.forward[left.start : left.stop], left.start):
                if b >= 0:
                    text = old[a].text
                    alike = text == new[b].text and not (renumbered and "%bb." in text)
                    if how := (0 if alike else self._compare(old[a], new[b])) | (0 if a in stayed else MOVED):
                        found[a] = how
        return found

    def _stayed(self, left: range, right: range) -> Container[int]:
        """The positions in one block whose instructions, if they have partners, did not move."""
        partners = [b for b in self.forward[left.start : left.stop] if b >= 0]
        if not partners or (partners == sorted(partners) and partners[0] in right and partners[-1] in right):
            return left
        return dict(self.in_order(left, right))

    def _compare(self, old: Instruction, new: Instruction) -> int:
        if old.opcode != new.opcode or not _same_registers(old, new):
            return DEBUG if old.is_debug else CODE
        if "%bb." not in old.text and differs_only_in_liveness(old, new):
            return LIVENESS
        was, now = form(old), form(new)
        retargeted = was.targets and tuple(map(self.references.after, was.targets)) != now.targets
        if was.core != now.core or retargeted or not same_details(old, new):
            return DEBUG if old.is_debug else CODE
        return (
            (LIVENESS if _liveness(old) != _liveness(new) else 0)
            | (MEMORY if old.memory is not new.memory and old.memory != new.memory else 0)
            | (DEBUG if old.attachments != new.attachments else 0)
        )

    def change_at(self, after: int) -> str:
        """`added`, `moved`, `modified` or nothing."""
        how = self.changes.get(self.backward[after], 0)
        return "added" if self.backward[after] < 0 else "moved" if how & MOVED else "modified" if how else ""

    def home(self, before: int) -> int | None:
        """The number that an instruction's block has afterwards. None if the block is gone."""
        return self.numbers.get(self.before.block_at(before).number)

    def in_order(
        self, left: range, right: range, stays: Callable[[int, int], bool] | None = None
    ) -> list[Pair]:
        """The most pairs within two stretches that keep their order, of those that pass a test."""
        pairs = [p for p in sequences.links(self.forward, left, right) if not stays or stays(*p)]
        if len(in_order(pairs)) == len(pairs):
            return pairs
        # Where either of two could be the one that moved, it is the one that LLVM gave a slot between the others.
        old, slots = self.before.instructions, self.after.slots
        real = [p for p in pairs if not is_aside(old[p[0]])]
        kept = set(in_order(real, lambda p: len(real) + 1 + bool(slots and not slots[p[1]] % _SLOT_SPACING)))
        rest = [p for p in pairs if p in kept or is_aside(old[p[0]])]
        return in_order(rest, lambda p: len(rest) if p in kept else 1)

    @cached_property
    def _has_bundles(self) -> bool:
        return any(i.in_bundle for i in (*self.before.instructions, *self.after.instructions))

    def regrouped(self, pair: BlockPair) -> tuple[int, int]:
        """How many bundles two paired blocks gained and lost. One whose members were only edited is neither."""
        if not self._has_bundles:
            return 0, 0
        old = {
            tuple(self.forward[a] for a in each)
            for each in _bundles(self.before, self.before.spans[pair.before])
        }
        new = _bundles(self.after, self.after.spans[pair.after])
        return len(new - old), len(old - new)

    def block_pairs(self) -> list[BlockPair]:
        """In the new layout, with each removed block after the one it used to follow."""
        stayed = in_order(sorted(self.blocks.items()))
        origin, sides = {b: a for a, b in self.blocks.items()}, (self.before.blocks, self.after.blocks)
        return [
            BlockPair(a, b, False) if a >= 0 else BlockPair(origin.get(b, -1), b, b in origin)
            for a, b in sequences.interleaved(stayed, *(range(len(side)) for side in sides))
            if b >= 0 or a not in self.blocks
        ]

    def rows(self, pair: BlockPair) -> list[Pair]:
        """Two blocks side by side. A moved instruction has two rows: where it left, and where it arrived."""
        left = self.before.spans[pair.before] if pair.before >= 0 else range(0)
        right = self.after.spans[pair.after] if pair.after >= 0 else range(0)
        return sequences.interleaved(self.in_order(left, right), left, right)

    def header_changes(self, pair: BlockPair) -> list[str]:
        """What differs between two paired blocks other than their instructions."""
        if min(pair.before, pair.after) < 0:
            return []
        old, new = self.before.blocks[pair.before], self.after.blocks[pair.after]
        if old is new and not self.is_renumbered:
            return []
        changes = list(self._header_changes(old, new))
        return [*changes, "bundles"] if any(self.regrouped(pair)) else changes

    def _header_changes(self, old: Block, new: Block) -> Iterator[str]:
        targets = tuple(map(self.references.after, old.successors))
        if targets != new.successors or old.weights != new.weights:
            yield from self._edge_changes(old, new, targets)
        starts_late = any(block.name == UNLABELLED and not block.live_ins for block in (old, new))
        if old.live_ins != new.live_ins and set(old.live_ins) != set(new.live_ins) and not starts_late:
            yield "live-ins"
        if old.attributes != new.attributes and UNLABELLED not in (old.name, new.name):
            yield "attributes"

    def _edge_changes(self, old: Block, new: Block, targets: Sequence[int | None]) -> Iterator[str]:
        """`targets` are the old block's successors, as they are numbered afterwards."""
        # A fragment's block that lists no successors may have more than its branches show.
        old_is_partial, new_is_partial = _may_go_on(old, self.before), _may_go_on(new, self.after)
        lost, gained = set(targets) - set(new.successors), set(new.successors) - set(targets)
        if (lost and not new_is_partial) or (gained and not old_is_partial) or (lost and gained):
            yield "successors"
        elif not (old_is_partial or new_is_partial) and (
            old.weights != new.weights or old.successors != new.successors
        ):
            was = {n: p or 0 for n, p in zip(targets, old.probabilities, strict=True)}
            if any(
                abs(was[n] - (p or 0)) > 1e-4 for n, p in zip(new.successors, new.probabilities, strict=True)
            ):
                yield "probabilities"


def _may_go_on(block: Block, function: MachineFunction) -> bool:
    return function.is_fragment and block.successors_inferred
