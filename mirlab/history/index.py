"""Where the dumps and messages of a log are."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mirlab.runtime.files import decode

# Signs that a log is from -print-after-all or -print-before-all, and not from a list of chosen passes.
_MANY_IR_PASSES, _EARLY_PASSES = 8, ("Finalize ISel", "Local Stack Slot Allocation")
_CLOSING_PASS = re.compile(
    "Live DEBUG_VALUE|Assembly Printer|Printing Pass|NVPTX.*Insert fentry|WebAssembly Lower br_unless"
)


class Span(NamedTuple):
    start: int
    length: int


Read = Callable[[Span], bytes]
Said = Callable[[], str]


def reading(data: bytes) -> Read:
    return lambda span: data[span.start : span.start + span.length]


def text_at(read: Read, span: Span) -> str:
    text = decode(read(span))
    return text.replace("\r\n", "\n") if "\r" in text else text


def said_in(read: Read, spans: Sequence[Span]) -> Said:
    return (lambda: "".join(text_at(read, span) for span in spans)) if spans else str


class Entry(NamedTuple):
    """`kind` is `before` or `after` (a dump), `changed` or `same` (-print-changed), `filtered`, `module` (a
    module pass ran), `shown` (a dump with no header), or `ran` and `modified` (-debug-pass=Executions)."""

    kind: str
    title: str
    name: str | None = None
    dump: Span | None = None
    said: Sequence[Span] = ()
    """The messages of this pass. Those of one that has begun are added as they come."""


@dataclass(slots=True)
class FunctionLog:
    name: str
    entries: list[Entry] = field(default_factory=list)
    ir: Span | None = None
    ir_entries: list[Entry] = field(default_factory=list)
    """Of the IR passes. A loop pass's have no dump, and the selector's input is `shown`."""
    selector: str | None = None
    """The latest pass of instruction selection."""
    selected: bool = False
    """Whether other passes have followed it."""
    dumped: bool = False
    emitted: bool = False
    key: str = ""
    """Its name in the index, once it has a dump."""

    @property
    def is_closed(self) -> bool:
        return bool(_CLOSING_PASS.search(" ".join(entry.title for entry in self.entries)))


@dataclass(slots=True)
class Complaint:
    """The lines from an error up to the next dump, and where they stand."""

    lines: list[str]
    after: FunctionLog | None
    """The function of the dump above."""
    running: str | None
    """The title of a pass that had begun and not ended."""
    before: tuple[FunctionLog, Entry] | None = None
    """The machine dump that follows directly."""


@dataclass(slots=True)
class Index:
    functions: dict[str, FunctionLog] = field(default_factory=dict)
    triple: str | None = None
    messages: deque[str] = field(default_factory=lambda: deque(maxlen=4000))
    """What else was printed, such as warnings and errors."""
    complaints: list[Complaint] = field(default_factory=list)
    cut: tuple[str | None, str] | None = None
    """The function and pass whose dump the log ends in."""
    recorded_failures: list[str] = field(default_factory=list)
    recorded_causes: dict[int, str] = field(default_factory=dict)
    """By the position of their failure."""
    recorded_debug: dict[str, Span] = field(default_factory=dict)
    """The line that holds a function's reasons, by its name in JSON."""
    commanded: set[str] = field(default_factory=set)
    """The targets of the compilers' command lines that the log shows."""
    format: int = 0
    """The version of a log that mirlab saved."""
    has_end_mark: bool = False
    tool: str = "llc"
    ir_passes: set[str] = field(default_factory=set)
    """The titles of the IR passes that llc dumped after."""
    ir_entries: dict[str, list[Entry]] = field(default_factory=dict)
    """Of the functions that have no machine dump yet."""
    ir: dict[str, Span] = field(default_factory=dict)
    """The latest IR of those functions."""

    def follows_every_pass(self) -> bool:
        titles = (" ".join(entry.title for entry in log.entries) for log in self.functions.values())
        kinds = {entry.kind for log in self.functions.values() for entry in log.entries}
        return (
            bool(kinds & {"same", "ran"})
            or len(self.ir_passes) >= _MANY_IR_PASSES
            or ("changed" not in kinds and any(all(t in ran for t in _EARLY_PASSES) for ran in titles))
        )

    def unfinished(self) -> list[str]:
        """The functions that stop before the closing passes, if the log follows every pass."""
        still_open = [name for name, log in self.functions.items() if not log.is_closed]
        return still_open if still_open and self.follows_every_pass() else []
