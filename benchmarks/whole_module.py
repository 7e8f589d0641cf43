"""Tables of every function of a module. `benchmarks.speed` runs these."""

import json
import shlex
import statistics
import subprocess

import mirlab
from benchmarks.large import written
from benchmarks.measuring import TABLES, fresh, llc_command, show, timed
from mirlab.runtime.parallel import cores
from tests.workloads import BUILD, clang, inventory_build, stb, tiny_functions

PASSES = "mirlab.tables.passes(run)"


def inventory_ir():
    """What the C++ workload's build gives its backend."""
    [entry] = json.loads((inventory_build() / "compile_commands.json").read_text())
    subprocess.run(
        [
            *shlex.split(entry["command"]),
            "-emit-llvm",
            "-Wno-unused-command-line-argument",
            "-S",
            "-o",
            BUILD / "inventory.ll",
        ],
        check=True,
    )
    return BUILD / "inventory.ll"


def modules():
    return [("stb", stb()), ("C++", inventory_ir())]


def tracing(path, more=""):
    return f"run = mirlab.trace({str(path)!r}, llvm=22, {more})"


def beside_llc(path):
    """llc runs before and after, so that a change of load during the long run meets both."""
    before = timed(llc_command(path), 5)
    ours = fresh(f"{tracing(path)}; {PASSES}", TABLES)
    wall, cpu = map(statistics.mean, zip(before, timed(llc_command(path), 5), strict=True))
    return ours, wall, cpu


def everything():
    for what, path in modules():
        ours, wall, cpu = beside_llc(path)
        detail = f"{ours['cpu']:.1f} s, llc {cpu:.2f} s"
        show(f"Every pass of every function of {what}, CPU", ours["cpu"] / cpu, 14, "x", detail)
        show(f"The same, wall time on {cores()} cores", ours["wall"] / wall, 7, "x", f"{ours['wall']:.1f} s")
        show("The same, the caller's share of the CPU time", 100 * ours["own"] / ours["cpu"], 20, "%")
        show(
            "The same, the caller's memory", ours["mb"], 600, "MB", f"the workers hold {ours['held']:.0f} MB"
        )


def second_table():
    for what, path in modules():
        first = fresh(f"{tracing(path)}; {PASSES}", TABLES)
        second = fresh("mirlab.tables.class_changes(run)", f"{tracing(path)}; {PASSES}")
        detail = (
            f"{second['wall']:.2f} s, from {first['wall']:.1f} s; CPU {second['cpu'] / first['cpu']:.2f}x"
        )
        share = second["wall"] / first["wall"]
        show(f"class_changes of {what} after its pass table, wall time", share, 0.15, "x", detail)


def tiny_passes():
    source, path = written("tiny-300.c", tiny_functions(300)), BUILD / "tiny-300.ll"
    subprocess.run([clang(), "-O2", "-S", "-emit-llvm", source, "-o", path], check=True)
    ours, wall, cpu = beside_llc(path)
    detail = f"{ours['wall']:.1f} s, llc {wall:.2f} s; CPU {ours['cpu'] / cpu:.0f}x"
    show("Every pass of 300 tiny functions, wall time", ours["wall"] / wall, 15, "x", detail)


def show_use_of_cores(what, ours):
    """The caller has one core at most, so its share of the work bounds how many cores can help."""
    detail = f"{ours['wall']:.1f} s, with {ours['cpu'] / ours['wall']:.2f} of {cores()} cores busy"
    show(f"{what}, the caller's share of the CPU time", 100 * ours["own"] / ours["cpu"], 20, "%", detail)


def saved():
    for what, path in modules():
        mirlab.trace(path, llvm=22).save(log := BUILD / "saved.log")
        ours = fresh(PASSES, f"{TABLES}; run = mirlab.read_log({str(log)!r})")
        show_use_of_cores(f"Every pass in the saved log of {what}", ours)


def python_pass():
    """The pass changes every function, so that llc has to stop and resume for each."""
    setup = f"""{TABLES}
def add_nop(function):
    next(i for i in function.instructions if not i.is_phi).insert_before("NOOP")
"""
    traced = tracing(stb(), "insert_after={'machine-cse': add_nop}")
    ours = fresh(f"{traced}; {PASSES}", setup)
    show_use_of_cores("Every pass of stb with a Python pass", ours)
