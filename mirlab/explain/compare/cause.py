"""The stage and the pass that account for the difference between two compiles."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from mirlab.compile import flags
from mirlab.compile.isolation import IrModule
from mirlab.explain.compare import suspects
from mirlab.explain.compare.blame import Inquiry, Part, optimizer_steps
from mirlab.explain.compare.measures import Measure, in_instructions, measure_for, same_result, stages_of
from mirlab.explain.compare.suspects import Steps
from mirlab.explain.compare.swaps import Swap, backend_swap, swaps
from mirlab.history import History
from mirlab.history.ir_steps import IrStep
from mirlab.mir.symbols import demangled
from mirlab.runtime.progress import Meter

if TYPE_CHECKING:
    from mirlab.explain.compare import Comparison

_STAGES = {
    "frontend": "the front end",
    "optimizer": "the optimizer",
    "backend": "the backend",
    "input": "the input",
    None: "before the backend",
}
_UNNAMED = {
    "frontend": "One optimizer and one backend make this difference of the two front ends' IR.",
    "optimizer": "Swapping the optimizer alone makes this difference, but no single pass was found to account for it.",
    "backend": "The backends make this difference of the same IR, but no single pass was found to account for it.",
    "input": "One backend makes this difference of the two sides' IR.",
    None: "One backend makes this difference of the two sides' IR. The front end and the optimizer could not be run apart.",
}
_ATTRIBUTE = re.compile(r'"[^"]*"(?:="[^"]*")?|\w+(?:\([^)]*\))?')
_WORTH_NAMING = 0.2
"""A stage with less of the difference than this is not searched for a pass."""


class Share(NamedTuple):
    """One stage's or one pass's part of the difference."""

    stage: str | None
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
    steps: Steps = (None, None)
    measure: str = "code"
    shares: tuple[Share, ...] = ()

    def __str__(self) -> str:
        return self.detail

    def __repr__(self) -> str:
        where = ", ".join(filter(None, [self.stage, self.pass_name])) or "unknown"
        return f"<Cause: {where} ({self.evidence})>"


def _unknown(detail: str) -> Cause:
    return Cause(None, None, detail, "unexplained")


def _of_failure(comparison: Comparison) -> Cause | None:
    failures = comparison.a.failure, comparison.b.failure
    failed = [(label, each) for label, each in zip(comparison.labels, failures, strict=True) if each]
    if not failed:
        return None
    said = " ".join(f"In {label}, {failure.headline}." for label, failure in failed)
    if len(failed) == 2 or failed[0][1].kind in ("cut", "timeout"):
        return _unknown(f"There is no final code to compare. {said}")
    said += " That is where it stopped. An earlier pass may have made the code that it could not handle."
    return Cause("backend", failed[0][1].pass_name, said, "inferred")


def _from_dumps(comparison: Comparison, measure: Measure, meter: Meter) -> Cause:
    """Where no stage can be swapped, only the IR that each backend started from can tell them apart."""
    a, b = comparison.a, comparison.b
    change = f"{_capitalized(measure.change(a, b))}."
    why = "neither compiler could be run on the other's input"
    if not a.origin or not b.origin:
        why = "a log cannot be run again"
    elif a.origin.compile.program.module is not None or b.origin.compile.program.module is not None:
        detail = f"The two were given different input, and MIR cannot be swapped between them. {change}"
        return Cause("input", None, detail, "inferred", measure=measure.name)
    if a.ir_steps and b.ir_steps:
        is_alike = suspects.start_alike(a.ir_steps, b.ir_steps)
    elif a.function_ir and b.function_ir:
        is_alike = not comparison.ir_differs
    else:
        is_alike = any(each.same for each in comparison.passes)
    if not is_alike:
        detail = f"The two already differ where their dumps begin, and {why}, so the cause cannot be told."
        return replace(_unknown(f"{detail} {change}"), measure=measure.name)
    cause = _of_swaps(comparison, measure, [backend_swap(a, b)], meter)
    return cause if cause.pass_name else replace(cause, evidence="unexplained")


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def _before_backend(comparison: Comparison, part: Part) -> Part:
    """rustc's front end and optimizer cannot be run apart, but its dumps show whether the optimizer began alike."""
    a, b = optimizer_steps(comparison.a), optimizer_steps(comparison.b)
    if not suspects.start_alike(a, b) or not (first := suspects.ir_divergence(a, b)):
        return part
    support = (
        "The IR is the same until this pass. The optimizer cannot be run alone, so this rests on its dumps."
    )
    return Part("optimizer", part.amount, first, False, support)


def _subject(part: Part) -> str:
    if part.suspect:
        return f"{part.suspect.name}, in the {part.stage}"
    return _STAGES[part.stage]


def _starts(comparison: Comparison, stage: str | None) -> Steps:
    """Each side's IR as the stage left it, in the form of a step."""
    found: list[IrStep | None] = []
    for history in (comparison.a, comparison.b):
        ir = history.origin.compile.program.ir.body(history.name) if history.origin else ""
        if stage == "frontend":
            ir = IrModule(stages_of(history).front_end_output or "").body(history.name)
        name = stage or "input"
        found.append(
            IrStep(name, _capitalized(_STAGES[stage]), ir, ir) if ir and stage != "backend" else None
        )
    return found[0], found[1]


def _sources(comparison: Comparison) -> str:
    a, b = comparison.a, comparison.b
    if demangled(a.name) != demangled(b.name):
        return "They are two different functions."
    given = {each.origin.compile.program.given.data for each in (a, b) if each.origin}
    return "The two were given different files." if len(given) > 1 else ""


def _attributes(comparison: Comparison) -> str:
    """No diff of the bodies shows these."""
    sides = []
    for history in (comparison.a, comparison.b):
        given = history.origin.compile.program.ir.attributes(history.name) if history.origin else ""
        sides.append(
            {
                each if len(each) < 60 else each.partition("=")[0] + "=…"
                for each in _ATTRIBUTE.findall(given.rpartition("{")[2])
            }
        )
    own = zip(comparison.labels, (sides[0] - sides[1], sides[1] - sides[0]), strict=True)
    listed = [f"only {label} has {', '.join(sorted(each))}" for label, each in own if each]
    return f"Of the function's attributes, {'; '.join(listed)}." if listed else ""


def _of_swaps(comparison: Comparison, measure: Measure, found: list[Swap], meter: Meter) -> Cause:
    gaps = [measure.gap(*swap.sides) for swap in found]
    total = round(sum(gap or 0 for gap in gaps), 1)
    if None in gaps or not total:
        # Such as cycles, where a swap changes the number of loops.
        fallback = in_instructions(comparison.a, comparison.b)
        is_usable = measure.name not in ("instructions", "code") and fallback.gap(comparison.a, comparison.b)
        if measure.name == "code":
            return _unknown("The code differs, but swapping the stages did not show where.")
        return _of_swaps(comparison, fallback if is_usable else Measure("code"), found, meter)

    def compare(a: History, b: History) -> Comparison:
        if (a, b) == (comparison.a, comparison.b):
            return comparison
        other = type(comparison)(a, b)
        other.labels = comparison.labels
        return other

    parts: list[Part] = []
    for swap, gap in zip(found, gaps, strict=True):
        if gap and abs(gap) >= _WORTH_NAMING * abs(total):
            parts += Inquiry(comparison, swap, measure, compare, meter.advance).parts(gap)
        elif gap:
            parts.append(Part(swap.stage, gap))
    parts = [part if part.stage else _before_backend(comparison, part) for part in parts if part.amount]
    parts.sort(key=lambda part: -part.amount / total)
    shares = [
        Share(p.stage, p.suspect and p.suspect.name, p.amount, round(p.amount / total, 2)) for p in parts
    ]
    return _worded(comparison, measure, parts, tuple(shares))


def _worded(comparison: Comparison, measure: Measure, parts: list[Part], shares: tuple[Share, ...]) -> Cause:
    main, change = parts[0], measure.change(comparison.a, comparison.b)
    said = [f"The {'main ' if len(parts) > 1 else ''}cause is {_subject(main)}: {change}."]
    if main.suspect:
        evidence, steps = "observed" if main.is_confirmed else "inferred", main.suspect.steps
        said += [main.suspect.note, main.support]
    else:
        evidence = "observed" if main.stage in ("frontend", "input") else "unexplained"
        steps = _starts(comparison, main.stage)
        said.append(_UNNAMED[main.stage])
        said += [_sources(comparison), _attributes(comparison)] if evidence == "observed" else []
    if len(parts) > 1 and measure.name != "code":
        said.append(f"The shares are: {'; '.join(f'{_subject(p)}, {p.amount:+g}' for p in parts)}.")
    elif len(parts) > 1:
        said.append(f"It also differs by {'; '.join(map(_subject, parts[1:]))}.")
    detail = " ".join(filter(None, said))
    return Cause(main.stage, shares[0].pass_name, detail, evidence, steps, measure.name, shares)


def cause_of(comparison: Comparison, ignores: bool) -> Cause | None:
    """If the user `ignores` some kinds of difference, assembly that differs only in those counts as the same."""
    a, b = comparison.a, comparison.b
    if failure := _of_failure(comparison):
        return failure
    if same_result(a, b) or (comparison.passes[-1].same and (ignores or not a.origin or not b.origin)):
        return None
    ends = [flags.early_ends(each.origin.compile.all_flags) for each in (a, b) if each.origin]
    if any(ends) and a[-1].name != b[-1].name:
        return _unknown(
            f"The two do not go equally far: one ends after {a[-1].name}, the other after {b[-1].name}."
        )
    if a.target and b.target and a.target.partition("-")[0] != b.target.partition("-")[0]:
        targets = f"{a.target} and {b.target}"
        return _unknown(f"The targets are {targets}. No stage can be swapped between two architectures.")
    with Meter(None, "experiment") as meter:
        measure, found = measure_for(a, b), swaps(a, b)
        return (
            _of_swaps(comparison, measure, found, meter) if found else _from_dumps(comparison, measure, meter)
        )
