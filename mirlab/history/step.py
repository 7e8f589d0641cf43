"""One run of one pass."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from mirlab.diffing import Alignment, Diff
from mirlab.diffing.relatives import Relatives
from mirlab.history import catalog
from mirlab.history.passes import PassRun
from mirlab.history.remarks import Remark
from mirlab.mir import MachineFunction

_PARTIAL = "A dump here is a fragment, so what it leaves out may look added or removed."


class Snapshot:
    """A state of the function, parsed when first read."""

    def __init__(self, read: Callable[[], MachineFunction]) -> None:
        self._read = read
        self.dump: Callable[[], str] | None = None
        """Reads the text that LLVM printed, if this state is that text and no more."""

    @classmethod
    def of(cls, function: MachineFunction) -> Snapshot:
        return cls(lambda: function)

    @cached_property
    def function(self) -> MachineFunction:
        return self._read()


class Step(PassRun):
    """One run of one pass on one function. In a notebook it shows its diff.

    Attributes:
        name: The pass's name on LLVM's command line, such as `machine-cse`.
        title: The pass's title, as LLVM prints it above a dump.
        index: The index of the step in its history.
        run: Which run of the pass this is, counting from 1.
        is_shown: False if the log lacks the dump before the pass or the one after it.
        is_python: Whether the pass is one written in Python.
    """

    def __init__(
        self,
        name: str,
        title: str,
        before: Snapshot,
        after: Snapshot,
        *,
        note: str = "",
        certain: bool = True,
        is_python: bool = False,
    ) -> None:
        super().__init__(name, title)
        self._note, self.is_python = note, is_python
        self.start, self.end = before, after
        self.is_certain = certain
        """False when the change may be the work of passes that the log leaves out."""
        self.is_shown = True
        self.history: Sequence[Step] = ()
        """The history that the step belongs to. It is empty for a step that stands alone."""

    @classmethod
    def showing(cls, function: MachineFunction, note: str = "") -> Step:
        """Make a step that stands for no pass, so that a function on its own can be looked at.

        Args:
            function: The function, which becomes both `before` and `after`.
            note: The text of the step's `note`.
        """
        state = Snapshot.of(function)
        return cls("input", "The function as given", state, state, note=note)

    @property
    def before(self) -> MachineFunction:
        """The function as the pass found it. Empty before instruction selection."""
        return self.start.function

    @property
    def after(self) -> MachineFunction:
        """The function as the pass left it."""
        return self.end.function

    @cached_property
    def diff(self) -> Diff:
        """What the pass added, removed, modified and moved."""
        return Diff(self.before, self.after, addresses=not self.is_python)

    @property
    def alignment(self) -> Alignment:
        """The pairing of the instructions of `before` with those of `after`, by their positions."""
        return self.diff.alignment

    @cached_property
    def relatives(self) -> Relatives:
        """The instructions that the pass merged or duplicated, and the vregs that it renamed."""
        return Relatives(self.alignment, self.name)

    @property
    def changed(self) -> bool:
        """Whether the pass changed the code."""
        return self.start is not self.end and self.before is not self.after and bool(self.diff)

    @property
    def is_observed(self) -> bool:
        """Whether LLVM's own dumps stand directly before and after it."""
        return self.is_certain and not self.is_python

    @property
    def explanation(self) -> str:
        """A sentence on what the pass is for. Empty for one that mirlab does not know."""
        return catalog.PYTHON if self.is_python else catalog.explanation(self.name, self.title)

    @cached_property
    def note(self) -> str:
        """What to know before trusting this step, such as that another run of the pass did the work."""
        if self.start is not self.end and (self.before.is_fragment or self.after.is_fragment):
            return _PARTIAL
        if self._note or not (other := self._working_run()):
            return self._note
        return f'This run had nothing to do. The work is in history["{self.name}", {other.run}], step {other.index}.'

    def _working_run(self) -> Step | None:
        """A bare name gives the first run. An allocator's work may show only in the rewriter that follows it."""
        runs = [step for step in self.history if step.name == self.name] if self.run == 1 else []
        for run, following in zip(runs, [*(step.index for step in runs[1:]), None], strict=False):
            rewriters = (
                step for step in self.history[run.index : following] if step.name == "virtregrewriter"
            )
            if run.changed or (self.name in catalog.ALLOCATORS and any(step.changed for step in rewriters)):
                return None if run is self else run
        return None

    @property
    def remarks(self) -> list[Remark]:
        """LLVM's optimization remarks from this pass. The first use compiles the function again to ask for them."""
        return [remark for remark in self.all_remarks() if remark.step == self.index]

    @property
    def summary(self) -> str:
        """The change in one line."""
        return self.diff.summary if self.changed else "no change" if self.is_shown else "not shown"

    def __repr__(self) -> str:
        other = None if self.changed else self._working_run()
        return f"<Step {self.label}: {self.summary[:90]}{f'; see run {other.run}' if other else ''}>"
