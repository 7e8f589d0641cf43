"""The row that all three selectors share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(slots=True)
class Combine:
    pass_name: str
    """The pass that made the rewrite."""
    block: int | None
    """The number of the block that was being rewritten. It is missing if mirlab cannot tell which block that was."""
    stage: str | None
    """The stage of SelectionDAG that the rewrite leads to, or `fast-isel`, or the name of GlobalISel's pass. It is
    missing if the compiler stopped before that stage's dump."""
    kind: Literal["combine", "legalize", "select"]
    """The sort of rewrite."""
    action: str
    """How the rewrite was done, such as `promote integer result`, `expand`, `pattern`, or `custom` for the target's own
    code."""
    before: str
    """The nodes or instructions before the rewrite, one to a line, as LLVM printed them."""
    after: str | None
    """The nodes or instructions after the rewrite, one to a line. It is missing if LLVM's text shows no result."""
    created: str | None
    """The other DAG nodes that were created on the way, one to a line. It is missing if there are none, and under
    GlobalISel."""
    evidence: str
    """`observed` if LLVM's text names the result, and `inferred` if mirlab had to work the result out."""


def cell(lines: Iterable[str]) -> str | None:
    return "\n".join(dict.fromkeys(lines)) or None
