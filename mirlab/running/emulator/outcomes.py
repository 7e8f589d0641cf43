"""What a call left behind, with the means to compare its addresses with those of another build."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from mirlab.running.emulator.image import Image
from mirlab.running.emulator.machines import Machine
from mirlab.running.emulator.memory import RUBBISH

_OTHER_RUBBISH = RUBBISH ^ (1 << 64) - 1
_USED_STACK = 1 << 20
_BELOW_STACK, _ABOVE_STACK = 8 << 20, 1 << 20
"""The stack, and after it the thread's variables."""


class Stored(NamedTuple):
    data: bytes
    float_size: int | None
    """The size of its items if they are floats, 0 if they are integers, and None if that is unknown."""


@dataclass(frozen=True)
class Outcome:
    result: object
    stored: dict[int, Stored]
    """Each writable argument by its number, and the result as 0."""
    image: Image
    machine: Machine

    def _word(self, number: int, offset: int) -> int:
        data = self.stored[number].data[offset : offset + self.machine.word]
        return int.from_bytes(data, self.machine.order)

    def _is_on_stack(self, address: int) -> bool:
        return -_BELOW_STACK <= address - self.machine.stack < _ABOVE_STACK

    def _places(self, address: int) -> set[tuple[str, int]]:
        """As symbols and offsets. The end of one variable may be the start of the next."""
        if name := self.image.external_at(address):
            return {(name, address - self.image.symbols.get(name, (address, 0))[0])}
        if not any(0 <= address - each.address <= each.size for each in self.image.segments):
            return set()
        symbols = self.image.symbols.items()
        found = {(name, address - at) for name, (at, size) in symbols if size and 0 <= address - at <= size}
        if self.image.line_at(address):
            # A place within a function, such as a return address, has no counterpart in another build.
            return {(name, offset) for name, offset in found if not offset}
        return found

    def is_same_place(self, number: int, offset: int, other: Outcome) -> bool | None:
        """Whether a word that both stored is the same address. None unless `other` has a name for it there."""
        ours, theirs = self._word(number, offset), other._word(number, offset)
        if other._is_on_stack(theirs):
            return self._is_on_stack(ours) or None
        places = {each for each in other._places(theirs) if each[0] in self.image.symbols}
        return bool(places & self._places(ours)) if places else None

    @property
    def shown(self) -> str:
        """The result, with an address as its symbol."""
        is_word = isinstance(self.result, int) and len(self.stored[0].data) == self.machine.word
        if is_word and (places := self._places(self._word(0, 0))):
            return "&{} + {}".format(*min(places, key=lambda each: (each[1], each[0])))
        return repr(self.result)


def disturbed(machine: Machine) -> tuple[Machine, dict[int, bytes]]:
    """With its stack elsewhere and other rubbish in its registers, and other rubbish to write on that stack."""
    switches = {**dict.fromkeys(machine.scratch, _OTHER_RUBBISH), **machine.switches}
    rubbish = _OTHER_RUBBISH.to_bytes(8, machine.order) * (_USED_STACK // 8)
    moved = replace(machine, above_stack=machine.above_stack + 0x1110, switches=switches)
    return moved, {machine.stack - _USED_STACK: rubbish}
