"""The search that every bisection makes: how many of some steps can be taken before the code goes wrong."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from mirlab.compile.description import Compile
from mirlab.hunt.oracles import Oracle
from mirlab.runtime.progress import progress


class Boundary(NamedTuple):
    good: int
    """The last count that is right, or -1."""
    bad: int
    """The first that is wrong. Those between the two cannot be judged."""


def search(oracle: Oracle, after: Callable[[int], Compile], total: int) -> Boundary:
    """`after(total)` is known to be wrong."""
    good, bad, unknown = -1, total, set[int]()

    def narrow(toward: float) -> None:
        nonlocal good, bad
        for count in sorted(set(range(good + 1, bad)) - unknown, key=lambda n: abs(n - toward)):
            is_right = oracle(after(count)).is_right
            if is_right is not None:
                good, bad = (count, bad) if is_right else (good, count)
                return
            unknown.add(count)

    narrow(0)
    for _ in progress(range(total.bit_length()), total.bit_length(), "halving"):
        narrow((good + bad) / 2)
    while set(range(good + 1, bad)) - unknown:
        narrow((good + bad) / 2)
    return Boundary(good, bad)
