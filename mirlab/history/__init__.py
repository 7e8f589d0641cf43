"""Many snapshots of a function, as values. `track` is the one way to follow an instruction through them."""

from mirlab.history.history import Failure, History, Words
from mirlab.history.passes import PassKey
from mirlab.history.step import Snapshot, Step
from mirlab.history.trace import Trace
from mirlab.history.tracking import INFERRED, INPUT, OBSERVED, Link, Place, lifetimes, track, weakest

__all__ = [
    "INFERRED",
    "INPUT",
    "OBSERVED",
    "Failure",
    "History",
    "Link",
    "PassKey",
    "Place",
    "Snapshot",
    "Step",
    "Trace",
    "Words",
    "lifetimes",
    "track",
    "weakest",
]  # fmt: skip
