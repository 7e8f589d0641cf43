"""Register pressure at each instruction, with the values that make it up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

from mirlab.analysis import pressure as analysis
from mirlab.analysis.liveness import liveness, physical_segments
from mirlab.analysis.registers import RegisterFile, why_no_registers
from mirlab.errors import MirlabError, NotFoundError, suggest
from mirlab.explain.allocation.assignments import rounds
from mirlab.explain.allocation.budget import budget
from mirlab.explain.allocation.names import LONGEST_COPY, Names
from mirlab.history import History, Step
from mirlab.mir import MachineFunction
from mirlab.target.facts import facts_for

Subject = MachineFunction | Step | History
Wanted = str | Iterable[str]


def state_of(subject: Subject) -> tuple[MachineFunction, str]:
    """The function that a subject stands for, and a title for it."""
    if isinstance(subject, History):
        if not subject:
            raise MirlabError(f"no pass ran on {subject.name}, so there is nothing to show")
        if not (steps := [each.step for each in rounds(subject)]):
            return state_of(subject[-1])
        step = next((step for step in steps if step.changed), steps[-1])
        return step.before, f"{subject.name[:60]} before {step.name}"
    if isinstance(subject, Step):
        return subject.after, f"{subject.after.name[:60]} after {subject.label}"
    if not isinstance(subject, MachineFunction):
        raise MirlabError(
            f"this plot needs a function, a step or a history, such as run['f'], not {type(subject).__name__}"
        )
    return subject, subject.name[:60]


def picked(wanted: Wanted, valid: Iterable[str], problem: str) -> list[str]:
    names, known = wanted.replace(",", " ").split() if isinstance(wanted, str) else list(wanted), list(valid)
    for name in names:
        if name not in known:
            raise NotFoundError(f"{name!r} is not {problem}. {suggest(name, known)}")
    return names


def measured(
    subject: Subject, sets: Wanted | None
) -> tuple[MachineFunction, RegisterFile, dict[str, analysis.Pressure]]:
    function, _ = state_of(subject)
    if not facts_for(function.target):
        raise MirlabError(
            f"pressure needs target facts, and there are none for {function.target or 'an unknown target'}"
        )
    history = subject.history if isinstance(subject, Step) else subject
    file = budget(history if isinstance(history, History) else None, function)
    if why_no_registers(function.target):
        return function, file, {}
    every = analysis.pressure(function, file)
    names = (
        analysis.main_sets(function, file) if sets is None else picked(sets, every, "a pressure set in use")
    )
    return function, file, {name: every[name] for name in names}


@dataclass(slots=True)
class PressureRow:
    position: int
    """The index of the instruction in `function.instructions`."""
    block: int
    """The number of the block that holds the instruction."""
    pressure_set: str
    """LLVM's name for the set of registers that the row counts, such as `GR16`."""
    pressure: int
    """The number of registers of the set that the live values need, just before the instruction or just after it,
    whichever is more."""
    limit: int
    """The number of registers that the set has available, not counting reserved ones."""
    live: Sequence[str]
    """The vregs and physical registers that count toward `pressure`."""
    instruction: str
    """The instruction, written as MIR."""


def _live(function: MachineFunction, file: RegisterFile, name: str) -> Iterator[Sequence[str]]:
    """At each point, the registers that count toward a set."""
    classes, units = analysis.vregs_by_class(function).items(), file.units_of(name)
    ranges = {v: liveness(function).vregs[v] for c, vregs in classes if file.weight(c, name) for v in vregs}
    ranges |= {
        register: segments
        for register, segments in physical_segments(function).items()
        if file.facts and not units.isdisjoint(file.facts.units(register))
    }
    begun = sorted(((*segment, name) for name, each in ranges.items() for segment in each), key=itemgetter(0))
    turns: dict[int, list[str]] = defaultdict(list)
    for register, segments in ranges.items():
        for first, last in segments:
            turns[first].append(register)
            turns[last + 1].append(register)
    live: dict[str, bool] = {}
    names: Sequence[str] = ()
    for point in range(2 * len(function.instructions)):
        for register in turns.get(point, ()):
            if not live.pop(register, False):
                live[register] = True
        if point in turns:
            is_long = len(live) > LONGEST_COPY
            names = Names(len(live), partial(_covering, begun, point)) if is_long else tuple(live)
        yield names


def _covering(segments: Sequence[tuple[int, int, str]], point: int, count: int) -> list[str]:
    return [name for first, last, name in segments if first <= point <= last][:count]


def pressure(subject: Subject, sets: Wanted | None = None) -> Iterator[PressureRow]:
    """One row for each instruction and pressure set: the registers needed there, the limit, and what is live.

    Args:
        subject: A function, or a step, which stands for the function after it. A history stands for the function that
            the register allocator received. A `Module` or a `Trace` covers all of its functions.
        sets: The names of the pressure sets to count. By default they are the widest set of each kind of register, and
            any set within it that is furthest over its limit.
    """
    if isinstance(subject, History) and not subject:
        return
    function, file, chosen = measured(subject, sets)
    for name, each in chosen.items():
        live = _live(function, file, name)
        for at, (instruction, read, written) in enumerate(
            zip(function.instructions, live, live, strict=True)
        ):
            names = written if each.points[2 * at + 1] > each.points[2 * at] else read
            block = function.block_at(at).number
            yield PressureRow(at, block, name, each.values[at], each.limit, names, instruction.text)
