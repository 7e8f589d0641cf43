"""Holds what mirlab infers against LLVM's debug text, which is read here with none of mirlab's patterns.

Each check yields what it compared, and a mistake or None.
"""

import re

from mirlab.explain.allocation.spills import spills
from mirlab.explain.cse import cse
from mirlab.explain.hoisting import hoisting
from mirlab.history.debug import NO_HISTORY

RESULT = r"(?:[a-z-]+ )*(%\d+)"
CSE_REFUSALS = {
    "Not profitable": "unprofitable",
    "Not the same": "class-conflict",
    "Convergent": "convergent",
}
# The pass treats a cheap instruction as if registers were short, and then prints the same lines for both.
# It refuses to speculate only when registers are short, so `pressure` is a part of that answer.
LICM_REFUSALS = {
    "Won't hoist cheap instr with loop PHI use": {"cheap"},
    "Won't hoist instr with loop PHI use": {"pressure"},
    "Won't speculate": {"not-always-executed", "pressure", "cheap"},
    "Can't remat / high reg-pressure": {"pressure", "cheap"},
}


def without_words(history):
    """From here on, its tables have only the Python rules and the reruns."""
    history.debug_source = lambda _: NO_HISTORY
    return history


def against_words(history):
    checks = {"machine-cse": _cse, "early-machinelicm": _hoisting, "greedy": _spills}
    source = history.origin.ask("debug", history, "machine-cse,machinelicm,regalloc")
    texts = [(step, source(step).text) for step in history if step.name in checks]
    without_words(history)
    for step, text in texts:
        if text is None:
            yield f"runs of {step.name} with no words", None
        else:
            yield from checks[step.name](history, step, text)


def _cse(history, step, text):
    rows = {row.vreg: row for row in cse(history) if row.place.step == step.index and row.vreg}
    said = {}
    for vreg, twin, refusal in re.findall(
        rf"^Examining: {RESULT}.*\n\*\*\* Found a common subexpression: {RESULT}.*\n(?:\*\*\* ({'|'.join(CSE_REFUSALS)}))?",
        text,
        re.M,
    ):
        said[vreg] = CSE_REFUSALS.get(refusal, "erased"), twin
    for vreg in dict.fromkeys([*said, *rows]):
        row, theirs = rows.get(vreg), said.get(vreg)
        if row is None:
            # What PRE adds and the walk erases again is in neither dump.
            is_temporary = vreg not in step.before.vregs and theirs[0] == "erased"
            yield (
                "cse: made and erased within the pass",
                None if is_temporary else f"no row for {vreg}: {theirs}",
            )
        elif theirs:
            mine = row.reason if row.decision == "kept" else "erased", row.duplicate_of
            agrees = mine == theirs or (row.decision == "hoisted" and row.place.side == "after")
            yield f"cse: {theirs[0]}", None if agrees else f"{mine}, not {theirs}: {row.instruction}"
        elif row.decision == "kept":
            is_silent = row.reason not in CSE_REFUSALS.values()
            yield "cse: kept in silence", None if is_silent else f"LLVM never weighed {row.instruction}"


def _hoisting(history, step, text):
    rows = [row for row in hoisting(history) if row.place.step == step.index and row.vreg]
    kept = {row.vreg: row for row in rows if row.decision == "kept"}
    hoisted = {row.vreg for row in rows if row.decision == "hoisted" and row.reason != "unfolded-load"}
    moved = set(re.findall(rf"^Hoisting {RESULT}", text, re.M)) & set(step.before.vregs)
    for vreg in hoisted | moved:
        yield "hoisting: hoisted", None if vreg in hoisted & moved else f"they differ on whether {vreg} moved"
    lines = re.findall(rf"^({'|'.join(LICM_REFUSALS)}): {RESULT}", text, re.M)
    said = {vreg: words for words, vreg in lines if vreg in step.after.vregs}
    yield from [("hoisting: refusals repeated, or of a temporary", None)] * (len(lines) - len(said))
    for vreg in dict.fromkeys([*said, *kept]):
        row, words = kept.get(vreg), said.get(vreg)
        if row is None:
            if vreg not in moved:
                yield f"hoisting: {words}", f"no row for {vreg}: {words}"
        elif words:
            agrees = row.reason in LICM_REFUSALS[words]
            yield (
                f"hoisting: {words}, as {row.reason}",
                None if agrees else f"{row.reason}, not {words!r}: {row.instruction}",
            )
        else:
            is_silent = row.reason not in ("cheap", "pressure", "unexplained")
            yield (
                "hoisting: kept in silence",
                None if is_silent else f"{row.reason} unsaid: {row.instruction}",
            )


def _spills(history, step, text):
    owners = {}
    for passage in text.split("\nInline spilling ")[1:]:
        if slot := re.search(r"^Merged spilled regs: SS#(\d+)", passage, re.M):
            owners[f"%stack.{slot[1]}"] = re.search(r"^From original (%\d+)", passage, re.M)[1]
    for row in spills(history):
        if row.place.step == step.index:
            owner = owners.get(row.stack_slot)
            what = f"spills: {row.kind}s" if row.vreg else "spills: of an unknown vreg"
            yield (
                what,
                None if row.vreg in (owner, None) else f"{row.stack_slot} holds {owner}, not {row.vreg}",
            )
