"""What it takes to run a compile's whole module as a process."""

from __future__ import annotations

import re

from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.running.platforms import Platform, Subtarget

_VSCALE = r"\bvscale_range\((\d+)(?:, ?(\d+))?\)"


def platform_of(compile_: Compile) -> Platform:
    text, given = compile_.program.ir.text, compile_.all_flags
    attributes = (line for line in text.split("\n") if '"target-' in line)
    subtargets = {Subtarget(*compile_.processor_with(each)) for each in ["", *attributes]}
    ranges = [(int(least), int(most or least)) for least, most in re.findall(_VSCALE, text)]
    for name, unit in (("aarch64-sve-vector-bits", 128), ("riscv-v-vector-bits", 64)):
        least, most = (flags.last(given, f"{name}-{end}") for end in ("min", "max"))
        if least.isdecimal():
            ranges.append((int(least) // unit, int(most) // unit if most.isdecimal() else 0))
    vscale = None
    if ranges:
        vscale = max(least for least, _ in ranges), min((most for _, most in ranges if most), default=0)
    return Platform(compile_.program.target, tuple(sorted(subtargets)), vscale)
