"""Checks `assignments` and `spills` against llc on every function: `python -m benchmarks.allocation [WORKLOAD ...]`."""

from collections import Counter
from functools import partial

import mirlab
from benchmarks.sweeping import sweep
from tests import allocation_oracles as oracles
from tests.workloads import TRACES, stb


def unoptimized(target):
    return mirlab.trace(stb(None if target == "x86_64" else target), opt=0, llvm=22)


def report(label, run):
    totals, is_fast = Counter(), label.endswith("-O0")
    remarks = {} if is_fast else oracles.remarked_counts(run)
    for history in map(run.load, run):  # Not through the trace, which would keep every history in memory.
        totals += oracles.coverage(history)
        totals += oracles.against_text_alone(history)
        if not is_fast:
            totals += oracles.substituted(history)
            totals += oracles.against_remarks(history, remarks.get(history.name, Counter()))
            totals += oracles.against_live_ins(history)
            totals += oracles.replayed(history)
    print(label, *(f"  {count:8,}  {what}" for what, count in sorted(totals.items())), sep="\n", flush=True)
    return not any(what.startswith("WRONG") for what in totals)


if __name__ == "__main__":
    sweep(report, TRACES | {f"{t}-O0": partial(unoptimized, t) for t in ("x86_64", "s390x", "aarch64")})
