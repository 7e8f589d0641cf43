"""Undoing what a mail, a web page, a terminal or a CI log did to every line. Each line keeps its number."""

from __future__ import annotations

import html
import re
from collections import defaultdict
from itertools import islice

from mirlab.mir.syntax import FLAG

_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")
_LOOK_ALIKES = str.maketrans("\xa0\u2002\u2003\u2007\u2009\u202f“”−", '      ""-', "\u200b\ufeff")
_TAG = r"</?(?:pre|code|br|p|details|summary)(?: [^<>\n]*)?>"
_TAGS = re.compile(rf"^(?:{_TAG})+|(?:{_TAG})+$", re.M)
_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|nbsp|#\d+|#x\w+);")
_HEADING = r"(?:#\s*)?(?:\*\*\*\s+(?:IR\s+Dump|Bad\s+machine)|(?:End\s+m|M)achine\s+code\s+for\s+function)\s"
_HEADINGS = re.compile(rf"^[ \t]*{_HEADING}.*".replace(r"\s", r"[ \t]"), re.M)
_RESULT = rf"(?:{FLAG}\s+)*[%$][\w$.:-]++(?:\([^()]*\)|<[^<>]*>)*+"
ASSIGNMENT = rf"(?:{_RESULT},\s*){{0,16}}{_RESULT}\s+=\s+(?:[a-z-]+\s+)*[a-z\d_]*[A-Z]"
DIRECTIVE = re.compile(
    r"(?P<comment>(?:;+|#|//)\s*)?(?P<prefix>[A-Za-z][\w-]*?)"
    r"(?:-(?P<suffix>NEXT|SAME|EMPTY|NOT|DAG|LABEL|COUNT-\d+))?(?:\{LITERAL\})?:"
)
"""The start of a FileCheck line, or of a comment that looks like one."""
_CHECK = r"(?:(?:;+|#|//) *[A-Z][A-Z\d_-]*|(?<![\w-])(?:CHECK|[A-Z][\w-]*-(?:NEXT|LABEL))):"
_PATCH_MARK = re.compile(r"(?:^|(?<=\s))[-+]\s*$")
_ANCHOR = re.compile(
    rf"(?P<margin>{_HEADING}|(?<!\w)(?:name:\s+\S+$|body:\s+\|))"
    rf"|{_CHECK}|(?:\d+B\s+)?(?:(?<![%\w<])(?:bb\.|BB#)\d+[^:]*:|{ASSIGNMENT})"
)
_SAMPLED_LINES, _WIDEST_PREFIX = 400, 240


class Cleaner:
    """Learnt from a sample of the text. `anchor` finds where a line's own text begins, at the `margin` or indented."""

    def __init__(self, sample: str, anchor: re.Pattern[str] = _ANCHOR) -> None:
        self._is_html = bool(_ENTITY.search(sample)) and not re.search(
            "[<&]", _ENTITY.sub("", _TAGS.sub("", sample))
        )
        self._prefix = _common_prefix(self._plain(sample), anchor)

    def _plain(self, text: str) -> str:
        text = _TAGS.sub("", _COLOUR.sub("", text))
        text = html.unescape(text) if self._is_html else text
        return text if text.isascii() else text.translate(_LOOK_ALIKES)

    def clean(self, text: str) -> str:
        text = self._plain(text)
        return _HEADINGS.sub(_heading, self._prefix.sub("", text) if self._prefix else text)


def _heading(found: re.Match[str]) -> str:
    """Rendered Markdown takes the `#` for its own."""
    line = found[0]
    if re.match(r"(?:# )?\*\*\* IR Dump \S|# (?:End m|M)achine code for function \S", line):
        return line
    words = " ".join(line.split()).lstrip("# ")
    return words if words.startswith("*") else f"# {words}"


def _common_prefix(text: str, own_text: re.Pattern[str]) -> re.Pattern[str] | None:
    """What stands before most of the lines that can only be MIR, with its numbers free to vary."""
    gaps: dict[str, list[tuple[bool, int]]] = defaultdict(list)
    found = (own_text.search(line[:_WIDEST_PREFIX].rstrip()) for line in text.split("\n"))
    anchors = list(islice(filter(None, found), _SAMPLED_LINES))
    starts = [anchor.string[: anchor.start()] for anchor in anchors]
    # The marks of a patch are no prefix, unless every line has the same one.
    is_patch = len({mark and mark[0].strip() for mark in map(_PATCH_MARK.search, starts)}) > 1
    for anchor, start in zip(anchors, starts, strict=True):
        before = _PATCH_MARK.sub("", start) if is_patch else start
        # grep ends a line's number with `:` where it matched, and with `-` around that.
        parts = re.findall(r"\d+|\s+|.", before.strip())
        shape = "".join(
            r"\d+" if p.isdigit() else r"[ \t]+" if p.isspace() else "[:-]" if p in ":-" else re.escape(p)
            for p in parts
        )
        gaps[shape].append((not anchor["margin"], len(before) - len(before.rstrip())))
    shape = max(gaps, key=lambda each: len(gaps[each]), default="")
    # Code in a comment is no prefix of the rest.
    if (not shape and min(gaps[shape], default=(True, 0))[0]) or (
        "" in gaps and re.match(r";|\\#(?!\\d)|//", shape)
    ):
        return None
    width = min(gaps[shape])[1]
    gap = rf"(?:[ \t]{{1,{width}}}|$)" if width else ""
    start = rf"[ \t]*{shape}" if shape else ""
    return re.compile(f"^{start}{gap}", re.M) if start or gap else None


def cleaned(text: str) -> str:
    return Cleaner(text).clean(text)
