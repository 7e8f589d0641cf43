"""The passes that two pipelines' dumps point to. Only a rerun can confirm one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import accumulate, pairwise, takewhile
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from mirlab.diffing.sequences import interleaved
from mirlab.explain.compare.cost import along
from mirlab.explain.compare.ir import essence
from mirlab.history import Step, catalog
from mirlab.history.ir_steps import IrStep
from mirlab.history.log import unquote
from mirlab.mir.symbols import demangled

if TYPE_CHECKING:
    from mirlab.explain.compare import Comparison

Steps = tuple[Step | IrStep | None, Step | IrStep | None]
_OPCODE = re.compile(
    r"^  (?:%\S+ = )?(?:\w*tail )?(?!uselistorder|call .*@llvm\.(?:lifetime|dbg))([a-z]\w*)", re.M
)
_CALLEE = re.compile(r'\b(?:call|invoke) [^@\n]*@("[^"\n]*"|[\w$.-]+)\(')
_TELLING_PRESSURE = 0.1
"""Peaks that differ by less than this say little of how much is spilled."""
_COUNTED = {
    "pressure": "the peak pressure",
    "spills": "the spills and reloads",
    "instructions": "the instructions",
    "operations": "the instructions other than copies",
}
_MOST_CALLEES = 8
_AFTER_INLINING = "elim-avail-extern"


class Suspect(NamedTuple):
    name: str
    steps: Steps
    note: str = ""
    """What the dumps show of it, as a sentence."""
    is_enough: bool = False
    """Whether the dumps alone put most of the difference down to it."""
    is_blind: bool = False
    """Whether nothing in the dumps points to it, so that a gap may close only because other passes depend on it."""

    @property
    def selects(self) -> bool:
        return any(step and catalog.selects(step.title) for step in self.steps)

    @property
    def is_certain(self) -> bool:
        """False where a log leaves out passes that may have done its work."""
        return all(step.is_certain for step in self.steps if isinstance(step, Step))


def suspect(steps: Steps, note: str = "") -> Suspect:
    present = [step for step in steps if step]
    step = next((step for step in present if step.changed), present[0])
    if isinstance(step, Step) and step.name == "virtregrewriter":
        allocators = [each.name for each in step.history[: step.index] if each.name in catalog.ALLOCATORS]
        if allocators:
            return Suspect(allocators[-1], steps, "Its choice of registers shows only after virtregrewriter.")
    return Suspect(step.name, steps, note)


def _aligned(a: Sequence[IrStep], b: Sequence[IrStep]) -> Iterator[tuple[IrStep | None, IrStep | None]]:
    matcher = SequenceMatcher(None, [step.name for step in a], [step.name for step in b], autojunk=False)
    pairs = [(i + k, j + k) for i, j, size in matcher.get_matching_blocks() for k in range(size)]
    for i, j in interleaved(pairs, range(len(a)), range(len(b))):
        yield a[i] if i >= 0 else None, b[j] if j >= 0 else None


def start_alike(a: Sequence[IrStep], b: Sequence[IrStep]) -> bool:
    return bool(a and b) and essence(a[0].before, ()) == essence(b[0].before, ())


def ir_divergence(a: Sequence[IrStep], b: Sequence[IrStep]) -> Suspect | None:
    """The pass after which the IR is never the same again. None if it ends the same, or never was."""
    if not a or not b:
        return None
    words = cache(lambda text: essence(text, ()))
    states, found = (a[0].before, b[0].before), None
    was_same = words(states[0]) == words(states[1])
    for x, y in _aligned(a, b):
        states = x.after if x else states[0], y.after if y else states[1]
        is_same = words(states[0]) == words(states[1])
        if is_same or was_same:
            found = None if is_same else suspect((x, y))
        was_same = is_same
    return found


def machine_divergence(comparison: Comparison) -> Suspect | None:
    """The same for the whole backend. IR that differs counts only if the selector does not make the same of it."""
    passes = comparison.passes
    start = max((index + 1 for index, each in enumerate(passes) if each.same), default=0)
    if start == len(passes):
        return None
    if comparison.ir_differs and not any(each.changed for each in passes[:start]):
        return ir_divergence(comparison.a.ir_steps, comparison.b.ir_steps)
    return suspect(passes[start].steps)


def one_sided(a: Sequence[Step | IrStep], b: Sequence[Step | IrStep]) -> list[Suspect]:
    """The passes that changed one side and that the other never ran."""
    found: dict[str, Suspect] = {}
    for own, other in ((a, b), (b, a)):
        ran = {step.name for step in other}
        for step in own:
            if step.name not in ran and step.changed:
                found.setdefault(step.name, suspect((step, None) if own is a else (None, step)))
    return list(found.values())


def _work(step: IrStep | None) -> Counter[str]:
    """How many of each opcode it added or removed, which no release's spelling affects."""
    work: Counter[str] = Counter()
    if step and step.before != step.after:
        work.update(_OPCODE.findall(step.after))
        work.subtract(_OPCODE.findall(step.before))
    return work


def by_ir_work(a: Sequence[IrStep], b: Sequence[IrStep]) -> list[Suspect]:
    """The passes that did other work on each side, in the order in which they first did."""
    found: dict[str, Suspect] = {}
    for steps in _aligned(a, b):
        if _work(steps[0]) != _work(steps[1]):
            each = suspect(steps)
            found.setdefault(each.name, each)
    return list(found.values())


def allocator(comparison: Comparison) -> Suspect | None:
    allocating = [each for each in comparison.passes if each.name in catalog.ALLOCATORS]
    working = [each for each in allocating if each.changed] or allocating
    return suspect(working[-1].steps) if working else None


def _growth(comparison: Comparison, field: str, gap: float, end: int | None = None) -> list[Suspect]:
    """The passes before `end` across which a field of `Cost` parts for good toward `gap`, the largest growth first."""
    passes, sign = comparison.passes[:end], 1 if gap > 0 else -1
    values = [(a or 0, b or 0) for a, b in [(0, 0), *along(comparison, field)[:end]]]
    # A difference that a later pass takes away again is no growth.
    lasting = [*accumulate((max(0, sign * (b - a)) for a, b in reversed(values)), min)][::-1]
    whole = abs(gap)
    if field == "pressure":
        whole = lasting[-1] if lasting[-1] >= _TELLING_PRESSURE * max(values[-1]) else inf
    ranked = []
    for each, (before, after), (old, new) in zip(passes, pairwise(values), pairwise(lasting), strict=True):
        if new > old:
            a, b = (f"from {before[n]} to {after[n]} in {comparison.labels[n]}" for n in (0, 1))
            note = f"It takes {_COUNTED[field]} {a}, and {b}."
            if not all(before):
                note = f"It leaves {_COUNTED[field]} at {after[0]} against {after[1]}."
            ranked.append((new - old, suspect(each.steps, note)._replace(is_enough=2 * (new - old) >= whole)))
    return [found for _, found in sorted(ranked, key=lambda each: -each[0])]


def by_growth(comparison: Comparison, measure: str, gap: float) -> list[Suspect]:
    """The machine passes across which the difference in cost grows toward `gap`.

    Spills and copies show at the allocator whichever pass made them necessary, so it answers for them only if it was
    handed the same code. Otherwise pressure stands for spills.
    """
    passes = comparison.passes
    start = next((n for n, each in enumerate(passes) if each.name in catalog.ALLOCATORS), None)
    is_handed_same = bool(start and passes[start - 1].same)
    found = []
    for each in _growth(comparison, "spills" if measure == "spills" else "operations", gap):
        if each.name not in catalog.ALLOCATORS:
            found.append(each)
        elif is_handed_same:
            found.append(each._replace(note=f"It is handed the same code on both sides. {each.note}"))
        else:
            earlier = _growth(comparison, "pressure" if measure == "spills" else "instructions", gap, start)
            found += [one._replace(is_enough=one.is_enough and each.is_enough) for one in earlier]
    return found


def active(comparison: Comparison) -> list[Suspect]:
    """Every machine pass that changed either side and left them different, the last first."""
    found = (each for each in reversed(comparison.passes) if each.changed and not each.same)
    return [suspect(each.steps)._replace(is_blind=True) for each in found]


def through_inlining(found: Suspect, steps_of: Callable[[str], tuple[list[IrStep], list[IrStep]]]) -> Suspect:
    """A difference that arrives by inlining may have been made in the callee, so the trail is followed there."""
    seen: set[str] = set()
    while found.name == "inline":
        inlining = (step for step in found.steps if isinstance(step, IrStep))
        gone = (Counter(_CALLEE.findall(s.before)) - Counter(_CALLEE.findall(s.after)) for s in inlining)
        for callee in dict.fromkeys(unquote(name) for each in gone for name in each):
            if callee in seen or callee.startswith("llvm.") or len(seen) >= _MOST_CALLEES:
                continue
            seen.add(callee)
            a, b = ([*takewhile(lambda step: step.name != _AFTER_INLINING, s)] for s in steps_of(callee))
            if inner := ir_divergence(a, b):
                found = inner._replace(note=f"It acts in {demangled(callee)}, which is then inlined.")
                break
        else:
            break
    return found
