"""The highest point of any stretch of a long list, without walking the stretch."""

from __future__ import annotations

from collections.abc import Sequence


class Peaks:
    def __init__(self, values: Sequence[int]) -> None:
        self._size = size = len(values)
        # Each row has the best of twice as many as the last. One number holds a value and, to break ties, its place.
        self._rows = [[value * size + size - 1 - at for at, value in enumerate(values)]]
        while (width := 1 << len(self._rows) - 1) * 2 <= size:
            self._rows.append(list(map(max, self._rows[-1], self._rows[-1][width:])))

    def within(self, start: int, stop: int) -> int:
        """The first place of the highest value in `values[start:stop]`, which must not be empty."""
        level = (stop - start).bit_length() - 1
        best = max(self._rows[level][start], self._rows[level][stop - (1 << level)])
        return self._size - 1 - best % self._size
