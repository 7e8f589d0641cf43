"""One quick pass over an llc log that notes where each dump is. Nothing is parsed or kept."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from mirlab import limits
from mirlab.errors import MirlabError
from mirlab.files import decode
from mirlab.history import catalog

_WORDS = r"[^ ]*+(?: [^ ]*+)*?"
"""As `.*?` before a space, in fewer steps."""
_PASS = rf"\*\*\* IR Dump (?P<when>Before|After) (?P<title>{_WORDS})(?: \((?P<name>[^()]*)\))?"
_HEADER = re.compile(
    rf"{_PASS}(?: on (?P<function>{_WORDS}))?"
    r"(?: \*\*\*:?|(?P<same> omitted because no change| filtered out) \*\*\*)\s*$"
)
_PLAIN_HEADER = re.compile(rf"{_PASS} \*\*\*:")
DUMP_START, DUMP_END = b"# Machine code for function ", b"\n# End machine code for function "
_FUNCTION = re.compile(r"# Machine code for function (.*?):(?: \w+,?)*\s*$")
_DEFINE = re.compile(rb'^define [^@\n]*@("[^"\n]*"|[\w$.-]+)\(', re.M)
_EXECUTION = re.compile(r"(Executing Pass|Made Modification) '(.*)' on Function '(.*)'\.\.\.")
FORMAT = 2
FORMAT_MARK, FAILURE_MARK, END_MARK = "; mirlab log, format ", "; mirlab failure: ", "; mirlab log ends"
TOOL_MARK = "; mirlab tool: "
# Signs that a log is from -print-after-all or -print-before-all, and not from a list of chosen passes.
_MANY_IR_PASSES, _EARLY_PASSES = 8, ("Finalize ISel", "Local Stack Slot Allocation")
_CLOSING_PASS = re.compile(
    "Live DEBUG_VALUE|Assembly Printer|Printing Pass|NVPTX.*Insert fentry|WebAssembly Lower br_unless"
)
_NO_MACHINE_CODE = re.compile(rb"; ModuleID|define available_externally")
_TRIPLE = re.compile(rb'\ntarget triple = "([^"\n]+)"')


class Span(NamedTuple):
    start: int
    length: int


class Entry(NamedTuple):
    """`kind` is `before` or `after` (a dump), `changed` or `same` (-print-changed), `filtered`, `module` (a
    module pass ran), or `ran` and `modified` (-debug-pass=Executions)."""

    kind: str
    title: str
    name: str | None = None
    dump: Span | None = None


@dataclass(slots=True)
class FunctionLog:
    name: str
    entries: list[Entry] = field(default_factory=list)
    ir: Span | None = None
    selector: str | None = None
    """The latest pass of instruction selection."""
    selected: bool = False
    """Whether other passes have followed it."""
    dumped: bool = False
    emitted: bool = False


@dataclass(slots=True)
class Index:
    functions: dict[str, FunctionLog] = field(default_factory=dict)
    triple: str | None = None
    messages: deque[str] = field(default_factory=lambda: deque(maxlen=4000))
    """What else was printed, such as warnings and errors."""
    cut: tuple[str | None, str] | None = None
    """The function and pass whose dump the log ends in."""
    recorded_failures: list[str] = field(default_factory=list)
    format: int = 0
    """The version of a log that mirlab saved."""
    has_end_mark: bool = False
    tool: str = "llc"
    ir_passes: set[str] = field(default_factory=set)
    """The titles of the IR passes that llc dumped after."""

    def unfinished(self) -> list[str]:
        """The functions that stop before the closing passes, if the log follows every pass."""
        titles = {name: " ".join(e.title for e in log.entries) for name, log in self.functions.items()}
        kinds = {entry.kind for log in self.functions.values() for entry in log.entries}
        follows_all = (
            kinds & {"same", "ran"}
            or len(self.ir_passes) >= _MANY_IR_PASSES
            or (
                "changed" not in kinds
                and any(all(t in ran for t in _EARLY_PASSES) for ran in titles.values())
            )
        )
        return [name for name, ran in titles.items() if follows_all and not _CLOSING_PASS.search(ran)]


def unquote(name: str) -> str:
    """The name that `@"..."` spells in IR."""
    if not name.startswith('"'):
        return name
    raw = re.sub(
        rb"\\([0-9A-Fa-f]{2}|\\)",
        lambda m: m[1] if m[1] == b"\\" else bytes.fromhex(m[1].decode()),
        name[1:-1].encode(),
    )
    return raw.decode(errors="replace")


def _records(stream: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The log cut before each `*** ` header, with offsets."""
    base, held = 0, b""
    while chunk := stream.read(max(1 << 22, len(held))):
        held += chunk
        start, search = 0, 1
        while (found := held.find(b"*** ", search)) >= 0:
            search = found + 4
            if held.startswith((b"IR Dump ", b"Final LLVM"), search):
                yield base + start, held[start:found]
                start = found
        base, held = base + start, held[start:]
        if len(held) > limits.INPUT_BYTES:
            raise MirlabError(
                f"this log runs for over {limits.INPUT_BYTES >> 20} MB with no '*** IR Dump' line"
            )
    yield base, held + b"\n" if held.rstrip().endswith(b"no change ***") else held


class _Scanner:
    def __init__(self) -> None:
        self.index = Index()
        self._current: dict[str, FunctionLog] = {}
        self._ir: dict[str, Span] = {}

    def record(self, offset: int, data: bytes) -> None:
        line_end = data.find(b"\n", 0, limits.LINE_LENGTH)
        line = decode(data[: max(line_end, 0)])
        closed = line.rstrip().endswith((" ***", " ***:"))
        header = (("***:" in line and _PLAIN_HEADER.match(line)) or _HEADER.match(line)) if closed else None
        body = line_end + 1
        if not header and not line.startswith("*** Final LLVM"):
            if re.match(rb"\*\*\* IR Dump [^\r\n]*\*\*\*:?\r[^\r\n]", data):
                raise MirlabError("this log's lines end in a bare carriage return; convert them to newlines")
            if line_end < 0 and data.startswith(b"*** IR Dump"):
                self.index.cut = (None, "")
            if offset == 0 and (triple := _TRIPLE.search(data, 0, 4000)):
                self.index.triple = decode(triple[1])
            return self._chatter(data)
        self.index.cut = None
        parts = header.groupdict() if header else {}
        title, name, function = parts.get("title", ""), parts.get("name") or None, parts.get("function")
        start = data.find(DUMP_START, body, body + 2000)
        if parts.get("same") and function is not None:
            # IR passes are listed alike, before a function's first dump and after an earlier namesake's last.
            if (log := self._current.get(function)) and log.dumped and not log.emitted:
                self._add(
                    function, Entry("same" if "no change" in parts["same"] else "filtered", title, name)
                )
            self._chatter(data[body:])
        elif function is not None and data.startswith((b"+# Machine", b"-# Machine", b" # Machine"), body):
            raise MirlabError(
                "this log is from -print-changed=diff, which omits too much; use -print-changed"
            )
        elif "***:" in line or (function is not None and (start >= 0 or b"\nbb.0" in data[:4000])):
            when = parts.get("when", "after").lower()
            kind = "changed" if function is not None and when == "after" else when
            self._machine_dump(offset, data, start if start >= 0 else body, Entry(kind, title, name))
        else:
            self._ir_dump(offset, data, title, parts.get("when"), in_backend=function is None)
        return None

    def _machine_dump(self, offset: int, data: bytes, start: int, entry: Entry) -> None:
        end = data.find(DUMP_END, start)
        closing, newline, rest = data[end + len(DUMP_END) :].partition(b"\n")
        if end >= 0 and (newline or closing.endswith(b".")):
            # The name comes from the last line, so that a damaged first line is reported and not passed over.
            name = decode(closing).rstrip().removesuffix(".")
            self._add(name, entry._replace(dump=Span(offset + start, end - start)))
            self._chatter(rest)
        else:
            named = _FUNCTION.match(decode(data[start : data.find(b"\n", start)]))
            self.index.cut = (named[1] if named else None, entry.name or entry.title)
            if named and named[1] in self._current:
                self._current[named[1]].entries.append(entry._replace(kind="filtered"))

    def _ir_dump(self, offset: int, data: bytes, title: str, when: str | None, in_backend: bool) -> None:
        if title == "Machine Outliner" and when == "After":
            for log in self._current.values():
                if log.dumped and log.entries[-1].kind != "module":
                    log.entries.append(Entry("module", title, "machine-outliner"))
        if not self.index.triple and (triple := _TRIPLE.search(data, 0, 4000)):
            self.index.triple = decode(triple[1])
        end = data.rfind(b"\n}")
        define = _DEFINE.search(data, 0, 4000)
        if in_backend and "CGSCC" not in title and not _NO_MACHINE_CODE.search(data, 0, 4000):
            # Machine passes always follow, and their first dump withdraws this.
            self.index.cut = (unquote(decode(define[1])) if define else None, title)
            self.index.ir_passes.add(title)
        if define:
            first_end = data.find(b"\n}", define.start())
            if first_end >= 0:
                self._ir[unquote(decode(define[1]))] = Span(
                    offset + define.start(), first_end + 2 - define.start()
                )
        self._chatter(data[end + 2 :] if end >= 0 else data[-4000:])

    def _chatter(self, data: bytes) -> None:
        if len(data) < 8:
            return
        for line in decode(data[-(1 << 24) :]).splitlines():
            if execution := "' on Function '" in line and _EXECUTION.search(line):
                self._add(execution[3], Entry("ran" if execution[1][0] == "E" else "modified", execution[2]))
            elif line.startswith(FAILURE_MARK):
                self.index.recorded_failures.append(line.removeprefix(FAILURE_MARK))
            elif line.startswith(TOOL_MARK):
                self.index.tool = line.removeprefix(TOOL_MARK)
            elif line.startswith(END_MARK):
                self.index.has_end_mark = True
            elif version := line.startswith(FORMAT_MARK) and re.search(r"\d{1,9}", line):
                self.index.format = int(version[0])
            elif line.strip("#; \t") and "] 0x" not in line[:60]:
                self.index.messages.append(line[:2000])

    def _add(self, function: str, entry: Entry) -> None:
        log = self._current.get(function)
        selects = catalog.selects(entry.title)
        falls_back = log is not None and log.selector == "IRTranslator" != entry.title
        if log is None or (selects and log.selected and not falls_back):
            # A build's log can hold the same name twice, from two source files.
            log = self._current[function] = FunctionLog(function)
        log.entries.append(entry)
        log.emitted |= entry.kind in ("same", "changed", "filtered") and entry.title.endswith(
            "Assembly Printer"
        )
        if selects or entry.title.startswith("Finalize ISel"):
            log.selector, log.selected = entry.title, not selects
        elif log.selector and catalog.transforms(entry.title):
            log.selected = True
        if not log.dumped and entry.kind not in ("ran", "modified", "filtered"):
            log.dumped, log.ir = True, self._ir.pop(function, None)
            key, copy = function, 1
            while key in self.index.functions:
                copy += 1
                key = f"{function}#{copy}"
            self.index.functions[key] = log


def scan(stream: BinaryIO) -> Index:
    scanner = _Scanner()
    for offset, data in _records(stream):
        scanner.record(offset, data)
    return scanner.index
