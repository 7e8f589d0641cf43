"""What a Python pass made of a function. The working copy knows which instruction became which."""

from __future__ import annotations

from dataclasses import dataclass, replace

from mirlab.diffing.alignment import Alignment
from mirlab.diffing.result import Diff
from mirlab.mir import MachineFunction


@dataclass(frozen=True, slots=True)
class Edited:
    original: MachineFunction
    function: MachineFunction
    origins: tuple[int, ...] | None = None
    """Each instruction's position in `original`, or -1. None if the pass returned a function of its own."""

    def diff(self, before: MachineFunction, after: MachineFunction) -> Diff:
        """Between the two functions, or llc's dumps of them, whose instructions are in the same order."""
        alike = before.spans == self.original.spans and after.spans == self.function.spans
        if self.origins is None or not alike:
            return Diff(before, after, addresses=False)
        places = {block.number: index for index, block in enumerate(self.function.blocks)}
        blocks = {index: places[block.number] for index, block in enumerate(self.original.blocks)}
        became = {a: b for b, a in enumerate(self.origins)}
        forward = [became.get(a, -1) for a in range(len(before.instructions))]
        return Diff.of(Alignment(before, after, blocks, forward))

    def spelled_like(self, dump: MachineFunction) -> MachineFunction:
        """MIR that llc refused has no dump. Untouched instructions borrow their text from the original's."""
        spelled = dict(zip(self.original.instructions, dump.instructions, strict=False))
        blocks = [
            replace(block, instructions=tuple(replace(spelled.get(i, i)) for i in block.instructions))
            for block in self.function.blocks
        ]
        return replace(dump, blocks=tuple(blocks))
