"""Score the links found from text alone against those found with llc's addresses.

Usage: python -m benchmarks.lineage [x86_64 | s390x | aarch64 | c++ | rust | LOG ...]
"""

import gc
import time
from collections import Counter

from benchmarks.sweeping import sweep
from mirlab.diffing.result import Diff

TARGET = 0.98
MEASURES = {
    "backed": "links backed by an address",
    "changed": "of those, where the text changed",
    "fate": "every instruction, replaced and erased ones too",
    "raw": "same address and opcode, with no matcher",
}


def score(history, agreed, total):
    """Count, over the steps that changed something, the links on which text alone agrees."""
    for step in history:
        if not step.changed:
            continue
        guessed = Diff(step.before, step.after, addresses=False).alignment.forward
        after = step.after.instructions
        by_address = {(i.address, i.opcode): position for position, i in enumerate(after)}
        for a, (old, b) in enumerate(zip(step.before.instructions, step.alignment.forward, strict=True)):
            backed = b >= 0 and old.address is not None and old.address == after[b].address
            expected = {
                "backed": b if backed else None,
                "changed": b if backed and old.text != after[b].text else None,
                "fate": b,
                "raw": by_address.get((old.address, old.opcode)),
            }
            for measure, position in expected.items():
                if position is not None:
                    total[measure] += 1
                    agreed[measure] += guessed[a] == position


def report(label, run):
    agreed, total, seconds = Counter(), Counter(), 0.0
    for history in run.values():
        pairs = [(step.before, step.after) for step in history]
        gc.freeze()  # Sweeping the snapshots parsed so far is not the diff's work.
        start = time.process_time()
        for step, (before, after) in zip(history, pairs, strict=True):
            if before is not after:
                step.diff  # noqa: B018
        seconds += time.process_time() - start
        score(history, agreed, total)
    print(f"{label}: {len(run)} functions, diffed in {seconds:.1f} CPU seconds")
    for measure, meaning in MEASURES.items():
        share = agreed[measure] / max(1, total[measure])
        print(f"  {share:8.3%}  {agreed[measure]:>9,} of {total[measure]:>9,}  {meaning}")
    return total["backed"] > 0 and agreed["backed"] >= TARGET * total["backed"]


if __name__ == "__main__":
    sweep(report)
