"""One quick pass over an llc log that notes where each dump is. Nothing is parsed or kept."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from typing import BinaryIO

from mirlab.errors import MirlabError, ParseError
from mirlab.history import catalog, unselected
from mirlab.history.index import Complaint, Entry, FunctionLog, Index, Span
from mirlab.mir import triples
from mirlab.mir.paste.reader import UNNAMED, PasteReader
from mirlab.runtime import limits
from mirlab.runtime.files import decode

_WORDS = r"[^ ]*+(?: [^ ]*+)*?"
"""As `.*?` before a space, in fewer steps."""
_PASS = rf"\*\*\* IR Dump (?P<when>Before|After) (?P<title>{_WORDS})(?: \((?P<name>[^()]*)\))?"
HEADER = re.compile(
    rf"{_PASS}(?: on (?P<function>{_WORDS}))?"
    r"(?: \*\*\*:?|(?P<same> omitted because no change| filtered out) \*\*\*)\s*$"
)
_PLAIN_HEADER = re.compile(rf"{_PASS} \*\*\*:")
DUMP_START, DUMP_END = b"# Machine code for function ", b"\n# End machine code for function "
_FUNCTION = re.compile(r"# Machine code for function (.*?):(?: \w+,?)*\s*$")
_DEFINE = re.compile(rb'^define [^@\n]*@("[^"\n]*"|[\w$.-]+)\(', re.M)
_EXECUTION = re.compile(r"(Executing Pass|Made Modification) '(.*)' on (Function|Loop) '(.*)'\.\.\.")
FAILURE_START = re.compile(
    r"\*\*\* Bad machine code|LLVM ERROR|^((<inline )?\S+: )?(fatal )?error: |Assertion .* failed|^UNREACHABLE|^Stack dump",
    re.M,
)
_WHERE = re.compile(r"Running pass .* on function '@(.*)'|^In function: (.*)|\(in function: (.*)\)", re.M)
_COMMANDS = (
    re.compile(r"\bllc\b.*\s--?march[= ]['\"]?([\w-]+)"),
    re.compile(r"""\b(?:llc|clang|rustc)\b.*[\s"]--?(?:m?triple|target)(?:=|"? )['"]?(\w[\w.-]*)"""),
)
_MOST_COMPLAINTS, _COMPLAINT_LINES, _MOST_CHATTER = 1000, 100, 1 << 24
NOT_IR = re.compile(
    rb'\n(?![\s;}!@%$]|\S+:(?: +;|\r?\n)|"[^\n]*":|(?:define|declare|attributes|target|source_filename|module) )'
    rb"|\n; mirlab"
)
_MACHINE_START = re.compile(rb"\s*(?:# Machine code for |(?:\d+B\s+)?bb\.\d)")
_BANNER = re.compile(rb"^# After (.*)", re.M)
_LOOSE = re.compile(
    rb"^# Machine code for function (.*?):(?: \w+,?)*[ \t\r]*$"
    rb"(?:\n(?!# (?:End m|M)achine code |\*\*\* Bad).*)*+(?:\n# End machine code .*)?",
    re.M,
)
FORMAT = 2
FORMAT_MARK, FAILURE_MARK, END_MARK = "; mirlab log, format ", "; mirlab failure: ", "; mirlab log ends"
TOOL_MARK, CAUSE_MARK, DEBUG_MARK = "; mirlab tool: ", "; mirlab cause: ", "; mirlab debug: "
_NO_MACHINE_CODE = re.compile(rb"; ModuleID|define available_externally")
_TRIPLE = re.compile(rb'\ntarget triple = "([^"\n]+)"')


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
    base, held, unbroken = 0, bytearray(), 0
    while chunk := stream.read(1 << 22):
        start, search = 0, max(1, len(held) - 16)
        held += chunk
        unbroken = len(chunk) - chunk.rfind(b"\n") if b"\n" in chunk else unbroken + len(chunk)
        with memoryview(held) as view:
            while (found := held.find(b"*** ", search)) >= 0:
                search = found + 4
                if held.startswith((b"IR Dump ", b"Final LLVM"), search):
                    yield base + start, bytes(view[start:found])
                    start = found
        base += start
        del held[:start]
        if unbroken > limits.LOG_LINE_BYTES:
            raise MirlabError(f"this log runs for over {limits.LOG_LINE_BYTES >> 20} MB with no newline")
        if len(held) > limits.INPUT_BYTES:
            raise MirlabError(
                f"this log runs for over {limits.INPUT_BYTES >> 20} MB with no '*** IR Dump' line"
            )
    yield base, bytes(held) + (b"\n" if held[-40:].rstrip().endswith(b"no change ***") else b"")


def _parts_of(header: re.Match[str] | None) -> tuple[str, str, str | None, str | None, str | None]:
    """When, the pass's title and name, the function, and why there is no dump. A last dump has no such header."""
    if not header:
        return "shown", "", None, None, None
    when, title, name, function, same = (*header.groups(), None, None)[:5]
    return str(when).lower(), str(title), name or None, function, same


class _Scanner:
    def __init__(self, is_pasted: bool) -> None:
        self.index, self._is_pasted = Index(), is_pasted
        self._current: dict[str, FunctionLog] = {}
        self._latest: FunctionLog | None = None
        self._complaint: Complaint | None = None
        """One that no dump has followed yet."""
        self._unended: tuple[str, Entry, bytes] | None = None
        self._has_end_lines = False
        self._said: list[Span] = []
        self._is_running = False

    def _heard(self, begins: bool) -> list[Span]:
        """A new entry's messages: what follows if it begins a pass, else what came before and has no owner yet."""
        heard = [] if begins or self._is_running else self._said
        self._said, self._is_running = heard if begins else [], begins
        return heard

    def record(self, offset: int, data: bytes) -> None:
        line_end = data.find(b"\n", 0, limits.LINE_LENGTH)
        line = decode(data[: max(line_end, 0)])
        closed = line.rstrip().endswith((" ***", " ***:"))
        header = (("***:" in line and _PLAIN_HEADER.match(line)) or HEADER.match(line)) if closed else None
        body = line_end + 1
        if not header and not line.startswith("*** Final LLVM"):
            if line_end < 0 and data.startswith(b"*** IR Dump"):
                self.index.cut = (None, "")
            if offset == 0 and (triple := _TRIPLE.search(data, 0, 4000)):
                self.index.triple = decode(triple[1])
            return self._loose(offset, data)
        self._take_unended()
        self.index.cut = None
        when, title, name, function, same = _parts_of(header)
        said = self._heard(begins=when == "before")
        if same and function is not None:
            # IR passes are listed alike, before a function's first dump and after an earlier namesake's last.
            if (log := self._current.get(function)) and log.dumped and not log.emitted:
                self._add(
                    function, Entry("same" if "no change" in same else "filtered", title, name, said=said)
                )
            return self._chatter(offset + body, data[body:])
        start = data.find(DUMP_START, body, body + 2000)
        if function is not None and data.startswith((b"+# Machine", b"-# Machine", b" # Machine"), body):
            raise MirlabError(
                "this log is from -print-changed=diff, which omits too much; use -print-changed"
            )
        if (
            "***:" in line
            or _MACHINE_START.match(data, body)
            or (function is not None and (start >= 0 or b"\nbb.0" in data[:4000]))
        ):
            kind = when if when == "before" else "after" if function is None else "changed"
            self._machine_dump(
                offset, data, start if start >= 0 else body, Entry(kind, title, name, said=said)
            )
        else:
            self._ir_dump(offset, data, Entry(when, title, name, said=said), in_backend=function is None)
        return None

    def _machine_dump(self, offset: int, data: bytes, start: int, entry: Entry) -> None:
        end = data.find(DUMP_END, start)
        closing, newline, rest = data[end + len(DUMP_END) :].partition(b"\n")
        if end >= 0 and (newline or closing.endswith(b".")):
            # The name comes from the last line, so that a damaged first line is reported and not passed over.
            name = decode(closing).rstrip().removesuffix(".")
            self._add(name, entry._replace(dump=Span(offset + start, end - start)))
            self._has_end_lines = True
            self._loose(offset + len(data) - len(rest), rest)
        else:
            named = _FUNCTION.match(decode(data[start : data.find(b"\n", start)]))
            self.index.cut = (named[1] if named else None, entry.name or entry.title)
            name = named[1] if named else self._latest.name if self._latest else UNNAMED
            dump = Span(offset + start, len(data) - start)
            self._unended = name, entry._replace(dump=dump), data[start:]

    def _take_unended(self, is_last: bool = False) -> None:
        """A dump with no end line was trimmed by its author, unless a log that has such lines stops inside it."""
        if not self._unended:
            return
        (name, entry, data), self._unended = self._unended, None
        is_cut = is_last and (self._has_end_lines or bool(self.index.ir_passes))
        if self._is_pasted and not self.index.format and _holds(data, whole=is_cut):
            self.index.cut = None
            self._add(name, entry)
        elif name in self._current:
            self._current[name].entries.append(entry._replace(kind="filtered", dump=None))
        self._chatter(
            entry.dump.start if entry.dump else 0, data if FAILURE_START.search(decode(data)) else b""
        )

    def _loose(self, offset: int, data: bytes) -> None:
        """Messages, and among them the dumps with no header that the verifier and debuggers print."""
        told = 0
        for found in _LOOSE.finditer(data) if self._is_pasted and DUMP_START in data else ():
            name, banners = decode(found[1]), _BANNER.findall(data, told, found.start())
            title = decode(banners[-1]).strip() if banners else ""
            self._chatter(offset + told, data[told : found.start()])
            told = found.start()
            entries = self._current[name].entries if name in self._current else []
            is_refused = b"*** Bad machine code" in data[found.end() : found.end() + 400]
            is_news = is_refused and entries and entries[-1].title != title
            # -debug prints states from inside a pass, under its banners. A short paste may just lack a header.
            is_trimmed = len(entries) <= 2 and not is_refused and b"*****" not in data[: found.start()]
            if is_news or is_trimmed or all(entry.kind == "shown" for entry in entries):
                kind = "after" if is_refused and catalog.is_title(title) else "shown"
                self._add(name, Entry(kind, title, None, Span(offset + found.start(), len(found[0]))))
        self._chatter(offset + told, data[told:])

    def finish(self) -> Index:
        self._take_unended(is_last=True)
        for log in self._current.values() if self._is_pasted and not self.index.functions else ():
            # With no dump at all, -debug-pass=Executions still shows which pass said what under -debug.
            if log.selector and any(entry.said for entry in log.entries[1:]):
                self._listed(log)
        for complaint in self.index.complaints if self._is_pasted else ():
            # A function that failed before its first machine dump still has its IR to show.
            names = [unquote("".join(name)) for name in _WHERE.findall("\n".join(complaint.lines))]
            if complaint.after and not complaint.after.entries and unselected.is_from_dag(complaint.lines[0]):
                names.append(complaint.after.name)
            for name in names[:1]:
                self._listed(self._current.setdefault(name, FunctionLog(name)))
        return self.index

    def _ir_dump(self, offset: int, data: bytes, entry: Entry, in_backend: bool) -> None:
        title = entry.title
        if title == "Machine Outliner" and entry.kind == "after":
            for log in self._current.values():
                if log.dumped and log.entries[-1].kind != "module":
                    log.entries.append(Entry("module", title, "machine-outliner"))
        if not self.index.triple and (triple := _TRIPLE.search(data, 0, 4000)):
            self.index.triple = decode(triple[1])
        define = _DEFINE.search(data, 0, 4000)
        if in_backend and "CGSCC" not in title and not _NO_MACHINE_CODE.search(data, 0, 4000):
            # Machine passes always follow, and their first dump withdraws this.
            self.index.cut = (unquote(decode(define[1])) if define else None, title)
            self.index.ir_passes.add(title)
        self._complaint = None
        if define:
            self._latest = FunctionLog(unquote(decode(define[1])))
        of_module = in_backend and (b"; ModuleID" in data[:400] or data.count(b"\ndefine ") > 1)
        for each in _DEFINE.finditer(data) if of_module else filter(None, [define]):
            if (end := data.find(b"\n}", each.start())) >= 0:
                function, span = unquote(decode(each[1])), Span(offset + each.start(), end + 2 - each.start())
                self.index.ir[function] = span
                if in_backend:
                    self.index.ir_entries.setdefault(function, []).append(entry._replace(dump=span))
        if in_backend and not define and not of_module:
            self._note_ir(entry)
        # A loop's dump has no closing brace.
        beyond = NOT_IR.search(data, max(0, data.find(b"\n}", define.start())) if define else 0)
        start = beyond.start() if beyond else len(data)
        self._loose(offset + start, data[start:])

    def _note_ir(self, entry: Entry) -> None:
        """For an entry that names no function. It is of the latest one, if that has not been selected yet."""
        if self._latest and self._latest.name in self.index.ir_entries:
            self.index.ir_entries[self._latest.name].append(entry)

    def _executed(self, verb: str, title: str, unit: str, name: str) -> None:
        begins = verb == "Executing Pass"
        if unit == "Function":
            self._add(
                name, Entry("ran", title, said=self._heard(begins)) if begins else Entry("modified", title)
            )
        if not begins:
            self._note_ir(Entry("modified", title))

    def _chatter(self, offset: int, data: bytes) -> None:
        if len(data) < 8:
            return
        # A paste of -debug with no dumps has nothing but the marks among its messages to name its functions.
        skipped = 0 if self._is_pasted and b"Executing Pass '" in data else max(0, len(data) - _MOST_CHATTER)
        offset += skipped
        for raw in data[skipped:].splitlines(keepends=True):
            line, span, offset = decode(raw).rstrip("\r\n"), Span(offset, len(raw)), offset + len(raw)
            if execution := "' on " in line and _EXECUTION.search(line):
                self._executed(*execution.groups())
            elif line.startswith(FAILURE_MARK):
                self.index.recorded_failures.append(line.removeprefix(FAILURE_MARK))
            elif line.startswith(CAUSE_MARK):
                self.index.recorded_causes[len(self.index.recorded_failures) - 1] = line.removeprefix(
                    CAUSE_MARK
                )
            elif line.startswith(DEBUG_MARK):
                self.index.recorded_debug[line.removeprefix(DEBUG_MARK).rpartition(" ")[0]] = span
            elif line.startswith(TOOL_MARK):
                self.index.tool = line.removeprefix(TOOL_MARK)
            elif line.startswith(END_MARK):
                self.index.has_end_mark = True
            elif version := line.startswith(FORMAT_MARK) and re.search(r"\d{1,9}", line):
                self.index.format = int(version[0])
            elif line.strip("#; \t") and "] 0x" not in line[:60]:
                self._message(line[:2000])
                if self._said and sum(self._said[-1]) == span.start:
                    span = Span(self._said[-1].start, self._said.pop().length + span.length)
                self._said.append(span)

    def _message(self, line: str) -> None:
        self.index.messages.append(line)
        if self._is_pasted and (
            command := next(filter(None, (each.search(line) for each in _COMMANDS)), None)
        ):
            self.index.commanded.add(triples.normalize(command[1]))
        if self._complaint:
            if len(self._complaint.lines) < _COMPLAINT_LINES or _WHERE.search(line):
                self._complaint.lines.append(line)
        elif FAILURE_START.search(line) and len(self.index.complaints) < _MOST_COMPLAINTS:
            last = self._latest.entries[-1] if self._latest and self._latest.entries else None
            running = last.title if last and last.kind in ("ran", "before") else None
            self._complaint = Complaint([line], self._latest, running)
            self.index.complaints.append(self._complaint)

    def _add(self, function: str, entry: Entry) -> None:
        log = self._current.get(function)
        if log and entry.kind == "after" and _repeats(log, entry):
            return
        selects = catalog.selects(entry.title)
        falls_back = log is not None and log.selector == "IRTranslator" != entry.title
        if log is None or (selects and log.selected and not falls_back):
            # A build's log can hold the same name twice, from two source files.
            log = self._current[function] = FunctionLog(function)
        if selects and all(earlier.kind == "shown" for earlier in log.entries):
            log.entries.clear()  # The selector's own work, which -debug prints ahead of the dump.
        if self._complaint:
            self._complaint.before, self._complaint = (log, entry), None
        self._latest = log
        log.entries.append(entry)
        log.emitted |= entry.kind in ("same", "changed", "filtered") and entry.title.endswith(
            "Assembly Printer"
        )
        if selects or entry.title.startswith("Finalize ISel"):
            log.selector, log.selected = entry.title, not selects
        elif log.selector and catalog.transforms(entry.title):
            log.selected = True
        if entry.kind not in ("ran", "modified", "filtered"):
            self._listed(log)

    def _listed(self, log: FunctionLog) -> None:
        if not log.dumped:
            log.dumped, log.ir, log.key, copy = True, self.index.ir.pop(log.name, None), log.name, 1
            log.ir_entries = self.index.ir_entries.pop(log.name, [])
            while log.key in self.index.functions:
                copy += 1
                log.key = f"{log.name}#{copy}"
            self.index.functions[log.key] = log


def _repeats(log: FunctionLog, entry: Entry) -> bool:
    """Whether -print-changed has told of this pass already. If so, this fuller dump takes the place of that one."""
    for at in reversed(range(max(0, len(log.entries) - 3), len(log.entries))):
        earlier = log.entries[at]
        if earlier.title == entry.title and earlier.kind in ("changed", "same"):
            log.entries[at] = earlier._replace(dump=earlier.dump and entry.dump)
            return True
    return False


def _holds(data: bytes, whole: bool) -> bool:
    """Whether there is machine code in it, or even all of a function."""
    try:
        with warnings.catch_warnings(action="ignore"):
            function = PasteReader("", None).read(decode(data))
    except ParseError:
        return not whole
    return bool(function.blocks) and not (whole and (function.is_fragment or not data.endswith(b"\n")))


def scan(stream: BinaryIO, *, is_pasted: bool = False) -> Index:
    """`is_pasted` admits dumps that lack their header or their end."""
    scanner = _Scanner(is_pasted)
    for offset, data in _records(stream):
        scanner.record(offset, data)
    return scanner.finish()
