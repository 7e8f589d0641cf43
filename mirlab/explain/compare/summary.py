"""What a comparison's display leads with: the cause's diff, and the cost along both pipelines."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from mirlab.diffing.ir import IrDiff
from mirlab.explain.compare.blame import optimizer_steps
from mirlab.explain.compare.cause import Cause
from mirlab.explain.compare.cost import along
from mirlab.explain.compare.ir import AlignedIrPass, IrPassDifference, aligned_ir
from mirlab.explain.compare.labels import Labels, on_side
from mirlab.explain.compare.passes import AlignedPass
from mirlab.history import Step
from mirlab.history.ir_steps import IrStep
from mirlab.mir import MachineFunction
from mirlab.mir.ir import statements

if TYPE_CHECKING:
    from mirlab.explain.compare import Comparison

_TITLES = {
    "pressure": "Peak register pressure",
    "spills": "Spills and reloads",
    "instructions": "Instructions",
}


class Excerpt(NamedTuple):
    """Two states of the code, with a title for each."""

    caption: str
    titles: Labels
    code: AlignedPass | IrDiff


class Point(NamedTuple):
    """Each side's cost after one pass."""

    label: str
    values: tuple[int | None, int | None]
    is_cause: bool

    @property
    def texts(self) -> list[str]:
        return ["–" if value is None else f"{value:,}" for value in self.values]


class Curve(NamedTuple):
    """One cost, at the passes that move it on either side."""

    title: str
    points: list[Point]

    @property
    def outcome(self) -> str:
        """Both sides' values after the cause, if they differ there, and in the end. Pressure at its highest."""
        if self.title == _TITLES["pressure"]:
            highest = max(self.points, key=lambda each: max(value or 0 for value in each.values))
            return f"{' → '.join(highest.texts)} after {highest.label}"
        telling = [each for each in self.points if each.is_cause and len(set(each.values)) > 1]
        said = [f"{' → '.join(each.texts)} after {each.label}" for each in telling]
        return ", ".join([*said, f"{' → '.join(self.points[-1].texts)} in the end"])

    def widening(self, index: int) -> int:
        """By how much a pass moved the two sides apart, or together."""
        gaps = [(b or 0) - (a or 0) for _, (a, b), _ in self.points[max(0, index - 1) : index + 1]]
        return abs(gaps[-1] - gaps[0] if index else gaps[0])


def _is_blamed(cause: Cause, each: AlignedPass | AlignedIrPass) -> bool:
    """By name, since the cause's steps may come from a compile in which a stage was swapped."""
    return any(x and y and x.label == y.label for x, y in zip(cause.steps, each.steps, strict=True))


def is_cause(comparison: Comparison, each: AlignedPass | AlignedIrPass) -> bool:
    """For a pass of the backend. The optimizer has some of the same names."""
    cause = comparison.cause
    return bool(cause and cause.stage == "backend" and _is_blamed(cause, each))


def _machine_code(comparison: Comparison, a: Step | None, b: Step, left: MachineFunction) -> AlignedPass:
    """It ignores what the comparison does."""
    return replace(comparison.passes[0], a=a, b=b, functions=(left, b.after))


def cause_excerpt(comparison: Comparison) -> Excerpt | None:
    """The two sides after the cause's pass, or that pass's own diff if it changed only one of them.

    For a cause with no pass, it is the first place at which the two are known to differ.
    """
    if not (cause := comparison.cause):
        return None
    labels, (x, y), first = comparison.labels, cause.steps, comparison.first_divergence
    if first and is_cause(comparison, first) and not comparison.ir_differs:
        return Excerpt(f"After {first.label}", labels, first)
    acting = [(step, label) for step, label in zip(cause.steps, labels, strict=True) if step and step.changed]
    if len(acting) == 1:
        [(step, label)] = acting
        code = step.diff if isinstance(step, IrStep) else _machine_code(comparison, None, step, step.before)
        return Excerpt(f"What {step.label} did {on_side(label)}", ("before", "after"), code)
    if (
        isinstance(x, Step)
        and isinstance(y, Step)
        and not (pair := _machine_code(comparison, x, y, x.after)).same
    ):
        return Excerpt(f"After {pair.label}", labels, pair)
    if isinstance(x, IrStep) and isinstance(y, IrStep) and (diff := IrPassDifference(x, y)):
        return Excerpt(f"After {x.label}" if cause.pass_name else f"{x.title}: its IR", labels, diff)
    if comparison.ir_differs:
        return Excerpt("The IR that instruction selection was given", labels, comparison.ir_diff)
    return Excerpt(f"After {first.label}", labels, first) if first else None


def _curve(title: str, points: Sequence[Point]) -> Curve:
    kept: list[Point] = []
    for point in points:
        if point.values != (None, None) and (not kept or point.is_cause or point.values != kept[-1].values):
            kept.append(point)
    return Curve(title, kept)


def _machine_curve(comparison: Comparison, measure: str) -> Curve:
    pairs = zip(comparison.passes, along(comparison, measure), strict=True)
    points = [Point(each.label, values, is_cause(comparison, each)) for each, values in pairs]
    return _curve(_TITLES[measure], points)


def _ir_curve(title: str, cause: Cause, passes: Sequence[AlignedIrPass]) -> Curve:
    texts = {text for each in passes for text in (each.diff.before, each.diff.after)}
    size = {text: sum(each.is_instruction for each in statements(text)) for text in texts}
    points = [
        Point(each.label, (size[each.diff.before], size[each.diff.after]), _is_blamed(cause, each))
        for each in passes
    ]
    # What both sides do alike, such as the first pass's removal of allocas, would dwarf the rest.
    parting = next((n for n, each in enumerate(points) if each.is_cause or len(set(each.values)) > 1), 0)
    return _curve(title, points[max(0, parting - 1) :])


def curves(comparison: Comparison) -> list[Curve]:
    """Spills come with the pressure behind them. Cycles and bytes exist only at the end, so instructions stand in."""
    if not (cause := comparison.cause):
        return []
    found = []
    if cause.stage == "backend" and any(isinstance(step, IrStep) for step in cause.steps):
        found.append(_ir_curve("IR instructions in the backend", cause, comparison.ir_passes))
    if cause.stage == "optimizer" and cause.pass_name:
        passes = list(aligned_ir(optimizer_steps(comparison.a), optimizer_steps(comparison.b), ()))
        found.append(_ir_curve("IR instructions in the optimizer", cause, passes))
    measures = ("pressure", "spills") if cause.measure == "spills" else ("instructions",)
    found += [_machine_curve(comparison, measure) for measure in measures]
    return [curve for curve in found if curve.points]
