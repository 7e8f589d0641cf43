"""The machine outliner. It runs once for the module, so its text is about every function."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mirlab.diffing import grouped
from mirlab.explain.decisions.patterns import NOTHING, Finding, Vocabulary, declined, done
from mirlab.history import Step

_OUTLINED = done(
    "outlined",
    "CALL: {callee} in {function*}:{}\n.. {instruction*}",
    means="The code here repeats in the module, so it moved to {callee}. That saves {saved} bytes in all.",
)
_TOO_SMALL = declined(
    "no-benefit",
    "SKIP: Expected benefit ({} B) < threshold ({threshold} B)",
    means="Of the sequences that repeat in the module, {count} would save less than the threshold of {threshold} B. "
    "LLVM does not say where they are.",
)


def _of_this_function(findings: list[Finding], step: Step, text: str) -> Iterator[Finding]:
    own = [each for each in findings if each.facts.get("function") == step.before.name]
    code = step.after.instructions
    for callee, calls in grouped(own, lambda each: each.facts.get("callee")).items():
        positions = [at for at, each in enumerate(code) if re.search(rf"@{callee}\b", each.text)]
        for index, each in enumerate(calls):
            each.side = "after"
            each.position = positions[index] if len(positions) == len(calls) else -1
            yield each
    is_considered = f"MAPPING FUNCTION: {step.before.name}\n  MAPPING MBB" in text
    if is_considered and (skipped := [each for each in findings if each.pattern is _TOO_SMALL]):
        facts = skipped[0].facts | {"count": str(len(skipped))}
        yield Finding(_TOO_SMALL, facts, "\n".join(each.said.partition("\n")[0] for each in skipped))


_SKIPPED = "MAPPING FUNCTION: {}\nSKIP: {}"
OUTLINER = Vocabulary(
    opens=(
        "MAPPING FUNCTION: {function*}",
        "OUTLINE: Expected benefit ({saved} B) {}",
        "SKIP: Expected benefit {}",
    ),
    closes=("PRUNED: {}", "MAPPING MBB: {}"),
    asides=(_OUTLINED,),
    verdicts=(
        _TOO_SMALL,
        declined("nooutline", _SKIPPED + "nooutline{}", means="The function has the attribute `nooutline`."),
        declined(
            "not-enabled",
            _SKIPPED + "does not want to outline{}",
            means="This target outlines only from some functions by default, such as those built with -Oz.",
        ),
        declined(
            "unsafe",
            _SKIPPED + "unsafe to outline from",
            means="The target finds the function unsafe to outline from, as it does one with a section or a red zone.",
        ),
        NOTHING,
    ),
    revise=_of_this_function,
)
