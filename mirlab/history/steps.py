"""From the entries of a log to steps, giving each change to the pass that made it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from itertools import dropwhile, pairwise

from mirlab.errors import ParseError
from mirlab.history import catalog, shrink_wrap
from mirlab.history.index import Entry, FunctionLog, Read, Span, said_in, text_at
from mirlab.history.step import Snapshot, Step
from mirlab.mir import MachineFunction
from mirlab.mir.dump import DumpReader

UNKNOWN = "The log has no dump after this pass, so what it did is unknown."
_NO_START = "The log has no dump before this pass, so what it did is unknown."
_UNLISTED = "Passes that the log does not name"
_GAP = "The log does not show every pass, so this change may include the work of earlier ones."


def _lines_before(read: Read, offset: int) -> int:
    size = 1 << 22
    return sum(read(Span(start, min(size, offset - start))).count(b"\n") for start in range(0, offset, size))


def _parse(reader: DumpReader, read: Read, dump: Span) -> MachineFunction:
    try:
        return reader.read(text_at(read, dump))
    except ParseError as e:
        raise ParseError(
            e.message, e.file, e.line + _lines_before(read, dump.start), e.column, e.text
        ) from None


def _from_the_selector(steps: list[Step]) -> list[Step]:
    """LLVM 23 runs GlobalISel's passes on AArch64 for `optnone` functions, and they pass over the others."""
    if not steps or steps[0].name != "irtranslator":
        return steps
    return list(dropwhile(lambda step: not step.after.blocks, steps)) or steps


def steps_between(states: list[MachineFunction]) -> list[Step]:
    """For the versions in a paste, which no pass is known to connect."""
    steps = [Step.showing(first) for first in states[:1]]
    snapshots = [step.end for step in steps] + [Snapshot.of(state) for state in states[1:]]
    return steps + [Step("unlisted", _UNLISTED, *pair, certain=False) for pair in pairwise(snapshots)]


def steps_without_dumps(log: FunctionLog, target: str | None) -> list[Step]:
    """For a log that names the passes that ran, and shows no code."""
    titles = (entry.title for entry in log.entries if entry.kind == "ran" and catalog.transforms(entry.title))
    state = Snapshot.of(MachineFunction(log.name, target=target))
    steps = [
        Step(catalog.pass_name(title), title, state, state, note=UNKNOWN, certain=False)
        for title in dropwhile(lambda title: not catalog.selects(title), titles)
    ]
    for step in steps:
        step.is_shown = False
    return steps


class StepBuilder:
    def __init__(
        self, log: FunctionLog, read: Read, reader: DumpReader, parsed: Mapping[Span, Snapshot] | None = None
    ) -> None:
        self._log, self._read, self._reader, self._parsed = log, read, reader, parsed or {}
        self._state = Snapshot.of(MachineFunction(log.name, target=reader.target))
        self._span: Span | None = None
        self._steps: list[Step] = []
        self._silent: list[Entry] = []
        """Passes that ran since the last dump and printed none of their own."""
        self._modified: set[str] = set()
        self._gap = False
        self._entries: dict[int, Step] = {}
        """The step that each entry became, by the entry's id."""

    def build(self) -> list[Step]:
        entries = self._log.entries
        kinds = {entry.kind for entry in entries}
        names = (catalog.pass_name(entry.title, entry.name) for entry in entries)
        whole = bool(kinds & {"changed", "same", "ran"}) or {"finalize-isel", "localstackalloc"} <= set(names)
        opened: Entry | None = None
        for entry in entries:
            if entry.kind in ("ran", "module"):
                if catalog.transforms(entry.title):
                    self._silent.append(entry)
            elif entry.kind == "modified":
                self._modified.add(entry.title)
            elif entry.kind == "filtered":
                self._gap |= catalog.transforms(entry.title)
            elif entry.kind == "shown":
                self._shown(entry.dump)
                opened = None
            elif entry.kind == "before":
                if opened and "ran" not in kinds:
                    # With only -print-before, a pass's result is the next pass's start.
                    self._gap = not whole
                    self._step(opened, entry.dump)
                self._settle(entry.dump)
                opened, self._gap = entry, False
            else:
                if self._silent and self._silent[-1].title == entry.title:
                    self._silent.pop()
                self._gap |= not whole and not (opened and opened.title == entry.title)
                if not catalog.transforms(entry.title) and entry.kind != "changed":
                    opened = None
                    continue
                outlined = self._outlined(entry)
                self._settle(entry.dump if outlined else None, certain=not outlined)
                self._step(entry, entry.dump)
                opened = None
        if opened and not kinds & {"after", "changed", "same"}:
            self._step(opened, None, UNKNOWN, False)
        self._hand_out_messages()
        return _from_the_selector(self._steps)

    def _hand_out_messages(self) -> None:
        """An analysis runs for the pass after it, which gets what it printed."""
        spans: list[Span] = []
        for entry in self._log.entries:
            spans += entry.said
            if step := self._entries.get(id(entry)):
                step.said, spans = said_in(self._read, spans), []

    def _shown(self, dump: Span | None) -> None:
        """No header says which pass led to this state."""
        before, self._state = self._state, self._snapshot(dump)
        if not self._span:
            self._steps.append(Step("input", "The function as given", self._state, self._state))
        elif before is not self._state:
            self._steps.append(Step("unlisted", _UNLISTED, before, self._state, certain=False))
        self._span = dump

    def _outlined(self, entry: Entry) -> bool:
        """The outliner prints no MIR, so its work first shows in the next pass's dump."""
        if not entry.dump or not any(e.kind == "module" for e in self._silent):
            return False
        return b"OUTLINED_FUNCTION" in self._read(entry.dump)

    def _settle(self, dump: Span | None, certain: bool = True) -> None:
        """Account for the silent passes, given the state after them if it is known."""
        silent, self._silent = self._silent, []
        if not self._span:
            # IR passes come first. Machine passes start at the selector.
            start = max((i for i, e in enumerate(silent) if catalog.selects(e.title)), default=len(silent))
            silent = silent[start:]
        if not self._span and not silent:
            self._state, self._span = self._snapshot(dump), dump
            return
        differs = self._snapshot(dump) is not self._state
        suspects = [e for e in silent if e.title in self._modified or e.kind == "module"] or silent
        if differs and not silent:
            before, self._state, self._span = self._state, self._snapshot(dump), dump
            step = Step("unlisted", _UNLISTED, before, self._state, certain=False)
            if step.changed:
                self._steps.append(step)
            else:
                self._state = before
        for entry in silent:
            if differs and entry is suspects[0]:
                others = ", ".join(catalog.pass_name(e.title) for e in suspects[1:])
                if not certain:
                    others = "the next pass"
                note = f"llc printed no dump between this pass and {others}, which may share the change."
                self._step(entry, dump, note if others else "", not others)
            else:
                self._step(entry, None)
        self._modified.clear()

    def _snapshot(self, dump: Span | None) -> Snapshot:
        if not dump or dump == self._span:
            return self._state
        if self._span and dump.length == self._span.length and self._read(dump) == self._read(self._span):
            return self._state
        snapshot = self._parsed.get(dump) or Snapshot(partial(_parse, self._reader, self._read, dump))
        snapshot.dump = partial(text_at, self._read, dump)
        return snapshot

    def _step(self, entry: Entry, dump: Span | None, note: str = "", certain: bool = True) -> None:
        after = self._snapshot(dump)
        if self._gap and not catalog.selects(entry.title):
            note, certain = note or (_GAP if self._span else _NO_START), False
            self._state = self._state if self._span else after
        name = catalog.pass_name(entry.title, entry.name)
        step = Step(name, entry.title, self._state, after, note=note, certain=certain)
        if name == shrink_wrap.NAME and not note:
            step = shrink_wrap.ShrinkWrap(entry.title, self._state, after, self._steps)
            after = step.end
        step.is_shown = note not in (UNKNOWN, _NO_START)
        if catalog.transforms(entry.title) or step.changed:
            self._steps.append(step)
            self._entries[id(entry)] = step
        elif self._steps:
            after = self._state
        self._state, self._span, self._gap = after, dump or self._span, False
