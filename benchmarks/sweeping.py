"""The command line shared by the benchmarks that check a whole module."""

import sys

import mirlab
from tests.workloads import stb


def sweep(report):
    """Call `report(label, run)` on each log named, or on stb_image for three targets, and exit with the verdict."""
    if logs := sys.argv[1:]:
        met = [report(log, mirlab.read_log(log)) for log in logs]
    else:
        met = [report(t or "x86_64", mirlab.trace(stb(t), llvm=22)) for t in (None, "s390x", "aarch64")]
    sys.exit(not all(met))
