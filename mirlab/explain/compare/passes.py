"""The machine passes of two pipelines, each against its counterpart."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from mirlab.diffing.equivalence import Ignored, same_code
from mirlab.diffing.sequences import Pair, best_alignment, gaps, interleaved
from mirlab.explain.compare.side_by_side import Row, SideBySide
from mirlab.history import History, Step, catalog
from mirlab.mir import MachineFunction, counted

PRINTED_ROWS = 40


@dataclass(frozen=True, repr=False, eq=False)
class AlignedPass:
    """One pass of either pipeline, with the run that answers to it in the other, if any does."""

    a: Step | None
    b: Step | None
    functions: tuple[MachineFunction, MachineFunction]
    """Each side's function at this point."""
    _ignore: Ignored

    @property
    def steps(self) -> tuple[Step | None, Step | None]:
        """`a` and `b`."""
        return self.a, self.b

    @property
    def name(self) -> str:
        """As the first pipeline calls it, if it has the pass."""
        return next(step.name for step in self.steps if step)

    @property
    def pass_name(self) -> str:
        """The same as `name`."""
        return self.name

    @cached_property
    def same(self) -> bool:
        """Whether both sides hold the same code after it."""
        return same_code(*self.functions, self._ignore)

    @property
    def changed(self) -> bool:
        """Whether it changed either side."""
        return any(step.changed for step in self.steps if step)

    @property
    def label(self) -> str:
        """Its name on each side, if they differ, with its run."""
        return " / ".join(dict.fromkeys(step.label for step in self.steps if step))

    @cached_property
    def side_by_side(self) -> SideBySide:
        """The two functions, line against line."""
        return SideBySide(*self.functions, self._ignore)

    def _wrote(self, row: Row) -> bool:
        """Whether the pass made or changed either instruction of the row."""
        sides = zip(self.steps, row.positions, strict=True)
        return any(step and at >= 0 and step.changed and step.alignment.change_at(at) for step, at in sides)

    def excerpt(self, most: int, context: int) -> tuple[list[Row | None], int]:
        """Differing rows under their headings, with None for a gap, and how many were left out.

        When not all fit, those that this pass wrote come first.
        """
        rows = self.side_by_side.rows
        differing = [index for index, row in enumerate(rows) if row.differs]
        kept: set[int] = set()
        for index in sorted(differing, key=lambda index: not self._wrote(rows[index])):
            if len(kept) >= most:
                break
            kept.update(range(max(0, index - context), min(len(rows), index + context + 1)))
            kept.add(next(above for above in range(index, -1, -1) if rows[above].is_heading))
        shown: list[Row | None] = []
        for index in sorted(kept):
            shown += [rows[index]] if index == 0 or index - 1 in kept else [None, rows[index]]
        return shown, len(set(differing) - kept)

    def __str__(self) -> str:
        """Where the two functions differ, with `-` for the first and `+` for the second."""
        if self.same:
            return f"After {self.label} the code is the same."
        rows, omitted = self.excerpt(PRINTED_ROWS, 0)
        lines = [f"After {self.label}:"]
        for row in filter(None, rows):
            indent = "" if row.is_heading else "  "
            signed = zip("-+", row.brief, strict=True) if row.differs else ((" ", row.a),)
            lines += [f"{sign} {indent}{text}" for sign, text in signed if text]
        return "\n".join(lines + ([f"and {counted(omitted, 'more difference')}"] if omitted else []))

    def __repr__(self) -> str:
        where = "" if self.a and self.b else f", only in {'a' if self.a else 'b'}"
        return f"<AlignedPass {self.label}{where}: {'same' if self.same else 'different'} code>"


def _is_last_allocator(step: Step) -> bool:
    later = step.history[step.index + 1 :]
    return step.name in catalog.ALLOCATORS and not any(other.name in catalog.ALLOCATORS for other in later)


def _likeness(a: Step, b: Step) -> float:
    """Titles outlast names from version to version. Of repeated runs, those that did work belong together."""
    both_worked = a.changed and b.changed
    if _is_last_allocator(a) and _is_last_allocator(b):
        return 20
    if both_worked and catalog.selects(a.title) and catalog.selects(b.title):
        return 20
    if a.name.lower() == b.name.lower() or a.title == b.title:
        return (4 if both_worked else 1) + (0.01 if a.run == b.run else 0)
    return 0


def _renamed(a: Sequence[Step], b: Sequence[Step], ignore: Ignored) -> list[Pair]:
    """Among passes that answer to none, two that turn the same code into the same code are one pass."""
    left, right = ([step for step in side if step.changed] for side in (a, b))
    if len(left) != 1 or len(right) != 1:
        return []
    x, y = left[0], right[0]
    is_same_work = same_code(x.before, y.before, ignore) and same_code(x.after, y.after, ignore)
    return [(x.index, y.index)] if is_same_work else []


def aligned(a: History, b: History, ignore: Ignored) -> Iterator[tuple[Step | None, Step | None]]:
    pairs = best_alignment(range(len(a)), range(len(b)), lambda i, j: _likeness(a[i], b[j]))
    whole = range(len(a)), range(len(b))
    for xs, ys in list(gaps(pairs, *whole)):
        pairs += _renamed(a[xs.start : xs.stop], b[ys.start : ys.stop], ignore)
    rows = interleaved(sorted(pairs), *whole)
    return ((a[x] if x >= 0 else None, b[y] if y >= 0 else None) for x, y in rows)
