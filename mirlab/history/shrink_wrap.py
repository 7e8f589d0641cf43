"""Where shrink-wrapping put the prologue. That is all the pass decides, and most dumps leave it out."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from mirlab.errors import MirlabError
from mirlab.history.step import Snapshot, Step
from mirlab.mir import Block, MachineFunction

NAME = "shrink-wrap"
_HIDDEN = (
    "This dump does not say where the prologue will go, so the pass may have moved it. prologepilog shows."
)
_DUMPED = re.compile("^save(/restore)? point", re.M | re.I)
_WRITTEN = re.compile(r"^( +)(save|restore)Point:(.*(?:\n\1[ -].*)*)", re.M)


def _setup(block: Block) -> int:
    return sum("frame-setup" in i.flags or i.opcode == "CFI_INSTRUCTION" for i in block.instructions)


def _opcodes(function: MachineFunction) -> list[list[str]]:
    return [[i.opcode for i in block.instructions if not i.is_debug] for block in function.blocks]


class ShrinkWrap(Step):
    """Its `after` names the save and restore points in the preamble, as a dump does when it has them."""

    def __init__(self, title: str, before: Snapshot, dumped: Snapshot, steps: Sequence[Step]) -> None:
        super().__init__(NAME, title, before, Snapshot(self._with_points))
        self._dumped, self._steps = dumped, steps
        self.end.dump = dumped.dump

    def _with_points(self) -> MachineFunction:
        function = self._dumped.function
        return replace(function, preamble=(*function.preamble, *self._points)) if self._points else function

    @cached_property
    def _points(self) -> list[str] | None:
        """The lines that the dump lacks. None if they cannot be found out."""
        function = self._dumped.function
        if len(function.blocks) < 2 or _DUMPED.search("\n".join(function.preamble)):
            return []
        home = self._prologue_block(function)
        if home == function.blocks[0].number:
            return []
        if (written := self._as_written(function)) is not None:
            return written
        return None if home is None else [f"save points: %bb.{home}"]

    def _prologue_block(self, function: MachineFunction) -> int | None:
        """Where prologepilog went on to set up the frame. Not every target marks those instructions."""
        step = next((each for each in self._steps if each.name == "prologepilog"), None)
        if step is None or step.end is self.end:
            return None
        known = {block.number: _setup(block) for block in function.blocks}
        homes = [block.number for block in step.after.blocks if _setup(block) > known.get(block.number, 0)]
        return homes[0] if len(homes) == 1 or function.blocks[0].number in homes else None

    def _as_written(self, function: MachineFunction) -> list[str] | None:
        """From a compile that stops after the pass, since .mir always has the points."""
        origin = getattr(self.history, "origin", None)
        try:
            written = origin.ask("mir_after", NAME) if origin else None
        except MirlabError:
            return None
        if written is None or _opcodes(written) != _opcodes(function):
            return None  # The user's own flags made it stop somewhere else.
        return [
            f"{kind} points: {' '.join(blocks)}"
            for _, kind, text in _WRITTEN.findall("\n".join(written.header))
            if (blocks := re.findall(r"%bb\.\d+", text))
        ]

    @property
    def is_known(self) -> bool:
        """Whether it could be found out where the prologue goes."""
        return self._points is not None

    @cached_property
    def note(self) -> str:
        return super().note or ("" if self.is_known else _HIDDEN)
