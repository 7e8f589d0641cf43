"""Telling the lines of MIR in a paste from the prose around them and the remarks beside them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from mirlab.mir import fact_files, syntax
from mirlab.mir.fallthrough import barriers
from mirlab.mir.legacy import dumps as old_dumps
from mirlab.mir.paste.cleaning import ASSIGNMENT
from mirlab.runtime import limits

_RENAMED = frozenset({"RETL", "RETQ"})
"""Common in the dumps of older LLVMs, and in no facts of today's."""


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
    AMBIGUOUS = auto()
    """Such as `RET` or `BEFORE`, which only its place can decide."""
    UNREAD = auto()
    """Like an instruction, but not read as one."""


class ClassifiedLine(NamedTuple):
    row: int
    kind: Kind
    text: str
    is_indented: bool
    warning: str = ""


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
    rf"^ *(?:[\[(]?(?:\.\.\.|…)|(?:TODO|FIXME|XXX)\b)|\S[ \t]++(?:<[-=]|←|// |# )|(?:^ *|[\w)>]  )[ \t]*+"
    rf"(?!\w+[A-Z]){_WORD},? (?![a-z]*[A-Z]){_WORD} [a-z]",
    re.M,
)
_TERMINAL_WIDTHS, _NARROWEST = (80, 100, 120, 132), 60
_MORE_OPERANDS = re.compile(r" ?[%$@&:,]|[\w.:-]*(?:[,()]| ::| [{;])|[a-z-]+ (?:[a-z]+ )?[%$]")
_COMMON_WORD = rf"{_KEYWORD}|\(?(?:load|store|volatile|dereferenceable|invariant|from|into|align|::)"
_NOTE = re.compile(r"(?i:TODO|FIXME|XXX+|NOTE|HACK|BUG|HERE|WRONG|BAD|BEFORE|AFTER)(?![A-Za-z_])")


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
def kind_of(text: str, has_slot: bool) -> tuple[Kind, str]:
    if len(text) > limits.LINE_LENGTH:
        return Kind.INSTRUCTION, text  # For the grammar to refuse.
    if _POINTING.fullmatch(text) or re.fullmatch(r"```+\w*", text):
        return Kind.PROSE, text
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
        return Kind.AMBIGUOUS, code
    if _NOT_CODE.match(text) or is_sentence:
        is_cited = text.startswith("- instruction:") or is_sentence
        return (Kind.UNREAD if not is_cited and re.search(ASSIGNMENT, text[:400]) else Kind.PROSE), text
    head = _OPCODE.match(code)
    if head and re.match(rf" {_OPERAND}", rest := code[head.end() :]) and re.search(r"[%$@&]\w|&\"", rest):
        is_word = head["opcode"].istitle() and head["opcode"].isalpha() and len(head["opcode"]) > 3
        return Kind.AMBIGUOUS if is_word or _NOTE.match(code) else Kind.INSTRUCTION, code
    if re.match(rf"(?:{_KEYWORD} )*[%$]\S+ =", code) and not _IR.match(code):
        return Kind.INSTRUCTION, code
    is_sentence = bool(re.match(rf"{_WORD}[,:]? {_WORD}(?: |$)", code)) and not _looks_like_opcode(code)
    if is_sentence:
        return Kind.UNREAD if re.match(rf"\S+ {ASSIGNMENT}", code) else Kind.PROSE, code
    return Kind.AMBIGUOUS, code


def _label(text: str) -> str:
    """Without a remark. In a .mir body, code may follow on the same line."""
    label, colon, rest = " ".join(text.split()).partition(": ")
    kind, code = kind_of(rest[:1000], False)
    has_code = kind in CODE or (kind is Kind.AMBIGUOUS and re.match(r"[A-Z](?![a-z]+(?: [a-z]|$))", code))
    is_name = kind is Kind.PROSE and re.fullmatch(r"[\w ]+( \([^()]*\))?:", rest)
    return f"{label}{colon}{rest}" if has_code or is_name else f"{label}{colon.strip()}"


def _operand_counts(facts: dict[str, Any]) -> dict[str, int]:
    return {name: len(facts["shapes"][shape]["ties"]) for name, shape in facts["opcodes"].items()}


def _is_known_opcode(word: str, target: str | None) -> bool | None:
    """None if mirlab has no facts about the target, and so cannot tell."""
    if word in _RENAMED or word in barriers(target):
        return True
    counts = fact_files.load(target, _operand_counts)
    return None if counts is None else word in counts


def _takes_no_operands(word: str) -> bool:
    """Whether some target has an instruction that is just this word."""
    return any((fact_files.load(each, _operand_counts) or {}).get(word) == 0 for each in fact_files.targets())


def _looks_like_opcode(code: str) -> bool:
    if re.match(ASSIGNMENT, code):
        return True
    head = syntax.OPCODE.match(code)
    if not head or re.match(rf":| {_WORD} {_WORD}", code[head.end() :]):
        return False
    return head[2] in barriers(None) or bool(re.search(r".[A-Z]|[A-Z]\w*[\d_]", head[2]))


def is_code(line: str) -> bool:
    """Whether a line, taken by itself, is most likely MIR."""
    kind, code = kind_of(_without_slot(line).rstrip(), bool(SLOT_INDEX.match(line)))
    if kind is not Kind.AMBIGUOUS or _NOTE.match(code):
        return kind in CODE
    return _looks_like_opcode(code) and _parses(code)


def _parses(text: str) -> bool:
    try:
        if text.startswith("liveins"):
            syntax.parse_live_ins(text)
        elif text.startswith("successors"):
            syntax.parse_successors(text)
        elif not text.startswith(";"):
            syntax.parse_instruction(text.removesuffix("{"))
    except (syntax.Mistake, ValueError):
        return False
    return True


def _is_complete(code: str) -> bool:
    return _parses(code) and not _UNFINISHED.search(code)


def _stands_alone(text: str, target: str | None) -> bool:
    """Whether a line is MIR by itself, and so is not the rest of the line above."""
    kind, code = kind_of(text.strip(), False)
    if kind in (Kind.LABEL, Kind.LIST, Kind.GAP) or code == "}" or SLOT_INDEX.match(text):
        return True
    head = syntax.OPCODE.match(code)
    if re.match(ASSIGNMENT, code) or not head or not _parses(code):
        return bool(re.match(ASSIGNMENT, code))
    known = _is_known_opcode(head[2], target)
    if known is None:
        return _looks_like_opcode(code) or (code.istitle() and _takes_no_operands(head[2]))
    return known or kind is Kind.INSTRUCTION


def _terminal_width(raw: Sequence[str], target: str | None) -> int:
    """0 unless a line of the greatest length cannot be read without the next one."""
    for lengths in ([len(line) for line in raw], [len(line.expandtabs()) for line in raw]):
        width = max(lengths)
        rows = (row for row, length in enumerate(lengths[:-1]) if length == width)
        breaks = {(raw[row], raw[row + 1]) for row in rows if _is_broken(raw[row], raw[row + 1], target)}
        if breaks and (width in _TERMINAL_WIDTHS or any(_is_inside_word(*pair, raw) for pair in breaks)):
            return width
    return 0


def _without_slot(line: str) -> str:
    slot = SLOT_INDEX.match(line)
    return line[slot.end() if slot else 0 :].lstrip()


def _is_broken(above: str, rest: str, target: str | None) -> bool:
    kind, code = kind_of(_without_slot(above).rstrip(), bool(SLOT_INDEX.match(above)))
    if kind not in (*CODE, Kind.AMBIGUOUS) or not rest.strip() or _stands_alone(rest, target):
        return False
    is_prose = kind_of(rest.strip(), False)[0] in (Kind.PROSE, Kind.BLANK)
    return not _is_complete(code) or (not is_prose and bool(_MORE_OPERANDS.match(rest)))


def _is_inside_word(above: str, rest: str, raw: Sequence[str]) -> bool:
    """Which tells a terminal of unusual width from a mail program, since that breaks lines only at spaces."""
    start = _without_slot(above)
    if _parses(start + rest) and not _parses(f"{start} {rest}"):
        return True
    word = start.rpartition(" ")[2] + rest.partition(" ")[0]
    is_split = not above.endswith(" ") and not rest.startswith(" ")
    return is_split and bool(re.fullmatch(_COMMON_WORD, word) or any(word in line for line in raw))


def _rejoined(
    last: ClassifiedLine, line: ClassifiedLine, raw: Sequence[str], width: int, target: str | None
) -> str | None:
    """The two as one line, if a terminal broke it at its edge or a mail program at a space."""
    may_go_on = last.kind in (Kind.INSTRUCTION, Kind.LIST) or (
        last.kind is Kind.AMBIGUOUS and _looks_like_opcode(last.text)
    )
    above, rest = raw[line.row - 1], raw[line.row]
    if not may_go_on or not rest.strip() or not above.strip() or line.kind in (*CODE, Kind.GAP):
        return None
    if not "".join(above.split()).endswith("".join(last.text.split())[-3:]):
        return None  # What runs on is the author's remark.
    if SLOT_INDEX.match(rest) or re.match(ASSIGNMENT, rest.strip()):
        return None
    if _parses(last.text) and _stands_alone(rest, target):
        return None
    is_at_edge = width in (len(above), len(above.expandtabs())) and not re.search(
        rf"{_WORD} {_WORD} {_WORD}:?$", rest
    )
    if is_at_edge and not rest.startswith(("  ", "\t", "#", "```")):
        return last.text + above[len(above.rstrip()) :][:1] + rest.rstrip()
    joined = _without_remark(f"{last.text} {rest.strip()}")[0]
    if last.kind is Kind.LIST:
        return joined if re.match(r"%bb\.|\$\w+(?:[,:]|$)", rest.strip()) else None
    follows = re.match(rf"::|[,=]|{_OPERAND}", rest.strip()) and line.kind is not Kind.PROSE
    is_open = _UNFINISHED.search(last.text) and not _looks_like_opcode(line.text)
    if ";" in last.text or not (follows or is_open or not _parses(last.text)):
        return None
    goes_on = _UNFINISHED.search(joined) or any(joined.count(a) > joined.count(b) for a, b in ("<>", "()"))
    return joined if goes_on or _parses(joined) else None


def classify_lines(
    text: str, target: str | None = None, *, is_all_code: bool = False
) -> list[ClassifiedLine]:
    """The lines that are not blank. `is_all_code` says that none is prose, and that none was broken."""
    if "/*" in text:
        text = _BLOCK_COMMENT.sub(lambda m: re.sub(r"[^\n]+", "", m[0]) or " " if m[1] else m[0], text)
    raw, is_old = text.split("\n"), old_dumps.is_old(text)
    width = 0 if is_all_code else _terminal_width(raw, target)
    longest = max(map(len, raw))
    lines: list[ClassifiedLine] = []
    for row, written in enumerate(raw):
        slot = SLOT_INDEX.match(written)
        content = written[slot.end() if slot else 0 :].strip()
        kind, code = kind_of(old_dumps.modernized(content) if is_old else content, is_all_code or bool(slot))
        line = ClassifiedLine(row, kind, code, bool(slot) or written[:1].isspace())
        if lines and (joined := _rejoined(lines[-1], line, raw, width, target)):
            last, above = lines[-1], raw[row - 1]
            if not width and len(above) == longest and above[-1] not in " ," and written[0] != " ":
                last = last._replace(warning="this was joined to the next line, but a word may have been cut")
            lines[-1] = last._replace(text=kind_of(joined, True)[1])
        elif kind is not Kind.BLANK:
            lines.append(line)
    return _decided(lines, raw, target)


def _decided(lines: list[ClassifiedLine], raw: Sequence[str], target: str | None) -> list[ClassifiedLine]:
    """Each ambiguous line becomes an instruction, prose, or an unread line with a warning."""
    sample = [line for line in lines if line.kind is Kind.INSTRUCTION]
    sample = sample or [line for line in lines if line.kind is Kind.AMBIGUOUS]
    indents = sum(line.is_indented for line in sample) * 2 >= len(sample)
    longest = max(map(len, raw))
    above, in_block, in_bundle = Kind.BLANK, False, False
    for at, line in enumerate(lines):
        remarked = re.match(r"([A-Z]\w+)(?: {2}|\t)", raw[line.row].strip())
        if line.kind is Kind.PROSE and above in CODE and remarked and _is_known_opcode(remarked[1], target):
            line = line._replace(kind=Kind.AMBIGUOUS, text=remarked[1])
        if in_bundle and line.text == "}":
            line, in_bundle = line._replace(kind=Kind.INSTRUCTION), False
        elif line.kind is Kind.AMBIGUOUS:
            leads = any(
                below.kind in (Kind.INSTRUCTION, Kind.GAP)
                or (below.kind is Kind.AMBIGUOUS and is_code(below.text))
                for below in lines[at + 1 : at + 2]
            )
            is_apart = above is Kind.INSTRUCTION and not raw[line.row - 1].strip()
            place = _Place(above, is_apart, leads, in_block, indents)
            line = _by_opcode(line, place, target) or _by_place(line, place)
            if line.kind is Kind.PROSE and above in CODE and len(raw[line.row - 1]) == longest:
                line = _at_edge(line, longest)
        lines[at], above = line, line.kind
        in_bundle |= above is Kind.INSTRUCTION and bool(re.search(r" \{(?: *;|$)", line.text))
        in_block = above in CODE or (in_block and not line.text.startswith(("```", "~~~")))
    return lines


def _at_edge(line: ClassifiedLine, width: int) -> ClassifiedLine:
    """A lone word under the longest line may be a remark, or the end of a name. The line above reads without it."""
    if width < _NARROWEST or line.is_indented or not re.fullmatch(r"[a-z\d_]+", line.text):
        return line
    return line._replace(kind=Kind.UNREAD, warning="this was left out, but may be the end of the line above")


class _Place(NamedTuple):
    """Where an ambiguous line stands."""

    above: Kind
    follows_blank: bool
    leads_code: bool
    in_block: bool
    code_is_indented: bool

    @property
    def touches_code(self) -> bool:
        return self.leads_code or (self.above in (*CODE, Kind.GAP) and not self.follows_blank)


def _by_opcode(line: ClassifiedLine, place: _Place, target: str | None) -> ClassifiedLine | None:
    """Decides a line that starts with a word, as far as what is known of opcodes can."""
    head = syntax.OPCODE.match(line.text)
    if not head or re.match(ASSIGNMENT, line.text) or not _parses(line.text):
        return None
    word, is_bare = head[2], head.end() == len(line.text)
    is_aligned = line.is_indented == place.code_is_indented
    is_near = place.touches_code or (is_aligned and (place.in_block or place.above is Kind.BLANK))
    known = _is_known_opcode(word, target)
    if known:
        # `Return` or `B` may also be a heading, or start a sentence.
        is_sentence = re.match(rf" {_WORD}(?: |$)", line.text[head.end() :]) and word.istitle()
        return line._replace(kind=Kind.INSTRUCTION) if is_near and not is_sentence else None
    fits = _by_place(line, place).kind is Kind.INSTRUCTION
    if ";" in line.text or not (fits or (is_bare and is_near)):
        return None
    if not word.isalpha():
        # No remark is spelled like `FOO_BAR`, so it is more likely from another version of LLVM.
        is_foreign = fits and is_bare and known is False
        warning = f"this was read, though {target} has no such opcode"
        return line._replace(kind=Kind.INSTRUCTION, warning=warning) if is_foreign else None
    if known is None and is_bare and not _NOTE.match(word) and _takes_no_operands(word):
        return line._replace(kind=Kind.INSTRUCTION)
    if not (fits or (place.touches_code and is_aligned)):
        return None
    has_operands = re.match(rf" {_OPERAND}", line.text[head.end() :])
    if (known is False and not has_operands) or _NOTE.match(word):
        whose = f" of {target}" if target else ""
        warning = f"{word} is not an opcode{whose}, so this line was left out"
        return line._replace(kind=Kind.UNREAD, warning=warning)
    if not is_bare:
        return None
    advice = f"mirlab has no facts about {target}" if target else "pass target= to be sure"
    if fits:
        return line._replace(kind=Kind.INSTRUCTION, warning=f"this word was read as an opcode ({advice})")
    return line._replace(kind=Kind.UNREAD, warning=f"this word was not read as an opcode ({advice})")


def _by_place(line: ClassifiedLine, place: _Place) -> ClassifiedLine:
    """It is an instruction where it stands among others, and is indented as they are."""
    is_opcode = _looks_like_opcode(line.text)
    if place.code_is_indented:
        is_near = place.in_block or place.leads_code
        fits = line.is_indented and (place.above in CODE or (is_opcode and is_near))
    else:
        has_register = re.search(r"^(?![a-z]+ ).*[%$]\w", line.text) and not _IR.match(line.text)
        fits = bool(is_opcode or has_register or line.text == "}") and place.touches_code
    if fits:
        return line._replace(kind=Kind.INSTRUCTION)
    is_unread = place.in_block and (is_opcode or re.search(ASSIGNMENT, line.text))
    return line._replace(kind=Kind.UNREAD if is_unread else Kind.PROSE)


def is_annotated(body: str) -> bool:
    """Whether the body of a .mir document has gaps or remarks, which llc would refuse."""
    return bool(_ANNOTATION.search(_BLOCK_COMMENT.sub("", body)))
