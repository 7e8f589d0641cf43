"""GlobalISel: the hits of its CSE builder, in any pass that has one, and the legalizer's action on each G_PHI."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from mirlab.explain.decisions.locating import definitions
from mirlab.explain.decisions.patterns import (
    NOTHING,
    Finding,
    Vocabulary,
    declined,
    done,
    facts_of,
    unrecognized,
)
from mirlab.history import Step

CHANNELS = "cseinfo,legalizer,legalizer-info"
_HAS_BUILDER = re.compile("irtranslator|legaliz|reg-?bank")
_DEFINITION = re.compile(r"(%\w+).*? = (?:[a-z]+ )*(G_\w+)")
_FOUND = "CSEInfo::Found Instr {instruction*}"
_PHI = "Legalizing: {}:{}({type*}) = G_PHI {}"

HIT = done(
    "reused",
    _FOUND,
    means="The pass asked its CSE builder for this instruction. The block had it already, so {vreg} was reused.",
)
_ACTIONS = (
    declined("legal", _PHI, ".. Already legal", means="The target takes a G_PHI of {type} as it is."),
    done(
        "widen",
        _PHI,
        ".. .. WidenScalar, {}, {new_type*}\n.. Widen scalar",
        means="The target has no G_PHI of {type}, so it was widened to {new_type}, with extensions in the predecessors.",
    ),
    done(
        "narrow",
        _PHI,
        ".. .. NarrowScalar, {}, {new_type*}\n.. Narrow scalar",
        means="The target has no G_PHI of {type}, so it was split into phis of {new_type}.",
    ),
    done(
        "fewer-elements",
        _PHI,
        ".. .. FewerElements, {}, {new_type*}\n.. Reduce number of elements",
        means="The target has no G_PHI of {type}, so it was split into phis of {new_type}.",
    ),
    done(
        "more-elements",
        _PHI,
        ".. .. MoreElements, {}, {new_type*}\n.. Increase number of elements",
        means="The target has no G_PHI of {type}, so it was padded to {new_type}.",
    ),
    done(
        "custom",
        _PHI,
        ".. Custom legalization",
        means="The target's own code legalized this G_PHI of {type}.",
    ),
    declined(
        "unsupported", _PHI, ".. Unable to legalize", means="The target has no rule for a G_PHI of {type}."
    ),
    unrecognized(_PHI),
)


def _place(finding: Finding, step: Step) -> None:
    """These passes give an old vreg to a new instruction, and erase much of what they build."""
    finding.side = None
    if not (found := _DEFINITION.match(finding.facts["instruction"])):
        return
    finding.facts["vreg"], opcode = found.groups()
    for side in ("after", "before") if finding.pattern is HIT else ("before", "after"):
        function = step.after if side == "after" else step.before
        for position in definitions(function).get(found[1], ()):
            if function.instructions[position].opcode == opcode:
                finding.side, finding.position = "after" if side == "after" else "before", position
                return


def _revise(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    hits: Counter[str] = Counter()
    for each in findings:
        _place(each, step)
        if each.pattern is HIT:
            hits[vreg := each.facts.setdefault("vreg", "it")] += 1
            each.remark = f"This is hit {hits[vreg]} on {vreg}." if hits[vreg] > 1 else ""
        else:
            each.facts |= facts_of([".. .. Changed MI: {becomes}:{} = G_PHI {}"], each.said) or {}
        yield each


BUILDER = Vocabulary(opens=(_FOUND,), closes=("{}",), verdicts=(HIT,), revise=_revise, is_partial=True)
LEGALIZER = Vocabulary(
    opens=("Legalizing: {instruction*}", "Trying to combine: {}", "Legalize Machine IR for: {}"),
    asides=(HIT,),
    verdicts=(*_ACTIONS, NOTHING),
    revise=_revise,
    is_partial=True,
)


def vocabulary(pass_name: str) -> Vocabulary | None:
    """Each target names its own combiners, after the legalizer or the bank selector that they surround."""
    if pass_name == "legalizer":
        return LEGALIZER
    return BUILDER if _HAS_BUILDER.search(pass_name) else None
