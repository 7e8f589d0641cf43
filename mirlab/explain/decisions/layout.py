"""Tail duplication, and block placement, which also duplicates and merges tails."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

from mirlab.explain.decisions.patterns import (
    NOTHING,
    Finding,
    Vocabulary,
    declined,
    done,
    last_words,
    matches,
    no_reason,
    read,
)
from mirlab.explain.decisions.tail_merging import TAIL_MERGING, merges
from mirlab.history import Step
from mirlab.history.tracking import INFERRED

_NOT_DUPLICATED = no_reason(
    means="bb.{block} is small enough to copy into its predecessors, but none took it."
)


def _taken_or_not(findings: Iterable[Finding], step: Step, text: str) -> Iterator[Finding]:
    found = last_words(findings, "block", "into")
    taken = {each.facts["block"] for each in found if "into" in each.facts}
    return (each for each in found if "into" in each.facts or each.facts["block"] not in taken)


TAIL_DUPLICATION = Vocabulary(
    opens=("*** Tail-duplicating %bb.{block}",),
    closes=("Selecting best successor {}", "Merging from {}", "TryTailMergeBlocks: {}"),
    asides=(
        done(
            "duplicated",
            "Tail-duplicating into PredBB: bb.{into}{}",
            means="bb.{block} is small, so it was copied into its predecessor bb.{into}, which saves a jump.",
        ),
        done(
            "absorbed",
            "Merging into block: bb.{into}{}",
            means="bb.{into} was the only predecessor left to bb.{block}, so the two became one block.",
        ),
    ),
    verdicts=(_NOT_DUPLICATED,),
    revise=_taken_or_not,
)

_SELECTING = "Selecting best successor for: %bb.{branch} {}"
_CANDIDATE = "Candidate: %bb.{next} {} = {chance}%"
_CHOSEN = "Merging from %bb.{} {} to %bb.{next} {}"
_FOLLOWS = "bb.{next} follows bb.{branch}"
_NOT_NEXT = "bb.{next} does not follow bb.{branch}"
_LIKELIEST = done(
    "likeliest",
    "Selected: %bb.{} {}",
    _CHOSEN,
    means=_FOLLOWS + ": it is the likeliest successor that is free to go there{probability}.",
)
_SETTLED = done(
    "trellis",
    _CHOSEN,
    means=_FOLLOWS + ", as was settled when another block with the same successors was placed.",
    evidence=INFERRED,
)
_TRIANGLES = done(
    "triangles",
    means=_FOLLOWS
    + ": in a run of small branches that rejoin, the pass lets each fall through to where it rejoins.",
)
_UNDER_TOP = done(
    "loop-top", means=_FOLLOWS + ", which was put at the top of their loop to fall through to it."
)
_PLACING = Vocabulary(
    opens=(
        _SELECTING,
        "Rotating loop to put exit %bb.{branch} {}",
    ),
    closes=(
        "Finished forming chain {}",
        "Finding best loop {}",
        "[MBP] Function: {}",
        "Redoing tail duplication {}",
    ),
    asides=(
        declined(
            "better-predecessor",
            "Not a candidate: %bb.{next} {} = {chance}% (prob) {}",
            means=_NOT_NEXT
            + ", despite {chance}% among the open successors: it has another predecessor that is yet to be "
            "placed, and that edge is taken too often to give up.",
        ),
        declined(
            "less-likely",
            _CANDIDATE,
            means=_NOT_NEXT
            + ": with {chance}% among the open successors, it is no likelier than the chosen one.",
        ),
    ),
    verdicts=(
        done(
            "rotated",
            "Rotating loop to put exit {}",
            means="The loop was rotated to end in bb.{branch}, so that leaving it there falls through.",
        ),
        done(
            "trellis",
            "Selected: %bb.{} {}(Trellis)",
            _CHOSEN,
            means=_FOLLOWS
            + ": its successors share their predecessors, and this pairing falls through most often.",
        ),
        _LIKELIEST,
        done(
            "no-successor-free",
            "%bb.{} {} (freq)",
            _CHOSEN,
            means=_FOLLOWS
            + ": no successor was free to go there, so it was picked by frequency among the blocks whose "
            "predecessors are all placed.",
        ),
        done(
            "first-unplaced",
            "Unnatural loop CFG detected{}",
            _CHOSEN,
            means=_FOLLOWS
            + ": no block had all its predecessors placed, so the first that was left came next.",
        ),
        _SETTLED,
        NOTHING,
    ),
)
_EXT_TSP = no_reason(
    means="The blocks were ordered by the ext-TSP model, which scores whole layouts."
)._replace(decision="done")


def _choices(text: str, step: Step) -> Iterator[Finding]:
    """Those of the last layout, whose numbers the blocks keep."""
    following = {str(a.number): str(b.number) for a, b in pairwise(step.after.blocks)}
    successors = {str(block.number): block.successors for block in step.after.blocks}
    found = read(_PLACING, text)
    chosen = {each.offset for each in found if each.pattern is _LIKELIEST}
    tops = {line["top"] for line in matches("final top: %bb.{top} {}", text)}
    triangles = {line["head"] for line in matches("Marking edge: %bb.{head} {}", text)}
    for each in last_words(found, "branch", "next"):
        facts, each.side = each.facts, "after"
        if each.pattern is _SETTLED and facts["branch"] in tops | triangles:
            each.pattern = _UNDER_TOP if facts["branch"] in tops else _TRIANGLES
        if each.pattern is _LIKELIEST:
            chance = {line["next"]: line["chance"] for line in matches(_CANDIDATE, each.said)}.get(
                facts["next"]
            )
            facts["probability"] = f", with {chance}% among those still open" if chance else ""
        if "next" not in facts:
            yield each
        elif each.pattern.decision == "done":
            if following.get(facts["branch"]) == facts["next"]:
                yield each
        # A refusal may be of an edge that the pass only weighed, or that it has since removed or made fall through.
        elif (
            int(facts["next"]) in successors.get(facts["branch"], ())
            and following.get(facts["branch"]) != facts["next"]
        ) and (each.pattern.reason != "less-likely" or each.offset in chosen):
            yield each


def _placement(attempts: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """The pass lays the blocks out and merges tails. If that changed anything, it lays them out again."""
    if "Applying ext-tsp layout" in text:
        yield Finding(_EXT_TSP, {}, text[text.index("Applying ext-tsp layout") :].strip())
        return
    first, *later = text.split("[MBP] Function: ")
    second = later[0] if len(later) > 1 else ""
    merging = re.search(r"^(?:Pre-computing triangle|Finding best loop|Selecting best)", second, re.M)
    second = second[merging.start() :] if merging else ""
    duplicates = list(_taken_or_not(read(TAIL_DUPLICATION, first), step, first))
    yield from (each for each in duplicates if each.pattern is not _NOT_DUPLICATED)
    yield from merges(attempts, step, text, start=len(first))
    for each in _taken_or_not(read(TAIL_DUPLICATION, second), step, second):
        if each.pattern is not _NOT_DUPLICATED:
            each.side, each.facts["branch"] = "after", each.facts["into"]
            yield each
    yield from _choices(second or first, step)


PLACEMENT = replace(TAIL_MERGING, revise=_placement)
