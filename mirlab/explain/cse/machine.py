"""The decisions of one run of machine-cse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from mirlab.diffing.matching import align
from mirlab.explain.counterfactual import rerun
from mirlab.explain.cse.decision import Decision, Reason, result
from mirlab.explain.cse.expressions import Expression, expression
from mirlab.explain.cse.nodes import Node, nodes
from mirlab.explain.cse.reasons import CseRules
from mirlab.explain.cse.replay import Match, Replay
from mirlab.explain.decisions import findings
from mirlab.history import INFERRED, OBSERVED, History, Place, Step
from mirlab.history.steps import UNKNOWN

_AGGRESSIVE = "-aggressive-machine-cse"
_REPORTED = {"unprofitable": "unprofitable", "constraints": "class-conflict", "convergent": "convergent"}
"""The reasons for keeping that the pass prints, by their names in `tables.decisions` and here."""


class _Verdict(NamedTuple):
    node: Node
    duplicate_of: str | None
    decision: str
    reason: Reason
    evidence: str
    may_be_unprofitable: bool = False


def decisions(history: History, step: Step) -> list[Decision]:
    if step.note == UNKNOWN:
        return []  # The log ends before the pass's result.
    blocks = nodes(step.alignment)
    # If the log mixes in the work of other passes, what was kept can still be read from the result alone.
    before = step.before if blocks is not None else step.after
    replay = Replay(before, step.after, blocks or nodes(align(before, before)) or {})
    verdicts = list(_verdicts(replay, CseRules(replay, _is_optnone(history))))
    if not step.is_certain:
        verdicts = [v._replace(evidence=INFERRED) for v in verdicts if v.duplicate_of]
    verdicts = _as_reported(_confirmed(verdicts, history, step), step)
    layout = {block.number: index for index, block in enumerate(before.blocks)}
    return [
        Decision(
            step.name,
            step.run,
            result(v.node.instruction),
            v.node.instruction.text,
            v.duplicate_of,
            v.decision,
            *v.reason,
            v.evidence,
            v.node.block,
            Place(step.index, v.node.position, "after" if v.node.is_new or blocks is None else "before"),
        )
        for v in sorted(verdicts, key=lambda v: (layout[v.node.block], v.node.index))
    ]


def _name(node: Node) -> str:
    return result(node.instruction) or node.instruction.text


def _verdicts(replay: Replay, rules: CseRules) -> Iterator[_Verdict]:
    firsts: defaultdict[Expression, list[Node]] = defaultdict(list)
    """The copies of each computation that no other dominates."""
    kept: dict[Node, _Verdict] = {}
    reused: set[Node] = set()
    for node, match in replay.walk():
        if node.final is None:
            reused.update([match.earlier] if match else ())
            yield _erased(node, match)
            continue
        if not match or match.how != "identical":
            firsts[expression(node.final)].append(node)
        if match:
            reason = rules.dominated(node, match)
            open_question = match.how == "identical" and reason.name in ("unprofitable", "unexplained")
            kept[node] = _Verdict(node, _name(match.earlier), "kept", reason, INFERRED, open_question)
    for twins in firsts.values():
        first, *others = sorted(twins, key=lambda n: (n.is_new, n.position))
        for node in others:
            kept[node] = _Verdict(node, _name(first), "kept", rules.not_dominated(node, first), INFERRED)
    for node in replay.nodes():
        if node.is_new and node not in reused:
            detail = (
                f"the pass put this in bb.{node.block} to serve two later blocks, then used it for neither"
            )
            yield _Verdict(node, None, "hoisted", Reason("partially-redundant", detail), OBSERVED)
        elif node in kept:
            yield kept[node]
        elif node.final is None and node.instruction.is_copy:
            yield _erased_copy(node, replay.source_of(node.label))


def _erased(node: Node, match: Match | None) -> _Verdict:
    if not match:
        unknown = Reason("unexplained", "llc erased it, and mirlab finds no twin that dominates it")
        return _Verdict(node, None, "eliminated", unknown, OBSERVED)
    earlier = match.earlier
    if earlier.is_new:
        detail = f"now computed once, as {earlier.label} in the common dominator bb.{earlier.block}"
        return _Verdict(node, _name(earlier), "hoisted", Reason("partially-redundant", detail), OBSERVED)
    twin = f"{result(earlier.instruction) or 'the ' + earlier.label} in bb.{earlier.block}"
    conditions = ["its operands are swapped"] if match.how == "commuted" else []
    conditions += [f"the COPY to {name} is looked through" for name in match.through]
    if match.how == "unknown":
        reason = Reason("unexplained", f"its users now read {twin}, which is spelled differently")
    else:
        reason = Reason(
            match.how, f"same as {twin}" + (f" once {' and '.join(conditions)}" if conditions else "")
        )
    return _Verdict(node, _name(earlier), "eliminated", reason, OBSERVED)


def _erased_copy(node: Node, source: str | None) -> _Verdict:
    reason = (
        Reason("copy-propagated", f"its last user was made to read {source} directly")
        if source
        else Reason("unexplained", "llc erased it, though it is not a whole copy of a vreg")
    )
    return _Verdict(node, source, "eliminated", reason, OBSERVED)


def _confirmed(verdicts: list[_Verdict], history: History, step: Step) -> list[_Verdict]:
    """What llc erases once it is told to ignore profit, it had kept as unprofitable."""
    asked = {v.node for v in verdicts if v.may_be_unprofitable and result(v.node.instruction)}
    again = rerun(history, step, _AGGRESSIVE) if asked else None
    if not again:
        return verdicts
    survivors = set(map(result, again.after.instructions))
    gone = {node for node in asked if not node.is_new and node.label not in survivors}
    by_target = Reason("unprofitable", f"llc erases it under {_AGGRESSIVE}, so only its cost model kept it")
    return [
        v._replace(evidence=OBSERVED, reason=v.reason if v.reason.name == "unprofitable" else by_target)
        if v.node in gone
        else v
        for v in verdicts
    ]


def _as_reported(verdicts: list[_Verdict], step: Step) -> list[_Verdict]:
    """LLVM's words cost more than a rerun, so they are fetched only for what a rerun has left open."""
    reportable = {*_REPORTED.values(), "unexplained"}
    asked = {v.node for v in verdicts if v.evidence == INFERRED and v.reason.name in reportable}
    said = findings(step, "machine-cse") if asked else None
    if said is None:
        return verdicts
    refusals = {
        (each.side, each.position): each
        for each in said
        if each.pattern.reason in _REPORTED and each.position >= 0
    }

    def reported(v: _Verdict) -> _Verdict:
        found = refusals.get(("after" if v.node.is_new else "before", v.node.position))
        if not found or v.decision != "kept":
            return v
        reason = Reason(_REPORTED[found.pattern.reason], found.pattern.sentence.format_map(found.facts))
        return v._replace(evidence=OBSERVED, reason=v.reason if v.reason.name == reason.name else reason)

    return list(map(reported, verdicts))


def _is_optnone(history: History) -> bool:
    """A log has only the `define` line, without the group of attributes that it refers to."""
    given = (
        history.origin.compile.program.ir.attributes(history.name)
        if history.origin
        else (history.function_ir or "").partition("\n")[0]
    )
    return "optnone" in given.split()
