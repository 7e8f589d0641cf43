"""Finding a backend pass without skipping it: one side's pipeline runs up to a pass, and the other's goes on from its MIR.

The later the handover, the more the result is the first side's. The pass across which the cost moves answers for it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from mirlab.explain.compare import suspects
from mirlab.explain.compare.cost import costs
from mirlab.explain.compare.measures import Measure, same_result, stages_of
from mirlab.history import History, catalog

if TYPE_CHECKING:
    from mirlab.explain.compare import Comparison

_MOST_REFUSALS = 3
_FIRST_CUT = "finalize-isel"
_LIVENESS = {"livevars", "liveintervals"}
"""These change only flags, and run where another pass needs them, so that llc cannot stop there."""


class Finding(NamedTuple):
    suspect: suspects.Suspect | None = None
    """None if the experiment showed that no one pass makes half of the difference, or could not part those that do."""
    amount: float = 0
    support: str = ""


def _cuts(comparison: Comparison, measure: Measure) -> list[int]:
    """The passes of both sides after which MIR holds all that is known, without those that add nothing new."""
    found, is_selected, is_allocating, has_changed = [], False, False, False
    for index, each in enumerate(comparison.passes):
        names = {step.name for step in each.steps if step}
        if names & _LIVENESS:
            continue
        if names.intersection(catalog.ALLOCATORS):
            if measure.name == "spills":
                break  # Only a history that holds the allocator can count them.
            is_allocating = True
        is_selected |= _FIRST_CUT in names
        is_allocating &= not names & {"virtregrewriter", "regallocfast"}
        has_changed |= each.changed
        if is_selected and has_changed and not is_allocating and all(each.steps) and len(names) == 1:
            found.append(index)
            has_changed = False
    return found


def _spilled(history: History) -> int:
    """Before later passes merge or remove any of it."""
    return costs(history)[max(s.index for s in history if s.name in catalog.ALLOCATORS)].spills


def _only_pass(comparison: Comparison, start: int, end: int, taken: History) -> suspects.Suspect | None:
    """The one pass that did anything after `start` and up to `end`, on either side or in `taken`, which starts there."""
    between = comparison.passes[start + 1 : end + 1]
    names = {step.name for each in between for step in each.steps if step}
    busy = {step.name for step in takewhile(lambda step: step.name in names, taken) if step.changed}
    active = [each for each in between if (each.changed or each.name in busy) and each.name not in _LIVENESS]
    if start < 0:
        active = [] if comparison.ir_differs else [each for each in active if each.name != _FIRST_CUT]
    found = [suspects.suspect(each.steps) for each in active]
    return found[0] if len({each.name for each in found}) == 1 else None


def by_handover(
    comparison: Comparison, measure: Measure, gap: float, advance: Callable[[], None]
) -> Finding | None:
    """None if the experiment cannot be made, as when one release does not read the other's MIR."""
    sides, passes = (comparison.a, comparison.b), comparison.passes
    assert comparison.a.origin and comparison.b.origin
    first = int(comparison.a.origin.compile.tool.version > comparison.b.origin.compile.tool.version)
    last, end = 1 - first, len(passes) - 1
    sign = 1 if measure.name == "code" or not first else -1

    @cache
    def mir(side: int, cut: int) -> str | None:
        step = passes[cut].steps[side]
        return stages_of(sides[side]).mir_after(step) if step else None

    @cache
    def handed(cut: int, giver: int = first, taker: int = last) -> History | None:
        if cut in (-1, end):
            return sides[taker if cut < 0 else giver]
        advance()
        text, step = mir(giver, cut), passes[cut].steps[taker]
        return stages_of(sides[taker]).resumed(text, sides[giver].name, step) if text and step else None

    def left(cut: int) -> float | None:
        """The part of the gap that the passes after `cut` make."""
        history = handed(cut)
        found = measure.gap(sides[first], history) if history else None
        return found and sign * found

    def survives(cut: int, side: int) -> bool:
        """MIR leaves out some of what passes know, so a side must reach its own cost from its own MIR."""
        again = handed(cut, side, side)
        return again is not None and measure.gap(sides[side], again) == 0

    low, high, refusals = -1, end, 0
    cuts = [cut for cut in _cuts(comparison, measure) if cut != end]
    while cuts := [cut for cut in cuts if low < cut < high]:
        cut = cuts.pop(len(cuts) // 2)
        if (rest := left(cut)) is not None:
            low, high = (cut, high) if rest / gap > 0.5 else (low, cut)
        elif (refusals := refusals + 1) == _MOST_REFUSALS:
            return None
    before, after = handed(low), handed(high)
    assert before and after
    amount = round((left(low) or 0) - (left(high) or 0), 1)
    if measure.name == "spills" and high == end:
        found = suspects.allocator(comparison)
        amount = min(amount, sign * (_spilled(before) - _spilled(after)), key=lambda each: each / gap)
    else:
        found = _only_pass(comparison, low, high, before)
    if not all(survives(cut, side) for cut in (low, high) for side in (first, last)):
        return None
    if measure.name == "code":
        is_whole = same_result(before, sides[last]) and same_result(after, sides[first])
        amount, outcome = gap if is_whole else 0, "each side's own code"
    else:
        outcome = f"{measure.of(before):g} and {measure.of(after):g} {measure.noun}"
    if not found or amount / gap < 0.5:
        return Finding()
    how = f"Going over from the pipeline of {comparison.labels[first]} to that of {comparison.labels[last]}"
    return Finding(found, amount, f"{how} before it and after it gives {outcome}.")
