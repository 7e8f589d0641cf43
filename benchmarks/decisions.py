"""tables.decisions, held against what each step's dumps show: `python -m benchmarks.decisions [WORKLOAD ...]`."""

from collections import Counter

import mirlab
from benchmarks.sweeping import sweep
from mirlab.explain.decisions import decisions
from tests.decision_oracles import mistakes
from tests.workloads import TRACES, stb

LEAST_TIED = 0.9
EVERY = 5
"""Each function takes a `-debug` compile of its own, so only every so many are checked."""


def report(target, run):
    counts, tied, reasons, wrong = Counter(), Counter(), Counter(), []
    sample = list(run)[::EVERY]
    for history in map(run.load, sample):
        rows = list(decisions(history))
        for row in rows:
            reasons[row.pass_name, row.decision, row.reason] += 1
            if row.reason != "left-out":
                counts[row.pass_name] += 1
                tied[row.pass_name] += row.place.position >= 0 or row.ir_block is not None
        wrong += [f"{history.name}: {mistake}" for mistake in mistakes(history, rows)]
    print(
        f"{target}: {len(sample)} functions, {counts.total()} rows, {tied.total() / counts.total():.1%} tied"
    )
    for name in dict.fromkeys(name for name, _, _ in reasons):
        own = [
            f"{n} {decision} {reason}" for (of, decision, reason), n in reasons.most_common() if of == name
        ]
        print(f"  {name}: {tied[name]} of {counts[name]} tied; {', '.join(own)}")
    print(f"  {len(wrong)} disagreements with the dumps", *wrong[:40], sep="\n    ")
    unrecognized = sum(n for (_, _, reason), n in reasons.items() if reason == "unrecognized")
    return not wrong and not unrecognized and tied.total() >= LEAST_TIED * counts.total()


if __name__ == "__main__":
    more = {name: lambda name=name: mirlab.trace(stb(name), llvm=22) for name in ("riscv64", "powerpc64le")}
    sweep(report, TRACES | more)
