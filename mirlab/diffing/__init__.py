"""Two functions. `Alignment` is the one pairing of their blocks and instructions, and `Diff` a view of it."""

from mirlab.diffing.alignment import Alignment
from mirlab.diffing.forms import LIVENESS_FLAGS, form
from mirlab.diffing.result import Diff
from mirlab.diffing.sequences import Pair, common, gaps, grouped, in_order, interleaved

__all__ = [
    "LIVENESS_FLAGS",
    "Alignment",
    "Diff",
    "Pair",
    "common",
    "form",
    "gaps",
    "grouped",
    "in_order",
    "interleaved",
]  # fmt: skip
