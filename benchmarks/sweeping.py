"""The command line shared by the benchmarks that check a whole module."""

import sys

import mirlab
from tests.workloads import TRACES


def sweep(report, traces=TRACES):
    """Call `report(label, run)` on each workload or log named, by default every workload, and exit with the verdict."""
    names = sys.argv[1:] or traces
    met = [report(name, traces[name]() if name in traces else mirlab.read_log(name)) for name in names]
    sys.exit(not all(met))
