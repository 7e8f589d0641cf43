"""Telling the lines of MIR in a paste from the prose around them and the remarks beside them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from mirlab import limits
from mirlab.mir import old_dumps, syntax
from mirlab.mir.fallthrough import barriers
from mirlab.mir.wrapping import ASSIGNMENT


class Kind(Enum):
    BLANK = auto()
    PROSE = auto()
    GAP = auto()
    """Where the author left something out."""
    PREAMBLE = auto()
    LABEL = auto()
    LIST = auto()
    """Successors, predecessors or live-ins."""
    INSTRUCTION = auto()
    DOUBTFUL = auto()
    """Such as `RET` or `BEFORE`, which only its place can decide."""
    STRAY = auto()
    """Like an instruction, but not read as one."""


class Line(NamedTuple):
    row: int
    kind: Kind
    text: str
    is_indented: bool


CODE = (Kind.LABEL, Kind.LIST, Kind.INSTRUCTION)
SLOT_INDEX = re.compile(r"\s*(\d{1,12})B\s+(?=\S)")
_POINTING = re.compile(r"(?:[-=]+>+|>{2,}|[→👉])\s*")
_EMPHASIS = re.compile(r"(\*\*|`+)(\S.*?)\1(?=\s|$)")
_GAP = re.compile(r"(?:[;#/]+\s*)?[\[(<]?\s*(?:\.\s?\.\s?\.|[…⋮]|(?:\w+ )*(?:snip|omitted|elided)\b)")
_PREAMBLE = re.compile(
    r"(?:Frame Objects|Jump Tables|Constant Pool|Function Live Ins|%jump-table\.\d+|[fcj][ipt]#-?\d+):"
    r"|(?:save|restore) points?\b|%bb\.\d+\s*$"
)
_LIST = re.compile(r"(?:successors|liveins|; *predecessors)\s*:")
_LABEL = re.compile(r"bb\.-?\w")
_KEYWORD = rf"(?:{syntax.FLAG}|debug-[a-z-]+|target-flags|intrinsic|intpred|floatpred|blockaddress)(?![\w-])"
_OPERAND = rf"(?:[%$@&<!]|-?\d|{_KEYWORD}|(?i:csr_|CustomRegMask))"
_OPCODE = re.compile(r"(?:[a-z-]+ ){0,12}?(?P<opcode>[a-z\d_]*[A-Z][\w.]*)")
_IR = re.compile(r"%[\w.\"-]+ = [a-z]+ (?![a-z -]*[A-Z])")
_NOT_CODE = re.compile(r"```|~~~|\d* *\||[~^]|<[-=<]|[←↑⬅]|[-=*+_]{2}|(?:- |[*+(\[])")
_WORD = rf"(?!{_KEYWORD})[A-Za-z][A-Za-z']*"
_REMARK = re.compile(
    r"(?P<mark>(?:<[-=<]|[←⬅👈]|//|(?<=\s)(?:#|--|[-=]+>|\^|\*\*|!!|\?\?)))"
    rf"|(?<=[\w)>])(?:(?P<aside>\s+\[)|(?P<apart>\s{{2,}}|\t)\(?{_WORD}(?:[\s?!.,)]|$)| \(?(?!\w+[A-Z]){_WORD},? +[\w%$])"
)
_WHOLE_OPERAND = re.compile(r"(?:^|\s)(?:[%$@&]\S+|-?\d+|\S*[)>])$")
_BARE_OPCODE = re.compile(r"(?:^|= )(?!CFI_)[A-Z][A-Z\d_]+$")
_BRACKETED = re.compile(rf"{syntax.OPAQUE}|(?<=<)[a-zM][^<>]*(?=>)")
_INNERMOST = re.compile(r"\([^()]*\)")
_ASIDE = re.compile(r"\s+\((?!tied-def)[A-Za-z]{2,}[ ?!,)]")
_SPACES = re.compile(rf"({syntax.OPAQUE})|\s+")
_BLOCK_COMMENT = re.compile(rf"{syntax.OPAQUE}|;.*|(/\*(?s:.{{0,2000}}?)\*/)")
_UNFINISHED = re.compile(rf"(?:,|=|::|\s{_KEYWORD})$")
_ANNOTATION = re.compile(
    rf"^ *[\[(]?(?:\.\.\.|…)|\S[ \t]++(?:<[-=]|←|// |# )|(?:^ *|[\w)>]  )[ \t]*+"
    rf"(?!\w+[A-Z]){_WORD},? (?![a-z]*[A-Z]){_WORD} [a-z]",
    re.M,
)
_TERMINAL_WIDTHS = (80, 100, 120, 132)


def _outline(text: str) -> str:
    """As long as the text, without what strings and brackets hold. A pair of parentheses becomes `[__>`."""
    hidden = _BRACKETED.sub(lambda m: "_" * len(m[0]), syntax.with_plain_names(text))
    for _ in range(min(hidden.count("("), limits.NESTING)):
        hidden = _INNERMOST.sub(lambda m: f"[{'_' * (len(m[0]) - 2)}>", hidden)
    return re.sub(r"(?<=[:,] )\(.*", lambda m: "_" * len(m[0]), hidden)  # The rest of it is on the next line.


def _without_remark(text: str) -> tuple[str, bool]:
    """With regular spacing, and whether plain words ran on from the code, as they do in a sentence."""
    hidden = _outline(text)
    end = hidden.find(";") % (len(text) + 1)
    comment, runs_on = text[end:], False
    for found in _REMARK.finditer(hidden, 0, end):
        if found["aside"] and not _ASIDE.match(text, found.start()):
            continue
        before = hidden[max(0, found.start() - 200) : found.start()]
        has_no_operands = _BARE_OPCODE.search(before) and re.match(
            r"\s+\(?[A-Za-z]+ [a-z]", text[found.start() :]
        )
        if found["mark"] or _WHOLE_OPERAND.search(before) or has_no_operands:
            end, comment, runs_on = found.start(), "", not (found["mark"] or found["apart"] or found["aside"])
            break
    return (_SPACES.sub(lambda m: m[1] or " ", text[:end]) + comment).rstrip(), runs_on


@lru_cache(maxsize=1 << 16)
def _read(text: str, has_slot: bool) -> tuple[Kind, str]:
    if len(text) > limits.LINE_LENGTH:
        return Kind.INSTRUCTION, text  # For the grammar to refuse.
    if pointing := _POINTING.match(text):
        text = text[pointing.end() :]
    if emphasis := _EMPHASIS.match(text):
        text = emphasis[2] + text[emphasis.end() :]
    if _GAP.match(text):
        return Kind.GAP, ""
    if _LIST.match(text):
        return Kind.LIST, text if text[0] == ";" else _without_remark(text)[0]
    if not text or text.startswith((";", "#", "//")):
        return Kind.BLANK, ""
    if _PREAMBLE.match(text):
        return Kind.PREAMBLE, " ".join(text.split())
    if _LABEL.match(text) and (has_slot or ":" in text or not _without_remark(f"%{text}")[1]):
        return Kind.LABEL, _label(text)
    code, runs_on = _without_remark(text)
    is_sentence = runs_on or bool(re.search(r"[?.!]$|[^:]:$", code[-2:]))
    if has_slot or text.startswith(old_dumps.BUNDLED) or (re.match(ASSIGNMENT, code) and not is_sentence):
        return Kind.INSTRUCTION, code
    if is_sentence and _looks_like_opcode(code) and " " in code:
        return Kind.DOUBTFUL, code
    if _NOT_CODE.match(text) or is_sentence:
        is_cited = text.startswith("- instruction:") or is_sentence
        return (Kind.STRAY if not is_cited and re.search(ASSIGNMENT, text[:400]) else Kind.PROSE), text
    head = _OPCODE.match(code)
    if head and re.match(rf" {_OPERAND}", rest := code[head.end() :]) and re.search(r"[%$@&]\w|&\"", rest):
        is_word = head["opcode"].istitle() and head["opcode"].isalpha() and len(head["opcode"]) > 3
        return Kind.DOUBTFUL if is_word else Kind.INSTRUCTION, code
    if re.match(rf"(?:{_KEYWORD} )*[%$]\S+ =", code) and not _IR.match(code):
        return Kind.INSTRUCTION, code
    is_sentence = bool(re.match(rf"{_WORD}[,:]? {_WORD}(?: |$)", code)) and not _looks_like_opcode(code)
    if is_sentence:
        return Kind.STRAY if re.match(rf"\S+ {ASSIGNMENT}", code) else Kind.PROSE, code
    return Kind.DOUBTFUL, code


def _label(text: str) -> str:
    """Without a remark. In a .mir body, code may follow on the same line."""
    label, colon, rest = " ".join(text.split()).partition(": ")
    kind, code = _read(rest[:1000], False)
    is_code = kind in CODE or (kind is Kind.DOUBTFUL and re.match(r"[A-Z](?![a-z]+(?: [a-z]|$))", code))
    is_name = kind is Kind.PROSE and re.fullmatch(r"[\w ]+( \([^()]*\))?:", rest)
    return f"{label}{colon}{rest}" if is_code or is_name else f"{label}{colon.strip()}"


def _looks_like_opcode(code: str) -> bool:
    if re.match(ASSIGNMENT, code):
        return True
    head = syntax.OPCODE.match(code)
    if not head or re.match(rf":| {_WORD} {_WORD}", code[head.end() :]):
        return False
    return head[2] in barriers(None) or bool(re.search(r".[A-Z]|[A-Z]\w*[\d_]", head[2]))


def _parses(text: str) -> bool:
    try:
        syntax.parse_instruction(text.removesuffix("{"))
    except syntax.Mistake:
        return False
    return True


def _rejoined(last: Line, line: Line, raw: Sequence[str], width: int) -> str | None:
    """The two as one line, if a terminal broke it at its edge or a mail program at a space."""
    is_code = last.kind in (Kind.INSTRUCTION, Kind.LIST) or (
        last.kind is Kind.DOUBTFUL and _looks_like_opcode(last.text)
    )
    if not is_code or line.kind in (Kind.LABEL, Kind.LIST, Kind.GAP):
        return None
    above, rest = raw[line.row - 1], raw[line.row]
    if not rest.strip() or not above.strip() or SLOT_INDEX.match(rest) or re.match(ASSIGNMENT, rest.strip()):
        return None
    if not "".join(above.split()).endswith("".join(last.text.split())[-3:]):
        return None  # What runs on is the author's remark.
    is_at_edge = width in (len(above), len(above.expandtabs())) and not re.search(
        rf"{_WORD} {_WORD} {_WORD}:?$", rest
    )
    if is_at_edge and not rest.startswith(("  ", "\t", "#")):
        return last.text + " " * above.endswith(" ") + rest.rstrip()
    joined = _without_remark(f"{last.text} {rest.strip()}")[0]
    if last.kind is Kind.LIST:
        return joined if re.match(r"%bb\.|\$\w+(?:[,:]|$)", rest.strip()) else None
    follows = re.match(rf"::|[,=]|{_OPERAND}", rest.strip()) and line.kind is not Kind.PROSE
    is_open = (
        _UNFINISHED.search(last.text)
        and line.kind is not Kind.INSTRUCTION
        and not _looks_like_opcode(line.text)
    )
    if ";" in last.text or not (follows or is_open or not _parses(last.text)):
        return None
    goes_on = _UNFINISHED.search(joined) or any(joined.count(a) > joined.count(b) for a, b in ("<>", "()"))
    return joined if goes_on or _parses(joined) else None


def _terminal_width(raw: Sequence[str]) -> int:
    """0 unless the lines were broken at one."""
    for lengths in ([len(line) for line in raw], [len(line.expandtabs()) for line in raw]):
        if max(lengths, default=0) in _TERMINAL_WIDTHS:
            return max(lengths)
    return 0


def sifted(text: str, first_row: int = 0) -> list[Line]:
    """The lines that are not blank. Rows count from `first_row`."""
    if "/*" in text:
        text = _BLOCK_COMMENT.sub(lambda m: re.sub(r"[^\n]+", "", m[0]) or " " if m[1] else m[0], text)
    raw, is_old = text.split("\n"), old_dumps.is_old(text)
    width = _terminal_width(raw)
    lines: list[Line] = []
    for row, written in enumerate(raw):
        slot = SLOT_INDEX.match(written)
        content = written[slot.end() if slot else 0 :].strip()
        kind, code = _read(old_dumps.modernized(content) if is_old else content, bool(slot))
        line = Line(row, kind, code, bool(slot) or written[:1].isspace())
        if lines and kind is not Kind.INSTRUCTION and (joined := _rejoined(lines[-1], line, raw, width)):
            lines[-1] = lines[-1]._replace(text=_read(joined, True)[1])
        elif kind is not Kind.BLANK:
            lines.append(line)
    return [line._replace(row=line.row + first_row) for line in _decided(lines, raw)]


def _decided(lines: list[Line], raw: Sequence[str]) -> list[Line]:
    """A doubtful line is an instruction where it stands among others, and is indented as they are."""
    voters = [line for line in lines if line.kind is Kind.INSTRUCTION]
    voters = voters or [line for line in lines if line.kind is Kind.DOUBTFUL]
    indents = sum(line.is_indented for line in voters) * 2 >= len(voters)
    above, in_block, in_bundle = Kind.BLANK, False, False
    for at, line in enumerate(lines):
        if in_bundle and line.text == "}":
            lines[at], in_bundle = line._replace(kind=Kind.INSTRUCTION), False
        elif line.kind is Kind.DOUBTFUL:
            leads = any(below.kind in (Kind.INSTRUCTION, Kind.GAP) for below in lines[at + 1 : at + 2])
            is_opcode = _looks_like_opcode(line.text)
            if (
                above in CODE
                and line.text.partition(" ")[0] in barriers(None)
                and (line.is_indented or line.text[:3].isupper())
            ):
                fits = True
            elif indents:
                fits = line.is_indented and (above in CODE or (is_opcode and (in_block or leads)))
            else:
                has_register = re.search(r"^(?![a-z]+ ).*[%$]\w", line.text) and not _IR.match(line.text)
                is_apart = above is Kind.INSTRUCTION and not raw[line.row - 1].strip()
                touches = above in (*CODE, Kind.GAP) and not is_apart
                fits = bool(is_opcode or has_register or line.text == "}") and (touches or leads)
            kind = (
                Kind.INSTRUCTION
                if fits
                else Kind.STRAY
                if in_block and (is_opcode or re.search(ASSIGNMENT, line.text))
                else Kind.PROSE
            )
            lines[at] = line._replace(kind=kind)
        above = lines[at].kind
        in_bundle |= above is Kind.INSTRUCTION and bool(re.search(r" \{(?: *;|$)", line.text))
        in_block = above in CODE or (in_block and not line.text.startswith(("```", "~~~")))
    return lines


def is_annotated(body: str) -> bool:
    """Whether the body of a .mir document has gaps or remarks, which llc would refuse."""
    return bool(_ANNOTATION.search(_BLOCK_COMMENT.sub("", body)))
