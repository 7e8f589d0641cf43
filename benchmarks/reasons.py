"""How often llvmlite has the trace's code, so that its reasons count: `python -m benchmarks.reasons [WORKLOAD ...]`."""

from collections import Counter

import mirlab
from benchmarks.large import written
from benchmarks.sweeping import sweep
from mirlab.history.debug import debug_text
from tests.workloads import BUILD, TRACES, clang

LEAST_MATCHING = 0.98


def stb_from_its_command():
    source = written("stb.c", "#define STB_IMAGE_IMPLEMENTATION\n#include <stb/stb_image.h>\n")
    return mirlab.trace(command=[clang(), "-O2", "-I", BUILD / "include", "-c", source])


def left_out(history):
    """How many passes there are, IR passes included, and the notes of those whose reasons are left out."""
    texts = [debug_text(step) for step in (*history.ir_steps, *history)]
    return len(texts), [each.note for each in texts if each.text is None]


def report(label, run):
    passes, notes = zip(*(left_out(load()) for _, load in run.loaders()), strict=True)
    whole, lost = notes.count([]), sum(map(len, notes))
    print(f"{label}: every pass's reasons for {whole} of {len(run)} functions ({whole / len(run):.1%})")
    print(f"  left out for {lost} of {sum(passes)} runs of a pass")
    for note, count in Counter(each[0] for each in notes if each).most_common(5):
        print(f"  {count:4} {note}")
    return whole / len(run) >= LEAST_MATCHING


if __name__ == "__main__":
    sweep(report, {"c": stb_from_its_command, **TRACES})
