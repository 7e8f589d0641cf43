"""mirlab's speed and size, each beside a baseline from the same run. `make bench ARGS="cold log"` runs some."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import mirlab
from benchmarks.large import tenfold_function, tenfold_module, written
from benchmarks.measuring import TABLES, fresh, llc_command, main, show, timed
from benchmarks.reviewing import review, review_c
from benchmarks.whole_module import everything, python_pass, saved, second_table, tiny_passes
from mirlab.runtime.parallel import cores
from tests.workloads import (
    BUILD,
    CASES,
    PNG,
    clang,
    failing_kernels,
    spill_storm,
    stb,
    tiny_functions,
)


def first_look(path, function):
    return f"""
history = mirlab.trace({str(path)!r}, llvm=22)[{function!r}]
mirlab.tables.passes(history)
step = history["machine-cse"]
str(step.diff), mirlab.cfg(step).svg
"""


def cold():
    """Each run is paired with an llc run just before it, so that both meet the same load."""
    for what, setup, target in [
        ("pandas already imported", TABLES, 0.9),
        ("importing pandas too", "pass", 1.5),
    ]:
        pairs = [
            (timed(llc_command(stb()), 1)[0], fresh(first_look(stb(), PNG), setup)["wall"]) for _ in range(7)
        ]
        llc, ours = sorted(pairs, key=lambda pair: pair[1] / pair[0])[3]
        show(
            f"png's pass table, a diff and a CFG; {what}",
            ours / llc,
            target,
            "x",
            f"{ours:.2f} s, llc {llc:.2f} s",
        )


def reasons():
    setup = f"history = mirlab.trace({str(stb())!r}, llvm=22)[{PNG!r}]"
    for name in ("machine-cse", "shrink-wrap"):
        pairs = [
            (timed(llc_command(stb()), 1), fresh(f"assert history[{name!r}].debug", setup)) for _ in range(5)
        ]
        (wall, cpu), ours = sorted(pairs, key=lambda pair: pair[1]["cpu"] / pair[0][1])[2]
        detail = f"{ours['cpu']:.2f} s, llc {cpu:.2f} s; wall time {ours['wall'] / wall:.2f}x"
        show(f"The reasons of {name} for png, CPU", ours["cpu"] / cpu, 1, "x", detail)


def decisions():
    setup = f"{TABLES}; history = mirlab.trace({str(stb())!r}, llvm=22)[{PNG!r}]"
    pairs = [
        (timed(llc_command(stb()), 1), fresh("mirlab.tables.decisions(history)", setup)) for _ in range(3)
    ]
    (wall, cpu), ours = sorted(pairs, key=lambda pair: pair[1]["cpu"] / pair[0][1])[1]
    detail = f"{ours['wall']:.2f} s, llc {wall:.2f} s; CPU {ours['cpu'] / cpu:.2f}x"
    show("The decisions of all png's passes, wall time", ours["wall"] / wall, 3, "x", detail)


def dags():
    work = f"mirlab.draw_dag(mirlab.trace({str(stb())!r}, llvm=22)[{PNG!r}].dags[0]).svg"
    pairs = [(timed(llc_command(stb()), 1), fresh(work)) for _ in range(7)]
    (wall, _), ours = sorted(pairs, key=lambda pair: pair[1]["wall"] / pair[0][0])[3]
    cpu = statistics.median(each["cpu"] / llc for (_, llc), each in pairs)
    detail = f"{ours['wall']:.2f} s, llc {wall:.2f} s; CPU {cpu:.2f}x"
    show("From trace to the picture of png's first DAG, wall time", ours["wall"] / wall, 2, "x", detail)


def dag_growth():
    """LLVM's own time is left out. Each small run is paired with a large one."""
    setup = f"{TABLES}; history = mirlab.trace({{!r}}, target='x86_64', llvm=22)['f']; history[0].debug"
    work = "[dag.diff for dag in history.dags], mirlab.tables.combines(history), mirlab.draw_dag(history.dags[-1]).dot"
    paths = [written(f"storm-{n}.ll", spill_storm(n)) for n in (400, 4000)]
    pairs = [[fresh(work, setup.format(str(path)))["own"] for path in paths] for _ in range(3)]
    small, large = sorted(pairs, key=lambda pair: pair[1] / pair[0])[1]
    detail = f"{large:.2f} s, from {small:.2f} s"
    show("DAGs, diffs and combines of ten times the nodes, our CPU", large / small, 13, "x", detail)


def nested_loops():
    """Once as a single deep nest, and once as many nests of two."""
    loop = "for (int i = 0; i < n; i++) { *p = i; "
    shapes = {"one nest": lambda n: loop * n + "}" * n, "nests of two": lambda n: (loop * 2 + "}}") * n}
    setup = f"{TABLES}; history = mirlab.trace({{!r}}, target='x86_64', opt=1, llvm=22)['f']"
    for name, body in shapes.items():
        codes = {n: f"void f(volatile int *p, int n) {{ {body(n)} }}" for n in (20, 200)}
        paths = [written(f"loops-{n}.c", code) for n, code in codes.items()]
        work = "mirlab.tables.loops(history)"
        pairs = [[fresh(work, setup.format(str(path)))["own"] for path in paths] for _ in range(3)]
        small, large = sorted(pairs, key=lambda pair: pair[1] / pair[0])[1]
        detail = f"{large:.2f} s, from {small:.2f} s"
        show(f"tables.loops of ten times the loops in {name}, our CPU", large / small, 13, "x", detail)


def log():
    path = BUILD / "stb.log"
    if not path.exists():
        with path.with_suffix(".partial").open("wb") as file:
            command = llc_command(stb(), "-print-after-all")
            subprocess.run(command, stdout=subprocess.DEVNULL, stderr=file, check=True)
        path.with_suffix(".partial").rename(path)
    loop = min(fresh(f"for line in open({str(path)!r}): pass")["wall"] for _ in range(3))
    runs = [fresh(f"str(mirlab.read_log({str(path)!r})[{PNG!r}]['machine-cse'].diff)") for _ in range(3)]
    ours = min(run["wall"] for run in runs)
    show(
        f"One step from a {path.stat().st_size / 1e6:.0f} MB log",
        ours / loop,
        3,
        "x",
        f"{ours:.2f} s, loop {loop:.2f} s",
    )
    show("One step from that log, memory", runs[0]["mb"], 300, "MB")


# From the key's event to the frame after the one in which the explorer says it has drawn the new step.
TIME_KEYS = """() => {
  const root = document.querySelector(".ml-explorer");
  window.latencies = [];
  let pressed = 0;
  addEventListener("keydown", event => { pressed = event.timeStamp; }, true);
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => latencies.push(performance.now() - pressed))))
    .observe(root, {attributeFilter: ["data-showing"]});
}"""


def key_latencies(page, steps):
    page.evaluate(TIME_KEYS)
    times = []
    for pane_key in "12":
        page.keyboard.press(pane_key)
        page.wait_for_timeout(1000)
        for key in "j" * steps + "k" * steps:
            page.evaluate("latencies.length = 0")
            page.keyboard.press(key)
            page.wait_for_function("latencies.length")
            times.append(page.evaluate("latencies[0]"))
            page.wait_for_timeout(150)
    return statistics.quantiles(times, n=20)[
        -1
    ], f"median {statistics.median(times):.0f} ms of {len(times)} presses"


def keys():
    from tests.browser import chromium, jupyterlab, run_notebook, showing, write_notebook

    history = mirlab.trace(stb(), llvm=22)[PNG]
    steps = sum(step.changed for step in history) - 1
    path = mirlab.report(history, BUILD / "png.html")
    show("png's report", path.stat().st_size / 1e6, 3, "MB")
    with chromium() as page:
        page.goto(path.as_uri())
        showing(page.locator(".ml-explorer"), "diff")
        slow, detail = key_latencies(page, steps)
        show("Key to painted diff or CFG, 95th percentile, report", slow, 50, "ms", detail)
    with tempfile.TemporaryDirectory() as folder, jupyterlab(Path(folder)) as server, chromium() as page:
        write_notebook(folder, "png.ipynb", f"import mirlab\nmirlab.trace({str(stb())!r}, llvm=22)[{PNG!r}]")
        run_notebook(page, server, "png.ipynb")
        showing(page.locator(".ml-explorer"), "diff")
        page.locator(".ml-explorer h3").click()
        slow, detail = key_latencies(page, steps)
        show("Key to painted diff or CFG, 95th percentile, JupyterLab", slow, 50, "ms", detail)


def scale():
    base = fresh(first_look(stb(), PNG), "mirlab.tables")
    for what, path, function in [("function", tenfold_function(), "big"), ("module", tenfold_module(), PNG)]:
        big = fresh(first_look(path, function), "mirlab.tables")
        show(
            f"Ten times the {what}, our CPU",
            big["own"] / base["own"],
            15,
            "x",
            f"{big['own']:.1f} s, from {base['own']:.1f} s",
        )
        grown = big["mb"] - big["base"], base["mb"] - base["base"]
        show(
            f"Ten times the {what}, our memory",
            grown[0] / grown[1],
            15,
            "x",
            "{:.0f} MB, from {:.0f} MB".format(*grown),
        )


def huge():
    """From the start of the cell to the first step on screen. llc prints the same dumps, from the same module."""
    from tests.browser import chromium, jupyterlab, run_notebook, showing, write_notebook

    path = tenfold_function()
    dumping = llc_command(path, "-print-changed", "-print-mi-addrs", "-filter-print-funcs=big")
    with tempfile.TemporaryDirectory() as folder, jupyterlab(Path(folder)) as server, chromium() as page:
        llc, began = timed(dumping, 1)[0], Path(folder, "began")
        run = f"mirlab.trace({str(path)!r}, llvm=22)"
        cell = f"import mirlab\nopen({str(began)!r}, 'w').close()\nmirlab.explore({run}, function='big')"
        write_notebook(folder, "big.ipynb", cell)
        run_notebook(page, server, "big.ipynb")
        showing(page.locator(".ml-explorer"), "diff")
        ours = time.time() - began.stat().st_mtime
        page.evaluate("addEventListener('pointerdown', () => { window.clicked = Date.now() / 1000 }, true)")
        page.locator(".ml-stage .tv:has(+ .tc)").first.click()
        page.wait_for_function("document.querySelector('.ml-value-path')?.textContent.includes('→ $')")
        following = time.time() - page.evaluate("clicked")
    show(
        "png inlined ten times, to the explorer's first view",
        ours / llc,
        2,
        "x",
        f"{ours:.1f} s, llc {llc:.1f} s",
    )
    show(
        "Following a vreg there to its register, against that", following / ours, 1, "x", f"{following:.1f} s"
    )


def storm():
    for kind, count in [("stores", 400), ("calls", 100)]:
        for work in ("tables.spills(history)", f"report(history, {str(BUILD / 'storm.html')!r})"):
            paths = [written(f"storm-{n}.ll", spill_storm(n, kind)) for n in (count, 10 * count)]
            setup = (
                "history = mirlab.trace({!r}, target='x86_64', llvm=22)['f']; mirlab.tables.passes(history)"
            )
            small, large = (fresh(f"mirlab.{work}", setup.format(str(path))) for path in paths)
            what = f"{work.partition('(')[0]} at {10 * count:,} live values ({kind}), against {count}"
            show(
                f"{what}, our CPU",
                large["own"] / small["own"],
                13,
                "x",
                f"{large['own']:.2f} s, from {small['own']:.2f} s",
            )
            show("The same, memory", large["mb"], 500, "MB")


def tiny():
    source = written("tiny.c", tiny_functions(200))
    subprocess.run([clang(), "-O2", "-S", "-emit-llvm", source, "-o", BUILD / "tiny.ll"], check=True)
    for path, plain in [
        (source, [clang(), "-O2", "-S", source, "-o", "-"]),
        (BUILD / "tiny.ll", llc_command(BUILD / "tiny.ll")),
    ]:
        ours = fresh(
            f"mirlab.report(mirlab.trace({str(path)!r}, llvm=22), {str(BUILD / 'tiny.html')!r})", TABLES
        )
        wall, cpu = timed(plain, 7)
        detail = f"{ours['wall']:.1f} s, plain {wall:.2f} s; CPU {ours['cpu'] / cpu:.0f}x"
        show(
            f"The report of 200 tiny functions from {path.suffix}, wall time",
            ours["wall"] / wall,
            100,
            "x",
            detail,
        )


def failing():
    paths = [written(f"failing-{n}.ll", failing_kernels(n)) for n in (40, 400)]
    small, large = (
        fresh(f"mirlab.tables.passes(mirlab.trace({str(path)!r}, llvm=22))", TABLES)["cpu"] for path in paths
    )
    show(
        "400 AMDGPU kernels of which half fail, against 40, CPU",
        large / small,
        13,
        "x",
        f"{large:.1f} s, from {small:.1f} s",
    )


def options():
    """A binary search, whose IR has about 20 lines, from that IR and from its C."""
    source = CASES / "rows" / "cmov-cycles.c"
    front_end = [clang(), "--target=x86_64", "-O2", "-S", source, "-o", "-"]
    with tempfile.TemporaryDirectory() as folder:
        ir = Path(folder, "seek.ll")
        ir.write_bytes(subprocess.check_output([*front_end, "-emit-llvm"]))
        for language, path, plain in [("IR", ir, llc_command(ir)), ("C", source, front_end)]:
            setup = f"{TABLES}; history = mirlab.trace({str(path)!r}, target='x86_64', llvm=22)['seek']"
            wall, cpu = timed(plain, 21)
            ours = fresh("assert len(mirlab.tables.options(history))", setup)
            detail = f"{ours['wall']:.1f} s on {cores()} cores; CPU {ours['cpu'] / cpu:.0f}x"
            show(f"options of a 20-line function, from {language}", ours["wall"] / wall, 200, "x", detail)


if __name__ == "__main__":
    main(
        cold, reasons, decisions, dags, dag_growth, nested_loops, everything, second_table, tiny_passes, saved,
        python_pass, log, keys, scale, huge, storm, tiny, failing, options, review, review_c,
    )  # fmt: skip
