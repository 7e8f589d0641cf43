"""The row that all three selectors share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(slots=True)
class Combine:
    pass_name: str
    block: int | None
    stage: str | None
    kind: Literal["combine", "legalize", "select"]
    action: str
    before: str
    after: str | None
    created: str | None
    evidence: str


def cell(lines: Iterable[str]) -> str | None:
    return "\n".join(dict.fromkeys(lines)) or None
