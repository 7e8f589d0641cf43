"""The recipes in docs/internals/contributing.md, followed to the letter in a copy of the package."""

import os
import re
import shutil
import subprocess
import sys

from playwright.sync_api import expect

from tests.browser import chromium, showing
from tests.workloads import ROOT

USE = """
import mirlab
history = mirlab.trace(code="void g(void); int f(void (*p)(void)) { g(); p(); return 1; }", target="x86_64")["f"]
assert list(mirlab.tables.calls(history).kind) == ["named", "indirect"]
mirlab.explore(history).pane = "opcodes"
mirlab.report(history, "report.html")
"""


def follow(recipes, folder):
    """Each block of code is a new file, or a diff of the file that was named last before it."""
    for prose, language, code in re.findall(r"(.*?)^```(\w+)\n(.*?)^```", recipes, re.M | re.S):
        path = folder / re.findall(r"`(mirlab/[\w/.]+)`", prose)[-1]
        if language != "diff":
            assert not path.exists()
            path.write_text(code)
            continue
        for hunk in code.split("@@\n"):
            lines, text = hunk.splitlines(keepends=True), path.read_text()
            context = "".join(line[1:] for line in lines if line[0] == " ")
            assert text.count(context) == 1
            path.write_text(text.replace(context, "".join(line[1:] for line in lines)))


def test_a_table_and_a_pane_are_added_as_written(tmp_path):
    shutil.copytree(ROOT / "mirlab", tmp_path / "mirlab")
    (tmp_path / "targets").symlink_to(ROOT / "targets")
    sections = (ROOT / "docs/internals/contributing.md").read_text().split("\n## ")
    follow("".join(each for each in sections if each.startswith(("Add a table", "Add a pane"))), tmp_path)
    subprocess.run(
        [sys.executable, "-c", USE], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."}, check=True
    )
    with chromium() as page:
        page.goto((tmp_path / "report.html").as_uri())
        explorer = page.locator(".ml-explorer")
        showing(explorer, "diff")
        page.keyboard.press("7")
        page.reload()
        showing(explorer, "opcodes")
        expect(explorer.locator(".ml-stage")).to_contain_text("CALL64pcrel32")
        page.keyboard.press("3")
        page.get_by_role("button", name="calls", exact=True).click()
        expect(explorer.locator("table")).to_contain_text("indirect")
