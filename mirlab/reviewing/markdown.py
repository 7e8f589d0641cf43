"""A review as Markdown that fits in a comment on a pull request."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence

from mirlab.reviewing import summary
from mirlab.reviewing.rows import MEASURES, total
from mirlab.reviewing.summary import Group, Summary

_MOST_ROWS, _LONGEST_TEXT = 10, 240
_MOST_CHARACTERS = 60_000
"""GitHub takes 65,536."""


def _code(text: str) -> str:
    """In a code span nothing is a tag, a link or a mention. Only a table's bar still needs escaping."""
    text = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).split())
    if len(text) > _LONGEST_TEXT:
        text = f"{text[: _LONGEST_TEXT // 2]}…{text[-_LONGEST_TEXT // 2 :]}"
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    # A backslash before the bar would undo its escape.
    text = re.sub(r"(\\?)\|", lambda bar: r"\ \|" if bar[1] else r"\|", text)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def _table(head: Sequence[str], rows: Iterable[Sequence[str]], most: int = _MOST_ROWS) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (head, ["---"] * len(head), *rows)]
    more = len(lines) - 2 - most
    return "\n".join(lines[: most + 2]) + (f"\n\nAnd {more:,} more." if more > 0 else "")


def _failures(group: Group) -> str:
    rows = (
        [_code(summary.where(row)), _code(textwrap.shorten(row.error or "", _LONGEST_TEXT))]
        for row in group.rows
    )
    return f"### {group.title}\n\n{_table(['Test', 'Why'], rows)}"


def _cause(group: Group) -> str:
    rows = (
        [_code(summary.where(row)), _code(summary.function(row)), *(summary.cell(row, m) for m in MEASURES)]
        for row in group.rows
    )
    return (
        f"### {_code(group.title)}\n\n{_table(['Test', 'Function', *map(summary.heading, MEASURES)], rows)}"
    )


def _overview(groups: Sequence[Group]) -> str:
    def sums(group: Group) -> list[str]:
        found = (total(group.rows, measure) for measure in MEASURES)
        return ["–" if each is None else f"{each:+,}" if each else "0" for each in found]

    rows = ([_code(group.title), f"{len(group.rows):,}", *sums(group)] for group in groups)
    return _table(["Cause", "Functions", *map(summary.heading, MEASURES)], rows, most=100)


def markdown(found: Summary) -> str:
    sides = _table(["a", "b"], [[*map(_code, found.labels)]])
    first = ["## Code generation review", sides, found.headline, *map(_failures, found.broken)]
    if found.causes:
        first.append(_overview(found.causes))
    last = [*map(_failures, found.left_out)]
    if found.notes:
        last.append(f"### Notes\n\n{_table(['Test', 'Note'], ([*map(_code, each)] for each in found.notes))}")
    room = _MOST_CHARACTERS - sum(map(len, [*first, *last]))
    for index, section in enumerate(map(_cause, found.causes)):
        if (room := room - len(section)) < 0:
            first.append(f"There is no room for the functions of {len(found.causes) - index:,} more causes.")
            break
        first.append(section)
    return "\n\n".join([*first, *last]) + "\n"
