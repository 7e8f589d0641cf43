"""Runs the tour in a browser, with the mirlab of FOLDER/env, and prints where its kernel found the package."""

import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.browser import chromium, in_python, jupyterlab, run_notebook

folder = Path(sys.argv[1])
with jupyterlab(folder, programs=folder / "env" / "bin") as server, chromium() as page:
    run_notebook(page, server, "00-tour.ipynb")
    expect(page.locator(".ml-ir")).to_have_count(2)
    print(in_python(page, "print(mirlab.__file__)"))
