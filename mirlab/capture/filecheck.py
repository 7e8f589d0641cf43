"""CHECK lines that match one output of llc, and not another."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

_VREG = re.compile(r"(?<![\w.])%(\d+)\b")
_SPECIAL = re.compile(r"\{{2,}|\[{2,}")


def patterns(lines: Sequence[str], others: Sequence[str], *, names_vregs: bool) -> Iterator[str]:
    """A pattern for each of these consecutive lines. FileCheck takes part of a line, unless `others` make that unsafe."""
    blanked = [[_VREG.sub("%", " ".join(line.split())) for line in each] for each in (lines, others)]
    names_vregs &= blanked[0] != blanked[1]  # Two variables may well hold the same number.
    longer, named = "\n".join(set(blanked[1]) - set(blanked[0])), set[str]()

    def variable(vreg: re.Match[str]) -> str:
        is_new = vreg[1] not in named
        named.add(vreg[1])
        return f"[[V{vreg[1]}:%[0-9]+]]" if is_new else f"[[V{vreg[1]}]]"

    for line, blank in zip(lines, blanked[0], strict=True):
        pattern = _SPECIAL.sub(lambda found: f"{{{{{re.escape(found[0])}}}}}", line.rstrip())
        pattern = _VREG.sub(variable, pattern) if names_vregs else pattern
        if not blank:
            yield line and "{{^ +$}}"
        else:
            end = "" if blank.endswith(":") else "{{$}}"  # A comment may follow a label.
            yield "{{^ *}}" + pattern.lstrip() + end if blank in longer else pattern


def next_line(pattern: str) -> str:
    """What follows the prefix."""
    return f"-NEXT: {pattern}" if pattern else "-EMPTY:"
