"""mirlab's speed and size, each beside a baseline from the same run. `make bench ARGS="cold log"` runs some."""

import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mirlab
from mirlab.toolchain.locate import find_llc
from tests.workloads import BUILD, PNG, ROOT, stb

missed = []


def show(what, value, target, unit, detail=""):
    print(
        f"{what:66} {value:7.2f}{unit:3} target {target:g}{unit:3} {'ok' if value <= target else 'MISSED':6} {detail}",
        flush=True,
    )
    if value > target:
        missed.append(what)


def cpu(who):
    usage = resource.getrusage(who)
    return usage.ru_utime + usage.ru_stime


def ticks():
    """The machine's busy and stolen time so far."""
    user, nice, system, _, _, _, _, stolen = map(int, Path("/proc/stat").read_text().split()[1:9])
    return user + nice + system, stolen


def plain_llc(path, repeats=3):
    """The median wall and CPU seconds of `llc -O2`."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter(), cpu(resource.RUSAGE_CHILDREN)
        subprocess.run([find_llc(22).path, "-O2", path, "-o", "/dev/null"], check=True)
        runs.append((time.perf_counter() - start[0], cpu(resource.RUSAGE_CHILDREN) - start[1]))
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def fresh(work, setup="pass"):
    """Run `work` in a new Python: its wall time, its own CPU and its children's, and its peak and starting MB."""
    script = f"""
import json, os, re, time
import mirlab
{setup}
def peak(): return int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
base, start, used = peak(), time.perf_counter(), os.times()
{work}
now = os.times()
own, children = sum(now[:2]) - sum(used[:2]), sum(now[2:4]) - sum(used[2:4])
print(json.dumps(dict(wall=time.perf_counter() - start, own=own, children=children, mb=peak(), base=base)))
"""
    return json.loads(
        subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, stderr=subprocess.DEVNULL)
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
    for what, setup in [("pandas already imported", "mirlab.tables"), ("importing pandas too", "pass")]:
        pairs = [(plain_llc(stb(), 1)[0], fresh(first_look(stb(), PNG), setup)["wall"]) for _ in range(7)]
        llc, ours = sorted(pairs, key=lambda pair: pair[1] / pair[0])[3]
        show(
            f"png's pass table, a diff and a CFG; {what}",
            ours / llc,
            1.5,
            "x",
            f"{ours:.2f} s, llc {llc:.2f} s",
        )


def everything():
    """llc runs before and after, so that a change of load during the long run meets both."""
    before = plain_llc(stb())[1]
    ours = fresh(f"mirlab.tables.passes(mirlab.trace({str(stb())!r}, llvm=22))")
    llc = statistics.mean([before, plain_llc(stb())[1]])
    total = ours["own"] + ours["children"]
    detail = (
        f"{ours['own']:.1f} s ours + {ours['children']:.1f} s llc's in {ours['wall']:.1f} s, llc {llc:.2f} s"
    )
    show("Every step of all 121 functions, CPU", total / llc, 25, "x", detail)
    show("Every step of all 121 functions, memory", ours["mb"], 600, "MB")


def log():
    path = BUILD / "stb.log"
    if not path.exists():
        with path.with_suffix(".partial").open("wb") as file:
            command = [find_llc(22).path, "-O2", "-print-after-all", stb(), "-o", "/dev/null"]
            subprocess.run(command, stderr=file, check=True)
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
        show("Key to painted diff or CFG, 95th percentile, report", slow, 100, "ms", detail)
    with tempfile.TemporaryDirectory() as folder, jupyterlab(Path(folder)) as server, chromium() as page:
        write_notebook(folder, "png.ipynb", f"import mirlab\nmirlab.trace({str(stb())!r}, llvm=22)[{PNG!r}]")
        run_notebook(page, server, "png.ipynb")
        showing(page.locator(".ml-explorer"), "diff")
        page.locator(".ml-explorer h3").click()
        slow, detail = key_latencies(page, steps)
        show("Key to painted diff or CFG, 95th percentile, JupyterLab", slow, 100, "ms", detail)


def tenfold_function():
    """png inlined ten times into one function."""
    path = BUILD / "png-tenfold.ll"
    text = re.sub(rf"(define [^\n]*@{PNG}\([^\n]*unnamed_addr)", r"\1 alwaysinline", stb().read_text())
    calls = "".join(f"  call fastcc i32 @{PNG}(ptr %p{n}, i32 %a, i32 %b)\n" for n in range(10))
    text += f"define void @big({''.join(f'ptr %p{n}, ' for n in range(10))}i32 %a, i32 %b) {{\n{calls}  ret void\n}}\n"
    command = [find_llc(22).path.parent / "opt", "-passes=always-inline", "-S", "-o", path]
    subprocess.run(command, input=text.encode(), check=True)
    return path


def tenfold_module():
    """Every function of stb.ll ten times, under new names."""
    path, text = BUILD / "stb-tenfold.ll", stb().read_text()
    bodies = "".join(re.findall(r"^define .*?^}\n", text, re.M | re.S))
    path.write_text(text + "".join(re.sub(r"(?m)^(define [^@]*@)", rf"\1copy{n}_", bodies) for n in range(9)))
    return path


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


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (cold, everything, log, keys, scale)}
    for name in sys.argv[1:] or benchmarks:
        before = ticks()
        benchmarks[name]()
        busy, stolen = (b - a for a, b in zip(before, ticks(), strict=True))
        if stolen > busy / 20:
            print(
                f"  The hypervisor withheld {stolen / (busy + stolen):.0%} of the CPU time that this asked for."
            )
    sys.exit(bool(missed))
