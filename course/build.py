"""Write the students' notebooks, and an nbgrader course with the solutions."""

from __future__ import annotations

import base64
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from course.source import LABS, Cell, read

ROOT = Path(__file__).parent.parent
Json = dict[str, Any]

_SOLUTION = re.compile(r"\n( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.S)
PRELUDE = "from mirlab.exercises import check, read_as, spelled, trying\n"
_STUB = "# YOUR CODE HERE"
_SETTINGS = Path(__file__).with_name("nbgrader_settings.py")


def _without_solution(source: str) -> str:
    """A function's body gives way to the stub. A plain answer has its `name = ...` already."""
    return _SOLUTION.sub(lambda region: f"\n{region[1]}{_STUB}" if region[1] else "", source)


def _sealed(heading: str, source: str) -> str:
    """A folded cell opens at a click, and must then give nothing away."""
    sealed = base64.b64encode((PRELUDE + source).encode()).decode()
    return (
        f"# {heading} It is sealed, so as not to spoil anything.\n"
        f'from mirlab.exercises import unseal\n\nsealed = """\n{sealed}\n"""\nexec(unseal(sealed))'
    )


def _check(cell: Cell, solved: bool) -> str:
    """A check never raises, so a hidden test does that for nbgrader."""
    hidden = f"\n\n\n### BEGIN HIDDEN TESTS\nassert {cell.exercise}, {cell.exercise}\n### END HIDDEN TESTS"
    return (
        _sealed(f"Run this cell to check {cell.exercise.replace('_', ' ')}.", cell.source) + hidden * solved
    )


def _code(name: str, source: str, role: str) -> Json:
    marks = {"grade": role == "check", "grade_id": name, "locked": role != "answer"}
    marks |= {"schema_version": 3, "solution": role == "answer", "task": False}
    metadata: Json = {} if role == "free" else {"nbgrader": marks}
    if role == "check":
        marks["points"] = 1
    if role in ("check", "support"):
        metadata["jupyter"] = {"source_hidden": True}
    cell: Json = {
        "cell_type": "code",
        "execution_count": None,
        "id": name,
        "metadata": metadata,
        "outputs": [],
    }
    return cell | {"source": source.splitlines(keepends=True)}


def _cells(cells: list[Cell], solved: bool) -> Iterator[Json]:
    for index, cell in enumerate(cells):
        name = f"{cell.role}-{index}"
        if cell.role == "text":
            yield {
                "cell_type": "markdown",
                "id": name,
                "metadata": {},
                "source": cell.source.splitlines(True),
            }
        elif cell.role == "check":
            yield _code(cell.exercise, _check(cell, solved), cell.role)
        elif cell.role == "support":
            yield _code(name, _sealed(cell.source.partition("\n")[0].lstrip("# "), cell.source), cell.role)
        else:
            yield _code(name, cell.source if solved else _without_solution(cell.source), cell.role)


def notebook(cells: list[Cell], *, solved: bool) -> str:
    """The text of an .ipynb file with no outputs. Other answers, wrong or right, are for the tests alone."""
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    document = {
        "cells": list(
            _cells([cell for cell in cells if cell.role not in ("wrong", "right", "equivalent")], solved)
        ),
        "metadata": {"kernelspec": kernel, "language_info": {"name": "python"}},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return json.dumps(document, indent=1, ensure_ascii=False, sort_keys=True) + "\n"


def write_course(folder: Path) -> None:
    """One assignment for each lab. An instructor's own nbgrader_config.py is kept."""
    for lab in LABS:
        assignment = folder / "source" / lab.stem
        assignment.mkdir(parents=True, exist_ok=True)
        (assignment / f"{lab.stem}.ipynb").write_text(notebook(read(lab), solved=True), encoding="utf-8")
    shutil.copy(_SETTINGS, folder)
    if not (config := folder / "nbgrader_config.py").exists():
        config.write_text(f'load_subconfig("{_SETTINGS.name}")  # noqa: F821\n')


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), default=ROOT / "build" / "course")
def main(folder: Path) -> None:
    """Rewrite the labs in notebooks/, and put their solutions in FOLDER (default: build/course)."""
    for lab in LABS:
        path = ROOT / "notebooks" / f"{lab.stem}.ipynb"
        path.write_text(notebook(read(lab), solved=False), encoding="utf-8")
    write_course(folder)
    click.echo(f"Wrote {len(LABS)} labs to {ROOT / 'notebooks'}, and their solutions to {folder / 'source'}")


if __name__ == "__main__":
    main()
