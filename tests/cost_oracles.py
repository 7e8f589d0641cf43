"""Checks the frame and hoisting tables against what llc prints, sharing none of the code that made them."""

import re
from collections import Counter

from mirlab import tables

LAYOUT = "stack-frame-layout"
_SLOT = re.compile(r"Offset: \[SP([+-]\d+)\], Type: (\w+), Align: (\d+), Size: (\d+)")
_TYPES = {
    "spill": {"Spill"},
    "saved-register": {"Spill"},
    "argument": {"Fixed"},
    "protector": {"Protector"},
    "variable-sized": {"VariableSized"},
    "local": {"Variable"},
    "other": {"Fixed", "Variable"},
}


def layouts(said):
    """By function, the slots in a compiler's stack-frame-layout remarks."""
    parts = re.split(r"Function: (\S+)", said)
    return {
        name: [
            (int(offset), int(size), int(align), kind) for offset, kind, align, size in _SLOT.findall(text)
        ]
        for name, text in zip(parts[1::2], parts[2::2], strict=True)
    }


def frame_mistakes(history, expected):
    left = Counter(expected)
    for row in tables.frame(history).fillna({"size": 0}).itertuples():
        twins = [(row.offset, row.size, row.align, kind) for kind in _TYPES[row.kind]]
        if twin := next((each for each in twins if left[each]), None):
            left[twin] -= 1
        else:
            yield f"llc lists no {row.kind} of {row.size} bytes at {row.offset}"
    yield from (f"no row for {slot}" for slot in +left)


def _homes(function):
    """Each vreg's block, and whether its instruction touches memory."""
    return {
        found[1]: (block.number, " :: " in instruction.text)
        for block in function.blocks
        for instruction in block.instructions
        if (found := re.match(r"(?:[a-z-]+ )*(%\w+)", instruction.text))
    }


def _moved(step):
    before, after = _homes(step.before), _homes(step.after)
    return {vreg for vreg, home in before.items() if after.get(vreg) != home}


def hoisting_mistakes(history):
    """The hoisted rows are what llc moved. A kept row stays under each flag, unless its reason is that flag's."""
    name = "early-machinelicm"
    if name not in history:
        return
    step, rows = (
        history[name],
        tables.hoisting(history).query("pass_name == @name and run == 1").dropna(subset="vreg"),
    )
    hoisted, kept = set(rows[rows.decision == "hoisted"].vreg), rows[rows.decision == "kept"]
    yield from (f"llc and the table differ on whether {vreg} moved" for vreg in hoisted ^ _moved(step))
    flags = {"cheap": "-hoist-cheap-insts", "not-always-executed": "-avoid-speculation=false"}
    for reason, flag in flags.items() if len(kept) else ():
        moved = _moved(history.rerun(flag, stop_after=name)[name]) - hoisted
        for row in kept[~kept.vreg.isin(hoisted)].itertuples():
            if row.vreg in moved and row.evidence != "observed":
                yield f"{flag} hoists {row.vreg}, which was kept for {row.reason}: {row.instruction}"
            elif row.vreg not in moved and row.reason == reason and flag in row.detail:
                yield f"{flag} does not hoist {row.vreg}"
