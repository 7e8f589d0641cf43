"""What changed in the lines of a dump that stand above its blocks."""

from __future__ import annotations

import re

from mirlab.diffing.alignment import Alignment
from mirlab.mir import MachineFunction

_POINTS = re.compile(r"^(save|restore) points?:((?:\s*%bb\.\d+)+)", re.M | re.I)
_BLOCK = re.compile(r"%bb\.(\d+)")
_DATA = {"%jump-table.": "jump tables", "cp#": "constants"}


def _as_numbered_after(text: str, pairs: Alignment) -> str:
    return _BLOCK.sub(lambda m: f"%bb.{pairs.references.after(int(m[1]))}", text)


def save_points(function: MachineFunction) -> list[str]:
    """The blocks that shrink-wrapping chose for the prologue."""
    found = _POINTS.findall("\n".join(function.preamble))
    return [block for kind, blocks in found if kind.lower() == "save" for block in blocks.split()]


def prologue_moves(pairs: Alignment) -> list[str]:
    """Shrink-wrapping changes no instruction. It says where the prologue and the epilogue will go."""
    is_dump = pairs.before.preamble or (pairs.before.properties and not pairs.before.header)
    if pairs.before.preamble == pairs.after.preamble or not is_dump:
        return []
    old, new = ("\n".join(function.preamble) for function in (pairs.before, pairs.after))
    known = _POINTS.findall(_as_numbered_after(old, pairs))
    return [
        f"{'prologue' if kind.lower() == 'save' else 'epilogue'} goes in {', '.join(blocks.replace('%', '').split())}"
        for kind, blocks in _POINTS.findall(new)
        if (kind, blocks) not in known
    ]


def data_changes(pairs: Alignment) -> list[str]:
    def listed(function: MachineFunction, start: str) -> str:
        return "\n".join(line for line in function.preamble if line.lstrip().startswith(start))

    if pairs.before.header or pairs.after.header:
        return []  # A .mir document keeps these in another form.
    return [
        f"{what} changed"
        for start, what in _DATA.items()
        if _as_numbered_after(listed(pairs.before, start), pairs) != listed(pairs.after, start)
    ]
