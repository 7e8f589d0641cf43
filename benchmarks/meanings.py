"""Follows every vreg to its register, and every line of assembly to its instruction: `python -m benchmarks.meanings`."""

from collections import Counter

from benchmarks.sweeping import sweep
from mirlab.capture.assembly import by_function
from tests import meaning_oracles as oracles
from tests.workloads import TRACES, llc, stb

TARGETS = ("x86_64", "s390x", "aarch64")


def report(target, run):
    annotated = by_function(llc(stb(None if target == "x86_64" else target), "-asm-show-inst").stdout)
    totals = Counter()
    for history in map(run.load, run):
        totals += oracles.values(history) + oracles.lines(history, annotated[history.name])
    print(target, *(f"  {count:8,}  {what}" for what, count in sorted(totals.items())), sep="\n", flush=True)
    return not any(what.startswith("WRONG") for what in totals)


if __name__ == "__main__":
    sweep(report, {target: TRACES[target] for target in TARGETS})
