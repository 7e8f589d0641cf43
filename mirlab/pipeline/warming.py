"""Parsing instructions while llc is still printing them, so that the first look at a function finds them cached."""

from __future__ import annotations

from contextlib import suppress

from mirlab.files import decode
from mirlab.mir import syntax
from mirlab.pipeline.diff.forms import form

_SLICE = 1 << 16


class Warmer:
    def __init__(self) -> None:
        self._done = 0
        self._seen: set[str] = set()

    def __call__(self, printed: bytearray) -> bool:
        """Take the next few lines. False if there are none yet."""
        end = printed.rfind(b"\n", self._done, self._done + _SLICE)
        if end < 0:
            return False
        lines, self._done = decode(bytes(printed[self._done : end])).split("\n"), end + 1
        for line in lines:
            text, is_instruction, _ = line.rpartition(" ; 0x")
            if is_instruction and (text := text.rpartition("\t")[2].strip()) not in self._seen:
                self._seen.add(text)
                with suppress(syntax.Mistake):
                    form(syntax.parse_instruction(text))
        return True
