"""A function's stack frame."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mirlab.errors import ParseError
from mirlab.mir.documents import Section, Source

_DUMPED = re.compile(
    r"\s*fi#(?P<index>-?\d+): (?:id=(?P<stack>\d+) )?(?:(?P<dead>dead)|size=(?P<size>\d+)|variable sized)"
    r"(?:, align=(?P<align>\d+))?(?:, fixed)?(?:, at location \[SP(?P<offset>[+-]\d+)?\](?P<placed>))?"
)


@dataclass(frozen=True, slots=True)
class FrameObject:
    """A local variable, a spill slot or an argument on the stack."""

    index: int
    """`%stack.N` is N. Fixed objects, such as arguments, are negative."""
    size: int | None
    """In bytes. None if it is variable, or the object is dead."""
    align: int | None = None
    offset: int | None = None
    """Once the frame is laid out. A dump gives it from the stack pointer on entry; .mir, as LLVM stores it."""
    is_dead: bool = False
    stack_id: int = 0
    is_spill_slot: bool = False
    saves: str | None = None
    """The callee-saved register that it holds. Only .mir tells this, and whether it is a spill slot."""

    def __str__(self) -> str:
        start = f"fi#{self.index}: id={self.stack_id} " if self.stack_id else f"fi#{self.index}: "
        if self.is_dead:
            return f"{start}dead"
        parts = ["variable sized" if self.size is None else f"size={self.size}", f"align={self.align}"]
        if self.index < 0:
            parts.append("fixed")
        if self.offset is not None:
            parts.append(f"at location [SP{self.offset:+}]" if self.offset else "at location [SP]")
        return start + ", ".join(parts)


def _number(text: object) -> int | None:
    return int(str(text)) if re.fullmatch(r"[+-]?\d{1,20}", str(text)) else None


def read_frame(preamble: Sequence[str], header: Sequence[str]) -> Iterator[FrameObject]:
    """From the first lines of a dump, or from the sections of a .mir document."""
    for found in filter(None, map(_DUMPED.match, preamble)):
        offset = None if found["placed"] is None else int(found["offset"] or 0)
        sizes = _number(found["size"]), _number(found["align"])
        yield FrameObject(int(found["index"]), *sizes, offset, bool(found["dead"]), int(found["stack"] or 0))
    for section in (each for each in header if re.match(r"(fixedStack|stack) *:", each)):
        try:
            lines, key = section.split("\n"), section.partition(":")[0].strip()
            rows = Section(Source("", lines), 0, lines).value()
            fixed = max((int(row["id"]) + 1 for row in rows), default=0) if key == "fixedStack" else 0
            for row in rows:
                index = int(row["id"]) - fixed
                size, align, offset = (_number(row.get(name)) for name in ("size", "alignment", "offset"))
                is_spill_slot = row.get("type") == "spill-slot"
                saves = row.get("callee-saved-register") or None
                yield FrameObject(index, size, align, offset, is_spill_slot=is_spill_slot, saves=saves)
        except (ParseError, ValueError, TypeError, KeyError, AttributeError):
            continue  # The section stays in `header` as written, and llc says what is wrong with it.
