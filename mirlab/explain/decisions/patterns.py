"""The form in which each pass's debug text is described, and the reading of a text by such a description.

A template is the text of whole lines, without their indentation. `{name}` stands for a word, `{name*}` for any text,
and `{}` for text that is not needed. What the names match are the facts, which fill a pattern's sentence.
`locating.py` lists the names that also say where a decision belongs.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

from mirlab.history.tracking import OBSERVED

UNEXPLAINED = "unexplained"
SEE_OPTIONS = "LLVM prints no reason. tables.options finds the flags that would change this."
_PLACEHOLDER = re.compile(r"\{(\w*)(\*?)\}")

Side = Literal["before", "after"]


class Pattern(NamedTuple):
    """What some lines mean."""

    decision: Literal["done", "declined"] | None
    reason: str
    sentence: str
    templates: tuple[str, ...] = ()
    """All must be in the passage, in this order."""
    evidence: str = OBSERVED


def done(reason: str, *templates: str, means: str, evidence: str = OBSERVED) -> Pattern:
    return Pattern("done", reason, means, templates, evidence)


def declined(reason: str, *templates: str, means: str, evidence: str = OBSERVED) -> Pattern:
    return Pattern("declined", reason, means, templates, evidence)


def no_reason(*templates: str, means: str) -> Pattern:
    return Pattern("declined", "no-reason", f"{means} {SEE_OPTIONS}", templates, UNEXPLAINED)


def unrecognized(*templates: str) -> Pattern:
    means = "mirlab does not know what these lines of LLVM's mean. It keeps them as they are."
    return Pattern(None, "unrecognized", means, templates, UNEXPLAINED)


@dataclass(slots=True, eq=False)
class Finding:
    """A pattern that matched."""

    pattern: Pattern
    facts: dict[str, str]
    said: str = ""
    offset: int = 0
    """Where its passage starts in the text."""
    side: Side | None = "before"
    """The snapshot whose block numbers it uses. None if the pass was between two numberings."""
    remark: str = ""
    """A sentence to follow the pattern's."""
    block: int | None = None
    position: int = -1


Revision = Callable[[list[Finding], Any, str], Iterable[Finding]]
"""Takes the findings, the step and its text."""


@dataclass(frozen=True)
class Vocabulary:
    """What one pass says. Its text is cut into passages, each about one candidate."""

    opens: tuple[str, ...]
    """The lines that start a passage."""
    verdicts: tuple[Pattern, ...]
    """The first of these that a passage matches is its outcome. One that matches none is `unrecognized`."""
    asides: tuple[Pattern, ...] = ()
    """Each has one template, and gives a finding wherever a passage has it."""
    closes: tuple[str, ...] = ()
    """Other lines that end a passage."""
    until: str = ""
    """What follows this text is a dump."""
    unended: str = ""
    """Text that LLVM prints without ending the line."""
    retries: tuple[str, ...] = ()
    """For a pass that may try again, the facts that tell a candidate. Only the last word on each is kept."""
    revise: Revision | None = None
    """Adds what takes more than one passage, or the code, to know."""
    is_partial: bool = False
    """Whether it covers only one side of the pass's work, so that finding nothing does not mean that LLVM said nothing."""


def _expression(template: str, *, named: bool = True) -> str:
    parts, end = [], 0
    for found in _PLACEHOLDER.finditer(template):
        text, (name, is_text), end = template[end : found.start()], found.groups(), found.end()
        value = r"\d+" if text.endswith("bb.") else r"\S.*?" if is_text else r"\S+?" if name else ".*?"
        parts += [re.escape(text), f"(?P<{name}>{value})" if name and named else value]
    return "".join([*parts, re.escape(template[end:])]).replace("\\\n", r"[ \t]*\n\s*")


@cache
def _plain(template: str) -> str:
    """Its longest plain text, which is much faster to look for."""
    return max(re.split(r"\{\w*\*?\}|\n", template), key=len)


@cache
def _compiled(template: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t]*{_expression(template)}[ \t]*$", re.M)


@cache
def _any_of(templates: tuple[str, ...]) -> re.Pattern[str]:
    choices = "|".join(f"({_expression(each, named=False)})[ \\t]*$" for each in templates)
    return re.compile(rf"\n[ \t]*(?![ \t])(?:{choices})", re.M)


def matches(template: str, text: str) -> Iterator[re.Match[str]]:
    return _compiled(template).finditer(text) if _plain(template) in text else iter(())


def facts_of(templates: Iterable[str], text: str) -> dict[str, str] | None:
    """None unless the text has them all, in order."""
    facts, start = {}, 0
    for template in templates:
        found = _compiled(template).search(text, start) if _plain(template) in text else None
        if not found:
            return None
        facts.update(found.groupdict())
        start = found.end()
    return facts


def _passages(vocabulary: Vocabulary, text: str) -> Iterator[tuple[str, str, int]]:
    """Each with the template that opens it, and its offset."""
    text = "\n" + (text.partition(vocabulary.until)[0] if vocabulary.until else text)
    marks = list(_any_of(vocabulary.opens + vocabulary.closes).finditer(text))
    for mark, end in zip(marks, [*(each.start() for each in marks[1:]), len(text)], strict=False):
        if (index := (mark.lastindex or 1) - 1) < len(vocabulary.opens):
            yield vocabulary.opens[index], text[mark.start() : end].strip(), mark.start()


def read(vocabulary: Vocabulary, text: str) -> list[Finding]:
    found, verdicts = [], (*vocabulary.verdicts, unrecognized())
    for opening, passage, offset in _passages(vocabulary, text) if vocabulary.opens else ():
        shared = facts_of([opening], passage) or {}
        heading = passage.partition("\n")[0]
        asides = [(line, each) for each in vocabulary.asides for line in matches(each.templates[0], passage)]
        for line, pattern in sorted(asides, key=lambda each: each[0].start()):
            said = f"{heading}\n{line[0]}" if line.start() else line[0]
            found.append(Finding(pattern, shared | line.groupdict(), said, offset))
        for pattern in verdicts:
            if (facts := facts_of(pattern.templates, passage)) is not None:
                if pattern is not NOTHING:
                    found.append(Finding(pattern, shared | facts, passage, offset))
                break
    return found


NOTHING = Pattern(None, "", "")
"""As the last verdict, it says that a passage need not have an outcome."""


def last_words(findings: Iterable[Finding], *names: str) -> list[Finding]:
    """The last finding among those that agree in some facts."""
    last: dict[object, Finding] = {}
    for each in findings:
        key = tuple(map(each.facts.get, names))
        last.pop(key, None)
        last[key if any(key) else each] = each
    return list(last.values())
