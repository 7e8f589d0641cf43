"""What each pass did and declined to do, read from the text that LLVM prints under `-debug`.

`patterns.py` has the form in which a pass's lines are described. The other modules describe them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from mirlab.errors import MirlabError
from mirlab.explain.decisions import (
    allocation,
    branches,
    global_isel,
    ir_passes,
    layout,
    motion,
    outlining,
    pairing,
    shrink_wrap,
    tail_merging,
    waits,
)
from mirlab.explain.decisions.locating import locate
from mirlab.explain.decisions.patterns import (
    SEE_OPTIONS,
    UNEXPLAINED,
    Finding,
    Pattern,
    Vocabulary,
    last_words,
    read,
    unrecognized,
)
from mirlab.history import History, Place, Step
from mirlab.history.debug import debug_text
from mirlab.history.history import DebugSource
from mirlab.history.ir_steps import IrStep
from mirlab.runtime.memo import memoized
from mirlab.runtime.parallel import Task

VOCABULARIES: dict[str, Vocabulary] = {
    "loop-reduce": ir_passes.STRENGTH_REDUCTION,
    "select-optimize": ir_passes.SELECT_OPTIMIZE,
    "early-tailduplication": layout.TAIL_DUPLICATION,
    "early-ifcvt": branches.EARLY_IF_CONVERSION,
    "early-if-predicator": branches.EARLY_IF_CONVERSION,
    "x86-cmov-conversion": branches.CMOV_CONVERSION,
    "early-machinelicm": motion.LICM,
    "machine-cse": motion.CSE,
    "machine-sink": motion.SINKING,
    "register-coalescer": allocation.COALESCER,
    "greedy": allocation.GREEDY,
    "machine-cp": allocation.COPY_PROPAGATION,
    "machinelicm": motion.LICM,
    "postra-machine-sink": motion.COPY_SINKING,
    "shrink-wrap": shrink_wrap.SHRINK_WRAP,
    "branch-folder": tail_merging.TAIL_MERGING,
    "tailduplication": layout.TAIL_DUPLICATION,
    "aarch64-ldst-opt": pairing.PAIRING,
    "if-converter": branches.IF_CONVERSION,
    "block-placement": layout.PLACEMENT,
    "si-insert-waitcnts": waits.WAITS,
    "machine-outliner": outlining.OUTLINER,
}


@dataclass(slots=True)
class Decision:
    pass_name: str
    """The pass that made the decision."""
    block: int | None
    """The number of the machine block that the decision is about. It is missing for an IR pass, and where it is unknown."""
    ir_block: str | None
    """The IR block that the decision is about, or that the machine block came from. It is missing where it is unknown."""
    instruction: str | None
    """The instruction that the decision is about. For a declined decision, it is the obstacle or the candidate that
    LLVM names. A decision about a block has the block's branch or its first instruction. It is missing if there is
    none."""
    decision: Literal["done", "declined"] | None
    """Whether the pass made the change or declined to. It is missing if mirlab cannot tell."""
    reason: str
    """A short name for the cause of the decision."""
    detail: str
    """A sentence that explains the decision."""
    vreg: str | None
    """The vreg that the decision is about. It is missing if LLVM names none."""
    weight: float | None
    """The spill weight that the register allocator gave the vreg. It is missing if LLVM prints none."""
    said: str
    """The lines of LLVM's debug text that the row was read from. It is empty if LLVM printed none."""
    evidence: str
    """`observed` if LLVM says so, `inferred` if it follows from LLVM's lines and the code, and otherwise `unexplained`."""
    place: Place
    """The row points at `instruction`, if it was found in a dump. For an IR pass, `step` is missing."""


class BlockDecision(Decision):
    """One about a whole block or loop, for which the block's first instruction stands."""


def _row(step: Step | IrStep, found: Finding) -> Decision:
    facts, pattern = found.facts, found.pattern
    instruction, ir_block, place = facts.get("instruction"), facts.get("ir_block"), Place(-1, -1, "before")
    if isinstance(step, Step):
        place = Place(step.index, found.position, found.side or "before")
        if found.position >= 0:
            function = step.after if place.side == "after" else step.before
            instruction = function.instructions[found.position].text
            ir_block = function.block_at(found.position).ir_block
    names_block = {"block", "header"} & facts.keys() and not {"vreg", "branch"} & facts.keys()
    is_of_block = names_block and ("header" in facts or "instruction" not in facts)
    return (BlockDecision if is_of_block else Decision)(
        step.name,
        found.block,
        ir_block,
        instruction,
        pattern.decision,
        pattern.reason,
        f"{pattern.sentence.format_map(facts)} {found.remark}".strip(),
        facts.get("vreg"),
        float(facts["weight"]) if "weight" in facts else None,
        found.said,
        pattern.evidence,
        place,
    )


def _findings(step: Step | IrStep, text: str, vocabulary: Vocabulary) -> list[Finding]:
    if vocabulary.unended:
        text = text.replace(vocabulary.unended, vocabulary.unended + "\n")
    found = read(vocabulary, text)
    if vocabulary.revise:
        found = list(vocabulary.revise(found, step, text))
    found = last_words(found, *vocabulary.retries)
    if isinstance(step, Step):
        locate(found, step)
    return found


def _vocabulary(step: Step | IrStep) -> Vocabulary | None:
    return VOCABULARIES.get(step.name) or (
        global_isel.vocabulary(step.name) if isinstance(step, Step) else None
    )


def findings(step: Step, channels: str) -> list[Finding] | None:
    """For the tables that can do without LLVM's words. None where there are none that are surely this pass's."""
    vocabulary = _vocabulary(step)
    if not vocabulary or (text := own_text(step, channels)) is None:
        return None
    return _findings(step, text, vocabulary)


@memoized
def _source(history: History, channels: str) -> DebugSource:
    """One compile serves all the steps."""
    assert history.origin
    source: DebugSource = history.origin.ask("debug", history, channels)
    return source


def own_text(step: Step, channels: str) -> str | None:
    """It has at least these channels of `-debug-only`. All of `-debug` is far slower, so it is used only if at hand."""
    history = step.history
    if isinstance(history, History) and history.origin and not history.debug_source:
        debug = _source(history, channels)(step)
    else:
        debug = debug_text(step)
    return debug.text if step.is_certain and not debug.is_mixed else None


def _silence(step: Step | IrStep, text: str) -> Finding:
    if text.strip() and step.name not in VOCABULARIES:
        return Finding(unrecognized(), {}, text.strip())
    what = "The pass changed the code." if step.changed else "The pass changed nothing."
    decision: Literal["done", "declined"] = "done" if step.changed else "declined"
    return Finding(Pattern(decision, "no-reason", f"{what} {SEE_OPTIONS}", (), UNEXPLAINED), {}, text.strip())


def _of_step(step: Step | IrStep, *, is_alone: bool) -> list[Decision]:
    debug = debug_text(step)
    if not debug.has_source:
        raise MirlabError(debug.note)
    if debug.text is None:
        return [_row(step, Finding(Pattern(None, "left-out", "", (), UNEXPLAINED), {}, remark=debug.note))]
    vocabulary = _vocabulary(step)
    found = _findings(step, debug.text, vocabulary) if vocabulary else []
    if not found and (is_alone or (step.changed and vocabulary and not vocabulary.is_partial)):
        found = [_silence(step, debug.text)]
    rows = (_row(step, each) for each in found)
    return list({(row.place, row.block, row.instruction, row.detail): row for row in rows}.values())


def decisions(subject: History | Step | IrStep) -> Iterator[Decision]:
    """One row for each decision that a pass reported: what it did or declined to do, where, and why.

    The rows are read from `Step.debug`, so they need an LLVM with assertions.

    Args:
        subject: One step, of a machine pass or an IR pass. A history covers every pass whose debug text mirlab can
            read, and a `Trace` covers all of its functions.

    Raises:
        MirlabError: If there is no source of reasons.

    Examples:
        >>> tables.decisions(history["shrink-wrap"])
    """
    if not isinstance(subject, History):
        yield from _of_step(subject, is_alone=True)
        return
    with Task(
        lambda: subject.ir_steps
    ) as ir_steps:  # That is another compile, as long as the one under -debug.
        if subject and not (last := debug_text(subject[-1])).has_source:
            raise MirlabError(last.note)
        steps: list[Step | IrStep] = [*ir_steps.result(), *subject]
    for step in steps:
        if _vocabulary(step):
            yield from _of_step(step, is_alone=False)
