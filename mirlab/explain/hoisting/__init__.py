"""What MachineLICM did with each loop-invariant instruction, and why."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from mirlab.analysis.graph import graph
from mirlab.analysis.vregs import definitions, vregs
from mirlab.explain.counterfactual import rerun
from mirlab.explain.cse.decision import Reason, result
from mirlab.explain.hoisting.invariants import Invariant, invariants
from mirlab.explain.hoisting.reasons import LicmRules
from mirlab.explain.hoisting.refusals import Refusal, refusals
from mirlab.history import INFERRED, OBSERVED, History, Link, Place, Step
from mirlab.mir import MachineFunction
from mirlab.runtime.memo import memoized

_PASSES = ("early-machinelicm", "machinelicm")
_COUNTERFACTUALS = (
    # The flag, the reason that it lifts, and what the compile must mention for that to be in force.
    (
        "-disable-hoisting-to-hotter-blocks=none",
        "hotter-block",
        ("-disable-hoisting-to", "function_entry_count"),
    ),
    ("-hoist-const-loads=true", "load", ("-hoist-const-loads",)),
    ("-hoist-cheap-insts", "cheap", ("",)),
    ("-avoid-speculation=false", "not-always-executed", ("",)),
)
_UNSAID = Reason(
    "unexplained", "LLVM prints no reason for it, and none of the rules that mirlab knows keeps it."
)


@dataclass(slots=True)
class Hoisting:
    pass_name: str
    """`early-machinelicm`, or `machinelicm` after register allocation. The later pass has only `hoisted` rows."""
    run: int
    """Which run of that pass this is, counting from 1."""
    vreg: str | None
    """The vreg that the instruction defines. It is missing if the instruction defines none."""
    instruction: str
    """The instruction, as it stood in the loop."""
    loop: int
    """The number of the header block of the outermost loop that it left, or of the innermost loop that it stayed in."""
    decision: str
    """`hoisted` if the instruction or its load left the loop, and otherwise `kept`."""
    reason: str
    """A short name for the cause of the decision, such as `invariant`, `load` or `cheap`."""
    detail: str
    """A sentence that explains the decision."""
    evidence: str
    """`observed` for a move that the dumps show, and for a reason that LLVM printed or that another run of llc
    confirmed. Otherwise it is `inferred`."""
    block: int
    """The number of the block in the loop that held the instruction."""
    place: Place
    """The row points at the instruction in the loop: before the pass if it was hoisted, and after the pass if it was
    kept."""


def _loops_without(step: Step, headers: list[int], after: int) -> list[int]:
    """Those of the loops that do not hold a position of the function after the step."""
    home, loops = step.after.block_at(after).number, graph(step.after).loops
    return [n for n in headers if home not in loops.get(step.alignment.numbers.get(n, -1), [home])]


def _twin(step: Step, vreg: str) -> int:
    """Where the value that replaced an erased vreg is defined. Its users tell, or theirs if they went too."""
    for position in vregs(step.before)[vreg].uses:
        user = step.before.instructions[position]
        if user.is_debug:
            continue
        if (at := step.alignment.forward[position]) < 0 and not user.is_phi and (own := result(user)):
            at = _twin(step, own)
        for was, now in zip(user.uses, step.after.instructions[at].uses if at >= 0 else (), strict=False):
            if was.name == vreg and (found := definitions(step.after, now.name)):
                return found[0]
    return -1


def _left(step: Step, before: int, after: int) -> tuple[int, Reason] | None:
    """The loop that an instruction left, given where its result is now computed."""
    old, block = step.before.instructions[before], step.before.block_at(before).number
    around = [header for header, body in graph(step.before).loops.items() if block in body]
    if after < 0 and (vreg := result(old)):
        twin = _twin(step, vreg)
        left = _loops_without(step, around, twin) if twin >= 0 else []
        return (left or around[-1:])[0], Reason(
            "reused", "The same value was already computed before the loop, so it was erased."
        )
    new = step.after.instructions[after] if after >= 0 else None
    if old.memory and "IsSSA" in step.before.properties and not (new and new.memory):
        return around[-1], Reason("unfolded-load", "Its load was split off and hoisted. The rest stayed.")
    home, left = step.after.block_at(after).number, _loops_without(step, around, after) if new else []
    return (left[0], Reason("invariant", f"It moved from bb.{block} to bb.{home}.")) if left else None


def _hoisted(step: Step) -> Iterator[Hoisting]:
    before, depth = step.before, graph(step.before).loop_depth
    for at, old in enumerate(before.instructions if step.changed else ()):
        block, vreg = before.block_at(at).number, result(old)
        if not depth[block] or old.is_debug or old.is_phi:
            continue
        after = [*definitions(step.after, vreg), -1][0] if vreg else step.alignment.forward[at]
        if found := _left(step, at, after):
            evidence = OBSERVED if vreg and step.is_observed else Link(step, at, after, "kept").evidence
            row = step.name, step.run, vreg, old.text, found[0], "hoisted", *found[1]
            yield Hoisting(*row, evidence, block, Place(step.index, at, "before"))


def _depth(function: MachineFunction, vreg: str | None) -> int:
    return max(
        (graph(function).loop_depth[function.block_at(p).number] for p in definitions(function, vreg)),
        default=0,
    )


def _could_be(name: str, each: Invariant, reported: dict[Invariant, Refusal] | None) -> bool:
    """Whether LLVM's words leave it to a rerun to show this reason."""
    if reported is None:
        return True
    if each in reported:
        return name == "cheap" and reported[each].may_be_cheap
    return name in ("hotter-block", "load")


def _confirmed(
    history: History, step: Step, asked: list[Invariant], reported: dict[Invariant, Refusal] | None
) -> dict[Invariant, Reason]:
    """What llc hoists once a flag lifts one of its rules, that rule had kept."""
    found: dict[Invariant, Reason] = {}
    said = f"{history.command} {history.origin.compile.program.ir.text}" if history.origin and asked else ""
    for flag, name, signs in _COUNTERFACTUALS:
        undecided = (each for each in asked if each not in found and _could_be(name, each, reported))
        waiting = {each: vreg for each in undecided if (vreg := result(each.instruction))}
        if waiting and any(sign in said for sign in signs) and (again := rerun(history, step, flag)):
            reason = Reason(name, f"llc hoists it under {flag}.")
            found |= {
                each: reason for each, v in waiting.items() if _depth(again.after, v) < _depth(step.after, v)
            }
    return found


def _kept(history: History, step: Step) -> Iterator[Hoisting]:
    rules, found = LicmRules(history, step), list(invariants(step.after))
    barred = {each: rules.barred(each) for each in found}
    free = [each for each in found if not barred[each]]
    # LLVM says why only of what it could have moved, and its words take a compile to fetch.
    reported = refusals(step, found) if free else None
    confirmed = _confirmed(history, step, free, reported)

    def why(each: Invariant) -> tuple[Reason, str]:
        if reason := confirmed.get(each):
            return Reason(reason.name, f"{rules.meaning(reason.name, each)} {reason.detail}"), OBSERVED
        if reported and each in reported:
            return reported[each].reason, OBSERVED
        return barred[each] or (rules.unprofitable(each) if reported is None else _UNSAID), INFERRED

    for each in found:
        reason, evidence = why(each)
        row = step.name, step.run, result(each.instruction), each.instruction.text, each.header, "kept"
        yield Hoisting(*row, *reason, evidence, each.block, Place(step.index, each.position))


@memoized
def hoisting(history: History) -> list[Hoisting]:
    """One row for each instruction that MachineLICM moved out of a loop, and each invariant one that it left in.

    Args:
        history: The history of one function, or a `Trace` to cover all of its functions.
    """
    rows: list[Hoisting] = []
    for step in history:
        if step.name in _PASSES and step.is_shown and not step.is_python and graph(step.before).loops:
            rows += _hoisted(step)
            rows += _kept(history, step) if "IsSSA" in step.after.properties else ()
    return rows
