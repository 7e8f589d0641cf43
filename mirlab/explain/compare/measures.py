"""The cost in which two compiles' final code differs."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mirlab.capture import assembly
from mirlab.diffing.equivalence import MASKS, same_code
from mirlab.explain.compare.cost import instruction_count
from mirlab.explain.costs.cycles import mca_of
from mirlab.explain.costs.loops import loops_by
from mirlab.explain.costs.spill_code import spill_code
from mirlab.history import History

if TYPE_CHECKING:
    from mirlab.capture.queries.stages import Stages

Sides = tuple[History, History]
_NOUNS = {"spills": "spills and reloads", "cycles": "estimated loop cycles"}
_DATA = re.compile(r"^\t\.(p2align\s+\d+|(?:quad|long|x?word|short)\s+-?\d\w*(?![\w.+-]))", re.M)
_MOST_INSTRUCTIONS_PER_SPILL = 4
"""Where the instructions differ by more than this for each spill or reload, spilling is a side effect."""
_LEAST_CHANGE_IN_CYCLES = 0.05
_UNROLLED = 1.5
"""A loop that is this many times longer may do more in each iteration, so that its cycles do not compare."""


def stages_of(history: History) -> Stages:
    assert history.origin
    stages: Stages = history.origin.ask("stages")
    return stages


def _assembly(history: History) -> str | None:
    return stages_of(history).assembly if history.origin else None


def _lines(history: History) -> list[str]:
    if text := _assembly(history):
        return assembly.real_instructions(text)
    return [each.text for each in history[-1].after.instructions if not each.is_debug]


def same_result(a: History, b: History) -> bool:
    """Releases rename opcodes and respell directives, so either MIR or assembly may vouch for alignments and data."""
    ours, theirs = _assembly(a), _assembly(b)
    if ours and theirs:
        if not assembly.same_code(ours, theirs):
            return False
        if _DATA.findall(ours) == _DATA.findall(theirs):
            return True
    return same_code(a[-1].after, b[-1].after, frozenset({MASKS}))


@dataclass(frozen=True)
class Measure:
    name: str
    mca: Path | None = None
    loops: int = 0
    """For cycles, how many loops have an estimate. A sum over another number of them does not compare."""
    in_mir: bool = False
    """For instructions, whether they are counted in the last dump, because a side has no assembly."""

    @property
    def noun(self) -> str:
        return _NOUNS.get(self.name, self.name)

    def of(self, history: History) -> float | None:
        if self.name == "spills":
            found = spill_code(history)
            return None if found is None else len(found)
        if self.name == "cycles":
            cycles = [loop.cycles for loop in loops_by(history, self.mca) if loop.cycles]
            return round(sum(cycles), 1) if len(cycles) == self.loops else None
        if self.name == "instructions":
            return instruction_count(history[-1].after) if self.in_mir else len(_lines(history))
        return history.origin.ask("size") if self.name == "bytes" and history.origin else None

    def gap(self, a: History, b: History) -> float | None:
        """How much more `b` costs. At equal cost, how many instructions differ."""
        if same_result(a, b):
            return 0
        if self.name == "code":
            ours, theirs = Counter(_lines(a)), Counter(_lines(b))
            return max((ours - theirs).total(), (theirs - ours).total(), 1)
        x, y = self.of(a), self.of(b)
        return None if x is None or y is None else round(y - x, 1)

    def change(self, a: History, b: History) -> str:
        """Such as `spills and reloads go from 0 to 34`."""
        if self.name == "code":
            return "the code differs, though not in its number of instructions"
        return f"{self.noun} go from {self.of(a):g} to {self.of(b):g}"


def in_instructions(a: History, b: History) -> Measure:
    return Measure("instructions", in_mir=not (_assembly(a) and _assembly(b)))


def _in_cycles(a: History, b: History) -> Measure | None:
    if not a.origin or not b.origin:
        return None
    mca = mca_of(b if b.origin.compile.tool.version > a.origin.compile.tool.version else a)
    ours, theirs = ([loop for loop in loops_by(each, mca) if loop.cycles] for each in (a, b))
    if not ours or len(ours) != len(theirs):
        return None
    lengths = (sorted((x.instructions, y.instructions)) for x, y in zip(ours, theirs, strict=True))
    # A change of CPU changes the model too, and then the cycles differ even for the same code.
    if ours[0].cpu != theirs[0].cpu or any(long >= _UNROLLED * short for short, long in lengths):
        return None
    measure = Measure("cycles", mca, len(ours))
    return measure if abs(measure.gap(a, b) or 0) >= _LEAST_CHANGE_IN_CYCLES * (measure.of(a) or 0) else None


def measure_for(a: History, b: History) -> Measure:
    """The first of spills, loop cycles, instructions and bytes that sets the two apart."""
    spills, instructions, size = Measure("spills"), in_instructions(a, b), Measure("bytes")
    spilled, grown = spills.gap(a, b), instructions.gap(a, b)
    if spilled and abs(grown or 0) <= _MOST_INSTRUCTIONS_PER_SPILL * abs(spilled):
        return spills
    return _in_cycles(a, b) or (instructions if grown else size if size.gap(a, b) else Measure("code"))
