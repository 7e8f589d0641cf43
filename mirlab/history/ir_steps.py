"""The backend's passes over IR, which come before instruction selection."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

from mirlab.diffing.ir import IrDiff
from mirlab.history import catalog
from mirlab.history.index import Entry, Read, said_in, text_at
from mirlab.history.passes import Passes, PassRun
from mirlab.history.remarks import Remark, split_remarks
from mirlab.mir import counted

_NO_START = "The log has no dump before this pass, so what it did is unknown."
_USUAL_SUSPECT = "Loop Strength Reduction"


class IrStep(PassRun):
    """One run of one IR pass. `before` and `after` are the function's IR as text. In a notebook it shows its diff."""

    def __init__(self, name: str, title: str, before: str, after: str, note: str = "") -> None:
        super().__init__(name, title)
        self.before, self.after, self.note = before, after, note

    @cached_property
    def diff(self) -> IrDiff:
        """What the pass added, removed and modified. Renumbering does not count."""
        return IrDiff(self.before, self.after)

    @property
    def changed(self) -> bool:
        """Whether the pass changed the code."""
        return bool(self.diff)

    @property
    def summary(self) -> str:
        """The change in one line."""
        return self.diff.summary

    @property
    def explanation(self) -> str:
        """A sentence on what the pass is for. Empty for one that mirlab does not know."""
        return catalog.explanation(self.name, self.title)

    @property
    def remarks(self) -> list[Remark]:
        """LLVM's optimization remarks from this pass. The first use compiles the function again to ask for them."""
        asked = [each for each in self.all_remarks() if each.step is None and each.source == self.name]
        return asked if asked and self.run == 1 else split_remarks(self.said(), self.name)[0]

    def __repr__(self) -> str:
        return f"<IrStep {self.label}: {self.summary}>"


class IrSteps(Passes[IrStep]):
    """The IR passes that ran on one function. Index it as a history: `history.ir_steps["loop-reduce"]`."""

    def __repr__(self) -> str:
        changed = ", ".join(step.label for step in self if step.changed) or "none"
        return f"<{counted(len(self), 'IR pass', 'IR passes')} of {self.name[:80]}; changed by {changed}>"


def _step(entry: Entry, before: str, after: str, note: str, read: Read) -> IrStep:
    step = IrStep(catalog.pass_name(entry.title, entry.name), entry.title, before, after, note)
    step.said = said_in(read, entry.said)
    return step


def ir_steps(entries: Iterable[Entry], read: Read) -> Iterator[IrStep]:
    """A loop pass prints only its loops, and a few passes print nothing. Their work shows in the next whole dump."""
    state, opened = "", None
    silent: dict[str, Entry] = {}
    modified: set[str] = set()
    for entry in entries:
        if entry.kind == "modified":
            modified.add(entry.title)
        if not entry.dump:
            if entry.title != opened and catalog.transforms(entry.title):
                silent[entry.title] = silent.get(entry.title, entry)
            continue
        text = text_at(read, entry.dump)
        text, is_result = state if text == state else text, entry.kind == "after"
        waiting = [each for each in silent.values() if each.title != entry.title]
        suspects = [each for each in waiting if each.title in modified] or waiting
        author = max(suspects, key=lambda each: each.title == _USUAL_SUSPECT, default=None)
        for each in waiting if state else ():
            if each is author and text != state:
                sharing = [
                    other for other in [*suspects, *([entry] if is_result else [])] if other is not author
                ]
                names = " and ".join(catalog.pass_name(other.title, other.name) for other in sharing)
                note = (
                    names
                    and f"LLVM printed no whole function between this pass and {names}, which may share the change."
                )
                yield _step(each, state, text, note, read)
                state = text
            else:
                yield _step(each, state, state, "", read)
        if is_result and (catalog.transforms(entry.title) or (state and text != state)):
            yield _step(entry, state or text, text, "" if state else _NO_START, read)
        elif state and IrDiff(state, text):
            yield IrStep("unlisted", "Passes that the log does not name", state, text)
        state, opened, silent, modified = text, None if is_result else entry.title, {}, set()
