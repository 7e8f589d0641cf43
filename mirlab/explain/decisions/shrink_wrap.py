"""Shrink-wrapping. LLVM goes through the blocks, and names the first instruction in each that needs the frame."""

from __future__ import annotations

from collections.abc import Iterator

from mirlab.explain.decisions.locating import positions_of
from mirlab.explain.decisions.patterns import NOTHING, Finding, Vocabulary, declined, done, matches
from mirlab.history import Step
from mirlab.history.tracking import INFERRED
from mirlab.target.facts import facts_for

_BLOCK = "Look into: %bb.{block}"
_CALLEE_SAVED = declined(
    "callee-saved",
    _BLOCK + "\nUse or define CSR(1) or FI({}): {instruction*}",
    means="bb.{block} needs the prologue to have run, because this instruction uses {register}.",
)
_OBSTACLES = (
    _CALLEE_SAVED,
    declined(
        "stack-object",
        _BLOCK + "\nUse or define CSR(0) or FI(1): {instruction*}",
        means="bb.{block} needs the prologue to have run, because this instruction uses an object on the stack.",
    ),
    declined(
        "call",
        _BLOCK + "\nFrame instruction: {instruction*}",
        means="bb.{block} needs the prologue to have run, because it makes a call.",
    ),
    declined(
        "landing-pad",
        "EHPad/inlineasm_br prevents{}",
        means="bb.{block} is reached by an exception or an asm goto, which the prologue has to precede.",
    ),
    declined("funclets", "EH Funclets {}", means="The pass does not handle Windows' exception funclets."),
    declined(
        "may-access-stack",
        "No Shrink wrap candidate found",
        means="bb.{block} needs the prologue to have run: it accesses memory, and that may be the stack. "
        "LLVM does not name the instruction.",
        evidence=INFERRED,
    ),
)
_MOVED = done(
    "shrink-wrapped",
    "Final shrink wrap candidates:\nSave: %bb.{block}{}\nRestore: %bb.{restore}{}",
    means="The prologue goes in bb.{block} and the epilogue in bb.{restore}, so paths that avoid them set up no frame.",
)
_OUTCOMES = (
    _MOVED,
    declined(
        "no-frame",
        "Nothing to shrink-wrap",
        means="No instruction needs a frame, so there is nothing to move.",
    ),
    declined(
        "irreducible",
        "Irreducible CFGs {}",
        means="The function has a loop with several entries, and the pass does not handle those.",
    ),
    declined(
        "too-expensive",
        "Shrink wrap candidates {}\nSave: %bb.{block} {}\nRestore: %bb.{restore} {}\nNew points are too expensive{}",
        means="The prologue could go in bb.{block} and the epilogue in bb.{restore}, but one of them runs more often "
        "than the entry block, or the target cannot put that code there.",
    ),
)


def _saved_register(finding: Finding, step: Step) -> str:
    """LLVM does not say which. The prologue's block gains the registers that it saves as live-ins."""
    facts = facts_for(step.before.target)
    later = next((each for each in step.history if each.name == "prologepilog"), None)
    positions = positions_of(finding.facts["instruction"], step.before)
    if later and positions:
        saved = set(later.after.blocks[0].live_ins) - set(step.before.blocks[0].live_ins)
        for register in step.before.instructions[positions[0]].registers:
            if register.name in saved or (
                facts and any(facts.overlap(register.name, each) for each in saved)
            ):
                return f"the callee-saved {register.name}"
    return "a callee-saved register or the stack pointer"


def _revise(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    """The pass makes a second attempt, which may succeed where the first gave up."""
    if moved := [each for each in findings if each.pattern is _MOVED]:
        moved[-1].said = text.strip()
        # The second attempt may add the epilogue's block, and leaves the other numbers alone.
        yield moved[-1]
        return
    entry = step.before.blocks[0].number
    stays = f"So the prologue stays in bb.{entry}."
    for each in findings:
        if each.pattern is _CALLEE_SAVED:
            each.facts["register"] = _saved_register(each, step)
        if each.pattern in _OBSTACLES and any(matches("No Shrink wrap candidate found", each.said)):
            each.said = each.said[: each.said.index("candidate found")] + "candidate found"
            if "Restore point needs" in each.said:
                each.remark = f"No single block could hold the epilogue of all that need it. {stays}"
            elif each.facts["block"] != str(entry):
                each.remark = (
                    f"No later block than the entry, outside loops, comes before all that need it. {stays}"
                )
            else:
                each.remark = stays
        yield each


SHRINK_WRAP = Vocabulary(
    opens=(
        _BLOCK,
        "Nothing to shrink-wrap",
        "Irreducible CFGs {}",
        "Shrink wrap candidates {}",
        "Final shrink wrap {}",
    ),
    verdicts=(*_OUTCOMES, *_OBSTACLES, NOTHING),
    revise=_revise,
)
