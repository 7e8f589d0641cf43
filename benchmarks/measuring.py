"""Timing work beside its baseline, and holding the ratio against a target."""

import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from mirlab.toolchain.locate import find_llc
from tests.workloads import ROOT

TABLES = "mirlab.tables"
missed = []


def show(what, value, target, unit, detail=""):
    print(
        f"{what:66} {value:7.2f}{unit:3} target {target:g}{unit:3} {'ok' if value <= target else 'MISSED':6} {detail}",
        flush=True,
    )
    if value > target:
        missed.append(what)


def cpu(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def ticks():
    """The machine's busy and stolen time so far."""
    user, nice, system, _, _, _, _, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system, stolen


def timed(command, repeats=3):
    """The median wall and CPU seconds."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter(), cpu(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        runs.append((time.perf_counter() - start[0], cpu(resource.RUSAGE_CHILDREN) - start[1]))
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def llc_command(path, *flags):
    return [find_llc(22).path, "-O2", *flags, path, "-o", "-"]


def fresh(work, setup="pass"):
    """Run `work` in a new Python. Gives its wall time, its CPU and its children's, and its and its workers' MB."""
    script = f"""
import json, re, time, psutil
import mirlab
{setup}
def peak(): return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
def by_children():  # Those that have ended, and the workers that are still there.
    here = psutil.Process()
    return sum(here.cpu_times()[2:4]) + sum(sum(each.cpu_times()[:4]) for each in here.children())
base, used, spent, start = peak(), by_children(), time.process_time(), time.perf_counter()
{work}
wall = time.perf_counter() - start
own, children = time.process_time() - spent, by_children() - used
held = sum(each.memory_info().rss for each in psutil.Process().children()) / 2**20
print(json.dumps(dict(wall=wall, own=own, children=children, cpu=own + children, mb=peak(), base=base, held=held)))
"""
    return json.loads(
        subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, stderr=subprocess.DEVNULL)
    )


def main(*benchmarks):
    by_name = {each.__name__: each for each in benchmarks}
    for name in sys.argv[1:] or by_name:
        before = ticks()
        by_name[name]()
        busy, stolen = (b - a for a, b in zip(before, ticks(), strict=True))
        if stolen > busy / 20:
            print(
                f"  The hypervisor withheld {stolen / (busy + stolen):.0%} of the CPU time that this asked for."
            )
    sys.exit(bool(missed))
