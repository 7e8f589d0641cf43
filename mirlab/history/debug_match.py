"""Giving a second compile's words to the steps for which it had the same code."""

from __future__ import annotations

import re
from collections.abc import Sequence

from mirlab.diffing import common
from mirlab.history.debug import DebugText
from mirlab.history.debug_log import DebugLog, Run
from mirlab.history.history import History
from mirlab.history.index import Span, reading, said_in, text_at
from mirlab.history.ir_steps import IrStep
from mirlab.history.step import Snapshot, Step

_INCIDENTAL = re.compile(r" ; 0x[0-9a-f]+$|^\d*B?\t|(?<=!)\d+|(?<=<)0x[0-9a-f]+", re.M)


class Matcher:
    def __init__(self, history: History, logs: Sequence[tuple[DebugLog, list[Run]]], source: str) -> None:
        self._history, self._source = history, source
        self._runs = [(log, run) for log, runs in logs for run in runs]

    def find(self, step: Step | IrStep) -> DebugText:
        is_machine = isinstance(step, Step)
        steps = self._history if is_machine else self._history.ir_steps
        runs = [each for each in self._runs if each[1].is_machine == is_machine]
        at = dict(common([s.title for s in steps], [run.title for _, run in runs])).get(step.index)
        if at is None:
            return DebugText(None, f"{self._source} did not run {step.label}.")
        log, run = runs[at]
        if is_machine and not (
            self._same(step.start, log, run.before) and self._same(step.end, log, run.after)
        ):
            return DebugText(None, f"{self._source} has other code around {step.label}.")
        return DebugText(said_in(reading(log.data), run.said)())

    def _same(self, state: Snapshot, log: DebugLog, dump: Span | None) -> bool:
        ours = state.dump() if state.dump else ""
        theirs = text_at(reading(log.data), dump) if dump else ""
        return _INCIDENTAL.sub("", ours).split() == _INCIDENTAL.sub("", theirs).split()
