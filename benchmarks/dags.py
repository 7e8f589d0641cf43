"""History.dags and tables.combines, held against LLVM's text: `python -m benchmarks.dags [--every N] [WORKLOAD ...]`."""

import re
import sys
import time
from collections import Counter
from functools import partial

import click

import mirlab
from mirlab.dag import read_stages
from tests.dag_oracles import against_line_numbers, check
from tests.workloads import BUILD, CASES, TRACES, clang, output_of, spill_storm

MOST_GROWTH = 13
TARGETS = {
    "x86_64": {"target": "x86_64-linux-gnu"},
    "aarch64": {"target": "aarch64-linux-gnu"},
    "s390x": {"target": "s390x-linux-gnu", "cpu": "z13"},
    "riscv64": {"target": "riscv64-linux-gnu"},
    "amdgpu": {"target": "amdgcn-amd-amdhsa", "cpu": "gfx942"},
    "global-isel": {"target": "aarch64-linux-gnu", "global_isel": True},
    "fast-isel": {"target": "x86_64-linux-gnu", "opt": 0},
}


def stb_image(every, llvm, target, cpu=None, opt=2, **options):
    """As IR, since line tables make LLVM's debug text many times slower to print."""
    flags = [f"--target={target}", f"-O{opt}", "-nostdlibinc", "-nogpulib", "-isystem", CASES / "libc"]
    flags += ["-I", BUILD / "include", "-DSTBI_NO_STDIO", "-DSTBI_NO_SIMD", "-DSTBI_NO_THREAD_LOCALS"]
    if cpu:
        flags.append(f"-mcpu={cpu}" if target.startswith("amdgcn") else f"-march={cpu}")
    ir = output_of([clang(llvm), *flags, "-S", "-emit-llvm", "-o", "-", CASES / "workloads" / "stb.c"]).stdout
    if every > 1:
        names = re.findall(r"^define .*?@(\w+)\(", ir, re.M)[::every]
        ir = output_of(
            [clang(llvm).with_name("llvm-extract"), "-S", *(f"--func={n}" for n in names)], ir
        ).stdout
    return mirlab.trace(code=ir, llvm=llvm, cpu=cpu, opt=opt, **options)


def loops(_every, **options):
    return mirlab.trace(CASES / "loops.c", clang_args=["-nogpulib"], **options)


WORKLOADS = {
    f"{source}-{target}-{llvm}": partial(trace, llvm=llvm, **options)
    for source, trace in (("stb", stb_image), ("loops", loops))
    for llvm in (22, 20)
    for target, options in TARGETS.items()
} | {name: lambda _every, name=name: TRACES[name]() for name in ("c++", "rust")}


def report(label, run, trail):
    counts, wrong = Counter(), []
    for history in map(run.load, run):
        own, mistakes = check(history)
        counts.update(own, functions=1)
        if trail:
            counts.update(against_line_numbers(history))
        wrong += [f"{history.name}: {mistake}" for mistake in mistakes]
    print(
        f"{label}: {', '.join(f'{n} {what}' for what, n in counts.items())}; {len(wrong)} mistakes",
        flush=True,
    )
    for mistake in wrong[:10]:
        print(f"  {mistake[:300]}")
    return not wrong


def seconds_to_read(count):
    """Of a block with that many loads and stores: its nodes, diffs and rewrites, without LLVM's own time."""
    text = mirlab.trace(code=spill_storm(count), target="x86_64", llvm=22)["f"][0].debug
    times = []
    for _ in range(5):
        start = time.process_time()
        _ = [dag.diff for dag in read_stages(text)]
        times.append(time.process_time() - start)
    return min(times)


def growth():
    ratio = seconds_to_read(1000) / seconds_to_read(100)
    print(f"growth: ten times the nodes take {ratio:.1f} times as long to read")
    return ratio <= MOST_GROWTH


@click.command()
@click.option("--every", default=1, help="Check only every Nth function of stb_image.")
@click.option("--trail", is_flag=True, help="Also compare tables.trail with tables.selection.")
@click.argument("names", nargs=-1, type=click.Choice([*WORKLOADS, "growth"]))
def main(every, trail, names):
    met = [
        growth() if name == "growth" else report(name, WORKLOADS[name](every), trail)
        for name in names or [*WORKLOADS, "growth"]
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
