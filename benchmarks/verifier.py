"""`verify` against LLVM's verifier, after every pass, on each test of the corpus that llc's verifier passes.

Run as `python -m benchmarks.verifier [EVERY]`, to take every so many files. Exits with 1 if `verify` finds an error.
"""

import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import mirlab
from benchmarks.fidelity import CORPUS


def checked(path):
    counts = Counter()
    warnings.simplefilter("ignore")
    try:
        run = mirlab.trace(path, verify=True, llvm=22, timeout=60)
        for name in run:
            history = run.load(name)
            if history.failure:
                counts["functions that llc fails on"] += 1
                continue
            counts.update({"functions": 1, "steps": len(history)})
            if found := history.first_finding():
                counts["WRONG"] += 1
                print(f"{path.name} {name}: {found}", flush=True)
    except mirlab.MirlabError:
        counts["files that llc refuses"] += 1
    return counts


if __name__ == "__main__":
    paths = sorted([*CORPUS.parent.glob("llvm-21*/**/*.ll"), *CORPUS.parent.glob("llvm-21/**/*.mir")])
    with ProcessPoolExecutor() as pool:
        total = sum(pool.map(checked, paths[:: int([*sys.argv, 1][1])]), Counter())
    print(", ".join(f"{count:,} {what}" for what, count in sorted(total.items())))
    sys.exit(bool(total["WRONG"]))
