"""Runs the manual's examples and writes what they show into it: `python -m tests.manual [PAGE ...]`.

A page's `python` blocks run in order, in a copy of tests/cases. An `output` block right after one holds what a
notebook would show as text: what the example prints, and then the value of its last expression.
"""

import ast
import contextlib
import io
import os
import re
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd

from tests.workloads import CASES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EXAMPLE = re.compile(r"^```python\n(?P<code>.*?)^```\n(?:\n```output\n(?P<output>.*?)^```\n)?", re.M | re.S)
FRAMES = ("display.width", 120, "display.max_columns", None, "display.max_colwidth", None)


def shown(code, names):
    statements = ast.parse(code).body
    last = statements.pop() if isinstance(statements[-1], ast.Expr) else None
    printed = io.StringIO()
    with (
        contextlib.redirect_stdout(printed),
        pd.option_context(*FRAMES),
        warnings.catch_warnings(record=True) as warned,
    ):
        warnings.simplefilter("default")
        exec(compile(ast.Module(statements, []), "<example>", "exec"), names)
        value = last and eval(compile(ast.Expression(last.value), "<example>", "eval"), names)
        if value is not None:
            print(repr(value))
    said = [f"MirlabWarning: {w.message}" for w in warned if w.category.__name__ == "MirlabWarning"]
    text = "\n".join([*said, printed.getvalue()]).replace(f"{Path.cwd()}/", "")
    return "".join(f"{line.rstrip()}\n" for line in text.strip("\n").split("\n"))


def with_outputs(page):
    """The page's text, with each `output` block as its example fills it today."""
    names = {"__name__": "__main__"}

    def filled(example):
        output = shown(example["code"], names)
        if example["output"] is None:
            return example[0]
        return f"```python\n{example['code']}```\n\n```output\n{output}```\n"

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(CASES, folder, dirs_exist_ok=True)
        return EXAMPLE.sub(filled, page.read_text())


def comparable(text):
    """Without what differs between two machines that have the same major version of LLVM."""
    return re.sub(r"\b(\d\d)\.\d\.\d+\b", r"\1", re.sub(r"0x[0-9a-f]{9,12}\b", "0x", text))


if __name__ == "__main__":
    os.environ["MIRLAB_LLVM"] = "22"
    for page in [Path(each).absolute() for each in sys.argv[1:]] or PAGES:
        page.write_text(with_outputs(page))
