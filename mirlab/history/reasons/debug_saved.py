"""The reasons in a log: those that mirlab saved with it, or the text of `-debug` among its dumps."""

from __future__ import annotations

import base64
import json
import re
import zlib

from mirlab.diffing import common
from mirlab.errors import MirlabError
from mirlab.history import log
from mirlab.history.debug import DebugText, debug_text, no_source
from mirlab.history.history import DebugSource, History
from mirlab.history.index import FunctionLog, Index, Read, Span
from mirlab.history.ir_steps import IrStep
from mirlab.history.reasons.debug_log import Run, runs_in
from mirlab.history.reasons.debug_match import Matches
from mirlab.history.remarks import split_remarks
from mirlab.history.step import Step
from mirlab.runtime import limits
from mirlab.runtime.files import decode

_NOT_A_REASON = re.compile(r"(\S+ )?(warning|note): |BISECT: |; mirlab |[#;\s]*$|Pass Arguments: ")
_BANNER = re.compile(r"^\*{4,} ?\w", re.M)
_REMEDY = "Adding -debug-pass=Executions to the command makes the log say where each pass begins."
_WITH_ANALYSES = f"The words of the analyses that ran beside this pass may be among these. {_REMEDY}"
_MIXED = (
    f"This log does not show where this pass began and ended, so other passes' words may be here. {_REMEDY}"
)
_NOT_SAVED = (
    "This log was saved without LLVM's reasons for {}. Run `mirlab install assertions`, trace the program again, "
    "and save it with `save(path, reasons=True)`."
)
_NOT_PRINTED = (
    "This log has no text of -debug for {}. Make one with an LLVM that has assertions, as "
    "`llc -debug -debug-pass=Executions -print-after-all`, or run `mirlab install assertions` and trace the program."
)


def _saved_steps(history: History) -> list[Step]:
    return [*history, history.unfinished_step] if history.unfinished_step else list(history)


def saved_line(history: History) -> str:
    """One line that holds every machine pass's text, packed so that no reader takes it for a dump. Empty if none has any."""
    if history.failure and history.failure.kind == "timeout" and not history.debug_source:
        return ""  # It would take as long again.
    texts = [debug_text(step) for step in _saved_steps(history)]
    if not texts or not texts[0].has_source:
        return ""
    rows = [
        [step.title, text.text, text.note] for step, text in zip(_saved_steps(history), texts, strict=True)
    ]
    packed = base64.b64encode(zlib.compress(json.dumps(rows).encode(), 3)).decode()
    return f"\n{log.DEBUG_MARK}{json.dumps(history.name)} {packed}\n"


def source(index: Index, found: FunctionLog, read: Read, size: int, history: History) -> DebugSource:
    if line := index.recorded_debug.get(json.dumps(found.name)):
        return _recorded(read(line), history)
    printed = read(_stretch(index, found, size))
    runs = runs_in(printed).get(found.name, [])
    # What stands ahead of the first pass, or after the last, may be anything that was pasted with the log.
    inner = [run for run in runs if run.is_finished or history.failure]
    if any(_holds_reasons(run.text) for run in inner if run.is_bounded or run is not runs[0]) or (
        runs and _BANNER.search(runs[0].text)
    ):
        matches = Matches(history, runs)
        return lambda step: _of_run(step, matches.run_of(step))
    if not runs and _BANNER.search(text := decode(printed)):
        return lambda _: DebugText(text, _MIXED, is_mixed=True)
    return lambda _: no_source((_NOT_SAVED if index.format else _NOT_PRINTED).format(history.name))


def _recorded(line: bytes, history: History) -> DebugSource:
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(line.split()[-1]), limits.CAPTURE_BYTES)
        rows = [
            (str(title), DebugText(text and str(text), str(note))) for title, text, note in json.loads(data)
        ]
    except (ValueError, TypeError, RecursionError, zlib.error):
        raise MirlabError(
            f"the log has a damaged '{log.DEBUG_MARK.strip()}' line for {history.name}"
        ) from None
    places = dict(common([step.title for step in _saved_steps(history)], [title for title, _ in rows]))

    def find(step: Step | IrStep) -> DebugText:
        if isinstance(step, Step) and step.index in places:
            return rows[places[step.index]][1]
        return DebugText(None, f"The reasons of {step.label} were not saved with this log.")

    return find


def _of_run(step: Step | IrStep, run: Run | None) -> DebugText:
    if run is None:
        return DebugText(None, f"This log does not show which words are those of {step.label}. {_REMEDY}")
    if run.is_bounded:
        return DebugText(run.text)
    if isinstance(step, Step) and not step.is_certain:
        return DebugText(run.text, _MIXED, is_mixed=bool(run.text))
    return DebugText(run.text, _WITH_ANALYSES)


def _stretch(index: Index, found: FunctionLog, size: int) -> Span:
    """From the last dump ahead of the function's own to the first one after them."""

    def dumps(each: FunctionLog) -> list[Span]:
        return [entry.dump for entry in (*each.ir_entries, *each.entries) if entry.dump]

    own = dumps(found) or [Span(0, size)]
    # A dump of the whole module comes long before the function's turn.
    first, last = min(own).start, sum(max(own))
    others = [dump for each in index.functions.values() if each is not found for dump in dumps(each)]
    start = max((sum(dump) for dump in others if sum(dump) <= first), default=0)
    end = min((dump.start for dump in others if dump.start >= last), default=size)
    return Span(start, end - start)


def _holds_reasons(text: str) -> bool:
    failure = log.FAILURE_START.search(text)
    lines = split_remarks(text[: failure.start() if failure else 1 << 16], "")[1]
    return any(not _NOT_A_REASON.match(line) for line in lines)
