"""Does every function end in the instructions that the compiler emits without mirlab?

python -m benchmarks.fidelity [stb] [cmake] [rust] [lit]

Both `.assembly` and the output of the very run that printed the dumps are compared, for a function alone and among others.
A difference that mirlab warned of is counted; a silent one fails the benchmark.
"""

import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from functools import partial
from itertools import product

import mirlab
from mirlab.toolchain import headers
from mirlab.toolchain.locate import find_llc
from tests.workloads import BUILD, CASES, INVENTORY, ROOT, clang, code_of, inventory_build, words_command

CORPUS = ROOT.parent / "shared" / "corpus" / "llvm-21-ir"


def output(command, **options):
    return subprocess.run(command, capture_output=True, check=True, **options).stdout.decode(errors="replace")


def compared(trace, expected, label):
    """How many functions are the same, by which tool they were traced, and how many differ."""
    counts = Counter()
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        run = trace()
        general = len(said)
        together = dict(zip(run, run.each(), strict=True))
        for name in run:
            del said[general:]
            history = run.load(name)
            texts = history.assembly, history.origin.record.assembly, together[name].origin.record.assembly
            wanted = code_of(expected, name)
            if all(text is not None and code_of(text, name) == wanted for text in texts):
                engine = history.origin.compile.engine
                counts[f"same, by {engine.tool.name}{'' if history.origin.isolated else ' unisolated'}"] += 1
                counts["instructions"] += len(wanted)
            else:
                counts["warned" if said else "SILENT"] += 1
                print(
                    f"  {label}: {name[:80]} differs: {said[-1].message if said else history.failure or 'SILENTLY'}"
                )
    return counts


def stb():
    source = CASES / "workloads" / "stb.c"
    for target, level in product(("x86_64", "aarch64", "s390x"), ("-O0", "-O2", "-Os")):
        triple = f"{target}-linux-gnu"
        flags = [level, "-I", str(BUILD / "include")]
        cross = [] if target == "x86_64" else [*headers.alternatives(triple, clang())][-1]
        expected = output([clang(), f"--target={triple}", *flags, *cross, "-S", "-o", "-", source])
        label = f"stb_image {target} {level}"
        yield (
            label,
            compared(
                partial(mirlab.trace, source, target=triple, clang_args=flags, llvm=22), expected, label
            ),
        )


def cmake():
    build = inventory_build()
    (entry,) = json.loads((build / "compile_commands.json").read_text())
    expected = output(
        re.sub(r" -o \S+ -c ", " -o - -S ", entry["command"]), shell=True, cwd=entry["directory"]
    )
    yield "C++ by CMake", compared(partial(mirlab.trace, INVENTORY, build=build), expected, "C++")


def rust():
    for level in ("3", "s"):
        command = [
            str(word).replace("-O", f"-Copt-level={level}") if word == "-O" else word
            for word in words_command()
        ]
        with tempfile.TemporaryDirectory() as folder:
            expected = output([*command, "--emit=asm=-"], cwd=folder)
        yield f"Rust, opt-level {level}", compared(partial(mirlab.trace, command=command), expected, "Rust")


def llc_commands(path):
    """Each llc RUN line as far as llc itself, for a shell, writing assembly to standard output."""
    lines = re.findall(r"RUN:(.*)", path.read_text(errors="replace"))
    for line in re.sub(r"\\[ \t]*\n", " ", "\n".join(lines)).split("\n"):
        line = re.sub(r"%if [^%]*%\{|%\}", "", line)
        if found := re.match(r"(.*?(?<![\w.-])llc)( [^|]*|$)", line):
            flags = re.sub(r" -o(-|[= ]+\S+)| -?-filetype[= ]\S+| \d?> *\S+|&&.*", "", found[2])
            yield f"{found[1]}{flags} -o -".replace("%s", str(path)).replace("%S", str(path.parent))


def lit():
    counts = Counter()
    path_variable = {"PATH": f"{find_llc(22).path.parent}:/usr/bin:/bin"}
    for path in sorted(CORPUS.rglob("*.ll")):
        for number, command in enumerate(llc_commands(path), 1):
            try:
                with tempfile.TemporaryDirectory() as folder:
                    expected = output(
                        command, shell=True, cwd=folder, env=path_variable, stdin=subprocess.DEVNULL
                    )
            except subprocess.CalledProcessError:
                expected = ""
            if not expected or expected.startswith("--- |"):
                counts["lines that give no assembly"] += 1
                continue
            label = f"{path.relative_to(CORPUS)}, line {number}"
            counts["lines"] += 1
            try:
                counts += compared(partial(mirlab.trace, path, run_line=number, llvm=22), expected, label)
            except mirlab.MirlabError as error:
                counts["REFUSED"] += 1
                print(f"  {label}: {str(error)[:300]}")
    yield "LLVM's .ll tests", counts


if __name__ == "__main__":
    workloads = {each.__name__: each for each in (stb, cmake, rust, lit)}
    failed = False
    for name in sys.argv[1:] or workloads:
        for label, counts in workloads[name]():
            print(
                f"{label}: {', '.join(f'{count:,} {what}' for what, count in sorted(counts.items()))}",
                flush=True,
            )
            failed |= bool(counts["SILENT"] or counts["REFUSED"] or not counts["instructions"])
    sys.exit(failed)
