"""Does stopping and resuming llc change stb's assembly? Run as `python -m benchmarks.splice [STRIDE]`."""

import sys
import warnings
from collections import Counter

import mirlab
from mirlab.capture import assembly
from tests.workloads import llc, stb


def identity(f):
    """Changes no code. The unused vreg makes llc stop and resume, which a true no-op would not."""
    f.create_vreg(f.kind_of(next(iter(f.vregs))) if f.vregs else "s32")


def outcome(run, name, expected):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        history = run[name]
    if history.failure or history["identity"].changed:
        return "wrong"
    if assembly.instructions(history.origin.record.assembly) == assembly.instructions(expected):
        return "same"
    return "differs, with a warning" if said else "wrong"


def main(stride=1):
    wrong = 0
    for target in (None, "s390x", "aarch64"):
        expected = assembly.by_function(llc("-O2", stb(target)).stdout)
        run = mirlab.trace(stb(target), insert_after={"machine-cse": identity}, llvm=22)
        outcomes = {}
        for name in list(run)[::stride]:
            try:
                outcomes[name] = outcome(run, name, expected[name])
            except mirlab.MirlabError:
                outcomes[name] = "refused"
            run._histories.clear()
        counts = Counter(outcomes.values())
        print(target or "x86_64", dict(counts), {n: o for n, o in outcomes.items() if o != "same"})
        wrong += counts["wrong"]
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
