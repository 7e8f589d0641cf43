"""The scheduling tables, held against the dumps: `python -m benchmarks.scheduling [TARGET-LLVM ...]`."""

import argparse
import sys
from collections import Counter

import mirlab
from mirlab.explain.scheduling.tying import SCHEDULERS
from tests.schedule_oracles import check
from tests.workloads import BUILD, CASES

# Processors for which both schedulers run, where the target has one.
TARGETS = {
    "x86_64": [],
    "aarch64": [],
    "s390x": ["-march=z15"],
    "riscv64": ["-mcpu=sifive-u74"],
    "amdgcn": ["-mcpu=gfx942", "-nogpulib"],
}
HEADERS = ["-nostdlibinc", "-isystem", str(CASES / "libc"), "-I", str(BUILD / "include"), "-DSTBI_NO_STDIO"]
LEAST_TIED = 0.99


def report(name, every, largest):
    target, llvm = name.split("-")
    flags = [*TARGETS[target], *HEADERS, "-DSTBI_NO_THREAD_LOCALS"]
    run = mirlab.trace(CASES / "workloads" / "stb.c", target=target, llvm=int(llvm), clang_args=flags)
    counts, wrong = Counter(), []
    ir = run.compile.program.ir
    lines = ir.lines(run)
    functions = [name for name in run if lines[name] <= largest][::every]
    for function in functions:
        # Otherwise some functions are compiled with most of the module, which under -debug takes minutes.
        own_run = mirlab.trace(code=ir.bare([function]), llvm=int(llvm))
        for step in (step for step in own_run.load(function) if step.name in SCHEDULERS):
            own, mistakes = check(step)
            counts += own
            wrong += [f"{function}, {step.label}: {mistake}" for mistake in mistakes]
    print(f"{name}: {len(functions)} functions, {', '.join(f'{n} {what}' for what, n in counts.items())}")
    print(f"  {len(wrong)} disagreements", *wrong[:20], sep="\n    ", flush=True)
    return not wrong and not counts["unrecognized"] and counts["tied"] >= LEAST_TIED * counts["rows"] > 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="check only every Nth function of stb_image")
    parser.add_argument("--largest", type=int, default=sys.maxsize, help="skip those with more lines of IR")
    parser.add_argument("names", nargs="*", default=[f"{t}-{llvm}" for llvm in (22, 20) for t in TARGETS])
    given = parser.parse_args()
    met = [report(name, given.every, given.largest) for name in given.names]
    sys.exit(not all(met))
