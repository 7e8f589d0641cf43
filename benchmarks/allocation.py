"""Checks `assignments` and `spills` against llc on every function of stb, for three targets.

python -m benchmarks.allocation
"""

import sys
from collections import Counter

import mirlab
from tests import allocation_oracles as oracles
from tests.workloads import stb


def measure(target, opt):
    totals = Counter()
    run = mirlab.trace(stb(target), opt=opt)
    remarks = oracles.remarked_counts(stb(target)) if opt else {}
    for name in run:
        history = run.load(name)  # Not through the trace, which would keep every history in memory.
        totals += oracles.coverage(history)
        totals += oracles.against_text_alone(history)
        if opt:
            totals += oracles.substituted(history)
            totals += oracles.against_remarks(history, remarks.get(name, Counter()))
            totals += oracles.against_live_ins(history)
            totals += oracles.replayed(history)
    return totals


def main():
    missed = False
    for opt in (2, 0):
        for target in (None, "s390x", "aarch64"):
            totals = measure(target, opt)
            print(f"{target or 'x86_64'} -O{opt}", flush=True)
            for what, count in sorted(totals.items()):
                print(f"  {count:8,}  {what}")
            missed |= any(what.startswith("WRONG") for what in totals)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
