"""What llvm-mca cannot know of a loop: which loads read earlier stores, and which way its branches go."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from mirlab.analysis.graph import graph
from mirlab.explain.cse.expressions import flags_of
from mirlab.explain.emitted import is_emitted
from mirlab.explain.hoisting.invariants import units
from mirlab.history import History
from mirlab.mir import BlockRef, Instruction, MachineFunction, Register
from mirlab.target.facts import Facts, facts_for
from mirlab.toolchain.mca import Estimate

_NOTICEABLE = 1.1


def _code(function: MachineFunction, blocks: Iterable[int], facts: Facts | None) -> list[Instruction]:
    code = (function.instructions[p] for n in blocks for p in function.span_of[n])
    return [each for each in code if is_emitted(each, facts)]


def _units(registers: Iterable[Register], facts: Facts | None) -> set[int | str]:
    return {unit for r in registers if r.is_physical for unit in units(r.name, facts)}


def _does(kind: str, instruction: Instruction, facts: Facts | None) -> bool:
    """Whether it may `load` or `store`. A load of what never changes does not count."""
    if not instruction.memory:
        return kind in (flags_of(instruction, facts) or ())
    if kind == "store":
        return any(m.is_store for m in instruction.memory)
    return any(
        m.is_load and "invariant" not in m.flags and not (m.place or "").startswith(("constant-pool", "got"))
        for m in instruction.memory
    )


class Traffic:
    """The loads and stores on one path round a loop."""

    def __init__(self, history: History, path: Sequence[int]) -> None:
        function, self._ir = history[-1].after, history.function_ir
        self._facts = facts = facts_for(function.target)
        code = _code(function, path, facts)
        self._loads, self._stores = ([i for i in code if _does(kind, i, facts)] for kind in ("load", "store"))
        self._written = _units((r for i in code for r in i.defs), facts)
        self.loads_and_stores = bool(self._loads and self._stores)

    def _is_fixed(self, place: str, load: Instruction) -> bool:
        """Whether a load reads one address in every iteration: a slot, a global, an argument, or by fixed registers."""
        if place.startswith(("%stack.", "@")):
            return True
        if self._ir and place.startswith("%ir.") and f"%{place[4:].split()[0]} = " not in self._ir:
            return True
        return self._written.isdisjoint(_units((r for r in load.uses if not r.is_implicit), self._facts))

    def _reads_back_every_store(self) -> bool:
        read = {
            m.place
            for i in self._loads
            for m in i.memory
            if m.is_load and m.place and self._is_fixed(m.place, i)
        }
        return all(i.memory and all(m.place in read for m in i.memory if m.is_store) for i in self._stores)

    def judged(self, free: Estimate, waiting: Estimate) -> tuple[Estimate, str]:
        """The estimate to show and its caveat, given one where no load waits for a store and one where all do."""
        is_slower = bool(waiting.cycles and free.cycles and waiting.cycles > _NOTICEABLE * free.cycles)
        if self._reads_back_every_store():
            if not is_slower:
                return free, "A value is carried through memory, and the estimate may leave out that wait."
            return waiting._replace(bottleneck="memory dependencies"), (
                "A value is carried through memory, so the estimate has every load wait for earlier stores. "
                f"With no waiting it is {free.cycles:.1f} cycles."
            )
        caveat = "The estimate assumes that no value is carried through memory, from a store to a later load."
        if is_slower:
            caveat += f" If every load waits, it is {waiting.cycles:.1f} cycles."
        return free, caveat


def _tests_loaded_data(function: MachineFunction, path: Sequence[int]) -> int | None:
    """The first block of a path whose branch depends on what the path loads, other than from a spill slot."""
    facts = facts_for(function.target)
    loaded: set[int | str] = set()
    for number in (*path, *path):  # A value may be tested in the iteration after its load.
        for each in _code(function, [number], facts):
            is_reload = each.memory and all((m.place or "").startswith("%stack.") for m in each.memory)
            loads = _does("load", each, facts) and not is_reload
            depends = not loaded.isdisjoint(_units(each.uses, facts))
            if "terminator" in (flags_of(each, facts) or ()) or any(
                type(o) is BlockRef for o in each.operands
            ):
                if depends or loads:
                    return number
                continue
            # An access that also advances its address leaves that as predictable as it was.
            advanced = {r.name for r in each.uses} if each.memory and len(each.defs) > loads else set()
            is_arithmetic = any(r.is_implicit for r in each.defs)
            results = _units((r for r in each.defs if is_arithmetic or r.name not in advanced), facts)
            loaded = loaded | results if loads or depends else loaded - results
    return None


def branching(function: MachineFunction, body: Sequence[int], path: Sequence[int]) -> str:
    """The caveat for a loop that forks, or that ends on what it loads. Empty for any other."""
    successors, within = graph(function).successors, set(body)
    forks = (number for number in body if len(within.intersection(successors[number])) > 1)
    if (number := next(forks, None)) is None and (number := _tests_loaded_data(function, path)) is None:
        return ""
    return (
        f"The branch in bb.{number} may be data-dependent. The estimate takes it as always predicted, "
        "and leaves out the cost of a misprediction."
    )
