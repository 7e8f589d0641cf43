"""Lists of registers that are too long for each row to have its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

LONGEST_COPY = 1000
Make = Callable[[int], list[str]]


class Names(Sequence[str]):
    """Reads as a list, which is made from what all the rows share each time it is read."""

    def __init__(self, size: int, make: Make) -> None:
        """`make` gives so many of the first."""
        self._size, self._make = size, make

    @property
    def names(self) -> list[str]:
        return self._make(self._size)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and key == slice(key.stop) and (key.stop or 0) > 0:
            return self._make(key.stop)
        return _whole(self._make, self._size)[key]

    def __eq__(self, other: object) -> bool:
        return self.names == (other.names if isinstance(other, Names) else other)

    def __add__(self, other: Sequence[str]) -> list[str]:
        return [*self, *other]

    def __radd__(self, other: Sequence[str]) -> list[str]:
        return [*other, *self]

    def __repr__(self) -> str:
        return repr(self.names)


@lru_cache(maxsize=1)
def _whole(make: Make, size: int) -> list[str]:
    """pandas reads a cell item by item."""
    return make(size)


def listed(size: int, make: Make) -> Sequence[str]:
    return Names(size, make) if size > LONGEST_COPY else tuple(make(size))
