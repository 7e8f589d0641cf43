"""Tail merging, which the branch folder does, and block placement once more.

The blocks are numbered afresh in each round, and LLVM says nothing of it. So a number is taken for a block of the
dump before or after the pass only if the two blocks that LLVM compares do end alike there.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator

from mirlab.explain.decisions.locating import plain
from mirlab.explain.decisions.patterns import (
    NOTHING,
    Finding,
    Side,
    Vocabulary,
    declined,
    done,
    matches,
    no_reason,
)
from mirlab.history import Step
from mirlab.mir import MachineFunction

_RENUMBERED = "These are the numbers that the blocks had in the middle of the pass."
_FOLDING = re.compile(r"^(?:Removing MBB|Merging into block|Moving MBB): ", re.M)
_ALIKE = "bb.{branch} and bb.{other} end in a common tail of length {length}"

_ATTEMPT = done("attempt", "Looking for common tails of at least {wanted} instruction{}", means="")
_MERGED = done(
    "merged",
    "Using common tail in %bb.{kept} for {others*}",
    means="bb.{branch} ended in the same instructions as bb.{kept}, so it now jumps to one shared copy of them.",
)
_SHORT = declined(
    "short-tail",
    "Common tail length of %bb.{branch} and %bb.{other} is {length}",
    means=_ALIKE + ", and it takes {wanted} instructions to pay for a jump.",
)
_LONG_ENOUGH = no_reason(means=_ALIKE + ", but were not merged.")


def _ending(function: MachineFunction, number: int) -> set[object]:
    """Its last instruction before any branch, and where a conditional branch leads."""
    code = [function.instructions[at] for at in function.span_of.get(number, ())]
    rest = [
        each
        for each in code
        if not (each.is_debug or "%bb." in each.text or each.opcode == "CFI_INSTRUCTION")
    ]
    successors = next((block.successors for block in function.blocks if block.number == number), ())
    ending: set[object] = {plain(each.text).partition(" :: ")[0] for each in rest[-1:]}
    return ending | {frozenset(successors)} if len(successors) > 1 else ending


def _end_alike(function: MachineFunction, first: int, second: int) -> bool:
    return bool(_ending(function, first) & _ending(function, second))


def merges(attempts: list[Finding], step: Step, text: str, start: int = 0) -> Iterator[Finding]:
    """The numbers are those before the pass until the first fold after `start`."""
    fold = _FOLDING.search(text, start)
    for attempt in attempts:
        for line in matches(_MERGED.templates[0], attempt.said):
            # A tail that had to be split off its block is in a new one.
            split = re.search(r"Splitting %bb\.(\d+), size \d+\s*\Z", attempt.said[: line.start()])
            kept = split[1] if split else line["kept"]
            for other in re.findall(r"\d+", line["others"]):
                found = Finding(_MERGED, {"kept": kept, "branch": other}, attempt.said)
                is_first_round = not fold or attempt.offset < fold.start()
                if not (is_first_round and _end_alike(step.before, int(kept), int(other))):
                    found.side, found.remark = None, _RENUMBERED
                yield found


def _last_round(attempts: list[Finding], text: str) -> list[Finding]:
    """It changes nothing, and comes to each successor once."""
    end = max([-1, *(found.start() for found in _FOLDING.finditer(text))])
    last: dict[str, Finding] = {}
    for each in reversed(attempts):
        successor = each.facts.get("successor", "")
        if each.offset < end or "Using common tail" in each.said or successor in last or "" in last:
            break
        last[successor] = each
    return [*last.values()][::-1]


def _refusals(attempts: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    found = []
    for attempt in (last := _last_round(attempts, text)):
        # Each pair of blocks is compared. The longest tail of each block is enough.
        lines = sorted(matches(_SHORT.templates[0], attempt.said), key=lambda line: int(line["length"]))
        for line in {line["branch"]: line for line in lines}.values():
            pattern = _SHORT if int(line["length"]) < int(attempt.facts["wanted"]) else _LONG_ENOUGH
            said = "\n".join([attempt.said.partition("\nCommon tail")[0], line[0]])
            found.append(Finding(pattern, attempt.facts | line.groupdict(), said))
    # The blocks that the round before removed leave gaps in the numbers, which close at the end of the pass.
    earlier = attempts[: len(attempts) - len(last)]
    between = text[earlier[-1].offset if earlier else 0 :]
    gaps = sorted(int(line["block"]) for line in matches("Removing MBB: bb.{block}{}", between))
    numberings: list[tuple[Side, Callable[[int], int]]] = [
        ("after", int),
        ("after", lambda number: number - bisect_left(gaps, number)),
        ("before", int),
    ]

    def fitting(side: Side, renumber: Callable[[int], int]) -> list[Finding]:
        pairs = [(renumber(int(each.facts["branch"])), renumber(int(each.facts["other"]))) for each in found]
        return [
            each for each, pair in zip(found, pairs, strict=True) if _end_alike(getattr(step, side), *pair)
        ]

    side, renumber = max(numberings, key=lambda each: len(fitting(*each)))
    fits = fitting(side, renumber)
    for each in found:
        if each in fits:
            each.side = side
            each.facts |= {name: str(renumber(int(each.facts[name]))) for name in ("branch", "other")}
        else:
            each.side, each.remark = None, _RENUMBERED
        yield each


TAIL_MERGING = Vocabulary(
    opens=("TryTailMergeBlocks: {}\nwith successor %bb.{successor}", "TryTailMergeBlocks: {}"),
    closes=(
        "Removing MBB: {}",
        "Merging into block: {}",
        "Moving MBB: {}",
        "Finding best {}",
        "Selecting best {}",
    ),
    verdicts=(_ATTEMPT, NOTHING),
    revise=lambda attempts, step, text: [*merges(attempts, step, text), *_refusals(attempts, step, text)],
)
