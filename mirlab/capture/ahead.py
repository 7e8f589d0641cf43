"""Reading dumps while llc is still printing later ones."""

from __future__ import annotations

from contextlib import suppress

from mirlab.capture.engines import Meanwhile
from mirlab.errors import ParseError
from mirlab.files import decode
from mirlab.history.log import DUMP_END, DUMP_START
from mirlab.mir.dump import DumpReader
from mirlab.progress import Meter


def read_ahead(reader: DumpReader, meter: Meter) -> Meanwhile:
    """Only while someone waits for this one function. Where many are captured at once, no core is idle."""
    return _ReadAhead(reader, meter) if meter.is_watched else None


class _ReadAhead:
    """The reader keeps every block that it has seen, so the steps later find their dumps parsed."""

    def __init__(self, reader: DumpReader, meter: Meter) -> None:
        self._reader, self._meter = reader, meter
        self._searched = 0

    def __call__(self, printed: bytearray) -> bool:
        """Read the next dump. False if it is not complete yet."""
        size = len(printed)
        end = printed.find(DUMP_END, self._searched, size)
        if end < 0:
            self._searched = max(self._searched, size - len(DUMP_END))
            return False
        start, self._searched = printed.rfind(DUMP_START, 0, end), end + 1
        # An error is raised when its step is read, where the line number is known.
        with suppress(ParseError):
            self._reader.read(decode(bytes(printed[start:end])))
        self._meter.advance()
        return True
