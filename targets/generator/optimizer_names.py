"""Write optimizer_passes.json, the name that `opt -passes=` has for each class of pass.

Usage: python targets/generator/optimizer_names.py OPT...    The first opt that knows a class names it.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

NESTINGS = {"Module": "{}", "CGSCC": "cgscc({})", "Function": "function({})", "Loop": "loop-mssa({})"}
LOOP = "define void @f(i1 %c) {\n  br label %l\nl:\n  br i1 %c, label %l, label %e\ne:\n  ret void\n}\n"
# They report, write files or run a whole pipeline.
SKIPPED = re.compile(r"print|dot-|view-|trigger-|default|lto|no-op|instcount|.*-wrapper-|inliner-ml")


def names(opt: str, known: set[str]) -> Iterator[tuple[str, str]]:
    listing = subprocess.run([opt, "--print-passes"], capture_output=True, text=True, check=True).stdout
    for kind, listed in re.findall(
        r"^(Module|CGSCC|Function|Loop)\w* passes.*:\n((?:  .*\n)+)", listing, re.M
    ):
        for name in re.findall(r"^  ([^<\n]+)", listed, re.M):
            if name in known or SKIPPED.match(name):
                continue
            pipeline = f"-passes={NESTINGS[kind].format(name)}"
            command = [opt, pipeline, "-debug-pass-manager", "-disable-output", "-disable-verify"]
            said = subprocess.run(command, input=LOOP, capture_output=True, text=True, check=False).stderr
            ran = re.findall(r"^Running pass: (.+?) on ", said, re.M)
            if own := ran[2:] if kind == "Loop" else ran:  # loop-simplify and lcssa precede a loop pass.
                yield own[0], name


if __name__ == "__main__":
    found: dict[str, str] = {}
    for each in sys.argv[1:]:
        for title, name in names(each, set(found.values())):
            found.setdefault(title, name)
    path = Path(__file__).parents[1] / "optimizer_passes.json"
    path.write_text(json.dumps(found, indent=0, sort_keys=True) + "\n")
