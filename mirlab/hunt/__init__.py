"""Hunting a bug: the pass that miscompiles a program, and the smallest input that shows it."""

from mirlab.hunt.bisecting import Bisection, bisect
from mirlab.hunt.reducing import reduce

__all__ = ["Bisection", "bisect", "reduce"]
