"""`Comparison.cause` on differences whose cause is known: `python -m benchmarks.causes [tuning] [held-out]`.

Each plant is one change to a compile of stb_image. Its function is drawn from those whose assembly the plant changes,
before any cause is asked for.
"""

import random
import sys
import time
from collections import Counter
from functools import cache
from typing import NamedTuple

import mirlab
from mirlab.capture import assembly
from tests.workloads import BUILD, CASES

SOURCE = "#define STB_IMAGE_IMPLEMENTATION\n#include <stb/stb_image.h>\n"
FORMATS = ("GIF", "BMP", "TGA", "PNG", "JPEG")
"""One decoder at a time keeps the module small. The first in which the plant changes a function is used."""
MOST_INSTRUCTIONS = 400
TARGET = 0.9


class Plant(NamedTuple):
    stage: str
    pass_name: str | None
    change: str
    """Flags for clang, or for the backend alone if that is the stage."""
    target: str = "x86_64"
    llvm: tuple[int, int] = (22, 22)
    """Of the plain side and the planted one. If they differ, the function is one that both compile alike."""


PLANTS = {
    "tuning": [
        Plant("frontend", None, "-funsigned-char -fwrapv"),
        Plant("frontend", None, "-fstack-protector-all"),
        Plant("optimizer", "instcombine", "-mllvm -instcombine-code-sinking=false"),
        Plant("optimizer", "inline", "-mllvm -inline-threshold=20"),
        Plant("optimizer", "loop-vectorize", "-mllvm -force-vector-interleave=1"),
        Plant("optimizer", "gvn", "-mllvm -enable-pre=false -mllvm -enable-load-pre=false"),
        Plant("optimizer", "licm", "-mllvm -opt-disable=licm", "aarch64"),
        Plant("optimizer", "simplifycfg", "-mllvm -phi-node-folding-threshold=0", llvm=(19, 19)),
        Plant("optimizer", "slp-vectorizer", "-mllvm -slp-threshold=-20", llvm=(20, 22)),
        Plant("backend", "loop-reduce", "-disable-lsr"),
        Plant("backend", "machine-cse", "-disable-machine-cse"),
        Plant("backend", "block-placement", "-tail-dup-placement-threshold=0"),
        Plant("backend", "machine-scheduler", "-misched=ilpmax", "aarch64"),
        Plant("backend", "greedy", "-split-spill-mode=size -regalloc-csr-first-time-cost=1000"),
        Plant("backend", "codegenprepare", "-disable-cgp"),
        Plant("backend", "aarch64-ldst-opt", "-aarch64-load-store-scan-limit=0", "aarch64"),
        Plant("backend", "machine-sink", "-disable-machine-sink", llvm=(19, 22)),
        Plant("backend", "branch-folder", "-enable-tail-merge=false", "s390x"),
    ],
    "held-out": [
        Plant("frontend", None, "-ftrivial-auto-var-init=pattern"),
        Plant("frontend", None, "-fno-strict-aliasing"),
        Plant("frontend", None, "-ftrapv", "aarch64"),
        Plant("optimizer", "jump-threading", "-mllvm -jump-threading-threshold=0"),
        Plant("optimizer", "loop-unroll", "-mllvm -unroll-runtime=false"),
        Plant("optimizer", "loop-rotate", "-mllvm -rotation-max-header-size=0", "aarch64"),
        Plant("optimizer", "indvars", "-mllvm -indvars-widen-indvars=false"),
        Plant("optimizer", "reassociate", "-mllvm -opt-disable=reassociate", "s390x"),
        Plant("optimizer", "correlated-propagation", "-mllvm -opt-disable=correlated-propagation"),
        Plant("optimizer", "slp-vectorizer", "-mllvm -slp-threshold=-10", llvm=(19, 19)),
        Plant("backend", "early-machinelicm", "-disable-machine-licm", "aarch64"),
        Plant("backend", "machine-cp", "-disable-copyprop"),
        Plant("backend", "register-coalescer", "-join-liveintervals=false", "s390x"),
        Plant("backend", "shrink-wrap", "-enable-shrink-wrap=false", "aarch64"),
        Plant("backend", "x86-cmov-conversion", "-x86-cmov-converter-force-all"),
        Plant("backend", "aarch64-ccmp", "-aarch64-ccmp-limit=0", "aarch64"),
        Plant(
            "backend", "x86-isel", "-combiner-store-merging=false -combiner-reduce-load-op-store-width=false"
        ),
        Plant("backend", "loop-reduce", "-lsr-insns-cost=false", llvm=(19, 19)),
        Plant("backend", "machine-scheduler", "-misched=ilpmin", llvm=(19, 22)),
        Plant("backend", "machine-cse", "-disable-machine-cse", "aarch64", (19, 22)),
    ],
}


def traced(decoder, target, llvm, clang_args="", llc_args=""):
    given = [f"-I{BUILD / 'include'}", "-nostdlibinc", "-isystem", str(CASES / "libc"), *clang_args.split()]
    given += ["-g0", "-DSTBI_NO_STDIO", "-DSTBI_NO_LINEAR", "-DSTBI_NO_SIMD", f"-DSTBI_ONLY_{decoder}"]
    return mirlab.trace(code=SOURCE, lang="c", target=target, llvm=llvm, clang_args=given, llc_args=llc_args)


plain = cache(traced)


def emitted(run):
    return run.runner.check.assembly if run.compile.is_unchanged else run.runner.module.assembly


def planted_pair(plant):
    for decoder in FORMATS:
        old, new = (plain(decoder, plant.target, version) for version in plant.llvm)
        flags = {"llc_args" if plant.stage == "backend" else "clang_args": plant.change}
        changed = traced(decoder, plant.target, plant.llvm[1], **flags)
        before, control, after = map(emitted, (old, new, changed))
        names = [
            name
            for name, text in before.items()
            if name in after
            and assembly.same_code(text, control.get(name))
            and not assembly.same_code(text, after[name])
            and len(assembly.instructions(text)) <= MOST_INSTRUCTIONS
        ]
        if names:
            name = random.Random(plant.change).choice(names)
            return old[name], changed[name]
    return None


def report(label):
    counts = Counter()
    for plant in PLANTS[label]:
        if not (pair := planted_pair(plant)):
            print(f"  no effect  {plant.change}", flush=True)
            continue
        start, cause = time.monotonic(), mirlab.compare(*pair).cause
        is_right = cause is not None and (cause.stage, cause.pass_name) == plant[:2]
        counts.update(plants=1, right=is_right, stage=cause is not None and cause.stage == plant.stage)
        outcome, seconds = "right" if is_right else "WRONG", time.monotonic() - start
        print(
            f"  {outcome:10} {plant.change} {plant.llvm}, {pair[0].name}: {cause!r} {seconds:.0f} s",
            flush=True,
        )
        if not is_right:
            print(f"    {cause}", flush=True)
    print(
        f"{label}: of {counts['plants']} plants, {counts['stage']} in the right stage, {counts['right']} right"
    )
    return counts


if __name__ == "__main__":
    total = sum(map(report, sys.argv[1:] or PLANTS), Counter())
    sys.exit(total["right"] < TARGET * total["plants"])
