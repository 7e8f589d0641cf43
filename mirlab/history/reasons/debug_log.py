"""Cutting the output of `-debug` into what each pass printed for each function.

The marks of `-debug-pass=Executions` say exactly where a pass begins and ends. Without them, the dumps do so roughly.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mirlab.history import catalog
from mirlab.history.log import DUMP_END, DUMP_START, HEADER, NOT_IR, unquote
from mirlab.runtime.files import decode

# A pass may leave its last line open, so neither of these need start a line.
_MARK = re.compile(
    rb"\[\d{4}-\d\d-\d\d [\d:.]+\] (?:0x)?[0-9A-Fa-f]+ +(Executing Pass|Made Modification|Freeing Pass) '(.*?)' on "
    rb"(Function|Module|Loop|Region|Call Graph Nodes) '(.*)'\.\.\.\r?\n"
)
_HEADER_LINE = re.compile(
    rb"\*\*\* (?:IR Dump (?:Before|After) |Final LLVM Code input to ISel).*\*\*\*:?\r?\n"
)
_DEFINITION = re.compile(rb'\ndefine [^@\n]*@("[^"\n]*"|[\w$.-]+)\(')
_IS_NO_PASS = re.compile(r"^Print |MachineFunction Printer|Pass Manager$")


@dataclass(slots=True)
class Run:
    """One pass on one function. A loop pass has one run for all the function's loops."""

    title: str
    before: bytes = b""
    """The latest dump of the function, as IR or as machine code, when the pass began."""
    after: bytes = b""
    said: list[bytes] = field(default_factory=list)
    is_on_loops: bool = False
    is_dumped: bool = False
    """Whether a header of its own has followed it."""
    is_finished: bool = True
    is_bounded: bool = True
    """Whether the log shows both where it began and where it ended, so that `said` is of no other pass."""

    @property
    def text(self) -> str:
        return decode(b"".join(self.said)).replace("\r\n", "\n")


def runs_in(log: bytes) -> dict[str, list[Run]]:
    """By function. What a pass over the whole module printed is in a run of every function."""
    cutter = _Cutter(log)
    if marks := list(_MARK.finditer(log)):
        cutter.cut_at_marks(marks)
    else:
        cutter.cut_at_dumps()
    return cutter.runs


class _Cutter:
    def __init__(self, log: bytes) -> None:
        self.runs: dict[str, list[Run]] = {}
        self._log, self._function = log, ""
        self._dumps: dict[str, bytes] = {}
        self._of_module: list[Run] = []
        self._on_loops: dict[str, Run] = {}

    def cut_at_marks(self, marks: list[re.Match[bytes]]) -> None:
        running: list[Run] = []
        for mark, end in zip(marks, [*(each.start() for each in marks[1:]), len(self._log)], strict=True):
            running = self._begun(*map(decode, mark.group(2, 3, 4))) if mark[1] == b"Executing Pass" else []
            if end == mark.end():
                continue
            headers = list(self._headers(mark.end(), end))
            for run in running:
                run.said.append(self._said(mark.end(), headers[0][0].start() if headers else end))
            for header, limit in headers:
                for function, dump in self._dumped(header, limit)[0].items():
                    self._note(function, dump, is_result=header[0].startswith(b"*** IR Dump After"))
        for run in running:
            run.is_finished = False

    def cut_at_dumps(self) -> None:
        start, opened = 0, None
        for header, limit in self._headers(0, len(self._log)):
            said, parts = self._said(start, header.start()), HEADER.match(decode(header[0]))
            dumps, start = self._dumped(header, limit)
            when, title = parts.group("when", "title") if parts else ("", "")
            if opened:
                opened.said.append(said)
                opened.is_bounded &= when == "After" and title == opened.title
            if dumps and (function := next(iter(dumps))) != self._function:
                self._function, self._on_loops = function, {}
            if when == "Before":
                opened = self._run(title, is_on_loops=not dumps)
                continue
            if when == "After" and not (opened and opened.title == title):
                run = self._run(title, is_on_loops=not dumps)
                run.said.append(said)
                run.is_bounded &= bool(parts and parts["function"])  # -print-changed names every pass.
            opened = None
        if start:
            last = opened or self._add(self._function, "")
            last.said.append(self._log[start:])
            last.is_bounded = last.is_finished = False

    def _said(self, start: int, end: int) -> bytes:
        """Without the comment sign that some headers begin with."""
        return self._log[start : end - 2 if self._log.endswith((b"# ", b"; "), start, end) else end]

    def _headers(self, start: int, end: int) -> Iterator[tuple[re.Match[bytes], int]]:
        """Each with the place where the next one starts."""
        found = list(_HEADER_LINE.finditer(self._log, start, end))
        return zip(found, [*(each.start() for each in found[1:]), end], strict=False)

    def _dumped(self, header: re.Match[bytes], limit: int) -> tuple[dict[str, bytes], int]:
        """The functions under a header, and where they end. One that is said not to have changed has no dump."""
        log, start = self._log, header.end()
        parts = HEADER.match(decode(header[0]))
        if parts and parts["same"]:
            return {parts["function"] or self._function: b""}, start
        if log.startswith(DUMP_START, start) and (end := log.find(DUMP_END, start, limit)) >= 0:
            name, _, _ = log[end + len(DUMP_END) : min(limit, end + (1 << 16))].partition(b"\n")
            rest = re.compile(rb".*\n?(?:\r?\n)?").match(log, end + 1, limit)
            assert rest
            return {decode(name).rstrip().removesuffix("."): log[start:end]}, rest.end()
        end, dumps = start - 1, {}
        for found in _DEFINITION.finditer(log, end, limit):
            closing = log.find(b"\n}", found.start(), limit)
            if closing < 0 or NOT_IR.search(log, end, found.end()):
                break
            dumps[unquote(decode(found[1]))] = log[found.start() + 1 : closing + 2]
            end = closing + 2
        if not dumps or b"; ModuleID" in log[start : start + 20]:  # A loop, or a module with its metadata
            beyond = NOT_IR.search(log, end, limit)
            end = beyond.start() if beyond else limit
        return dumps, min(end + 1, limit)

    def _begun(self, title: str, unit: str, name: str) -> list[Run]:
        if unit == "Function":
            self._function, self._on_loops = name, {}
        if _IS_NO_PASS.search(title):
            return []
        if unit in ("Module", "Call Graph Nodes"):
            runs = [self._add(function, title) for function in self.runs]
            self._of_module.append(Run(title))
            return [self._of_module[-1], *runs]
        return [self._run(title, is_on_loops=unit != "Function")]

    def _run(self, title: str, is_on_loops: bool) -> Run:
        if not is_on_loops:
            return self._add(self._function, title)
        if title not in self._on_loops:
            self._on_loops[title] = self._add(self._function, title)
            self._on_loops[title].is_on_loops = True
        return self._on_loops[title]

    def _runs_of(self, function: str) -> list[Run]:
        if function not in self.runs:
            self.runs[function] = [replace(run) for run in self._of_module]
        return self.runs[function]

    def _add(self, function: str, title: str) -> Run:
        dump = self._dumps.get(function, b"")
        self._runs_of(function).append(run := Run(title, dump, dump))
        return run

    def _note(self, function: str, dump: bytes, is_result: bool) -> None:
        """A pass that prints no dump of its own is taken to have led to the next one."""
        known = self._dumps.get(function, b"")
        if known.startswith(DUMP_START) and dump.startswith(b"define"):
            return  # The outliner works on machine code, yet its dump is of the IR.
        if dump and dump != known:
            self._dumps[function] = dump
        for run in reversed(self._runs_of(function)):
            if run.is_dumped:
                break
            run.after, run.is_dumped = self._dumps.get(function, b""), True
            if is_result or (catalog.transforms(run.title) and not run.is_on_loops):
                break
