"""The passes that shape and order blocks: tail duplication, tail merging and block placement.

Branch folding numbers the blocks afresh in each round, and says nothing of it. So the first round speaks of the blocks
before the pass, the last of those after it, and the rounds between of neither.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from mirlab.explain.decisions.patterns import (
    NOTHING,
    Finding,
    Side,
    Vocabulary,
    declined,
    done,
    facts_of,
    last_words,
    matches,
    no_reason,
    read,
)
from mirlab.history import Step
from mirlab.mir import MachineFunction

_RENUMBERED = "These are the numbers that the blocks had in the middle of the pass."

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

_MERGED = done(
    "merged",
    "Using common tail in %bb.{kept} for {others*}",
    means="{others} ended in the same instructions as bb.{kept}. One copy is left, and the others jump to it.",
)
_SHORT = declined(
    "short-tail",
    "Common tail length of %bb.{branch} and %bb.{other} is {length}",
    means="bb.{branch} and bb.{other} end alike for a length of {length}, and the pass wants {wanted} to pay for a jump.",
)
_LONG_ENOUGH = no_reason(
    means="bb.{branch} and bb.{other} end alike for a length of {length}, but were not merged."
)
_ATTEMPT = done("attempt", "Looking for common tails of at least {wanted} instruction{}", means="")
_MERGING = Vocabulary(
    opens=("TryTailMergeBlocks: {blocks*}\nwith successor %bb.{successor}", "TryTailMergeBlocks: {blocks*}"),
    closes=(
        "Removing MBB: {}",
        "Merging into block: {}",
        "Moving MBB: {}",
        "Finding best {}",
        "Selecting best {}",
    ),
    verdicts=(_ATTEMPT, NOTHING),
)
_FOLDING = re.compile(r"^(?:Removing MBB|Merging into block|Moving MBB): ", re.M)


def _one_round(attempts: list[Finding], function: MachineFunction, *, backward: bool) -> Iterator[Finding]:
    """The attempts from one end of the list on, while they fit the function's edges and follow its layout."""
    order = {block.number: index for index, block in enumerate(function.blocks)}
    successors = {block.number: block.successors for block in function.blocks}
    previous = None
    for each in reversed(attempts) if backward else attempts:
        successor = int(each.facts.get("successor", -1))
        index = order.get(successor, -1)
        if previous is not None and (index >= previous if backward else index <= previous):
            return
        blocks = [int(number) for number in re.findall(r"\d+", each.facts["blocks"])]
        edges = [successors[number] for number in blocks if number in successors]
        if not all(successor in own if successor >= 0 else not own for own in edges):
            return
        previous = index
        yield each


def _merges(attempt: Finding, side: Side | None) -> Iterator[Finding]:
    split = {line["block"] for line in matches("Splitting %bb.{block}, size {}", attempt.said)}
    for line in matches(_MERGED.templates[0], attempt.said):
        kept, others = line["kept"], re.findall(r"\d+", line["others"])
        # A tail that was split off its block is in a new one.
        splitting = (
            re.search(r"Splitting %bb\.(\d+), size \d+\s*\Z", attempt.said[: line.start()]) if split else None
        )
        for other in others:
            facts = {"kept": splitting[1] if splitting else kept, "others": f"bb.{other}", "branch": other}
            yield Finding(_MERGED, facts, attempt.said, side=side, remark="" if side else _RENUMBERED)


def _tail_merges(attempts: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """The merges of every round, and the refusals of the last."""
    folds = [found.start() for found in _FOLDING.finditer(text)] or [len(text), -1]
    first = list(
        _one_round([each for each in attempts if each.offset < folds[0]], step.before, backward=False)
    )
    for attempt in attempts:
        yield from _merges(attempt, "before" if attempt in first else None)
    merged = [each.offset for each in attempts if "Using common tail" in each.said]
    end = max([folds[-1], *merged])
    is_only_round = end < 0 and len(first) == len(attempts)
    final = [each for each in attempts if each.offset > end]
    for attempt in first if is_only_round else [*_one_round(final, step.after, backward=True)][::-1]:
        # Each pair of blocks is compared. The longest tail of each block is enough.
        lines = sorted(matches(_SHORT.templates[0], attempt.said), key=lambda line: int(line["length"]))
        for line in {line["branch"]: line for line in lines}.values():
            pattern = _SHORT if int(line["length"]) < int(attempt.facts["wanted"]) else _LONG_ENOUGH
            said = "\n".join([attempt.said.partition("\nCommon tail")[0], line[0]])
            facts = attempt.facts | line.groupdict()
            yield Finding(pattern, facts, said, side="before" if is_only_round else "after")


TAIL_MERGING = Vocabulary(_MERGING.opens, _MERGING.verdicts, closes=_MERGING.closes, revise=_tail_merges)

_SELECTING = "Selecting best successor for: %bb.{branch} {}"
_CHOSEN = "Merging from %bb.{} {} to %bb.{next} {}"
_FOLLOWS = "bb.{next} follows bb.{branch}"
_NOT_NEXT = "bb.{next} does not follow bb.{branch}"
_LIKELIEST = done(
    "likeliest",
    "Selected: %bb.{} {}",
    _CHOSEN,
    means=_FOLLOWS + ": it is the likeliest successor that is free to go there{probability}.",
)
_PLACING = Vocabulary(
    opens=(
        _SELECTING,
        "Finding best loop top for: %bb.{block} {}",
        "Rotating loop to put exit %bb.{branch} {}",
    ),
    closes=(
        "Finished forming chain {}",
        "Finding best loop exit {}",
        "[MBP] Function: {}",
        "Redoing tail duplication {}",
    ),
    asides=(
        declined(
            "better-predecessor",
            "Not a candidate: %bb.{next} {} = {chance}% (prob) {}",
            means=_NOT_NEXT
            + ", although {chance}% of the runs go there: it has another predecessor that is yet to be "
            "placed, and that edge is taken too often to give up.",
        ),
        declined(
            "less-likely",
            "Candidate: %bb.{next} {} = {chance}%",
            means=_NOT_NEXT + ": at {chance}%, it is no likelier than the successor that was chosen.",
        ),
    ),
    verdicts=(
        done(
            "loop-top",
            "Finding best loop top {}",
            "final top: %bb.{top} {}",
            means="bb.{top} goes above bb.{block} in their loop, so that it falls through to it and saves a jump.",
        ),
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
        done(
            "precomputed",
            _CHOSEN,
            means=_FOLLOWS
            + ", as was settled ahead for a run of triangles, or for blocks that share their successors.",
            evidence="inferred",
        ),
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
    for each in last_words(found, "block", "branch", "next"):
        facts, each.side = each.facts, "after"
        if each.pattern is _LIKELIEST:
            chance = facts_of([f"Candidate: %bb.{facts['next']} {{}} = {{chance}}%"], each.said)
            facts["probability"] = f", at {chance['chance']}%" if chance else ""
        if "next" not in facts:
            yield each
        elif each.pattern.decision == "done":
            if following.get(facts["branch"]) == facts["next"]:
                yield each
        # A refusal may be of an edge that the pass only weighed, or that it has since removed or made fall through.
        elif (
            int(facts["next"]) in successors.get(facts["branch"], ())
            and following.get(facts["branch"]) != facts["next"]
        ):
            if each.pattern.reason != "less-likely" or each.offset in chosen:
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
    folds = [found.start() for found in _FOLDING.finditer(text, len(first))] or [len(text)]
    fitting = list(
        _one_round([each for each in attempts if each.offset < folds[0]], step.before, backward=False)
    )
    for attempt in attempts:
        yield from _merges(attempt, "before" if attempt in fitting else None)
    for each in _taken_or_not(read(TAIL_DUPLICATION, second), step, second):
        if each.pattern is not _NOT_DUPLICATED:
            each.side, each.facts["branch"] = "after", each.facts["into"]
            yield each
    yield from _choices(second or first, step)


PLACEMENT = Vocabulary(_MERGING.opens, _MERGING.verdicts, closes=_MERGING.closes, revise=_placement)
