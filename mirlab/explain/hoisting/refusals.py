"""What MachineLICM itself says of the instructions that it could have hoisted and did not."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from mirlab.explain.cse.decision import Reason
from mirlab.explain.decisions import motion, own_text
from mirlab.explain.decisions.locating import positions_of
from mirlab.explain.decisions.patterns import read
from mirlab.explain.hoisting.invariants import Invariant
from mirlab.history import Step

_NAMES = {
    "cheap": "cheap",
    "phi-use": "pressure",
    "speculative": "not-always-executed",
    "pressure": "pressure",
}
"""Each reason of `tables.decisions`, and its name in `tables.hoisting`."""


class Refusal(NamedTuple):
    reason: Reason
    may_be_cheap: bool
    """The pass treats a cheap instruction as if registers were short, and prints the same line for both."""


def refusals(step: Step, invariants: Iterable[Invariant]) -> dict[Invariant, Refusal] | None:
    """None without LLVM's words. The pass tries the outermost loop first, so its last refusal is the one wanted."""
    text = own_text(step, "machinelicm")
    if text is None:
        return None
    last: dict[int, Refusal] = {}
    for found in read(motion.LICM, text):
        if name := _NAMES.get(found.pattern.reason):
            reason = Reason(name, found.pattern.sentence.format_map(found.facts))
            if len(positions := positions_of(found.facts["instruction"], step.after)) == 1:
                last[positions[0]] = Refusal(reason, found.pattern.reason in ("speculative", "pressure"))
    return {each: last[each.position] for each in invariants if each.position in last}
