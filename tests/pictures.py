"""Regenerates docs/pictures from a real JupyterLab: `make pictures`."""

import re
import tempfile
from pathlib import Path

import mirlab
from mirlab import plots
from tests.browser import chromium, jupyterlab, run_notebook, showing
from tests.workloads import CASES, PNG, ROOT, stb

PICTURES = ROOT / "docs" / "pictures"


def go_to(explorer, name):
    explorer.get_by_role("button", name=re.compile(f"^{name}")).first.click()


def tour(dark):
    with (
        tempfile.TemporaryDirectory() as folder,
        jupyterlab(Path(folder), dark=dark) as server,
        chromium() as page,
    ):
        run_notebook(page, server, "00-tour.ipynb")
        explorer = page.locator(".ml-explorer").first
        showing(explorer, "diff")
        explorer.scroll_into_view_if_needed()
        go_to(explorer, "register-coalescer")
        if dark:
            page.keyboard.press("2")
            showing(explorer, "cfg")
        else:
            explorer.locator(".ml-modified .to").nth(3).click()
        explorer.evaluate("node => node.scrollIntoView({block: 'center'})")
        page.mouse.move(0, 0)
        page.wait_for_timeout(500)
        page.screenshot(path=PICTURES / ("cfg-dark.png" if dark else "explorer.png"))


def large_function():
    with tempfile.TemporaryDirectory() as folder, chromium() as page:
        page.goto(mirlab.report(mirlab.trace(stb())[PNG], Path(folder, "png.html")).as_uri())
        explorer = page.locator(".ml-explorer")
        showing(explorer, "diff")
        go_to(explorer, "machine-sink")
        page.keyboard.press("2")
        showing(explorer, "cfg")
        page.screenshot(path=PICTURES / "cfg-large.png")
        go_to(explorer, "greedy")
        page.keyboard.press("4")
        showing(explorer, "registers")
        page.screenshot(path=PICTURES / "registers.png")
        page.keyboard.press("3")
        go_to(explorer, "cse")
        page.get_by_placeholder("Filter rows").fill("kept")
        explorer.locator("td", has_text="kept").first.wait_for()
        page.screenshot(path=PICTURES / "tables.png")


def why():
    history = mirlab.trace(CASES / "why" / "pair-why.c", target="aarch64")["fill"]
    with tempfile.TemporaryDirectory() as folder, chromium() as page:
        page.goto(
            mirlab.report(history, Path(folder, "fill.html")).as_uri() + "#pass=aarch64-ldst-opt&pane=why"
        )
        showing(page.locator(".ml-explorer"), "why")
        page.get_by_text("LLVM's lines").last.click()
        page.locator("details[open] > div").wait_for()
        page.screenshot(path=PICTURES / "why.png")


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    plots.pipeline(mirlab.trace(CASES / "sample.c", target="s390x", cpu="z13")["sum"]).savefig(
        PICTURES / "pipeline.png"
    )
    plots.copy_matrix("s390x", cpu="z13").savefig(PICTURES / "copy-matrix.png")
    scale = mirlab.trace(CASES / "scheduling" / "order.c", target="aarch64")["scale"]
    plots.dependences(scale).save(PICTURES / "dependences.png")
    plots.frame(mirlab.trace(CASES / "loops.c", target="x86_64")["busy"]).savefig(PICTURES / "frame.png")
    tour(dark=False)
    tour(dark=True)
    large_function()
    why()
