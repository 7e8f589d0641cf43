"""What a Python pass made of a function. The working copy knows which instruction became which."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, replace

from mirlab.diff.matching import spans
from mirlab.diff.result import MOVED, Diff
from mirlab.diff.sequences import in_order
from mirlab.mir.model import MachineFunction


@dataclass(frozen=True, slots=True)
class Edited:
    original: MachineFunction
    function: MachineFunction
    origins: tuple[int, ...] | None = None
    """Each instruction's position in `original`, or -1. None if the pass returned a function of its own."""

    def diff(self, before: MachineFunction, after: MachineFunction) -> Diff:
        """Between the two functions, or llc's dumps of them, whose instructions are in the same order."""
        alike = spans(before) == spans(self.original) and spans(after) == spans(self.function)
        if self.origins is None or not alike:
            return Diff(before, after, addresses=False)
        places = {block.number: index for index, block in enumerate(self.function.blocks)}
        blocks = {index: places[block.number] for index, block in enumerate(self.original.blocks)}
        return _KnownDiff(before, after, blocks, self.origins)

    def spelled_like(self, dump: MachineFunction) -> MachineFunction:
        """MIR that llc refused has no dump. Untouched instructions borrow their text from the original's."""
        spelled = dict(zip(self.original.instructions, dump.instructions, strict=False))
        blocks = [
            replace(block, instructions=tuple(replace(spelled.get(i, i)) for i in block.instructions))
            for block in self.function.blocks
        ]
        return replace(dump, blocks=tuple(blocks))


class _KnownDiff(Diff):
    """A diff that is told its pairs, and so has nothing to infer."""

    def __init__(
        self,
        before: MachineFunction,
        after: MachineFunction,
        blocks: dict[int, int],
        origins: tuple[int, ...],
    ) -> None:
        self.before, self.after, self._blocks = before, after, blocks
        self._numbers = {before.blocks[a].number: after.blocks[b].number for a, b in blocks.items()}
        became = {a: b for b, a in enumerate(origins) if a >= 0}
        self._backward = array("i", origins)
        self._forward = array("i", [became.get(a, -1) for a in range(len(before.instructions))])
        old, new = spans(before), spans(after)
        stayed = {
            a
            for left, right in blocks.items()
            for a, _ in in_order([(a, became[a]) for a in old[left] if became.get(a, -1) in new[right]])
        }
        self._aspects = {}
        for a, b in sorted(became.items()):
            how = self._compare(before.instructions[a], after.instructions[b])
            if how := how | (0 if a in stayed else MOVED):
                self._aspects[a] = how
