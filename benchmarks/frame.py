"""tables.frame, held against each compiler's own remarks: `python -m benchmarks.frame [WORKLOAD ...]`."""

import json
import shlex
import tempfile
from collections import Counter

from benchmarks.sweeping import sweep
from mirlab import tables
from tests import workloads
from tests.cost_oracles import LAYOUT, frame_mistakes, layouts


def remarks(label):
    with tempfile.TemporaryDirectory() as folder:
        if label == "c++":
            (entry,) = json.loads((workloads.inventory_build() / "compile_commands.json").read_text())
            command = [
                *shlex.split(entry["command"]),
                f"-Rpass-analysis={LAYOUT}",
                "-S",
                "-o",
                f"{folder}/a.s",
            ]
        elif label == "rust":
            command = [*workloads.words_command(), f"-Cremark={LAYOUT}", "--emit=asm", "--out-dir", folder]
        else:
            path = workloads.stb() if label == "x86_64" else workloads.stb(label)
            return workloads.llc(path, f"-pass-remarks-analysis={LAYOUT}").stderr
        return workloads.output_of(command).stderr


def report(label, run):
    expected, kinds, named, wrong = layouts(remarks(label)), Counter(), Counter(), []
    for history in map(run.load, run):
        wrong += [
            f"{history.name}: {each}" for each in frame_mistakes(history, expected.get(history.name, ()))
        ]
        rows = tables.frame(history)
        kinds.update(rows.kind)
        named.update(rows.dropna(subset="holds").kind)
    print(f"{label}: {len(run)} functions, {kinds.total():,} objects")
    for kind, count in kinds.most_common():
        print(f"  {count:6} {kind}, {named[kind]} named")
    print(f"  {len(wrong)} disagreements with the remarks", *wrong[:10], sep="\n    ")
    return kinds and not wrong


if __name__ == "__main__":
    sweep(report)
