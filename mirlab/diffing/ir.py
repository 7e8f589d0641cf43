"""What changed between two states of a function's IR, other than the numbers that LLVM gives to unnamed things."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from mirlab.diffing.sequences import common_by_keys, interleaved
from mirlab.mir.ir import Statement, statements

_VALUE = re.compile(r"(?<=%)\d+\b|^\d+(?=:)")
_METADATA = re.compile(r"(?<= [!#])\d+\b")
_CONTEXT = 2


class IrRow(NamedTuple):
    """A statement on each side. One that is only on one side has "" on the other."""

    before: str
    after: str
    differs: bool


def _keys(code: Sequence[Statement]) -> list[list[Hashable]]:
    """What can pair two statements, the strongest first: text and inputs, text, then the result's name or the opcode."""
    masked = [_METADATA.sub("", _VALUE.sub("", each.text)) for each in code]
    defined = {each.result: text for each, text in zip(code, masked, strict=True)}
    return [
        [
            (text, *map(defined.get, _VALUE.findall(each.text)))
            for each, text in zip(code, masked, strict=True)
        ],
        [*masked],
        [tuple(text.split()[: 3 if " = " in text else 1]) for text in masked],
    ]


class IrDiff:
    """False when only numbering or debug information changed. `print` shows it."""

    def __init__(self, before: str, after: str) -> None:
        self.before, self.after = before, after

    @cached_property
    def rows(self) -> list[IrRow]:
        """Every statement of both sides, in order."""
        old, new = statements(self.before), statements(self.after)
        whole = range(len(old)), range(len(new))
        pairs = common_by_keys(zip(_keys(old), _keys(new), strict=True), *whole)
        # Arguments and an entry block with no label keep their numbers.
        numbers = {each.result: "?" for each in old} | {old[a].result: new[b].result or "?" for a, b in pairs}

        def row(a: int, b: int) -> IrRow:
            was, now = old[a].text if a >= 0 else "", new[b].text if b >= 0 else ""
            renumbered = _VALUE.sub(lambda number: numbers.get(number[0], number[0]), was)
            return IrRow(was, now, _METADATA.sub("", renumbered) != _METADATA.sub("", now))

        return [row(a, b) for a, b in interleaved(pairs, *whole)]

    @property
    def added(self) -> list[str]:
        """The instructions and labels that are only in `after`."""
        return [row.after.strip() for row in self.rows if not row.before]

    @property
    def removed(self) -> list[str]:
        """Those that are only in `before`."""
        return [row.before.strip() for row in self.rows if not row.after]

    @property
    def modified(self) -> list[IrRow]:
        """Those that changed in place, each with its `.before` and `.after`."""
        return [row for row in self.rows if all(row)]

    @property
    def counts(self) -> dict[str, int]:
        """How many statements were added, removed and modified."""
        return {kind: len(getattr(self, kind)) if self else 0 for kind in ("added", "removed", "modified")}

    @property
    def summary(self) -> str:
        """The change in one line."""
        return ", ".join(f"{count:,} {kind}" for kind, count in self.counts.items() if count) or "no change"

    def excerpt(self) -> Iterator[IrRow | int]:
        """The rows that differ, with their neighbours and their block's label, and the length of each gap."""
        return self._around(lambda row: row.differs)

    def _around(self, is_wanted: Callable[[IrRow], bool]) -> Iterator[IrRow | int]:
        near, label = set(), 0
        for n, row in enumerate(self.rows):
            label = n if (row.after or row.before).endswith(":") else label
            if is_wanted(row):
                near |= {label, *range(n - _CONTEXT, n + _CONTEXT + 1)}
        for is_near, run in groupby(range(len(self.rows)), near.__contains__):
            rows = [self.rows[n] for n in run]
            yield from rows if is_near else [len(rows)]

    def __bool__(self) -> bool:
        return self.before != self.after and any(row.differs for row in self.rows)

    def __str__(self) -> str:
        lines = []
        for row in self.excerpt() if self else ():
            if isinstance(row, int):
                lines.append("  ...")
            else:
                signed = zip("-+", row[:2], strict=True) if row.differs else [(" ", row.after)]
                lines += [f"{sign} {line}" for sign, text in signed for line in text.splitlines()]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<IrDiff: {self.summary}>"
