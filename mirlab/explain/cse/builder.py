"""What GlobalISel's CSE builder saved: the hits that LLVM reports, or else what a pass builds only when it is turned off.

LLVM does not report the constants that the builder folds, so those always take the second run.
The two runs number their vregs differently, so instructions are compared by what they compute.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from mirlab.explain.counterfactual import rerun
from mirlab.explain.cse.decision import Decision, Reason, result, results
from mirlab.explain.cse.expressions import expression
from mirlab.explain.decisions import findings, global_isel
from mirlab.explain.decisions.patterns import Finding
from mirlab.history import OBSERVED, History, Place, Step
from mirlab.mir import Instruction, MachineFunction, Register

_HAVE_A_FLAG = ("irtranslator", "legalizer")
_CONSTANTS = ("G_CONSTANT", "G_FCONSTANT")


class _Built(NamedTuple):
    position: int
    instruction: Instruction
    value: int
    """Equal for instructions that compute the same, in either run."""
    of_constants: bool


class _Numbering:
    """Numbers computations, alike across functions."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def _number(self, *key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def groups(self, function: MachineFunction) -> dict[tuple[int, int], list[_Built]]:
        """By block and rough value. That takes all constant inputs as one, since folding changes them."""
        groups: defaultdict[tuple[int, int], list[_Built]] = defaultdict(list)
        constant = self._number("constant")
        values: dict[str, tuple[int, int]] = {}
        seen: Counter[int] = Counter()
        for position, i in enumerate(function.instructions):
            if i.is_copy and i.registers[0].is_virtual and i.registers[1].name in values:
                values[i.registers[0].name] = values[i.registers[1].name]
                continue
            names, key = results(i), expression(i)
            kind = (key.shape, i.flags, *(function.vregs[name].type for name in names))
            inputs = (
                []
                if i.is_phi
                else [values.get(n) or (self._number(n[0] == "%" or n),) * 2 for n, _ in key.inputs]
            )
            exact, rough = (self._number(kind, *(pair[side] for pair in inputs)) for side in (0, 1))
            pure = _is_pure(i)
            if not pure:
                seen[rough] += 1
                exact = rough = self._number(rough, seen[rough])
            of_constants = pure and bool(inputs) and all(pair[1] == constant for pair in inputs)
            for index, name in enumerate(names):
                folds = of_constants or i.opcode in _CONSTANTS
                values[name] = (
                    self._number("of", exact, index),
                    constant if folds else self._number("of", rough, index),
                )
            if pure and names:
                groups[function.block_at(position).number, rough].append(
                    _Built(position, i, exact, of_constants)
                )
        return groups


def _is_pure(i: Instruction) -> bool:
    generic = i.opcode.startswith("G_") and not i.is_phi and "SIDE_EFFECTS" not in i.opcode
    return generic and not i.memory and not any(type(o) is Register and o.is_physical for o in i.operands)


def savings(history: History, step: Step) -> list[Decision]:
    if not global_isel.vocabulary(step.name) or history.fallback:
        return []
    surplus, said = _built_without(history, step), findings(step, global_isel.CHANNELS)
    if said is None:
        return surplus
    hits = [_hit(step, each) for each in said if each.pattern is global_isel.HIT]
    return hits + [each for each in surplus if each.reason == "constant-folded"]


def _hit(step: Step, found: Finding) -> Decision:
    what = None, found.facts["instruction"], found.facts["vreg"], "eliminated", "identical"
    detail = f"asked for again, and the builder reused {found.facts['vreg']}"
    place = Place(step.index, found.position, found.side or "after")
    block = -1 if found.block is None else found.block
    return Decision(step.name, step.run, *what, detail, OBSERVED, block, place)


def _built_without(history: History, step: Step) -> list[Decision]:
    flag = f"-enable-cse-in-{step.name}=0"
    off = rerun(history, step, flag) if step.changed and step.name in _HAVE_A_FLAG else None
    if not off:
        return []
    numbering = _Numbering()
    with_builder, given = numbering.groups(step.after), set(step.before.vregs)
    found = []
    for (block, rough), built in numbering.groups(off.after).items():
        saved = list(_saved(built, with_builder.get((block, rough), []), given))
        gone = {extra.position for extra, _ in saved}
        firsts = {b.value: result(b.instruction) for b in reversed(built) if b.position not in gone}
        for extra, twin in saved:
            reason = Reason("constant-folded", f"its inputs are constants, and it is built only with {flag}")
            if twin:
                reused = f"the builder reused the traced run's {result(twin.instruction)}"
                reason = Reason("identical", f"built only with {flag}; {reused}")
            first = firsts[extra.value] if twin else None
            what = result(extra.instruction), extra.instruction.text, first, "eliminated", *reason, OBSERVED
            place = Place(step.index, twin.position if twin else -1)
            found.append((extra.position, Decision(step.name, step.run, *what, block, place)))
    return [decision for _, decision in sorted(found, key=lambda pair: pair[0])]


def _saved(
    without: list[_Built], made: list[_Built], given: set[str]
) -> Iterator[tuple[_Built, _Built | None]]:
    """The surplus of one group, each with the instruction that stands in for it, or None if it was folded."""
    surplus = len(without) - len(made)
    twins = {each.value: each for each in reversed(made)}
    spare = Counter(each.value for each in without)
    spare.subtract(each.value for each in made)
    # The builder cannot have saved what the pass was given, nor the first of its kind.
    for each in sorted(without, key=lambda b: (result(b.instruction) in given, -b.position)):
        if surplus > 0 and spare[each.value] > 0 and (each.value in twins or each.of_constants):
            surplus -= 1
            spare[each.value] -= 1
            yield each, twins.get(each.value)
