"""llc's account of allocation against mirlab's. A count whose key starts with WRONG is a fault."""

import io
import re
from collections import Counter

from mirlab.analysis.liveness import covers, liveness
from mirlab.explain.allocation.assignments import assignments, rounds
from mirlab.explain.allocation.spills import spills
from mirlab.history import log
from mirlab.history.history import History
from mirlab.history.steps import StepBuilder
from mirlab.mir.dump import DumpReader
from mirlab.mir.operands import Register
from mirlab.target.facts import facts_for
from tests.workloads import llc


def rewriter(history):
    return [step for step in history if step.name == "virtregrewriter"][-1]


def substituted(history):
    """Put the assignments into the MIR before the rewriter, and compare with what it printed.

    This pairs instructions by nothing but their order, once the copies that became pointless are dropped.
    """
    step, facts = rewriter(history), facts_for(history.target)
    physregs = {a.vreg: a.physreg for a in assignments(history)}

    def written(r):
        whole = physregs[r.name] if r.is_virtual else r.name
        return facts.subregisters(whole).get(r.subreg) if r.subreg else whole

    def kept(instructions, name):
        for i in instructions:
            names = [name(r) for r in i.registers]
            if not i.is_debug and not (
                i.opcode in ("COPY", "KILL") and len(set(names[:2])) == 1 and names[0]
            ):
                yield i, names

    counts = Counter()
    ours, theirs = (list(kept(f.instructions, written)) for f in (step.before, step.after))
    if len(ours) != len(theirs):
        return Counter({"WRONG: functions where other copies become pointless": 1})
    for (instruction, names), (_, printed) in zip(ours, theirs, strict=True):
        for operand, name, real in zip(instruction.registers, names, printed, strict=False):
            if operand.is_virtual:
                counts["operands substituted" if name == real else "WRONG: operands"] += 1
    return counts


def against_live_ins(history):
    """The rewriter lists a block's live-ins from LLVM's own live intervals."""
    step, facts = rewriter(history), facts_for(history.target)
    physregs = {a.vreg: a.physreg for a in assignments(history)}
    live, counts = liveness(step.before).vregs, Counter()
    for old, new, span in zip(step.before.blocks, step.after.blocks, step.before.spans, strict=True):
        ours = {physregs[v] for v, segments in live.items() if covers(segments, 2 * span.start)}
        listed, fixed = ({text.partition(":")[0] for text in block.live_ins} for block in (new, old))
        if span:
            missed = {r for r in listed - fixed if not any(facts.overlap(r, other) for other in ours)}
            counts["live-ins as llc lists them"] += len(ours & listed)
            counts["WRONG: live-ins"] += len(ours - listed) + len(missed)
    return +counts


def remarked_counts(run):
    """By function, the numbers in llc's regalloc remarks on the whole module of a trace."""
    remarks = ["-pass-remarks-output=-", "-pass-remarks-filter=regalloc", "-filetype=null"]
    said = llc(*run.compile.all_flags, *remarks, stdin=run.compile.program.data.decode())
    found = {}
    for remark in said.stdout.split("--- !")[1:]:
        if re.search(r"Name: +SpillReloadCopies\b", remark):
            numbers = re.findall(r"- Num(\w+): +'(\d+)'", remark)
            found[re.search(r"Function: +'?([^\s']+)", remark)[1]] = Counter({k: int(n) for k, n in numbers})
    return found


def against_remarks(history, remarked):
    """llc counts an instruction that both reads and writes slots as a folded reload only."""
    rows = spills(history)
    reading = Counter(s.place.position for s in rows if s.kind == "reload")
    ours = Counter(s.kind for s in rows if s.kind == "reload" or s.place.position not in reading)
    counts = Counter({"spills": ours["spill"], "reloads": ours["reload"]})
    counts["spills by instructions that also reload"] = len(rows) - ours.total()
    counts["WRONG: spill count"] = abs(ours["spill"] - remarked["Spills"] - remarked["FoldedSpills"])
    counts["WRONG: reload count"] = abs(ours["reload"] - remarked["Reloads"] - remarked["FoldedReloads"])
    folded = sum(s.folded for s in rows if s.kind == "reload" or s.place.position not in reading)
    counts["folded, by mirlab"] = folded
    counts["folded, by llc"] = remarked["FoldedSpills"] + remarked["FoldedReloads"]
    return +counts


def replayed(history):
    """Name each piece by its origin, and an instruction that kept its address must read as it did before."""
    counts = Counter()
    for each in rounds(history):
        before, after = each.step.before, each.step.after
        old = {(i.address, i.opcode, b.number): i for b in before.blocks for i in b.instructions if i.address}
        for block in after.blocks if each.origins else ():
            for now in block.instructions:
                was = old.get((now.address, now.opcode, block.number))
                # New copies, spills and constants can take over an erased instruction's address.
                if (
                    not was
                    or was.memory != now.memory
                    or now.is_copy
                    or not any(r.is_virtual for r in now.uses)
                ):
                    continue
                for x, y in zip(was.operands, now.operands, strict=False):
                    if type(x) is type(y) is Register and y.name in each.origins:
                        agrees = each.origins[y.name] == x.name
                        counts["operands of pieces replayed" if agrees else "WRONG: origins"] += 1
    return counts


def coverage(history):
    counts = Counter()
    for a in assignments(history):
        if a.place.side == "after":
            counts["pieces with an origin" if a.origin else "pieces without an origin"] += 1
        else:
            counts[f"vregs {a.outcome}"] += 1
    counts.update(f"spills and reloads: {s.reason if s.vreg else 'vreg unknown'}" for s in spills(history))
    return counts


def text_alone(history):
    """The same history as an LLVM without -print-mi-addrs would give it."""
    text = re.sub(rb" ; 0x[0-9a-f]+", b"", history.origin.record.log)
    found = log.scan(io.BytesIO(text)).functions[history.name]
    steps = StepBuilder(
        found, lambda s: text[s.start : s.start + s.length], DumpReader("log", history.target)
    ).build()
    return History(history.name, steps, target=history.target)


def against_text_alone(history):
    """Without addresses mirlab may know less, but it must not say anything else."""
    counts = Counter()
    for a, b in zip(assignments(history), assignments(text_alone(history)), strict=True):
        for sure, other in ((a.origin, b.origin), (a.stack_slot, b.stack_slot)):
            if sure and other:
                counts[
                    "origins and slots the same from text alone" if sure == other else "WRONG: from text"
                ] += 1
            elif sure:
                counts["origins and slots unknown from text alone"] += 1
        if a.physreg and b.physreg:
            agrees = b.physreg in a.physregs
            counts["registers the same from text alone" if agrees else "WRONG: registers from text"] += 1
        elif a.physreg:
            counts["registers unknown from text alone"] += 1
    return counts
