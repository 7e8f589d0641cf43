"""Write passes.json: each pass's name by its title, for logs that give only the title. Needs LLVM 10, 14 and 22."""

import json
import re
from pathlib import Path

from mirlab.runtime.process import run
from mirlab.toolchain.locate import find_llc

TARGETS = (
    "s390x aarch64 x86_64 i386 powerpc64le riscv64 armv7 thumbv7 amdgcn hexagon mips wasm32 sparc nvptx64 bpf"
)
HEADER = re.compile(r"^(?:# )?\*\*\* IR Dump After (.*) \(([^()]+)\) \*\*\*", re.M)

# The loop is for the loop passes. It comes last, since GlobalISel for MIPS stops at it.
LOOP = b"define void @f() { ret void }\ndefine void @g(i1 %c) { br label %l\nl: br i1 %c, label %l, label %e\ne: ret void }"

names = {}
for version in (14, 22):
    for target in TARGETS.split():
        for flags in (["-O0"], ["-O3"], ["-O3", "-global-isel", "-global-isel-abort=2"]):
            command = [find_llc(version).path, f"-mtriple={target}", "-print-after-all", *flags]
            log = run(command, LOOP).stderr.decode()
            names |= {
                title: name
                for title, name in HEADER.findall(log)
                if name != "amdgpu-isel" or "AMDGPU" in title
            }
listing = (
    run([find_llc(10).path, "--help-hidden"])
    .stdout.decode()
    .partition("--print-after=")[2]
    .partition("\n  --")[0]
)
described = {title: name for name, title in re.findall(r"^ +=(\S+) +- +(.*)$", listing, re.M)}
# It counts as an analysis, so no dump names it.
names["Insert stack protectors"] = described["Insert stack protectors"]
# Titles of LLVM 10 that later versions reworded.
for target in TARGETS.split():
    log = run([find_llc(10).path, f"-mtriple={target}", "-print-after-all"], LOOP).stderr
    for title in re.findall(r"^(?:# )?\*\*\* IR Dump After (.*) \*\*\*", log.decode(), re.M):
        if title in described:
            names.setdefault(title, described[title])
(Path(__file__).parents[1] / "passes.json").write_text(json.dumps(names, indent=0, sort_keys=True) + "\n")
