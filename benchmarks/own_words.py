"""The inferred tables, held against LLVM's debug text: `python -m benchmarks.own_words [WORKLOAD ...]`."""

from collections import Counter

from benchmarks.sweeping import sweep
from tests.word_oracles import against_words


def report(label, run):
    counts, wrong = Counter(), 0
    print(f"{label}: {len(run)} functions", flush=True)
    for history in map(run.load, run):
        for what, mistake in against_words(history):
            counts[f"WRONG {what}" if mistake else what] += 1
            if mistake:
                wrong += 1
                print(f"  {history.name}: {mistake}", flush=True)
    for what, count in sorted(counts.items()):
        print(f"  {count:6,}  {what}")
    print(f"  {wrong} disagreements", flush=True)
    return not wrong


if __name__ == "__main__":
    sweep(report)
