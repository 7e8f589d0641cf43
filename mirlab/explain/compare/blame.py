"""Dividing one stage's part of a difference among its passes, by experiments on the suspects."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from mirlab.errors import suppress_refusal
from mirlab.explain.compare import suspects
from mirlab.explain.compare.cost import instruction_count
from mirlab.explain.compare.handover import by_handover
from mirlab.explain.compare.measures import Measure, Sides, same_result, stages_of
from mirlab.explain.compare.suspects import Suspect
from mirlab.explain.compare.swaps import Swap
from mirlab.history import History, Step
from mirlab.history.ir_steps import IrStep

if TYPE_CHECKING:
    from mirlab.explain.compare import Comparison

_MOST_SUSPECTS = {"optimizer": 8, "backend": 24}
_FEWEST_SUSPECTS, _INSTRUCTIONS_TO_RERUN = 3, 10_000
"""A large function gets fewer suspects, since each costs two compiles."""
_MOST_CAUSES = 3
_CLOSED = 0.25
"""A gap is closed when no more than this much of it is left."""


class Part(NamedTuple):
    stage: str | None
    amount: float
    suspect: Suspect | None = None
    is_confirmed: bool = False
    support: str = ""
    """What was found by rerunning, or why nothing was, as a sentence."""


class _Trial(NamedTuple):
    suspect: Suspect
    sides: Sides | None
    """With the suspect skipped. None if it cannot be."""
    gap: float | None
    handover: str = ""
    """What handing MIR over showed, if that is how `gap` was measured."""

    @property
    def is_same(self) -> bool:
        return bool(self.sides and same_result(*self.sides))

    def leaves(self, fraction: float, gap: float) -> bool:
        return self.gap is not None and abs(self.gap) <= fraction * abs(gap)


def optimizer_steps(history: History) -> list[IrStep]:
    with suppress_refusal():
        return list(history.optimizer_steps)
    return []


def _settings(history: History) -> object:
    """Two compiles that share these run the same passes, so that the first to part them is the one that was changed."""
    if not history.origin:
        return None
    compile_ = history.origin.compile
    level = [flag for flag in compile_.all_flags if flag.startswith("-O")]
    for_size = "optsize" in compile_.program.ir.attributes(history.name)
    return compile_.tool.major, compile_.processor(history.name), level, for_size


@dataclass(frozen=True)
class Inquiry:
    """One swap of one comparison."""

    whole: Comparison
    swap: Swap
    measure: Measure
    compare: Callable[[History, History], Comparison]
    advance: Callable[[], None]
    """Counts an experiment."""

    def parts(self, gap: float) -> list[Part]:
        if self.swap.stage not in _MOST_SUSPECTS:
            return [Part(self.swap.stage, gap)]
        found: list[Part] = []
        sides: Sides | None = self.swap.sides
        while sides and gap and len(found) < _MOST_CAUSES:
            skipped = [part.suspect.name for part in found if part.suspect]
            if not (trial := self._culprit(sides, gap, skipped)):
                break
            # What a pass that cannot be skipped leaves to others cannot be measured.
            left = 0 if self.measure.name == "code" else trial.gap or 0
            if (gap - left) / gap <= 0:
                break
            suspect = self._in_own_histories(trial.suspect, sides)
            found.append(Part(self.swap.stage, round(gap - left, 1), suspect, *self._verdict(trial, skipped)))
            sides, gap = trial.sides if self.swap.stage == "backend" else None, left
        return [*found, Part(self.swap.stage, gap)] if gap else found

    def _in_own_histories(self, suspect: Suspect, sides: Sides) -> Suspect:
        """With the user's own step in place of an experiment's, where the experiment ended in the same code."""
        steps = list(suspect.steps)
        for side, own in enumerate((self.whole.a, self.whole.b)):
            if (step := steps[side]) and self.swap.stage == "backend" and same_result(own, sides[side]):
                passes: Sequence[Step | IrStep] = own if isinstance(step, Step) else own.ir_steps
                steps[side] = next((each for each in passes if each.label == step.label), step)
        return suspect._replace(steps=(steps[0], steps[1]))

    def _verdict(self, trial: _Trial, skipped: list[str]) -> tuple[bool, str]:
        if trial.handover:
            return True, trial.handover
        if not trial.sides or trial.gap is None:
            why = "A log cannot be run again"
            if self.whole.a.origin and self.whole.b.origin:
                why = "No rerun without it could be measured" if trial.sides else "It cannot be skipped"
            return False, f"{why}, so this rests on the dumps alone."
        how = "selecting as at -O0" if trial.suspect.selects else "skipped"
        without = f"With {trial.suspect.name} {how}" + (
            f", and without {' and '.join(skipped)}" if skipped else ""
        )
        if trial.is_same:
            return True, f"{without}, both sides give the same code."
        if self.measure.name == "code":
            return False, f"{without}, the code still differs."
        a, b = map(self.measure.of, trial.sides)
        figures = f"both sides have {a:g}" if a == b else f"the sides have {a:g} and {b:g}"
        return not trial.suspect.is_blind, f"{without}, {figures} {self.measure.noun}."

    def _culprit(self, sides: Sides, gap: float, skipped: list[str]) -> _Trial | None:
        @cache
        def rerun(name: str) -> tuple[Sides | None, float | None]:
            self.advance()
            again = self.swap.without([*skipped, name])
            return again, again and self.measure.gap(*again)

        def trials(listed: Iterable[Suspect]) -> Iterator[_Trial]:
            firsts: dict[str, Suspect] = {}
            for each in listed:
                if each.name not in skipped:
                    firsts.setdefault(each.name, each)
            for each in islice(firsts.values(), self._most_suspects):
                trial = _Trial(each, *rerun(each.name))
                # A selector that is told to skip still selects, as at -O0, so a gap that stays does not clear it.
                yield _Trial(each, None, None) if each.selects and not trial.leaves(_CLOSED, gap) else trial

        if self.swap.stage == "optimizer":
            return self._in_optimizer(gap, trials)
        return self._in_backend(self.compare(*sides), gap, trials)

    @property
    def _most_suspects(self) -> int:
        affordable = _INSTRUCTIONS_TO_RERUN // (instruction_count(self.whole.a[-1].after) + 1)
        return min(_MOST_SUSPECTS[self.swap.stage or ""], max(affordable, _FEWEST_SUSPECTS))

    @property
    def _is_like_for_like(self) -> bool:
        return _settings(self.whole.a) == _settings(self.whole.b) and self.whole.a.origin is not None

    @property
    def _has_curve(self) -> bool:
        return self.measure.name in ("spills", "instructions")

    def _in_backend(self, comparison: Comparison, gap: float, trials: _Trials) -> _Trial | None:
        a, b = comparison.a, comparison.b
        first = suspects.machine_divergence(comparison)
        roots = [first] if first and first.is_certain else []
        if not a.origin or not b.origin:
            # The selector's dumps differ between any two releases, and a log does not say which it is from.
            if first and first.selects and self._has_curve:
                grown = suspects.by_growth(comparison, self.measure.name, gap)
                roots = [each for each in grown if each.is_enough and each.is_certain]
            return _root(trials(roots))
        roots += suspects.one_sided([*a.ir_steps, *a], [*b.ir_steps, *b])
        if self._is_like_for_like:
            return _root(trials(roots))
        if whole := next((each for each in trials(s for s in roots if not s.selects) if each.is_same), None):
            return whole
        # Across releases or CPUs nearly every pass differs, so it is the cost that has to point the way.
        in_ir = suspects.by_ir_work(a.ir_steps, b.ir_steps)
        if closing := next((each for each in trials(in_ir) if each.leaves(_CLOSED, gap)), None):
            return closing
        grown = suspects.by_growth(comparison, self.measure.name, gap) if self._has_curve else []
        if closing := next((each for each in trials(grown) if each.gap == 0), None):
            return closing
        # Skipping a pass also narrows a gap that the pass only widened, so a handover is the better evidence.
        handed = by_handover(comparison, self.measure, gap, self.advance)
        if handed and (found := handed.suspect):
            found = next((each for each in grown if each.steps == found.steps), found)
            return _Trial(found, None, round(gap - handed.amount, 1), handed.support)
        for each in trials(grown):
            is_inferred = not handed and each.gap is None and each.suspect.is_enough
            if is_inferred or each.leaves(_CLOSED if handed else 0.5, gap):
                return each
        blind = trials(suspects.active(comparison))
        # Skipping any pass that lengthens live ranges may end the spilling on both sides.
        is_strict = bool(handed) or self.measure.name == "spills"
        if closing := self._gentlest((each for each in blind if each.is_same or not is_strict), gap):
            return closing
        if handed or self.measure.name != "code":
            return None  # Nothing ties the first difference to the cost.
        # Another release's dumps may differ by no more than an opcode's name.
        is_real = a.origin.compile.tool.major == b.origin.compile.tool.major or (
            first and None in first.steps
        )
        return next((each for each in trials([first] if first and is_real else []) if not each.sides), None)

    def _in_optimizer(self, gap: float, trials: _Trials) -> _Trial | None:
        sides = self.whole.a, self.whole.b
        a, b = map(optimizer_steps, sides)
        root = None
        if self._is_like_for_like:
            roots = suspects.one_sided(a, b)
            if first := suspects.ir_divergence(a, b):
                x, y = map(stages_of, sides)
                inner = suspects.through_inlining(
                    first, lambda f: (x.optimizer_steps(f), y.optimizer_steps(f))
                )
                roots = [inner, *roots]
            root = _root(trials(roots))
            if root and (not root.sides or root.leaves(_CLOSED, gap)):
                return root
        closing = self._gentlest(trials(suspects.by_ir_work(a, b)), gap)
        return closing or (root if root and root.leaves(0.5, gap) else None)

    def _gentlest(self, trials: Iterable[_Trial], gap: float) -> _Trial | None:
        """Skipping a pass that others depend on closes a gap too, but leaves code like neither side's."""

        def distance(trial: _Trial) -> tuple[bool, float]:
            assert trial.sides
            moves = (self.measure.gap(x, y) for x, y in zip(self.swap.sides, trial.sides, strict=True))
            moved = min((abs(move) for move in moves if move is not None), default=abs(gap))
            return not trial.is_same, abs(trial.gap or 0) + moved

        closing = [each for each in trials if each.leaves(_CLOSED, gap)]
        return min(
            (each for each in closing if each.is_same or distance(each)[1] <= abs(gap)),
            key=distance,
            default=None,
        )


_Trials = Callable[[Iterable[Suspect]], Iterator[_Trial]]


def _root(trials: Iterator[_Trial]) -> _Trial | None:
    """The first suspect, unless skipping another is what makes the code the same."""
    first = next(trials, None)
    return first and next((each for each in chain([first], trials) if each.is_same), first)
