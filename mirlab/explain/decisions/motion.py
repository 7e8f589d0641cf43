"""The passes that move or erase single instructions: LICM, CSE and sinking."""

from __future__ import annotations

from collections.abc import Iterator

from mirlab.diffing import grouped
from mirlab.explain.decisions.locating import plain, positions_of
from mirlab.explain.decisions.patterns import (
    Finding,
    Vocabulary,
    declined,
    done,
    facts_of,
    matches,
    no_reason,
    unrecognized,
)
from mirlab.history import Step


def _by_result(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """An instruction's operands may change between two visits."""
    for each in findings:
        if "IsSSA" in step.before.properties:
            each.facts["result"] = plain(each.facts["instruction"]).partition(" = ")[0]
        yield each


def _with_blocks(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """A store has no result to tell it by."""
    for each in _by_result(findings, step, text):
        if " = " not in each.facts["instruction"]:
            each.facts |= facts_of(["from %bb.{block} {}"], each.said) or {}
            each.facts.pop("result", None)
        yield each


_HOISTING = "Hoisting {instruction*}"
_HOISTING_TO = "Hoisting {}\nfrom %bb.{} to %bb.{target}"
_AFTER_ALLOCATION = "Hoisting to %bb.{target} from %bb.{block}: {instruction*}"
_REFUSALS = (
    declined(
        "cheap",
        "Won't hoist cheap instr with loop PHI use: {instruction*}",
        means="It is cheap, and a PHI of the loop uses it, so hoisting it would only leave a copy in its place.",
    ),
    declined(
        "phi-use",
        "Won't hoist instr with loop PHI use: {instruction*}",
        means="Registers are scarce in the loop, and a PHI uses the result, so hoisting it would add a copy.",
    ),
    declined(
        "speculative",
        "Won't speculate: {instruction*}",
        means="Not every iteration runs it, and it is too cheap, or registers too scarce, to run it regardless.",
    ),
    declined(
        "pressure",
        "Can't remat / high reg-pressure: {instruction*}",
        means="Its result would hold a register through the loop, and it is too cheap, or registers too scarce, for that.",
    ),
)
LICM = Vocabulary(
    opens=(
        _AFTER_ALLOCATION,
        "Hoist High Latency: {}\n" + _HOISTING,
        "Hoist non-reg-pressure: {}\n" + _HOISTING,
        _HOISTING,
        *(each.templates[0] for each in _REFUSALS),
    ),
    closes=("LICM: {}", "Entering %bb.{}", "Exiting %bb.{}"),
    verdicts=(
        *_REFUSALS,
        done(
            "merged",
            "CSEing {}\nwith {earlier*}",
            means="It never changes in the loop, and `{earlier}` computes the same ahead of the loop, so it was erased.",
        ),
        done(
            "invariant", _AFTER_ALLOCATION, means="It never changes in the loop, so it moved to bb.{target}."
        ),
        done(
            "high-latency",
            "Hoist High Latency: {}",
            means="It never changes in the loop, and its result is slow to arrive, so it moved ahead of the loop.",
        ),
        done(
            "low-pressure",
            "Hoist non-reg-pressure: {}",
            means="It never changes in the loop, and a register can be spared for it, so it moved ahead of the loop.",
        ),
        done("invariant", _HOISTING_TO, means="It never changes in the loop, so it moved to bb.{target}."),
        done(
            "invariant", "Hoisting {}", means="It never changes in the loop, so it moved ahead of the loop."
        ),
    ),
    retries=("result",),
    revise=_with_blocks,
)

_FOUND = "*** Found a common subexpression: {earlier*}"
_SAME = "`{earlier}` computes the same"
CSE = Vocabulary(
    opens=("Examining: {instruction*}", "Coalescing: {copy*}\n*** {}to: {instruction*}"),
    closes=("Entering:{}", "Exiting:{}"),
    verdicts=(
        done(
            "propagated",
            "Coalescing: {}",
            means="It now reads the source of `{copy}`, so that it can be compared with other instructions.",
        ),
        declined(
            "unprofitable",
            _FOUND,
            "*** Not profitable{}",
            means=_SAME
            + ", but keeping that result in a register until here looks dearer than computing it again.",
        ),
        declined(
            "constraints",
            _FOUND,
            "*** Not the same register constraints{}",
            means=_SAME + ", but no register could serve as both results.",
        ),
        declined(
            "convergent",
            _FOUND,
            "*** Convergent MI {}",
            means=_SAME + " in another block, where other threads may be active.",
        ),
        unrecognized(_FOUND, "*** {}"),
        done("redundant", _FOUND, means=_SAME + ", so this one was erased."),
    ),
    retries=("result", "copy"),
    revise=_by_result,
)

_SINK = "Sink instr {instruction*}\ninto block bb.{target}{}"
_SPLIT = "*** Splitting critical edge: {} -- %bb.{target}"
_GAVE_UP = "*** PUNTING: {}"
_NO_SPLIT = "A new block on the edge would avoid that, but making one is illegal or not worth it."
_SUNK = done("sunk", means="Its result is needed only from bb.{target} on, so it moved there.")
_NOT_SPLIT = no_reason(
    means="It could move toward bb.{target}, but the edge that leads there was not split for it."
)
_UNSPLITTABLE = declined(
    "unsplittable-edge",
    means="To move it toward bb.{target}, the edge that leads there needs a new block, and this edge cannot be split.",
)
_FOLDED = done(
    "folded",
    "Sinking copy of {}\ninto {user*}",
    means="It is cheap, so it was repeated in, or folded into, its user `{user}`.",
)


def _without_block(finding: Finding) -> Finding:
    """LLVM prints the whole of the block that it sinks into."""
    first, second, *rest = [*finding.said.split("\n"), ""]
    finding.said = "\n".join(
        [first, second, *(line for line in rest if line.startswith((" ***", "Sinking")))]
    )
    return finding


def _sunk_or_not(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """LLVM announces each attempt, and says nothing when it puts one off. The code shows where the instruction went."""
    yield from (each for each in findings if each.pattern is _FOLDED)
    attempts = _by_result([each for each in findings if each.pattern is not _FOLDED], step, text)
    for group in grouped(attempts, lambda each: each.facts.get("result") or each.said).values():
        homes = [
            step.after.block_at(at).number for at in positions_of(group[-1].facts["instruction"], step.after)
        ]
        arrivals = [each for each in group if each.pattern is _SUNK and int(each.facts["target"]) in homes]
        yield from map(_without_block, arrivals[-1:])
        if (last := group[-1]) not in arrivals:
            if last.pattern is _SUNK and homes:
                last.pattern = _NOT_SPLIT
            if last.pattern.reason == _NOT_SPLIT.reason:
                rest = text[last.offset :]
                split = {line["target"] for line in matches(_SPLIT, rest)}
                if "*** Not legal to break" in rest and last.facts["target"] not in split:
                    last.pattern = _UNSPLITTABLE
            yield _without_block(last)


SINKING = Vocabulary(
    opens=(_SINK, "Sinking copy of {instruction*}"),
    closes=(_SPLIT, "*** Not legal to break {}"),
    unended="not profitable.",
    verdicts=(
        _FOLDED,
        declined(
            "load",
            "*** NOTE: Won't sink load {}",
            _GAVE_UP,
            means="Other paths also lead to bb.{target}, and one may store to what this loads. " + _NO_SPLIT,
        ),
        declined(
            "critical-edge",
            "*** NOTE: Critical edge found",
            _GAVE_UP,
            means="In bb.{target} it would also run on paths that do not run it now. " + _NO_SPLIT,
        ),
        declined(
            "loop",
            "*** NOTE: cycle header found",
            _GAVE_UP,
            means="bb.{target} starts a loop, so there it would run in every iteration. " + _NO_SPLIT,
        ),
        declined(
            "phi-edge",
            _GAVE_UP,
            means="Only PHIs in bb.{target} use it, so it has to run before that block. " + _NO_SPLIT,
        ),
        declined(
            "block-prologue",
            "*** Not sinking: prologue {}",
            means="It conflicts with the instructions that must come first in bb.{target}.",
        ),
        _NOT_SPLIT._replace(templates=("*** NOTE: {}",)),
        _SUNK,
    ),
    revise=_sunk_or_not,
)
COPY_SINKING = Vocabulary(
    opens=(_SINK,), verdicts=(_SUNK,), revise=lambda findings, step, text: map(_without_block, findings)
)
