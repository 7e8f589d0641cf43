"""Whether a word in a paste is an opcode, going by the target's facts."""

from __future__ import annotations

from typing import Any

from mirlab.mir import fact_files
from mirlab.mir.fallthrough import barriers

_RENAMED = frozenset({"RETL", "RETQ"})
"""Common in the dumps of older LLVMs, and in no facts of today's."""


def _operand_counts(facts: dict[str, Any]) -> dict[str, int]:
    return {name: len(facts["shapes"][shape]["ties"]) for name, shape in facts["opcodes"].items()}


def is_opcode(word: str, target: str | None) -> bool | None:
    """None if mirlab has no facts about the target, and so cannot tell."""
    if word in _RENAMED or word in barriers(target):
        return True
    counts = fact_files.load(target, _operand_counts)
    return None if counts is None else word in counts


def stands_alone(word: str) -> bool:
    """Whether some target has an instruction that is just this word."""
    return any((fact_files.load(each, _operand_counts) or {}).get(word) == 0 for each in fact_files.targets())
