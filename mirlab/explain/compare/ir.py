"""Whether instruction selection was given the same IR twice."""

from __future__ import annotations

import re
from collections.abc import Collection

from mirlab.mir.ir import NAME, with_splats

_NO_CODE = re.compile(
    r"^\s*(?:#dbg_|(?:tail )?call void @llvm\.dbg\.|uselistorder).*|(?<!\S);.*|, ![\w.]+ !\d+| #\d+|(?<=!)\d+|\bnoundef ",
    re.M,
)
_IGNORABLE = {
    "flags": r"\b(?:nsw|nuw|nusw|exact|disjoint|nneg|samesign|inbounds|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) ",
    "alignment": r",? align \d+",
}


def essence(ir: str, ignore: Collection[str]) -> list[str]:
    """The words of a function's body, without metadata, and with its values numbered in the order that they come."""
    body = _NO_CODE.sub("", with_splats(ir).partition("define ")[2].partition("\n")[2])
    for pattern in (_IGNORABLE[name] for name in ignore if name in _IGNORABLE):
        body = re.sub(pattern, "", body)
    if re.match(rf"(?:{NAME}):", body):
        body = body.partition("\n")[2]  # An entry block with no name has no label.
    numbers: dict[str, int] = {}
    return re.sub(
        rf"%({NAME})|^({NAME}):",
        lambda m: f"%{numbers.setdefault(m[1] or m[2], len(numbers))}",
        body,
        flags=re.M,
    ).split()
