"""tables.hoisting, held against llc's output: `python -m benchmarks.hoisting [WORKLOAD ...]`."""

from collections import Counter

from benchmarks.sweeping import sweep
from mirlab.explain.hoisting import hoisting
from tests.cost_oracles import hoisting_mistakes

MOST_UNEXPLAINED = 0.05


def report(label, run):
    counts, wrong = Counter(), []
    for history in map(run.load, run):
        counts.update((row.decision, row.reason, row.evidence) for row in hoisting(history))
        wrong += [f"{history.name}: {mistake}" for mistake in hoisting_mistakes(history)]
    kept = sum(count for key, count in counts.items() if key[0] == "kept")
    print(f"{label}: {len(run)} functions, {counts.total() - kept:,} hoisted, {kept:,} kept")
    for key, count in sorted(counts.items()):
        print(f"  {count:6}", *key)
    share = counts["kept", "unexplained", "inferred"] / kept
    print(f"  {share:.1%} of kept rows unexplained")
    print(f"  {len(wrong)} disagreements with llc", *wrong[:10], sep="\n    ")
    return not wrong and share < MOST_UNEXPLAINED


if __name__ == "__main__":
    sweep(report)
