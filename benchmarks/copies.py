"""Check every row of `tables.copies` against llc, in ways that do not go through the diff.

Usage: python -m benchmarks.copies [x86_64 | s390x | aarch64 | c++ | rust | LOG ...]
"""

import re
from collections import Counter

import mirlab
from benchmarks.sweeping import sweep
from mirlab.runtime.memo import memoized
from mirlab.tables import copies
from tests.workloads import llc


def lowered_alone(texts, target):
    """The opcodes that llc emits for each of these copies of physical registers, asked one to a block."""
    body = "".join(f"  bb.{n}:\n    {text}\n" for n, text in enumerate(texts))
    result = llc(
        "-x=mir", f"-mtriple={target}", "-run-pass=postrapseudos", stdin=f"---\nname: f\nbody: |\n{body}"
    )
    blocks = mirlab.parse_mir(result.stdout, target=target)["f"].blocks
    return {text: [i.opcode for i in block.instructions] for text, block in zip(texts, blocks, strict=True)}


def bare(text):
    return re.sub(r"renamable |killed |, (implicit|debug-).*", "", text)


def objection(history, row, alone):
    """Why llc's output contradicts this row, or None."""
    if row.outcome == "pending":
        return None if history[-1].after.instructions[row.position].is_copy else "not a COPY at the end"
    step = history[int(row.step)]
    copy = step.before.instructions[row.position]
    dst, src = copy.registers[:2]
    if not copy.is_copy:
        return "not a COPY before its pass"
    if row.pass_name == "postrapseudos" and row.outcome != "erased":
        return None if row.lowered_to.split() == alone[bare(row.last_seen)] else "llc lowers it otherwise"
    if row.reason == "routed":
        return None if row.via.partition(":")[0] not in step.before.vregs else "its vreg is not new"
    twin = (
        step.after.instructions[at] if (at := addresses(step.after).get(copy.address)) is not None else None
    )
    if twin and twin.is_copy and (twin.registers[0].name == dst.name and twin.registers[1].name == src.name):
        return "still there"
    if row.pass_name == "virtregrewriter" and twin and twin.is_copy:
        return "still there"
    if row.reason == "joined" and dst.name != src.name and {dst.name, src.name} <= set(step.after.vregs):
        return "both vregs remain"
    if row.outcome == "spilled" and not any("%stack." in i.text for i in step.after.instructions):
        return "no stack slot"
    return None


@memoized
def addresses(function):
    return {i.address: p for p, i in enumerate(function.instructions)}


def check(histories):
    """Counts of the outcomes, and the rows that llc contradicts, with why."""
    tables = [(history, copies(history)) for history in histories]
    late = {bare(text) for _, t in tables for text in t.last_seen[t.pass_name == "postrapseudos"]}
    alone = lowered_alone(sorted(late), tables[0][0].target) if late else {}
    outcomes, contradicted = Counter(), []
    for history, table in tables:
        for row in table.fillna({"reason": "", "pass_name": ""}).itertuples():
            outcomes[row.outcome] += 1
            outcomes["observed"] += row.evidence == "observed"
            if why := objection(history, row, alone):
                contradicted.append((history.name, row.last_seen, row.pass_name, row.outcome, why))
    return outcomes, contradicted


def report(label, run):
    outcomes, contradicted = check(list(run.values()))
    total = outcomes.total() - outcomes["observed"]
    print(f"{label}: {total:,} copies, {len(contradicted)} contradicted; {dict(sorted(outcomes.items()))}")
    for each in contradicted[:10]:
        print("  ", *each, sep=" | ")
    return total > 0 and not contradicted


if __name__ == "__main__":
    sweep(report)
