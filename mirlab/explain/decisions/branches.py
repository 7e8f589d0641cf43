"""The machine passes that turn branches into selects or predicated code, and back."""

from __future__ import annotations

from collections.abc import Iterator

from mirlab.analysis.graph import graph
from mirlab.explain.decisions.locating import branch_of
from mirlab.explain.decisions.patterns import (
    Finding,
    Pattern,
    Vocabulary,
    declined,
    done,
    facts_of,
    matches,
    no_reason,
)
from mirlab.history import Step

_STAYS = "The branch in bb.{branch} stays"


def _stays(reason: str, *templates: str, because: str) -> Pattern:
    return declined(reason, *templates, means=f"{_STAYS}: {because}.")


def _find_branch(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """A conversion joins blocks, so LLVM may name the head by another block's number. An arm has one predecessor."""
    for each in findings:
        for head in graph(step.before).predecessors.get(int(each.facts["arm"]), ())[:1]:
            each.facts["branch"] = str(head)
        yield each


_TOO_SLOW = "\nExceeds limit of {limit}"
_OVER_LIMIT = "would lengthen the critical path by {cycles} cycles, and the limit is {limit}"
EARLY_IF_CONVERSION = Vocabulary(
    opens=(
        "Diamond: %bb.{branch} -> %bb.{arm}/%bb.{} -> %bb.{tail}",
        "Triangle: %bb.{branch} -> %bb.{arm} -> %bb.{tail}",
    ),
    verdicts=(
        done(
            "converted",
            "If-converting {}",
            means="The branch in bb.{branch} is gone: both sides now run, and selects feed bb.{tail}.",
        ),
        done(
            "predicated", "Joining tail {}", means="The branch in bb.{branch} became predicated instructions."
        ),
        done(
            "predicated",
            "Converting to unconditional branch.",
            means="The branch in bb.{branch} became predicated instructions.",
        ),
        _stays(
            "load", "Won't speculate load: {instruction*}", because="this load could fault if it always ran"
        ),
        _stays(
            "side-effect",
            "Can't speculate: {instruction*}",
            because="this instruction has an effect, so it cannot run on both paths",
        ),
        _stays("call", "Won't speculate regmask: {instruction*}", because="one side makes a call"),
        _stays("phi", "Can't hoist: {instruction*}", because="one side has a PHI"),
        _stays("phi", "Can't predicate: {instruction*}", because="one side has a PHI"),
        _stays(
            "not-predicable",
            "Isn't predicable: {instruction*}",
            because="this instruction takes no predicate",
        ),
        _stays(
            "not-predicable",
            "Is already predicated: {instruction*}",
            because="this instruction has a predicate",
        ),
        _stays("no-select", "Can't convert: {instruction*}", because="the target has no select for this PHI"),
        _stays(
            "no-phi",
            "No phis in tail.",
            because="no value differs in bb.{tail}, so the sides matter only for effects, which a select cannot replace",
        ),
        _stays(
            "too-long",
            "%bb.{side} has more than {limit} instructions.",
            because="bb.{side} has more than {limit} instructions",
        ),
        _stays("live-ins", "{}has live-ins.", because="a physical register is live into one of the blocks"),
        _stays(
            "unknown-branch", "Branch not analyzable.", because="the target cannot describe it to the pass"
        ),
        _stays("unknown-branch", "analyzeBranch {}", because="it is not an ordinary conditional branch"),
        _stays(
            "no-room",
            "Can't insert code after {instruction*}",
            because="the moved code would have to follow this instruction, and there it would overwrite a live register",
        ),
        _stays(
            "no-room", "No legal insertion point{}", because="the moved code would overwrite a live register"
        ),
        _stays(
            "no-room",
            "Can't insert instructions below{}",
            because="one side needs a result of the branch itself",
        ),
        _stays(
            "resources",
            "Resource length {length}, minimal critical path {path}\nNot enough available ILP.",
            because="with both sides, the code through it would keep the processor's units busy for {length} cycles, "
            "and the shorter critical path is only {path}",
        ),
        _stays(
            "critical-path",
            "Condition adds {cycles} cycles." + _TOO_SLOW,
            because="waiting for the condition " + _OVER_LIMIT,
        ),
        _stays(
            "critical-path",
            "{}BB data adds {cycles} cycles." + _TOO_SLOW,
            because="waiting for the slower side " + _OVER_LIMIT,
        ),
        no_reason("Can insert before {}", means=_STAYS + ", although converting it is legal."),
    ),
    retries=("arm",),
    revise=_find_branch,
)

_BRANCH_KEPT = no_reason(means=_STAYS + ".")


def _with_remaining_branches(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """The pass folds branches first, and then numbers the blocks from 0 in layout order."""
    start = text.partition("Ifcvt (")[0]
    is_folded = any(
        facts_of([line], start) is not None
        for line in ("Removing MBB: {}", "Moving MBB: {}", "Using common {}")
    )
    blocks = step.before.blocks
    for each in findings:
        index = int(each.facts["index"])
        if not is_folded and index < len(blocks) and len(blocks[index].successors) == 2:
            each.facts["branch"] = str(blocks[index].number)
        yield each
    for block in step.after.blocks:
        if len(block.successors) == 2:
            yield Finding(
                _BRANCH_KEPT,
                {"branch": str(block.number)},
                side="after",
                position=branch_of(step.after, block.number),
            )


IF_CONVERSION = Vocabulary(
    opens=("Ifcvt ({shape*}): %bb.{index} {}",),
    closes=("Removing MBB: {}", "TryTailMergeBlocks: {}", "Merging into block: {}"),
    verdicts=(
        done(
            "predicated",
            "{}succeeded!",
            means="The code that this branch guarded now runs under a predicate. LLVM calls the shape `{shape}`.",
        ),
        no_reason(
            "{}failed!", means="The pass began to predicate the code that this branch guards, and gave up."
        ),
    ),
    retries=("index", "shape"),
    revise=_with_remaining_branches,
)

_CMOV_KEPT = no_reason(means="This cmov stays a cmov.")
_UNFOLDED = done(
    "load",
    means="This cmov loads from memory, so it became a branch, which loads only when the value is needed.",
)


def _with_remaining_cmovs(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    loading = {line["result"].partition(":")[0] for line in matches("Rewritten cmov: {}{result} = {}", text)}
    for each in findings:
        if each.facts["instruction"].partition(":")[0] in loading:
            each.pattern = _UNFOLDED
        yield each
    for position, instruction in enumerate(step.after.instructions):
        if instruction.opcode.startswith("CMOV"):
            yield Finding(_CMOV_KEPT, {}, side="after", position=position)


CMOV_CONVERSION = Vocabulary(
    opens=("From: {}{instruction*}\nTo: {}",),
    closes=("Rewritten cmov: {}",),
    verdicts=(no_reason(means="This cmov became a branch and a PHI.")._replace(decision="done"),),
    revise=_with_remaining_cmovs,
)
