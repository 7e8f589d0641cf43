"""What a review finds, before it becomes a frame, a page or a summary."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

MEASURES = ("instructions", "bytes", "spills", "reloads", "frame_size")
"""The columns of `tables.changes` that a summary shows. Less of each is better."""


@dataclass(frozen=True, slots=True)
class Job:
    """One compile, which both sides perform."""

    path: str
    """As the user named it."""
    place: str
    """Absolute."""
    run_line: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    """For `trace`: a build's command, or which llc RUN line to follow."""
    is_clang_line: bool = False
    line: str = ""
    """The RUN line or the command, for people to read."""


@dataclass(slots=True)
class Row:
    job: Job
    function: str | None = None
    same: bool | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    """The other columns of `tables.changes`, as far as they were measured."""
    stage: str | None = None
    pass_name: str | None = None
    detail: str | None = None
    error: str | None = None
    failed: str = ""
    """The sides whose compile failed: `a`, `b` or `ab`."""
    note: str | None = None
    html: str = ""
    """The two sides next to each other."""

    def growth(self, measure: str) -> int | None:
        a, b = (self.figures.get(f"{measure}_{side}") for side in "ab")
        return None if a is None or b is None else int(b - a)


def total(rows: Iterable[Row], measure: str) -> int | None:
    known = [growth for row in rows if (growth := row.growth(measure)) is not None]
    return sum(known) if known else None
