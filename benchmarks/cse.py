"""tables.cse and verify, held against llc's output: `python -m benchmarks.cse [WORKLOAD ...]`."""

import time
from collections import Counter

from benchmarks.sweeping import sweep
from mirlab.analysis.verify import verify
from mirlab.explain.cse import cse
from tests.cse_oracle import mistakes

MOST_UNEXPLAINED = 0.02


def report(target, run):
    counts, wrong, seconds = Counter(), [], 0.0
    for history in map(run.load, run):
        rows = cse(history)
        counts.update((row.decision, row.reason) for row in rows)
        counts["confirmed"] += sum(row.decision == "kept" and row.evidence == "observed" for row in rows)
        wrong += [f"{history.name}: {mistake}" for mistake in mistakes(history)]
        for function in {id(step.after): step.after for step in history}.values():
            start = time.process_time()
            findings = verify(function)
            seconds += time.process_time() - start
            counts["snapshots"] += 1
            wrong += [f"{history.name}: {finding}" for finding in findings if finding.severity == "error"]
    table = {key: count for key, count in counts.items() if isinstance(key, tuple)}
    kept = sum(count for (decision, _), count in table.items() if decision == "kept")
    print(f"{target}: {len(run)} functions, {sum(table.values()) - kept} removed or hoisted, {kept} kept")
    for (decision, reason), count in sorted(table.items()):
        print(f"  {count:6} {decision} {reason}")
    share = counts["kept", "unexplained"] / kept
    print(f"  {share:.1%} of kept rows unexplained; llc confirmed {counts['confirmed']} as unprofitable")
    print(f"  verify: {counts['snapshots']} snapshots, {1000 * seconds / counts['snapshots']:.1f} ms each")
    print(f"  {len(wrong)} disagreements with llc, or false errors", *wrong[:10], sep="\n    ")
    return not wrong and share <= MOST_UNEXPLAINED


if __name__ == "__main__":
    sweep(report)
