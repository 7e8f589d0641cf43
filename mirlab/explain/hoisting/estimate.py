"""MachineLICM's own reckoning of register pressure. It uses no liveness: a value counts until an operand kills it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from mirlab.analysis.graph import graph
from mirlab.analysis.vregs import vregs
from mirlab.explain.hoisting.invariants import Invariant
from mirlab.history import Step
from mirlab.mir import Instruction
from mirlab.target.facts import facts_for

_LEEWAY = 0.9
"""The share of a limit that counts as reaching it. The facts' limits are for a function with no frame pointer."""


class Estimate:
    def __init__(self, step: Step) -> None:
        self._function, self._facts = step.after, facts_for(step.after.target)
        self._graph, self._vregs = graph(step.after), vregs(step.after)
        self._blocks = {block.number: block for block in step.after.blocks}
        self._on_entry: dict[int, Counter[str]] = {}

    def _cost(
        self, instruction: Instruction, seen: set[str] | None = None, is_outside: bool = False
    ) -> Counter[str]:
        cost: Counter[str] = Counter()
        for r in instruction.registers if self._facts and not instruction.is_debug else ():
            own = (
                self._facts and r.is_virtual and self._facts.classes.get(self._vregs[r.name].reg_class or "")
            )
            if not own or r.is_implicit or instruction.opcode == "IMPLICIT_DEF":
                continue
            is_new = seen is not None and r.name not in seen
            (seen if seen is not None else set()).add(r.name)
            kills = "killed" in r.flags or len(self._vregs[r.name].uses) == 1
            sign = (
                1 if r.is_def or (is_new and not kills and is_outside) else -1 if kills and not is_new else 0
            )
            cost.update(dict.fromkeys(own.pressure_sets, sign * own.weight))
        return cost

    def _run(
        self, pressure: Counter[str], code: Iterable[Instruction], seen: set[str], is_outside: bool
    ) -> Counter[str]:
        for instruction in code:
            pressure = pressure + self._cost(instruction, seen, is_outside)
        return pressure

    def _walk(self, header: int) -> None:
        edges, body = self._graph, self._graph.loops[header]
        before = [n for n in edges.predecessors[header] if n not in body][:1]
        while before and len(edges.predecessors[before[0]]) == 1 == len(edges.successors[before[0]]):
            before[:0] = edges.predecessors[before[0]]
        seen: set[str] = set()
        pressure = self._run(Counter(), (i for n in before for i in self._blocks[n].instructions), seen, True)
        pending = [header]
        while pending:
            number = pending.pop()
            self._on_entry[number] = pressure
            pressure = self._run(
                pressure, (i for i in self._blocks[number].instructions if not i.is_phi), seen, False
            )
            pending += [n for n in reversed(edges.dominator_children[number]) if n in body]

    def is_short(self, each: Invariant) -> bool:
        """Whether hoisting would take a pressure set to its limit, anywhere between the header and its block."""
        outer = next(header for header, body in self._graph.loops.items() if each.block in body)
        if outer not in self._on_entry:
            self._walk(outer)
        path = [each.block]
        while path[-1] != outer:
            path.append(self._graph.immediate_dominators[path[-1]])
        limits = self._facts.pressure_limits if self._facts else {}
        return any(
            max(self._on_entry[n][name] for n in path) + cost >= _LEEWAY * limits[name]
            for name, cost in (+self._cost(each.instruction)).items()
        )
