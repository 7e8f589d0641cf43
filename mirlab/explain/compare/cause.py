"""The stage and the pass that account for the difference between two compiles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from mirlab.capture import assembly
from mirlab.history import Step
from mirlab.history.ir_steps import IrStep

if TYPE_CHECKING:
    from mirlab.explain.compare import Comparison


class Share(NamedTuple):
    """One stage's or one pass's part of the difference."""

    stage: str
    pass_name: str | None
    amount: float
    """What it adds to the measure, from `a` to `b`."""
    fraction: float
    """Of the whole difference. It is negative for a part that works against the rest."""


@dataclass(frozen=True, repr=False)
class Cause:
    """Why two compiles end in different code.

    Attributes:
        stage: `frontend`, `optimizer` or `backend`, or `input` where the two were given different IR or MIR.
            None if it cannot be told.
        pass_name: None for the front end and the input, and if it cannot be told.
        detail: The finding and what supports it, in sentences.
        evidence: `observed` if an experiment confirmed it, `inferred` if only the dumps point to it, or `unexplained`.
        steps: Each side's `Step` or `IrStep` after which the difference shows. None for a side that has none.
        measure: The cost that is accounted for: `spills` (with reloads), `cycles`, `instructions` or `bytes`.
            It is `code` where all of those are equal.
        shares: Each part of the difference, the largest first.
    """

    stage: str | None
    pass_name: str | None
    detail: str
    evidence: str
    steps: tuple[Step | IrStep | None, Step | IrStep | None] = (None, None)
    measure: str = "code"
    shares: tuple[Share, ...] = ()

    def __str__(self) -> str:
        return self.detail

    def __repr__(self) -> str:
        where = ", ".join(filter(None, [self.stage, self.pass_name])) or "unknown"
        return f"<Cause: {where} ({self.evidence})>"


def cause_of(comparison: Comparison) -> Cause | None:
    first = comparison.first_divergence
    if not first or comparison.passes[-1].same:
        return None
    if assembly.same_code(comparison.a.assembly, comparison.b.assembly):
        return None
    if comparison.ir_differs:
        return Cause(None, None, "The IR differs before instruction selection.", "unexplained")
    detail = f"The code first differs after {first.name}."
    return Cause(
        "backend", first.name, detail, "inferred", first.steps, "code", (Share("backend", first.name, 1, 1),)
    )
