"""The mnemonics that Unicorn was seen to run as a processor or qemu does. `benchmarks.instructions` writes the lists."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

LISTS = Path(__file__).with_name("checked")
_PREFIX = re.compile(r"\b(lock|rep|repn?[ez]|data16|rex64|notrack) ")
_ARM_CONDITION = re.compile(r"(eq|ne|[hl]s|lo|c[sc]|mi|pl|v[sc]|hi|[gl][et])(?=\.|$)")


def mnemonics(text: str) -> list[str]:
    """Those in a line of assembly, x86's prefixes among them. Thumb's choice of width is dropped."""
    statements = _PREFIX.sub(r"\1;", text).lower().split(";")
    return [re.sub(r"\.[wn]$", "", words[0]) for words in map(str.split, statements) if words]


@cache
def _listed(name: str) -> frozenset[str]:
    return frozenset((LISTS / f"{name}.txt").read_text().split())


def is_checked(name: str, text: str) -> bool:
    """Whether the named list has all of a line. On ARM any instruction may have a condition."""
    listed = _listed(name)
    return all(
        each in listed or (name == "arm" and _ARM_CONDITION.sub("", each) in listed)
        for each in mnemonics(text)
    )
