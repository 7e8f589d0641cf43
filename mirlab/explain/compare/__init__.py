"""Two pipelines aligned pass by pass."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from mirlab.diffing.equivalence import IGNORABLE, MASKS, PROLOGUE, Ignored, same_code
from mirlab.errors import MirlabError, suggest
from mirlab.explain.compare.cause import Cause, cause_of
from mirlab.explain.compare.ir import AlignedIrPass, IrDifference, aligned_ir, essence
from mirlab.explain.compare.labels import labels_of, on_side
from mirlab.explain.compare.loops import LoopPair, paired_loops
from mirlab.explain.compare.passes import AlignedPass, aligned
from mirlab.explain.compare.text import as_text
from mirlab.history import History, Trace
from mirlab.history.shrink_wrap import ShrinkWrap
from mirlab.mir import counted


class Comparison:
    """The result of `compare`: two histories, aligned pass by pass. `print` shows where and why their code differs.

    Attributes:
        a, b: The two histories.
    """

    def __init__(self, a: History, b: History, ignore: Ignored = frozenset()) -> None:
        self.a, self.b = a, b
        self.labels = labels_of(a, b)
        """A label for each side that says what sets it apart, such as its version of LLVM."""
        releases = {each.origin and each.origin.compile.tool.release for each in (a, b)}
        is_one_llvm = len(releases) == 1 and None not in releases
        ignore |= set() if is_one_llvm else {MASKS}
        if not all(step.is_known for step in (*a, *b) if isinstance(step, ShrinkWrap)):
            ignore |= {PROLOGUE}
        # Up to LLVM 10 the usual alignment is not printed.
        self._in_ir = in_ir = ignore if is_one_llvm else ignore | {"alignment"}
        old, new = a.function_ir or "", b.function_ir or ""
        self.ir_differs = bool(old and new and old != new and essence(old, in_ir) != essence(new, in_ir))
        """Whether instruction selection was given other IR. False if either side does not have its IR."""
        self.ir_diff = IrDifference(old, new, in_ir)
        """A diff of the IR that each side's instruction selection was given."""
        self.passes: list[AlignedPass] = []
        """Every pass of both histories, in order. Each has its two steps as `.a` and `.b`, and `.same` says whether the
        code is the same after it."""
        functions = a[0].before, b[0].before
        self._starts_alike = same_code(*functions, ignore)
        for x, y in aligned(a, b, ignore):
            functions = x.after if x else functions[0], y.after if y else functions[1]
            self.passes.append(AlignedPass(x, y, functions, ignore))

    @cached_property
    def first_divergence(self) -> AlignedPass | None:
        """The first pass after which the code differs. None if it never does."""
        return next((each for each in self.passes if not each.same), None)

    @cached_property
    def ir_passes(self) -> list[AlignedIrPass]:
        """The backend's IR passes, aligned as `passes` are. The first use compiles each side again to get them."""
        return list(aligned_ir(self.a.ir_steps, self.b.ir_steps, self._in_ir))

    @cached_property
    def cause(self) -> Cause | None:
        """The stage and the pass that account for the difference. None if the final code is the same.

        The first use compiles the function several more times.
        """
        return cause_of(self, ignores=bool(self.passes[0]._ignore.intersection(IGNORABLE)))  # noqa: SLF001

    def verdict(self) -> list[str]:
        """The findings as sentences: the cause, the pass after which the code first differs, and any caveats."""
        first = self.first_divergence
        said = [self.cause.detail] if self.cause else []
        if self.ir_differs:
            said.append("The IR already differs before instruction selection.")
        if not first:
            said.append("The code is the same after every pass.")
        elif not self._starts_alike:
            said.append("The code differs before the first pass.")
        else:
            only = "" if first.a and first.b else f", which runs only {on_side(self.labels[first.a is None])}"
            said.append(f"The code first differs after {first.label}{only}.")
            said += dict.fromkeys(
                step.note for step in first.steps if step and not step.is_certain and step.note
            )
        if first and self.passes[-1].same:
            said.append("It is the same again by the end.")
        for label, history in zip(self.labels, (self.a, self.b), strict=True):
            said += [f"{label}: {history.failure.headline}."] if history.failure else []
        return list(dict.fromkeys(said))

    @cached_property
    def eventful(self) -> list[AlignedPass]:
        """The passes that changed the code of either side, and the pass after which the code first differs."""
        return [each for each in self.passes if each.changed or each is self.first_divergence]

    def landmarks(self) -> list[AlignedPass]:
        """The pass after which the code first differs, and the last eventful pass if the code still differs there."""
        ends = (self.first_divergence, *self.eventful[-1:])
        return [each for each in dict.fromkeys(ends) if each and not each.same]

    @cached_property
    def loops(self) -> list[LoopPair]:
        """Each loop of the final code with its counterpart, as `.a` and `.b`, which are rows of `tables.loops`."""
        return paired_loops(self.a, self.b)

    def __str__(self) -> str:
        return as_text(self)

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
        history_a, history_b: The two histories of a function.
        ignore: What does not count as a difference: `"flags"` such as nsw, the choice of physical `"registers"`, or
            `"alignment"`.
    """
    ignored = frozenset(
        map(str, ignore if isinstance(ignore, Iterable) and not isinstance(ignore, str) else [ignore])
    )
    if unknown := ignored.difference(IGNORABLE):
        raise MirlabError(f"compare cannot ignore {min(unknown)!r}. {suggest(min(unknown), IGNORABLE)}")
    return Comparison(_history(history_a), _history(history_b), ignored)
