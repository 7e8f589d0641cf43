"""Cutting one text into the versions that it holds: the sides of a patch, a before and an after, CHECK prefixes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from mirlab.mir import syntax
from mirlab.mir.fallthrough import barriers
from mirlab.mir.paste.classify import CODE, ClassifiedLine, Kind, classify_lines, is_code
from mirlab.mir.paste.cleaning import ASSIGNMENT
from mirlab.mir.paste.filecheck import Checks, as_code, directives, find_checks

SIDES = ("before", "after")
_HUNK = re.compile(r"\s*@@ -\d.*@@")
_FILE_HEADER = re.compile(r"\s*(?:diff --git |index \w+\.\.|(?:---|\+\+\+) [^|\s]|\\ No newline)")
_MARK = re.compile(r"(\s*)(?:\d+\s+){0,2}([-+])(?![-+>])")
_DECORATION = r"[\s#;/*=_>`\[(-]*"
_BEFORE = re.compile(
    rf"{_DECORATION}(?:before|without|old|input|original|expected|good)\b(?P<rest>[^%$]*)", re.I
)
_AFTER = re.compile(rf"{_DECORATION}(?:after|with|new|output|actual|got|bad|becomes)\b(?P<rest>[^%$]*)", re.I)
_TURNS_INTO = re.compile(
    r"\b(?:after(?:wards)?|becomes?|became|into|instead|versus|vs)\b|^[-=]+>$|^[→↓]$", re.I
)
_FENCE = re.compile(r"```|~~~|[-=_*]{3,}$")
_TITLE = re.compile(r"^# Machine code for function ", re.M)


class Version(NamedTuple):
    """A part of the text that is read by itself."""

    content: str | Checks
    first_line: int = 1
    side: str = ""
    """`before`, `after`, or `version 3` where there are more than two."""
    hunk: int = 0
    name: str | None = None


def versions(text: str, target: str | None) -> list[Version]:
    """Just the text itself, unless it holds more than one version or only CHECK lines."""
    lines = text.split("\n")
    if patched := list(_sides_of_patch(lines)):
        return patched
    parts = _under_headings(lines) or _repeated(lines, target) or [Version(text)]
    found = []
    for part in parts:
        checks = _checks_alone(str(part.content).split("\n"), target)
        found += [part._replace(content=each) for each in checks] or [part]
    return found


def _checks_alone(lines: list[str], target: str | None) -> list[Checks]:
    """Beside instructions, CHECK lines are comments. A test's first label and live-ins may stand above them."""
    if not (checks := find_checks(lines)):
        return []
    kinds = {line.kind for line in classify_lines(_without_directives(lines), target)}
    is_sure = any(each.suffix or each.prefix == "CHECK" for each in directives(lines))
    return [] if Kind.INSTRUCTION in kinds or (Kind.LABEL in kinds and not is_sure) else checks


def _without_directives(lines: list[str]) -> str:
    rows = {each.row for each in directives(lines)}
    return "\n".join("" if row in rows else line for row, line in enumerate(lines))


def _sides_of_patch(lines: list[str]) -> Iterator[Version]:
    """For each hunk, what it changes, as it was and as it is. Hunks may lie in different functions."""
    marks = [None if _FILE_HEADER.match(line) else _MARK.match(line) for line in lines]
    if not any(marks):
        return
    starts = [row for row, line in enumerate(lines) if _HUNK.match(line)]
    if starts:
        # A real patch has its marks in one column, which tells them from YAML's dashes.
        margin = lines[starts[0]].index("@")
        marks = [mark if mark and len(mark[1]) == margin else None for mark in marks]
    signs = [mark[2] if mark else " " for mark in marks]
    plain = [_unmarked(line, mark) for line, mark in zip(lines, marks, strict=True)]
    if not starts and not _is_patch(plain, signs):
        return
    for hunk, (start, end) in enumerate(pairwise([*(starts or [0]), len(lines)]), 1):
        rows = range(start, end)
        old, new = (["" if signs[row] == other else plain[row] for row in rows] for other in "+-")
        for side, own, other in zip(SIDES, (old, new), (new, old), strict=True):
            unchanged = [(each.prefix, each.name, each.expected) for each in find_checks(other)]
            for each in find_checks(own):
                if (each.prefix, each.name, each.expected) not in unchanged:
                    yield Version(each, start + 1, side, hunk)
            for first, last, name in _bodies(own):
                if any(signs[row] != " " and is_code(plain[row]) for row in rows[first:last]):
                    yield Version(_without_directives(own[first:last]), start + first + 1, side, hunk, name)


def _bodies(lines: list[str]) -> Iterator[tuple[int, int, str | None]]:
    """The first and last rows of each function's code in a hunk of a .mir file, and its name if that shows."""
    first: int | None = 0
    name = None
    for row, line in enumerate(lines):
        if key := re.match(r"\s*(name|body): +(.*\S)", line):
            if first is not None and key[1] == "name":
                yield first, row, name
            first, name = (None, key[2]) if key[1] == "name" else (row + 1, name)
    if first is not None:
        yield first, len(lines), name


def _unmarked(line: str, mark: re.Match[str] | None) -> str:
    if _HUNK.match(line) or _FILE_HEADER.match(line):
        return ""
    if mark:
        return " " * mark.end() + line[mark.end() :]
    return re.sub(r"^\s*(?:\d+\s+){1,2}(?=[;#])", "", line)  # A review page numbers the lines of both sides.


def _is_patch(plain: list[str], signs: list[str]) -> bool:
    """With no `@@` line, a lone mark may be a bullet or the author's pointer."""
    if any(signs[each.row] != " " for each in directives(plain)):
        return True
    code = [(sign, line) for sign, line in zip(signs, plain, strict=True) if is_code(line)]
    marked = {sign for sign, _ in code} - {" "}
    return len(marked) == 2 or (bool(marked) and all(line.startswith(" ") for _, line in code))


def _is_heading(pattern: re.Pattern[str], line: str) -> bool:
    """A comment counts only if it says nothing else, since `; before the call` is valid MIR."""
    found = pattern.fullmatch(line)
    if not found or re.match(r"\s*(?:input|output)\w*: +\S", line):
        return False
    return not (line.lstrip().startswith(";") and re.search(r"\w", found["rest"]))


def _holds_mir(lines: list[str]) -> bool:
    return any(map(is_code, lines)) or bool(find_checks(lines))


def _under_headings(lines: list[str]) -> list[Version]:
    """`Before:` ahead of all the code and `After:` in the middle of it, or the other way round."""
    for opening, closing, sides in ((_BEFORE, _AFTER, SIDES), (_AFTER, _BEFORE, SIDES[::-1])):
        first = next((row for row, line in enumerate(lines) if _is_heading(opening, line)), None)
        if first is None or _holds_mir(lines[:first]):
            continue
        for second in (row for row in range(first, len(lines)) if _is_heading(closing, lines[row])):
            parts = lines[first + 1 : second], lines[second + 1 :]
            texts = ["\n".join(part) for part in parts]
            is_inside_dump = _TITLE.search(texts[0]) and not re.search(
                "# (?:End m|M)achine", "\n".join([*parts[0][-3:], texts[1][:400]])
            )
            if all(map(_holds_mir, parts)) and not is_inside_dump:
                found = zip(texts, (first + 2, second + 2), sides, strict=True)
                return sorted((Version(*each) for each in found), key=lambda each: SIDES.index(each.side))
    return []


def _subject(line: ClassifiedLine) -> str:
    """What an instruction defines, or else its opcode."""
    found = re.search(r"[%$][\w-]+", line.text) if re.match(ASSIGNMENT, line.text) else None
    head = syntax.OPCODE.match(line.text)
    return found[0] if found else head[2] if head else line.text


def _label(line: ClassifiedLine) -> str | None:
    return re.split(r"[.:\s]", line.text)[1] if line.kind is Kind.LABEL else None


def _starts_again(
    earlier: list[ClassifiedLine],
    between: list[ClassifiedLine],
    later: list[ClassifiedLine],
    target: str | None,
) -> bool:
    """Whether the later code is another version of the earlier code, rather than more of it."""
    old, new = (set(filter(None, map(_label, part))) for part in (earlier, later))
    was, now = ([_subject(n) for n in part if n.kind is Kind.INSTRUCTION] for part in (earlier, later))
    is_alike = bool(set(was) & set(now))
    if not between:
        return is_alike  # Otherwise a repeated label is more likely a slip, and so an error.
    if old and new:
        return bool(old & new)
    head = syntax.OPCODE.match(earlier[-1].text)
    if head and head[2] in barriers(target) and later[0].kind is Kind.INSTRUCTION:
        return True
    says_so = any(_TURNS_INTO.search(line.text) for line in between)
    is_fenced = any(_FENCE.match(line.text) for line in between)
    is_terse = not old and len(between) == 1 and len(between[0].text.split()) <= 3
    if says_so or is_fenced:
        return is_alike or (says_so and (is_fenced or is_terse))
    return bool(was) and was[:1] == now[:1]


def _repeated(lines: list[str], target: str | None) -> list[Version]:
    """Fragments with prose or a fence between them, of which the later ones start again."""
    text = "\n".join(lines)
    if _TITLE.search(text) or re.search(r"^\s*body *:", text, re.M):
        return []
    runs: list[tuple[list[ClassifiedLine], list[ClassifiedLine]]] = [([], [])]
    for line in classify_lines("\n".join(as_code(lines)) if _checks_alone(lines, target) else text, target):
        is_prose = line.kind in (Kind.PROSE, Kind.UNREAD)
        first = runs[0][1][0] if runs[0][1] else None
        # Several prefixes or functions in CHECK lines each have a first label of their own.
        is_first_label = first and _label(line) and _label(line) == _label(first) and is_code(lines[line.row])
        if runs[-1][1] and (is_prose or is_first_label):
            runs.append(([], []))
        if is_prose or line.kind in CODE:
            runs[-1][0 if is_prose else 1].append(line)
    cuts, earlier = [(0, 0)], runs[0][1]
    for between, code in runs[1:]:
        if code and _starts_again(earlier, between, code, target):
            row = (between or code)[0].row
            # A word such as `AFTER` has done its job, and needs no warning.
            is_word = len(between) == 1 and len(between[0].text.split()) == 1
            cuts.append((row, row + 1 if is_word else row))
            earlier = []
        earlier += code
    sides = SIDES if len(cuts) == 2 else [f"version {n}" for n in range(1, len(cuts) + 1)]
    spans = pairwise([*cuts, (len(lines), 0)])
    return [
        Version("\n".join(lines[start:end]), start + 1, side)
        for ((_, start), (end, _)), side in zip(spans, sides, strict=True)
        if len(cuts) > 1
    ]
