"""AArch64's load/store optimizer. From each load or store it looks ahead for one at the neighbouring address."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from mirlab.explain.decisions.locating import plain
from mirlab.explain.decisions.patterns import Finding, Vocabulary, declined, done, no_reason
from mirlab.history import Step

_SEEN = "Analysing 2nd insn: {}{other*}\n"
_BOTH = "Replacing instructions:\n{}\n{other*}\nwith instruction:\n{new*}"
_NEIGHBOUR = "`{other}` is at the neighbouring address, but "
_OUT_OF_RANGE = declined(
    "offset-range",
    _SEEN + "Offset doesn't fit in immediate{}",
    means=_NEIGHBOUR
    + "the offset of an LDP or STP reaches only from -64 to 63 times the size of one access.",
)


def _revise(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    for each, following in pairwise([*findings, None]):
        if each is None:
            continue
        # A store of zero is looked at twice in a row: to widen it, and to pair it.
        if following and each.said == following.said and re.search(r"\$[wx]zr", each.facts["instruction"]):
            continue
        if each.pattern is _OUT_OF_RANGE and (bits := re.search(r"\(s(\d+)\)", each.facts["instruction"])):
            size = int(bits[1]) // 8
            each.remark = f"Here that is {-64 * size} to {63 * size} bytes."
        for name in {"other", "obstacle", "new"} & each.facts.keys():
            each.facts[name] = re.sub(r" :: .*|, <regmask.*", "", plain(each.facts[name]))
        yield each


PAIRING = Vocabulary(
    opens=(
        "Find match for: {}{instruction*}\nAnalysing 2nd insn: {}{next*}",
        "Find match for: {}{instruction*}",
        "Creating {}-indexed load/store.{}Replacing instructions:\n{instruction*}",
        "Promoting load by replacing :\n{}\n{instruction*}",
        "Remove load instruction:\n{instruction*}",
    ),
    closes=("Creating base address load/store.{}",),
    verdicts=(
        done("paired", "Creating pair load/store. " + _BOTH, means="It and `{other}` became `{new}`."),
        done(
            "widened",
            "Creating wider store. " + _BOTH,
            means="It and `{other}` both store zero, and became `{new}`.",
        ),
        done(
            "indexed",
            "Creating {}-indexed load/store.{}" + _BOTH,
            means="It and `{other}`, which moves its base register, became `{new}`.",
        ),
        done(
            "forwarded",
            "Promoting load {}",
            means="It loads what was just stored, so it now takes that from the register.",
        ),
        done(
            "forwarded",
            "Remove load {}",
            means="It loads what was just stored from the same register, so it was erased.",
        ),
        _OUT_OF_RANGE,
        declined(
            "offset-alignment",
            _SEEN + "Offset doesn't fit due to alignment{}",
            means=_NEIGHBOUR + "the offset of an LDP or STP must be a multiple of the size of one access.",
        ),
        declined(
            "alias",
            _SEEN + "Checking, can combine 2nd{}",
            "Aliasing with: {}{obstacle*}",
            "Unable to combine {}",
            means=_NEIGHBOUR + "`{obstacle}` lies between them and may access the same memory.",
        ),
        declined(
            "same-register",
            _SEEN + "Checking, can combine 2nd{}",
            "Can't find reg for renaming{}",
            means=_NEIGHBOUR + "both load the same register, and the first could not be given another.",
        ),
        declined(
            "register-between",
            _SEEN + "Checking, can combine 2nd{}",
            "Unable to combine {}",
            means=_NEIGHBOUR
            + "the instructions between them use their registers, so neither can move to the other.",
        ),
        no_reason(_SEEN + "Checking, can combine 2nd{}", means=_NEIGHBOUR + "they were not paired."),
        declined(
            "call",
            _SEEN + "Found a call{}",
            means="The search for a partner found none before the call `{other}`.",
        ),
        declined(
            "base-changes",
            _SEEN + "Base reg is modified{}",
            means="The search for a partner found none before `{other}` changed the base register.",
        ),
        declined(
            "no-partner",
            means="The search for a partner found none before the end of the block, or the limit of its reach.",
        ),
    ),
    revise=_revise,
)
