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

from course.source import FOR_TESTS, LABS, Cell, read

ROOT = Path(__file__).parent.parent
Json = dict[str, Any]

_SOLUTION = re.compile(r"\n( *)### BEGIN SOLUTION\n.*?### END SOLUTION", re.S)
PRELUDE = "from mirlab.exercises import check, read_as, spelled, trying\n"
_STUB = "# YOUR CODE HERE"
_LIMITS = Cell(
    "given",
    "from mirlab.exercises import limit_cells\n\n"
    "limit_cells()  # Stops any cell below that loops for ever. limit_cells(False) lifts the limits.",
)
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


def _named(cells: list[Cell]) -> Iterator[tuple[str, Cell]]:
    """An answer and its check are named for their exercise, so that adding other cells renames neither."""
    checks = iter([cell for cell in cells if cell.role == "check"])
    for index, cell in enumerate(cells):
        if cell.role == "answer":
            yield next(checks).exercise.replace("exercise", "answer"), cell
        else:
            yield cell.exercise if cell.role == "check" else f"{cell.role}-{index}", cell


def _cell(name: str, cell: Cell, solved: bool) -> Json:
    if cell.role == "text":
        return {"cell_type": "markdown", "id": name, "metadata": {}, "source": cell.source.splitlines(True)}
    if cell.role == "check":
        return _code(name, _check(cell, solved), cell.role)
    if cell.role == "support":
        return _code(name, _sealed(cell.source.partition("\n")[0].lstrip("# "), cell.source), cell.role)
    return _code(name, cell.source if solved else _without_solution(cell.source), cell.role)


def notebook(cells: list[Cell], *, solved: bool) -> str:
    """The text of an .ipynb file with no outputs."""
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    title, *rest = [cell for cell in cells if cell.role not in FOR_TESTS]
    document = {
        "cells": [_cell(name, cell, solved) for name, cell in _named([title, _LIMITS, *rest])],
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
