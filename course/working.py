"""Working through a lab in this process, with no kernel, so that an answer costs little to judge."""

from __future__ import annotations

import ast
import io
import linecache
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import mirlab
from course.build import PRELUDE
from course.source import FOR_TESTS, Cell, read
from mirlab.exercises import Verdict

Namespace = dict[str, Any]


def _run(source: str, namespace: Namespace) -> None:
    """As a notebook would: tracebacks have the cell's lines, and a last expression is shown."""
    name = f"<cell {hash(source):x}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    *statements, last = ast.parse(source).body
    exec(compile(ast.Module(statements, []), name, "exec"), namespace)
    if not isinstance(last, ast.Expr):
        exec(compile(ast.Module([last], []), name, "exec"), namespace)
    elif (value := eval(compile(ast.Expression(last.value), name, "eval"), namespace)) is not None:
        print(repr(value))


@dataclass(frozen=True, slots=True)
class Exercise:
    check: Cell
    solution: Cell
    others: list[Cell]
    """The `wrong`, `right` and `equivalent` cells."""
    namespace: Namespace

    def judge(self, answer: str) -> Verdict:
        """The verdict on a cell that is run after the solution. The lab's variables are then put back."""
        saved = dict(self.namespace)
        try:
            with redirect_stdout(io.StringIO()):
                for source in (self.solution.source, answer, PRELUDE + self.check.source):
                    _run(source, self.namespace)
            verdict: Verdict = self.namespace[self.check.exercise]
            return verdict
        finally:
            self.namespace.clear()
            self.namespace.update(saved)


@contextmanager
def _compiling_once() -> Iterator[None]:
    """A run is a value, so one with no Python pass in it serves every answer."""
    trace: Callable[..., object] = mirlab.trace
    runs: dict[str, object] = {}

    def remembered(*files: Any, **options: Any) -> object:
        if files or not all(isinstance(each, str | int) for each in options.values()):
            return trace(*files, **options)
        if (key := repr(options)) not in runs:
            runs[key] = trace(**options)
        return runs[key]

    with patch.object(mirlab, "trace", remembered):
        yield


def _needed(cells: list[Cell]) -> list[Cell]:
    """What follows the last check is left out, unless it uses an answer."""
    end = max(n for n, cell in enumerate(cells) if cell.role == "check") + 1
    solutions = "\n".join(cell.source for cell in cells if cell.role == "answer")
    answers = re.findall(r"^(?:def )?(\w+)(?:\(| = )", solutions, re.M)
    later = {word for cell in cells[end:] if cell.role != "text" for word in re.findall(r"\w+", cell.source)}
    return cells if later.intersection(answers) else cells[:end]


def exercises(lab: Path) -> Iterator[Exercise]:
    """Run a lab's cells with its solutions, once each, and pause before every check. A cell magic is left out."""
    namespace: Namespace = {"__name__": "__main__", "display": print}
    answers: list[Cell] = []
    with _compiling_once():
        for cell in _needed(read(lab)):
            if cell.role in ("answer", *FOR_TESTS):
                answers.append(cell)
            elif cell.role == "check":
                solution, *others = answers
                yield Exercise(cell, solution, others, namespace)
                _run(solution.source, namespace)
                _run(PRELUDE + cell.source, namespace)
                if not namespace[cell.exercise]:
                    raise ValueError(f"{cell.exercise} refuses its solution: {namespace[cell.exercise]}")
                answers = []
            elif cell.role == "support":
                _run(PRELUDE + cell.source, namespace)
            elif cell.role != "text" and not cell.source.startswith("%%"):
                _run(cell.source, namespace)
