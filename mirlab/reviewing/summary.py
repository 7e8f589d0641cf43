"""A review's rows in groups, worst first, and the words that its page, its Markdown and its command share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mirlab.mir import counted
from mirlab.mir.symbols import demangled
from mirlab.reviewing.rows import MEASURES, Row, total
from mirlab.runtime.files import printable

_FAILURES = {"b": "Fails only with b", "a": "Fails only with a", "ab": "Fails with both", "": "Not run"}


@dataclass(frozen=True, slots=True)
class Group:
    title: str
    rows: list[Row]

    @property
    def totals(self) -> str:
        sums = ((total(self.rows, measure), measure) for measure in MEASURES)
        return ", ".join(f"{heading(measure)} {growth:+,}" for growth, measure in sums if growth)


def heading(measure: str) -> str:
    return measure.replace("_", " ")


def cell(row: Row, measure: str) -> str:
    a, b = (row.figures.get(f"{measure}_{side}") for side in "ab")
    texts = ["–" if each is None else f"{each:,}" for each in (a, b)]
    return texts[0] if a == b else " → ".join(texts)


def where(row: Row) -> str:
    return printable(row.job.path) + (f" (RUN {row.job.run_line})" if row.job.run_line else "")


def function(row: Row) -> str:
    return demangled(row.function) if row.function else ""


def _cause(row: Row) -> str:
    if row.pass_name:
        return row.pass_name if row.stage in ("backend", None) else f"{row.pass_name} ({row.stage})"
    if row.stage:
        return f"In the {row.stage}"
    return "In one side only" if (row.detail or "").startswith("Only ") else "Cause not found"


def _badness(rows: Sequence[Row]) -> tuple[int, ...]:
    """In the order of `tables.changes`. What got better does not hide what got worse for the same cause."""

    def lost(measure: str) -> int:
        return sum(max(row.growth(measure) or 0, 0) for row in rows)

    net = total(rows, "instructions") or 0
    return lost("instructions"), lost("spills") + lost("reloads"), lost("bytes"), lost("frame_size"), net


class Summary:
    def __init__(self, rows: Sequence[Row], sides: Sequence[Mapping[str, Any]]) -> None:
        self.labels = [
            printable(", ".join(f"{name}={value}" for name, value in side.items())) or "the defaults"
            for side in sides
        ]
        by_cause, by_failure = defaultdict(list), defaultdict(list)
        for row in sorted(rows, key=lambda row: _badness([row]), reverse=True):
            if row.same is None:
                by_failure[row.failed].append(row)
            elif not row.same:
                by_cause[_cause(row)].append(row)
        failures = {key: [Group(_FAILURES[key], each)] for key, each in by_failure.items()}
        self.broken = [*failures.get("b", ()), *failures.get("a", ())]
        """The compiles that fail on one side."""
        causes = (Group(title, each) for title, each in by_cause.items())
        self.causes = sorted(causes, key=lambda group: _badness(group.rows), reverse=True)
        self.left_out = [*failures.get("ab", ()), *failures.get("", ())]
        self.same = [row for row in rows if row.same]
        self.notes = list(dict.fromkeys((where(row), row.note) for row in rows if row.note))

    @property
    def rows(self) -> list[Row]:
        groups = (*self.broken, *self.causes, *self.left_out)
        return [*(row for group in groups for row in group.rows), *self.same]

    @property
    def headline(self) -> str:
        differing = [row for group in self.causes for row in group.rows]
        compared = [*differing, *self.same]
        changed, every = (len({row.job.place for row in rows}) for rows in (differing, compared))
        functions = counted(sum(bool(row.function or not row.same) for row in compared), "function")
        said = [
            f"The code differs in {len(differing):,} of {functions}, in {changed:,} of {counted(every, 'file')}."
        ]
        said += [f"{group.title}: {len(group.rows):,}." for group in (*self.broken, *self.left_out)]
        if self.notes:
            said.append(f"With a note: {len(self.notes):,}.")
        return " ".join(said)
