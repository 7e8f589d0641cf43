"""History.dags and tables.combines, held against LLVM's text: `python -m benchmarks.dags [--every N] [WORKLOAD ...]`."""

import re
import sys
from collections import Counter
from functools import cache, partial
from unittest import mock

import click

import mirlab
from tests.dag_oracles import against_line_numbers, check
from tests.workloads import BUILD, CASES, INVENTORY, clang, output_of, words_command

TARGETS = {
    "x86_64": {"target": "x86_64-linux-gnu"},
    "aarch64": {"target": "aarch64-linux-gnu"},
    "s390x": {"target": "s390x-linux-gnu", "cpu": "z13"},
    "riscv64": {"target": "riscv64-linux-gnu"},
    "amdgpu": {"target": "amdgcn-amd-amdhsa", "cpu": "gfx942"},
    "global-isel": {"target": "aarch64-linux-gnu", "global_isel": True},
    "fast-isel": {"target": "x86_64-linux-gnu", "opt": 0},
}


def ir_from(source, llvm, target, cpu, opt, *flags):
    """As IR, since line tables make LLVM's debug text many times slower to print."""
    flags = [f"--target={target}", f"-O{opt}", "-nostdlibinc", "-nogpulib", *flags]
    if cpu:
        flags.append(f"-mcpu={cpu}" if target.startswith("amdgcn") else f"-march={cpu}")
    return output_of([clang(llvm), *flags, "-S", "-emit-llvm", "-o", "-", source]).stdout


def stb_image(*machine):
    flags = ["-isystem", CASES / "libc", "-I", BUILD / "include"]
    flags += ["-DSTBI_NO_STDIO", "-DSTBI_NO_SIMD", "-DSTBI_NO_THREAD_LOCALS"]
    return ir_from(CASES / "workloads" / "stb.c", *machine, *flags)


def retargeted(ir, target):
    """x86-64's IR, in a form that LLVM 20 reads and any target compiles. Only that has the standard libraries."""
    if target.startswith("amdgcn"):
        ir = output_of([clang().with_name("opt"), "-S", "-passes=lower-invoke,simplifycfg"], ir).stdout
        cast = r'%"5.\2" = alloca \3, addrspace(5)\n%\1\2\1 = addrspacecast ptr addrspace(5) %"5.\2" to ptr'
        ir = re.sub(r'%("?)(.+?)\1 = alloca (.*)', cast, ir).replace(" thread_local ", " ")
    ir = re.sub(r"^(target |attributes #|.*@llvm\.lifetime\.).*", "", ir, flags=re.M)
    return re.sub(r" #\d+| captures\(.*?\)| dead_on_return", "", ir).replace("x86_fp80", "fp128")


@cache
def cxx_ir():
    flags = ["--driver-mode=g++", "-std=c++17", "-O2", "-DNDEBUG", "-isystem", BUILD / "include"]
    flags.append('-DREPORT_TITLE="Stock"')
    return output_of([clang(), *flags, "-S", "-emit-llvm", "-o", "-", INVENTORY]).stdout


@cache
def rust_ir():
    return output_of([*words_command(), "--emit=llvm-ir", "-o", "-"]).stdout


SOURCES = {
    "stb": stb_image,
    "c++": lambda _llvm, target, *_: retargeted(cxx_ir(), target),
    "rust": lambda _llvm, target, *_: retargeted(rust_ir(), target),
    "varied": partial(ir_from, CASES / "dags" / "varied.cpp"),
    "varied-g": lambda *machine: ir_from(CASES / "dags" / "varied.cpp", *machine, "-g"),
    "names": lambda _llvm, target, *_: retargeted((CASES / "dags" / "names.ll").read_text(), target),
    "loops": partial(ir_from, CASES / "loops.c"),
}
SAMPLED = ("stb", "c++", "rust")
WORKLOADS = {
    f"{source}-{target}-{llvm}": (source, llvm, options)
    for source in SOURCES
    for target, options in TARGETS.items()
    for llvm in (22, 20)
}


def traced(name, every):
    """Each workload's sample starts at another function, so that ten in a row cover them all with `--every 10`."""
    source, llvm, options = WORKLOADS[name]
    options = {"cpu": None, "opt": 2} | options
    ir = SOURCES[source](llvm, options["target"], options["cpu"], options["opt"])
    if source in SAMPLED and every > 1:
        names = re.findall(r'^define .*?@"?([^"(]+)"?\(', ir, re.M)
        names = names[list(WORKLOADS).index(name) % min(every, len(names)) :: every]
        extract = [clang(llvm).with_name("llvm-extract"), "-S", *(f"--func={name}" for name in names)]
        ir = output_of(extract, ir).stdout
    return mirlab.trace(code=ir, llvm=llvm, llc_args=["-stop-after=finalize-isel"], **options)


# Otherwise only a large function's -debug compile ends with the selector, and the rest takes most of the time.
@mock.patch("mirlab.capture.queries.debug._LARGE_INPUT", 0)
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


@click.command()
@click.option("--every", default=1, help="Check only every Nth function of stb_image, C++ and Rust.")
@click.option("--trail", is_flag=True, help="Also compare tables.trail with tables.selection.")
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
def main(every, trail, names):
    met = [report(name, traced(name, every), trail) for name in names or WORKLOADS]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
