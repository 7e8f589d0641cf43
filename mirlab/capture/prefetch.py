"""Reading and comparing dumps while llc is still printing later ones."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

from mirlab.diffing import Diff
from mirlab.errors import ParseError
from mirlab.history import Snapshot, Step
from mirlab.history.index import Span, text_at
from mirlab.history.log import DUMP_END, DUMP_START
from mirlab.mir.dump import DumpReader
from mirlab.runtime import collector, progress
from mirlab.runtime.progress import Meter


class Prefetch:
    def __init__(self, reader: DumpReader, meter: Meter) -> None:
        self.snapshots: dict[Span, Snapshot] = {}
        self._reader, self._meter = reader, meter
        self._searched, self._text = 0, ""
        self._uncompared: deque[Snapshot] = deque()
        self._diffs: dict[tuple[Snapshot, Snapshot], Diff] = {}

    @collector.paused()
    def __call__(self, printed: bytearray) -> bool:
        """Do one piece of work. False if there is none yet."""
        progress.tick()
        return self._read(printed) or self._compare()

    def _read(self, printed: bytearray) -> bool:
        size = len(printed)
        end = printed.find(DUMP_END, self._searched, size)
        if end < 0:
            self._searched = max(self._searched, size - len(DUMP_END))
            return False
        start, self._searched = printed.rfind(DUMP_START, 0, end), end + 1
        span = Span(start, end - start)
        earlier, self._text = self._text, text_at(lambda _: bytes(printed[start:end]), span)
        if self._text != earlier:
            # An error is raised when its step is read, where the line number is known.
            with suppress(ParseError):
                self.snapshots[span] = Snapshot.of(self._reader.read(self._text))
                self._uncompared.append(self.snapshots[span])
            self._meter.advance()
        return True

    def _compare(self) -> bool:
        for before, after in pairwise(self._uncompared):
            self._diffs[before, after] = diff = Diff(before.function, after.function)
            bool(diff)
            self._uncompared.popleft()
            return True
        return False

    def hand_over(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if (step.start, step.end) in self._diffs:
                step.diff = self._diffs[step.start, step.end]
