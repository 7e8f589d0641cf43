"""A lab's source: Markdown, in which each fenced Python block is a cell and may name its role."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

LABS = sorted((Path(__file__).parent / "labs").glob("*.md"))
FOR_TESTS = ("wrong", "right", "equivalent")
"""The roles of cells that are in no notebook."""
_ROLES = ("given", "answer", "check", "support", "free", *FOR_TESTS)
_FENCE = re.compile(r"^```python *(\w*) *([^\n]*)\n(.*?)\n```$", re.M | re.S)


@dataclass(frozen=True, slots=True)
class Cell:
    role: str
    """`text`, or one of `_ROLES`, which docs/how-to/teach-a-course.md describes."""
    source: str
    hint: str = ""
    """For a wrong answer, words that the check's hint must contain. For equivalent mutants, the reason."""

    @property
    def exercise(self) -> str:
        """The name that a check binds its verdict to."""
        judge = re.search(r"^@check\(.*\)\ndef (\w+)", self.source, re.M)
        if not judge:
            raise ValueError(f"a check needs a function under @check(...):\n{self.source}")
        return judge[1]


def read(path: Path) -> list[Cell]:
    return [cell for cell in _cells(path) if cell.source]


def _cells(path: Path) -> Iterator[Cell]:
    text, done = path.read_text(encoding="utf-8"), 0
    for fence in _FENCE.finditer(text):
        role = fence[1] or "given"
        if role not in _ROLES:
            raise ValueError(f"{path.name}: a cell's role is one of {', '.join(_ROLES)}, not {role!r}")
        if role == "equivalent" and not fence[2]:
            raise ValueError(f"{path.name}: say after `equivalent` why these mutants are right:\n{fence[3]}")
        yield from _sections(text[done : fence.start()])
        yield Cell(role, fence[3], fence[2])
        done = fence.end()
    yield from _sections(text[done:])


def _sections(text: str) -> Iterator[Cell]:
    """JupyterLab folds and lists a heading only at the start of a cell."""
    for section in re.split(r"^(?=##+ )", text, flags=re.M):
        yield Cell("text", section.strip())
