"""The loops of two compiles, each against its counterpart."""

from __future__ import annotations

from collections import Counter
from itertools import product
from typing import NamedTuple

from mirlab.explain.costs.cycles import mca_of
from mirlab.explain.costs.loops import Loop, loops_by
from mirlab.history import History

_LEAST_LIKENESS = 0.4
_COSTS = ("instructions", "spills", "reloads", "copies", "cycles", "bottleneck")


class LoopPair(NamedTuple):
    """A row of `tables.loops` from each side. A side is None where it has no such loop."""

    a: Loop | None
    b: Loop | None

    @property
    def label(self) -> str:
        """Its header on each side, and its source line."""
        headers = " / ".join(dict.fromkeys(f"bb.{each.header}" if each else "none" for each in self))
        line = next((each.location for each in self if each and each.location), None)
        return f"{headers} ({line.rpartition('/')[2]})" if line else headers

    def cost(self, column: str) -> str:
        """Such as `12 → 14`, or one value if both sides have it. A star marks cycles that have a caveat."""
        return " → ".join(dict.fromkeys(_cell(each, column) for each in self))


def _cell(loop: Loop | None, column: str) -> str:
    if loop is None or (value := getattr(loop, column)) is None:
        return "–"
    text = f"{value:.1f}" if isinstance(value, float) else str(value)
    return f"{text}*" if column == "cycles" and loop.caveat else text


def caveats(pairs: list[LoopPair], labels: tuple[str, str]) -> list[str]:
    """A footnote for each star in `cost_rows`."""
    notes = []
    for pair in pairs:
        said = {label: each.caveat for label, each in zip(labels, pair, strict=True) if each and each.caveat}
        if pair.a and pair.b and pair.a.caveat and pair.a.caveat == pair.b.caveat:
            said = {"both sides": pair.a.caveat}
        notes += [f"* {pair.label}, {side}: {caveat}" for side, caveat in said.items()]
    return notes


def cost_rows(pairs: list[LoopPair]) -> list[list[str]]:
    """As text under a heading, with the loops whose costs differ first. Empty if there are no loops."""
    rows = [[pair.label, *map(pair.cost, _COSTS)] for pair in pairs]
    heading = ["loop", *(name.replace("cycles", "cycles (estimate)") for name in _COSTS)]
    return rows and [heading, *sorted(rows, key=lambda row: "→" not in "".join(row))]


def _marks(history: History, loop: Loop) -> list[Counter[str]]:
    """What survives another compile: the IR's blocks, the source lines, and most of the opcodes."""
    blocks = [block for block in history[-1].after.blocks if block.number in loop.blocks]
    code = [i for block in blocks for i in block.instructions if not i.is_debug]
    return [
        Counter(block.ir_block for block in blocks if block.ir_block),
        Counter({i.location for i in code if i.location}),
        Counter(i.opcode for i in code),
    ]


def _likeness(a: list[Counter[str]], b: list[Counter[str]]) -> float:
    return sum((x & y).total() / (x | y).total() for x, y in zip(a, b, strict=True) if x and y)


def paired_loops(a: History, b: History) -> list[LoopPair]:
    """One llvm-mca judges both, so that a difference is the code's and not the model's."""
    newer = max(a, b, key=lambda history: history.origin.compile.tool.version if history.origin else ())
    left, right = (loops_by(history, mca_of(newer)) for history in (a, b))
    ours, theirs = [_marks(a, loop) for loop in left], [_marks(b, loop) for loop in right]
    scores = []
    for (i, x), (j, y) in product(enumerate(left), enumerate(right)):
        if x.depth == y.depth:
            same_place = _LEAST_LIKENESS if len(left) == len(right) and i == j else 0
            scores.append((-_likeness(ours[i], theirs[j]) - same_place, abs(i - j), i, j))
    partners: dict[int, int] = {}
    for score, _, i, j in sorted(scores):
        if -score >= _LEAST_LIKENESS and i not in partners and j not in partners.values():
            partners[i] = j
    pairs = [LoopPair(loop, right[partners[i]] if i in partners else None) for i, loop in enumerate(left)]
    return pairs + [LoopPair(None, loop) for j, loop in enumerate(right) if j not in partners.values()]
