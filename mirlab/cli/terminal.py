"""Diffs and tables as text that fits a terminal."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mirlab.diffing import Alignment, Diff
from mirlab.history.tracking import OBSERVED
from mirlab.mir import MachineFunction
from mirlab.mir.symbols import demangled

if TYPE_CHECKING:
    import pandas as pd

    from mirlab.explain.decisions import Decision

WIDTH = 100
_NARROWEST = 24
_SYMBOL = re.compile(r"(?<![\w$.])_?_[ZR][\w$.]+")
_REGMASK = re.compile(r"<regmask [^>]*>")
_LOCATION = re.compile(r",? debug-(?:location !|instr-number )\d+")
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")


def readable(text: str) -> str:
    """With names demangled and regmasks folded, and nothing that a terminal would obey."""
    text = _SYMBOL.sub(
        lambda symbol: demangled(symbol[0]), _REGMASK.sub("<regmask>", _LOCATION.sub("", text))
    )
    return harmless(text)


def harmless(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def wrapped(text: str, indent: int = 8) -> Iterator[str]:
    """Lines that fit. What is left over goes on below, under its line's `+` or `-`."""
    for line in readable(text).split("\n"):
        sign = line[:1] if line[:2] in ("+ ", "- ", "< ", "> ") else ""
        lines = textwrap.wrap(line, WIDTH, subsequent_indent=sign.ljust(indent), break_on_hyphens=False)
        yield from lines or [""]


def without_debug(diff: Diff) -> Diff:
    """The same pairing, of the real instructions only."""
    kept = [[p for p, i in enumerate(f.instructions) if not i.is_debug] for f in (diff.before, diff.after)]
    if [len(diff.before.instructions), len(diff.after.instructions)] == list(map(len, kept)):
        return diff

    def real(function: MachineFunction, positions: list[int]) -> MachineFunction:
        blocks = (
            replace(b, instructions=tuple(i for i in b.instructions if not i.is_debug))
            for b in function.blocks
        )
        slots = tuple(function.slots[p] for p in positions if function.slots)
        return replace(function, blocks=tuple(blocks), slots=slots)

    pairs, renumbered = diff.alignment, {position: n for n, position in enumerate(kept[1])}
    forward = [renumbered.get(pairs.forward[position], -1) for position in kept[0]]
    return Diff.of(Alignment(real(diff.before, kept[0]), real(diff.after, kept[1]), pairs.blocks, forward))


def decisions(rows: Iterable[Decision], heading: str = "") -> Iterator[str]:
    """Each sentence under its instruction and its pass. `heading` is the pass that has been named already."""
    for row in rows:
        if row.pass_name != heading:
            yield (heading := row.pass_name)
        block = row.ir_block if row.block is None else f"bb.{row.block}"
        if place := ": ".join(filter(None, [block, row.instruction])):
            yield from wrapped(f"  {place}")
        evidence = "" if row.evidence == OBSERVED else f" ({row.evidence})"
        yield from wrapped(f"    {row.decision or 'unknown'}{evidence}: {row.detail}", 6)


def _text(cell: object) -> str:
    if isinstance(cell, list):
        return " ".join(map(str, cell))
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def _cut(cell: str, width: int) -> str:
    return cell if len(cell) <= width else f"{cell[: width - 1]}…"


def _widths(natural: Sequence[int]) -> list[int]:
    """For as many columns as fit. Long ones are cut, and then share the room that is left."""
    widths: list[int] = []
    for width in natural:
        if sum(widths) + 2 * len(widths) + min(width, _NARROWEST) > WIDTH:
            break
        widths.append(min(width, _NARROWEST))
    for _ in range(WIDTH - sum(widths) - 2 * (len(widths) - 1)):
        if cut := [n for n, width in enumerate(widths) if width < natural[n]]:
            widths[min(cut, key=widths.__getitem__)] += 1
    return widths


def table(frame: pd.DataFrame) -> Iterator[str]:
    names = [str(name) for name in frame.columns]
    cells = frame.astype(object).where(frame.notna(), "")
    columns = [[name, *(" ".join(readable(_text(cell)).split()) for cell in cells[name])] for name in names]
    natural = [max(map(len, column)) for column in columns]
    widths = _widths(natural)
    pads = [str.rjust if kind.kind in "if" else str.ljust for kind in frame.dtypes]
    for row in zip(*columns, strict=True):
        shown = zip(pads, row, widths, strict=False)
        yield "  ".join(pad(_cut(cell, width), width) for pad, cell, width in shown).rstrip()
    if rest := names[len(widths) :]:
        yield from wrapped(f"--csv and --json also give: {', '.join(rest)}", 2)


def csv(frame: pd.DataFrame) -> str:
    """A cell that a spreadsheet would take for a formula gets an apostrophe before it."""

    def safe(cell: object) -> object:
        text = _text(cell) if isinstance(cell, list) else cell
        return f"'{text}" if isinstance(text, str) and _FORMULA.match(text) else text

    texts = {str(name): cells.map(safe) for name, cells in frame.items() if cells.dtype.kind == "O"}
    return frame.assign(**texts).to_csv(index=False)
