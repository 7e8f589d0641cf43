"""Cutting the output of `-debug -debug-pass=Executions` into what each pass printed for each function."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from mirlab.history import catalog
from mirlab.history.index import Span
from mirlab.history.log import DUMP_END, DUMP_START, unquote
from mirlab.runtime.files import decode

# A pass may leave its last line open, so a mark need not start a line. Each pattern starts with plain text, for speed.
_EXECUTION = re.compile(
    rb"\[\d{4}-\d\d-\d\d [\d:.]+\] 0x[0-9a-f]+ +(Executing Pass|Made Modification|Freeing Pass) '(.*?)' on "
    rb"(Function|Module|Loop|Region|Call Graph Nodes) '(.*)'\.\.\.\r?\n"
)
_HEADER = re.compile(rb"\*\*\* (?:IR Dump (?:Before|After) |Final LLVM Code input to ISel).*\*\*\*:?\r?\n")
_DEFINITION = re.compile(rb'\ndefine [^@\n]*@("[^"\n]*"|[\w$.-]+)\(')


@dataclass(slots=True)
class Run:
    """One pass on one function. A loop pass has one run for all the function's loops."""

    title: str
    before: Span | None
    """The latest dump of the function when the pass began."""
    after: Span | None = None
    """The same when the next pass began."""
    said: list[Span] = field(default_factory=list)
    is_machine: bool = False
    is_finished: bool = False
    is_of_module: bool = False


class DebugLog:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._runs: dict[str, list[Run]] = defaultdict(list)
        self._dumps: dict[str, Span] = {}
        self._function = ""
        self._of_module: list[Run] = []
        """The module passes that ran before any function was named."""
        self._loop_passes: dict[str, Run] = {}
        self._selected: set[str] = set()
        self._running: list[Run] = []
        marks = list(_EXECUTION.finditer(data))
        for mark, following in zip(marks, [*marks[1:], None], strict=False):
            for run in self._running:
                run.is_finished = True
            self._running = (
                self._begun(*map(decode, mark.group(2, 3, 4))) if mark[1] == b"Executing Pass" else []
            )
            self._printed(mark.end(), following.start() if following else len(data))

    def runs(self, function: str) -> list[Run]:
        return self._runs.get(function, [])

    def _begun(self, title: str, unit: str, name: str) -> list[Run]:
        if unit == "Function":
            self._function, self._loop_passes = name, {}
            self._meet(name)
        if not catalog.transforms(title) or title.startswith("Print "):
            return []
        if unit in ("Module", "Call Graph Nodes"):
            self._of_module.append(first := Run(title, None, is_of_module=True))
            runs = [self._add(function, title) for function in self._runs]
            for run in runs:
                run.is_of_module = True
            return [first, *runs]
        if unit == "Function":
            return [self._add(name, title)]
        if title not in self._loop_passes:
            self._loop_passes[title] = self._add(self._function, title)
        return [self._loop_passes[title]]

    def _meet(self, function: str) -> None:
        if function not in self._runs:
            self._runs[function] = [
                Run(r.title, None, None, r.said, False, True, True) for r in self._of_module
            ]

    def _add(self, function: str, title: str) -> Run:
        if catalog.selects(title) and function not in self._selected:
            self._selected.add(function)
            self._dumps.pop(function, None)
        dump = self._dumps.get(function)
        self._runs[function].append(Run(title, dump, dump, is_machine=function in self._selected))
        return self._runs[function][-1]

    def _printed(self, start: int, end: int) -> None:
        """The pass's words, and then any dump that was asked for."""
        header = _HEADER.search(self.data, start, end)
        stop = header.start() if header else end
        for run in self._running if stop > start else ():
            run.said.append(Span(start, stop - start))
        if not header:
            return
        if (last := self.data.rfind(DUMP_END, stop, end)) >= 0:
            first = self.data.rfind(DUMP_START, stop, last)
            self._note(self._function, Span(first, last - first), True)
            return
        for found in _DEFINITION.finditer(self.data, stop, end):
            span = Span(found.start() + 1, self.data.find(b"\n}", found.start(), end) + 1 - found.start())
            self._note(unquote(decode(found[1])), span, False)

    def _note(self, function: str, dump: Span, is_machine: bool) -> None:
        if is_machine == (function in self._selected):
            self._meet(function)
            self._dumps[function] = dump
            for run in self._runs[function][-1:]:
                run.after = dump
