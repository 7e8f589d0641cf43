"""Two pipelines aligned pass by pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from mirlab.diffing.equivalence import IGNORABLE, MASKS, PROLOGUE, Ignored, same_code
from mirlab.diffing.sequences import Pair, best_alignment, gaps, interleaved
from mirlab.errors import MirlabError, suggest
from mirlab.explain.compare.cause import Cause, cause_of
from mirlab.explain.compare.ir import essence
from mirlab.explain.compare.loops import LoopPair, caveats, cost_rows, paired_loops
from mirlab.explain.compare.side_by_side import Row, SideBySide
from mirlab.history import History, Step, Trace, catalog
from mirlab.history.shrink_wrap import ShrinkWrap
from mirlab.mir import MachineFunction, counted

_PRINTED_ROWS, _COLUMN = 40, 28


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
        rows, omitted = self.excerpt(_PRINTED_ROWS, 0)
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


def _aligned(a: History, b: History, ignore: Ignored) -> Iterator[tuple[Step | None, Step | None]]:
    pairs = best_alignment(range(len(a)), range(len(b)), lambda i, j: _likeness(a[i], b[j]))
    whole = range(len(a)), range(len(b))
    for xs, ys in list(gaps(pairs, *whole)):
        pairs += _renamed(a[xs.start : xs.stop], b[ys.start : ys.stop], ignore)
    rows = interleaved(sorted(pairs), *whole)
    return ((a[x] if x >= 0 else None, b[y] if y >= 0 else None) for x, y in rows)


def _clipped(summary: str) -> str:
    """Whole phrases, as many as fit a column."""
    return summary if len(summary) <= _COLUMN else f"{summary[: _COLUMN - 1].rsplit(',', 1)[0]} …"


def _columns(cells: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _settings(history: History) -> dict[str, str]:
    settings = {"function": history.name, "target": history.target or "unknown target"}
    if not history.origin:
        return settings
    compile_ = history.origin.compile
    settings |= {"llvm": f"LLVM {compile_.tool.release}", "input": compile_.program.given.name}
    return settings | compile_.options.in_words() | {"line": compile_.description.partition(", ")[2]}


class Comparison:
    """`passes` holds every pass of both histories, in order."""

    def __init__(self, a: History, b: History, ignore: Ignored = frozenset()) -> None:
        self.a, self.b = a, b
        settings = _settings(a), _settings(b)
        differing = [key for key, value in settings[0].items() if settings[1].get(key, value) != value]
        labels = [", ".join(filter(None, map(each.get, differing))) for each in settings]
        self.labels = (labels[0] or "default", labels[1] or "default") if differing else ("a", "b")
        """What sets each side apart, such as its version of LLVM."""
        is_one_llvm = all("llvm" in each for each in settings) and "llvm" not in differing
        ignore |= set() if is_one_llvm else {MASKS}
        if not all(step.is_known for step in (*a, *b) if isinstance(step, ShrinkWrap)):
            ignore |= {PROLOGUE}
        # Up to LLVM 10 the usual alignment is not printed.
        in_ir = ignore if is_one_llvm else ignore | {"alignment"}
        self.ir_differs = bool(a.ir and b.ir and essence(a.ir, in_ir) != essence(b.ir, in_ir))
        """Whether instruction selection was given other IR. False if either side does not have its IR."""
        self.passes: list[AlignedPass] = []
        functions = a[0].before, b[0].before
        self._starts_alike = same_code(*functions, ignore)
        for x, y in _aligned(a, b, ignore):
            functions = x.after if x else functions[0], y.after if y else functions[1]
            self.passes.append(AlignedPass(x, y, functions, ignore))

    @cached_property
    def first_divergence(self) -> AlignedPass | None:
        """The first pass after which the code differs. None if it never does."""
        return next((each for each in self.passes if not each.same), None)

    @cached_property
    def cause(self) -> Cause | None:
        """The stage and the pass that account for the difference. None if the final code is the same.

        The first use compiles the function several more times.
        """
        return cause_of(self, ignores=bool(self.passes[0]._ignore.intersection(IGNORABLE)))  # noqa: SLF001

    def verdict(self) -> list[str]:
        """Sentences on where the two part, and on whatever weakens that claim."""
        first = self.first_divergence
        said = ["The IR already differs before instruction selection."] if self.ir_differs else []
        if not first:
            said.append("The code is the same after every pass.")
        elif not self._starts_alike:
            said.append("The code differs before the first pass.")
        else:
            only = "" if first.a and first.b else f", which runs only in {self.labels[first.a is None]}"
            said.append(f"The code first differs after {first.label}{only}.")
            said += dict.fromkeys(
                step.note for step in first.steps if step and not step.is_certain and step.note
            )
        if first and self.passes[-1].same:
            said.append("It is the same again by the end.")
        for label, history in zip(self.labels, (self.a, self.b), strict=True):
            said += [f"{label}: {history.failure.headline}."] if history.failure else []
        return said

    @cached_property
    def eventful(self) -> list[AlignedPass]:
        """The passes that changed either side."""
        return [each for each in self.passes if each.changed or each is self.first_divergence]

    def landmarks(self) -> list[AlignedPass]:
        """Where the code first differs, and how it differs in the end."""
        ends = (self.first_divergence, *self.eventful[-1:])
        return [each for each in dict.fromkeys(ends) if each and not each.same]

    @cached_property
    def loops(self) -> list[LoopPair]:
        """Each loop of the final code with its counterpart, as `.a` and `.b`, which are rows of `tables.loops`."""
        return paired_loops(self.a, self.b)

    def _table(self) -> str:
        cells = [["pass", "code", *self.labels]]
        for each in self.eventful:
            work = [_clipped(step.summary) if step else "not run" for step in each.steps]
            cells.append([each.label, "same" if each.same else "differs", *work])
        return _columns(cells)

    def __str__(self) -> str:
        heading = f"{self.a.name}: {self.labels[0]} (-) against {self.labels[1]} (+)"
        parts = [
            "\n".join([heading, *self.verdict()]),
            self._table(),
            _columns([row[:-1] for row in cost_rows(self.loops)]),
            "\n".join(caveats(self.loops, self.labels)),
        ]
        return "\n\n".join([*filter(None, parts), *map(str, self.landmarks())])

    def __repr__(self) -> str:
        first = self.first_divergence
        outcome = f"first differs after {first.label}" if first else "the same code throughout"
        return f"<Comparison of {self.a.name[:60]}: {'the IR differs; ' if self.ir_differs else ''}{outcome}>"


def _history(subject: History | Trace) -> History:
    if isinstance(subject, Trace):
        if len(subject) != 1:
            raise MirlabError(
                f"compare takes one function's History from each trace, such as run['f'], "
                f"and this trace has {counted(len(subject), 'function')}"
            )
        subject = subject[next(iter(subject))]
    if not isinstance(subject, History):
        raise MirlabError(f"compare needs two Histories, such as run['f'], not {type(subject).__name__}")
    if not subject:
        raise MirlabError(
            f"no pass ran on {subject.name}, so there is nothing to compare. {subject.failure or ''}"
        )
    return subject


def compare(
    history_a: History | Trace, history_b: History | Trace, *, ignore: str | Iterable[str] = ()
) -> Comparison:
    """Align two pipelines and find the first pass after which their code differs.

    The two may come from different versions of LLVM, CPUs, flags, selectors or targets. A trace of a single
    function stands for that function's history.

    Args:
        ignore: What does not count as a difference: `"flags"` such as nsw, the choice of physical `"registers"`,
            or `"alignment"`.
    """
    ignored = frozenset(
        map(str, ignore if isinstance(ignore, Iterable) and not isinstance(ignore, str) else [ignore])
    )
    if unknown := ignored.difference(IGNORABLE):
        raise MirlabError(f"compare cannot ignore {min(unknown)!r}. {suggest(min(unknown), IGNORABLE)}")
    return Comparison(_history(history_a), _history(history_b), ignored)
