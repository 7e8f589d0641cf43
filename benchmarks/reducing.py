"""How far `Bisection.reduce` shrinks LLVM's real miscompiles, and what that costs.

Each result is also compiled by the release, or with the flag, that does not have the bug. It has to be right there.

    python -m benchmarks.reducing [NAME ...]
"""

import re
import resource
import sys
from unittest import mock

from benchmarks.measuring import cpu
from mirlab.hunt import llvm_reduce
from tests.miscompiles import MISCOMPILES, size


def measure(case):
    found, start = case.bisect(), cpu(resource.RUSAGE_SELF) + cpu(resource.RUSAGE_CHILDREN)
    with mock.patch.object(llvm_reduce, "is_kept", wraps=llvm_reduce.is_kept) as tried:
        small = found.reduce().source
    seconds = cpu(resource.RUSAGE_SELF) + cpu(resource.RUSAGE_CHILDREN) - start
    sizes = (f"{a} → {b}" for a, b in zip(size(case.code), size(small), strict=True))
    is_same = case.bisect(small).pass_name == found.pass_name
    good = case.bisect(small, **case.good).verdict
    print(case.name, found.pass_name, *sizes, tried.call_count, f"{seconds:.0f}", is_same, good, sep=" | ")
    print(re.sub(r"(?m)^", "    ", small), file=sys.stderr, flush=True)
    return is_same and good == "right"


if __name__ == "__main__":
    print("case | pass | functions | instructions | tries | CPU seconds | same pass | without the bug")
    results = [measure(MISCOMPILES[name]) for name in sys.argv[1:] or MISCOMPILES]
    sys.exit(not all(results))
