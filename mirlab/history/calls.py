"""What came of running a function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from mirlab.errors import MirlabError
from mirlab.mir import MachineFunction
from mirlab.mir.symbols import brief


class Counts(NamedTuple):
    executed: int
    starts: Mapping[int, int] | None
    """For each block in order, the first line of assembly in it or after it. None if the assembly marks no blocks."""
    runs: Mapping[int, int]
    """Of each line."""
    arrivals: Mapping[tuple[int | None, int], int]
    """How often control went from a block to a line."""


class Call:
    """One run of a function in the emulator, as `History.call` returns it.

    Attributes:
        result: What the function returned. It is an int, a bool or a float, an address for a pointer, None for void, or
            the bytes of any other type.
    """

    def __init__(
        self, name: str, result: Any, counts: Callable[[], Counts], code: MachineFunction | None
    ) -> None:
        self.result, self._name, self._counts, self._code = result, name, counts, code

    @property
    def executed(self) -> int:
        """How many of the module's instructions ran, as its assembly lists them. Counting runs the call again."""
        return self._counts().executed

    @cached_property
    def blocks(self) -> dict[int, int]:
        """How often each block of the function's final code ran, by number. `cfg` takes this as `heat`."""
        _, starts, runs, arrivals = self._counts()
        if starts is None or self._code is None:
            raise MirlabError("this compiler's assembly does not mark its blocks, so they cannot be counted")
        order, found = list(starts), {block.number: 0 for block in self._code.blocks}
        for number, following in zip(order, [*order[1:], None], strict=True):
            line = starts[number]
            if following is None or starts[following] != line:
                found[number] = runs.get(line, 0)
                continue
            # An empty block shares its address with the next one.
            sources = [block.number for block in self._code.blocks if number in block.successors]
            came = (found[n] if starts.get(n) == line else arrivals.get((n, line), 0) for n in sources)
            found[number] = sum(came) + (arrivals.get((None, line), 0) if number == order[0] else 0)
        return found

    def __repr__(self) -> str:
        return f"<Call of {brief(self._name)}: {'no result' if self.result is None else repr(self.result)}>"
