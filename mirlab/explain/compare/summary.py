"""What a comparison's display leads with: the cause's diff, and the cost along both pipelines."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from mirlab.diffing.ir import IrDiff
from mirlab.explain.compare.cost import costs
from mirlab.explain.compare.ir import AlignedIrPass, IrDifference
from mirlab.explain.compare.labels import Labels, on_side
from mirlab.explain.compare.passes import AlignedPass
from mirlab.history import Step
from mirlab.history.ir_steps import IrStep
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
        """Both sides' values where they matter most."""
        cause = [each for each in self.points if each.is_cause and len(set(each.values)) > 1]
        point = (cause or self.points)[-1]
        return f"{' → '.join(point.texts)} {f'after {point.label}' if cause else 'in the end'}"

    def widening(self, index: int) -> int:
        """By how much a pass moved the two sides apart, or together."""
        before, after = ((b or 0) - (a or 0) for _, (a, b), _ in self.points[index - 1 : index + 1])
        return abs(after - before)


def is_cause(comparison: Comparison, each: AlignedPass | AlignedIrPass) -> bool:
    blamed = comparison.cause.steps if comparison.cause else ()
    return any(step is own for step in blamed if step for own in each.steps)


def _one_sided(step: Step | IrStep, label: str) -> Excerpt:
    caption, titles = f"What {step.label} did {on_side(label)}", ("before", "after")
    if isinstance(step, IrStep):
        return Excerpt(caption, titles, step.diff)
    return Excerpt(caption, titles, AlignedPass(None, step, (step.before, step.after), frozenset()))


def cause_excerpt(comparison: Comparison) -> Excerpt | None:
    """The two sides after the cause's pass, or that pass's own diff if it changed only one of them.

    For a cause with no pass, it is the first place at which the two are known to differ.
    """
    if not (cause := comparison.cause):
        return None
    labels, (x, y) = comparison.labels, cause.steps
    acting = [(step, label) for step, label in zip(cause.steps, labels, strict=True) if step and step.changed]
    own = next((each for each in comparison.passes if is_cause(comparison, each)), None)
    if own and not own.same and (len(acting) != 1 or own is comparison.first_divergence):
        return Excerpt(f"After {own.label}", labels, own)
    if len(acting) == 1:
        return _one_sided(*acting[0])
    if isinstance(x, IrStep) and isinstance(y, IrStep) and (diff := IrDifference(x.after, y.after)):
        return Excerpt(f"After {x.label}", labels, diff)
    if comparison.ir_differs:
        return Excerpt("The IR that instruction selection was given", labels, comparison.ir_diff)
    first = comparison.first_divergence
    return first and Excerpt(f"After {first.label}", labels, first)


def _curve(title: str, points: Sequence[Point]) -> Curve:
    kept: list[Point] = []
    for point in points:
        if point.values != (None, None) and (not kept or point.is_cause or point.values != kept[-1].values):
            kept.append(point)
    return Curve(title, kept)


def _machine_curve(comparison: Comparison, measure: str) -> Curve:
    sides = costs(comparison.a), costs(comparison.b)
    points, values = [], [None, None]
    for each in comparison.passes:
        for side, step in enumerate(each.steps):
            if step:
                values[side] = getattr(sides[side][step.index], measure)
        points.append(Point(each.label, (values[0], values[1]), is_cause(comparison, each)))
    return _curve(_TITLES[measure], points)


def _ir_curve(title: str, comparison: Comparison, passes: Sequence[AlignedIrPass]) -> Curve:
    texts = {text for each in passes for text in (each.diff.before, each.diff.after)}
    size = {text: sum(each.is_instruction for each in statements(text)) for text in texts}
    points = [
        Point(each.label, (size[each.diff.before], size[each.diff.after]), is_cause(comparison, each))
        for each in passes
    ]
    return _curve(title, points)


def curves(comparison: Comparison) -> list[Curve]:
    """Spills come with the pressure behind them. Cycles and bytes exist only at the end, so instructions stand in."""
    if not (cause := comparison.cause):
        return []
    found = []
    if cause.stage == "backend" and any(isinstance(step, IrStep) for step in cause.steps):
        found.append(_ir_curve("IR instructions in the backend", comparison, comparison.ir_passes))
    measures = ("pressure", "spills") if cause.measure == "spills" else ("instructions",)
    found += [_machine_curve(comparison, measure) for measure in measures]
    return [curve for curve in found if curve.points]
