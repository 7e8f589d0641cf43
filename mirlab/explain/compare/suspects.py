"""The passes that two pipelines' dumps point to. Only a rerun can confirm one."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import accumulate, pairwise, takewhile
from typing import TYPE_CHECKING, NamedTuple

from mirlab.diffing.sequences import interleaved
from mirlab.explain.compare.cost import costs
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


def _suspect(steps: Steps, note: str = "") -> Suspect:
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
            found = None if is_same else _suspect((x, y))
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
    return _suspect(passes[start].steps)


def one_sided(a: Sequence[Step | IrStep], b: Sequence[Step | IrStep]) -> list[Suspect]:
    """The passes that changed one side and that the other never ran."""
    found: dict[str, Suspect] = {}
    for own, other in ((a, b), (b, a)):
        ran = {step.name for step in other}
        for step in own:
            if step.name not in ran and step.changed:
                found.setdefault(step.name, _suspect((step, None) if own is a else (None, step)))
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
            suspect = _suspect(steps)
            found.setdefault(suspect.name, suspect)
    return list(found.values())


def by_growth(comparison: Comparison, measure: str, gap: float) -> list[Suspect]:
    """The machine passes across which the difference in cost grows for good toward `gap`, the largest growth first.

    Until there are spills, pressure stands for them, and the allocator answers only if it was handed the same code.
    """
    curves, sign = (costs(comparison.a), costs(comparison.b)), 1 if gap > 0 else -1
    passes = comparison.passes
    allocator: list[Suspect] = []
    if measure == "spills":
        allocating = [each for each in passes if each.name in catalog.ALLOCATORS]
        passes = passes[: passes.index(allocating[0])] if allocating else passes
        if allocating and passes and passes[-1].same:
            steps = next((each for each in reversed(allocating) if each.changed), allocating[-1]).steps
            allocator = [
                _suspect(steps, "It is handed the same code on both sides.")._replace(is_enough=True)
            ]
    values = [(0, 0)]
    for each in passes:
        now = list(values[-1])
        for side, step in enumerate(each.steps):
            if step:
                cost = curves[side][step.index]
                now[side] = (cost.pressure or 0) if measure == "spills" else cost.instructions
        values.append((now[0], now[1]))
    # A difference that a later pass takes away again, as the coalescer does copies, is no growth.
    lasting = [*accumulate((max(0, sign * (b - a)) for a, b in reversed(values)), min)][::-1]
    is_telling = measure != "spills" or lasting[-1] >= _TELLING_PRESSURE * max(values[-1])
    counted, ranked = "the peak pressure" if measure == "spills" else "the instructions", []
    for each, (before, after), (old, new) in zip(passes, pairwise(values), pairwise(lasting), strict=True):
        if new > old:
            a, b = (f"from {before[n]} to {after[n]} in {comparison.labels[n]}" for n in (0, 1))
            note = f"It takes {counted} {a}, and {b}."
            if not all(before):
                note = f"It leaves {counted} at {after[0]} against {after[1]}."
            ranked.append(
                (
                    new - old,
                    _suspect(each.steps, note)._replace(
                        is_enough=is_telling and 2 * (new - old) >= lasting[-1]
                    ),
                )
            )
    return [*(suspect for _, suspect in sorted(ranked, key=lambda each: -each[0])), *allocator]


def active(comparison: Comparison) -> list[Suspect]:
    """Every machine pass that changed either side and left them different, the last first."""
    found = (each for each in reversed(comparison.passes) if each.changed and not each.same)
    return [_suspect(each.steps)._replace(is_blind=True) for each in found]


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
