"""What the dumps around a step say of the rows that were read from its debug text."""

import re
from collections import Counter
from itertools import pairwise

ERASING = {
    ("machine-cse", "redundant"),
    ("early-machinelicm", "merged"),
    ("machine-cp", "redundant"),
    ("machine-cp", "dead"),
}
MOVING = {"early-machinelicm", "machinelicm", "machine-sink", "postra-machine-sink"}
KEEPING = {*MOVING, "machine-cse", "machine-cp"}


def fate(step, position):
    after = step.alignment.forward[position]
    if after < 0 or step.after.instructions[after].opcode != step.before.instructions[position].opcode:
        return "gone"
    same = step.before.block_at(position).number == step.after.block_at(after).number
    return "stays" if same else "moved"


def _of_row(step, row, rows):
    """Whether the dumps agree with a row, or None if they cannot tell."""
    name, is_done = row.pass_name, row.decision == "done"
    if name == "block-placement" and (
        pair := re.match(r"bb.(\d+) (follows|does not follow) bb.(\d+)", row.detail)
    ):
        neighbours = [(a.number, b.number) for a, b in pairwise(step.after.blocks)]
        return ((int(pair[3]), int(pair[1])) in neighbours) == is_done
    if name == "shrink-wrap":
        points = re.search(r"save points?:\s*%bb.(\d+)", "\n".join(step.after.preamble))
        return bool(points) == is_done and (not points or int(points[1]) == row.block)
    if row.place.position < 0 or row.place.side == "after":
        return None
    if name == "register-coalescer":
        # Once their registers are merged, only addresses tell copies apart. A copy that moves may reuse one.
        if step.before.instructions[0].address is None or (is_done and row.reason not in ("joined", "dead")):
            return None
        if any(each.reason == "moved" and f"bb.{row.block} " in each.detail for each in rows):
            return None
        return (fate(step, row.place.position) != "stays") == is_done
    became = fate(step, row.place.position)
    if (name, row.reason) in ERASING:
        return became == "gone"
    if name in MOVING and is_done and row.reason != "folded":
        return became != "stays"
    if row.reason in ("propagated", "converted"):
        after = step.alignment.forward[row.place.position]
        return after < 0 or step.after.instructions[after].text != row.instruction
    if (name == "aarch64-ldst-opt" and is_done) or name == "x86-cmov-conversion":
        return became == "gone"
    if name in KEEPING and not is_done:
        others = [each for each in rows if each.place == row.place and each.decision == "done"]
        return became != "gone" or bool(others)
    return None


def _of_step(step, rows):
    """Changes that no row accounts for."""
    done = Counter(
        row.place.position for row in rows if row.decision == "done" and row.place.side == "before"
    )
    if step.name in ("early-machinelicm", "machine-sink"):
        for position, instruction in enumerate(step.before.instructions):
            if instruction.defs and fate(step, position) == "moved" and position not in done:
                yield f"no row moves {instruction}"
    if step.name == "greedy":
        spilled = any(row.reason == "spilled" for row in rows)
        if len(step.after.frame) > len(step.before.frame) and not spilled:
            yield "no row spills"


def mistakes(history, rows):
    for step in history:
        own = [row for row in rows if row.place.step == step.index]
        if not own or own[0].reason == "left-out":
            continue
        for row in own:
            if _of_row(step, row, own) is False:
                yield f"{step.label}: {row.decision} {row.reason}: {row.instruction}"
        yield from (f"{step.label}: {each}" for each in _of_step(step, own))
