"""The scheduling tables, held against the dumps around each step and against counts of LLVM's own lines."""

import re
from collections import Counter

from mirlab.explain.scheduling import dependences, schedule
from mirlab.explain.scheduling.reading import Attempt, read


def _form(instruction):
    return instruction.opcode, [register.name for register in instruction.registers]


def check(step):
    """Counts of what was checked, and the disagreements."""
    rows, edges, counts, wrong = list(schedule(step)), list(dependences(step)), Counter(), []
    old, new = step.before.instructions, step.after.instructions
    counts.update(row.reason for row in rows if row.node is None or row.evidence == "unexplained")
    rows = [row for row in rows if row.node is not None]
    tied = [row for row in rows if None not in (row.position_before, row.position_after)]
    counts.update(rows=len(rows), tied=len(tied), reverted=sum(row.reason == "reverted" for row in rows))
    for row in tied:
        a, b = old[row.position_before], new[row.position_after]
        # With addresses, the dumps say which of two equal instructions is which.
        counts["by address"] += a.address is not None
        if _form(a) != _form(b) or a.address != b.address or row.instruction != a.text:
            wrong.append(f"{a.text} at {row.position_before} is not {b.text} at {row.position_after}")
    for side in ("position_before", "position_after"):
        if len({getattr(row, side) for row in tied}) != len(tied):
            wrong.append(f"two rows have one {side}")
    for edge in edges:
        if None not in (edge.source_after, edge.target_after):
            is_obeyed = edge.source_after < edge.target_after
            counts["required edges" if edge.required else "optional edges"] += 1
            counts["optional edges not obeyed"] += not is_obeyed and not edge.required
            if edge.required and not is_obeyed:
                wrong.append(f"not obeyed: {edge.detail}")
    text = step.debug if rows else ""
    attempts = [each for each in read(text) if isinstance(each, Attempt)]
    counts["later tries"] += len(attempts) - len({row.region for row in rows})
    counts["reverted tries"] += sum(each.is_reverted for each in attempts)
    counts["reverted reorderings"] += sum(each.order != each.proposed for each in attempts)
    if sum(len(each.picks) for each in attempts) != len(re.findall(r"^(?:\*\* )?Scheduling SU", text, re.M)):
        wrong.append("a pick was not read")
    printed = [int(cycles) for cycles in re.findall(r"^Critical Path.* (\d+)$", text, re.M)]
    counts["critical paths"] += len(printed)
    if printed and printed != (ours := [each.cycles for each in attempts]):
        wrong.append(
            f"critical paths {[pair for pair in zip(printed, ours, strict=False) if pair[0] != pair[1]]}"
        )
    return counts, wrong
