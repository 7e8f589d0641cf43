"""Reading dumps while llc is still printing later ones."""

from __future__ import annotations

from contextlib import suppress

from mirlab.errors import ParseError
from mirlab.files import decode
from mirlab.history.log import DUMP_END, DUMP_START
from mirlab.mir.dump import DumpReader


class ReadAhead:
    """The reader keeps every block that it has seen, so the steps later find their dumps parsed."""

    def __init__(self, reader: DumpReader) -> None:
        self._reader = reader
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
        return True
