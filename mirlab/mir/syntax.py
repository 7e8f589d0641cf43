"""One instruction or block label. The grammar is the same in .mir files and in dumps."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from mirlab.mir.code import Instruction
from mirlab.mir.operands import (
    NO_REGISTER,
    BlockRef,
    Immediate,
    MemoryOperand,
    Operand,
    Register,
    RegMask,
    Verbatim,
)
from mirlab.runtime import limits


class Mistake(Exception):
    """A syntax error at an offset in the text being parsed. Readers add the file and line."""

    def __init__(self, message: str, offset: int = 0) -> None:
        self.message, self.offset = message, offset


OPAQUE = r'"[^"\n]*"|`[^`\n]*`'
VREG_NAME = r"%(?:\d{1,10}|[A-Za-z_$-][A-Za-z0-9_$-]*)"
RESERVED_NAMES = ("bb", "stack", "fixed-stack", "const", "jump-table", "subreg", "ir", "ir-block")
"""`%stack.0` is not subregister `0` of a vreg named `stack`."""

_FLAG_ORDER = ("internal", "dead", "killed", "undef", "early-clobber", "renamable", "debug-use")
FLAG = rf"(?:implicit-def|implicit|def|{'|'.join(_FLAG_ORDER)})"
_REGISTER = re.compile(
    rf"((?:{FLAG}\s+)*)(?!%(?:{'|'.join(RESERVED_NAMES)})\.)({VREG_NAME}|\$[\w$-]+|_)"
    r"(?:\s*+\.\s*+([\w$-]+))?(?:\s*+:\s*+([A-Za-z_][\w$.-]*))?"
    r"(?:\s*+\(\s*+tied-def\s+(\d{1,9})\s*+\))?(?:\s*+\(\s*+([a-z<][^()]*)\))?",
    re.ASCII,
)
_NOT_A_REGISTER = re.compile(rf"%(?:{'|'.join(RESERVED_NAMES)})\.|\$\d+:\[")
_LOOKS_LIKE_REGISTER = re.compile(rf"[%$]|{FLAG}(?:\s|$)")
_INTEGER = re.compile(r"-?[0-9]{1,40}")
_BLOCK_REF = re.compile(r"(target-flags\([^()]*\))?\s*+%bb\.([0-9]{1,9})(?:\.[\w$.-]*)?")
_MASK = re.compile(r"<regmask|CustomRegMask\(|(?i:\w*csr\w*|\w*regmask\w*|noregs|\w+_allregs|fpcregs)$")
_KINDS = re.compile(
    r"(?:target-flags\([^()]*\)\s*+)?(?:(?P<global>@)|(?P<symbol>&|<mcsymbol|blockaddress)"
    r"|(?P<stack>%(?:fixed-)?stack\.)|(?P<constant_pool>%const\.)|(?P<jump_table>%jump-table\.)"
    r"|(?P<subreg>%subreg\.)|(?P<predicate>(?:int|float)pred\()|(?P<intrinsic>intrinsic\()|(?P<metadata>!|<0x)"
    r"|(?P<constant>(?:[isp]\d+|half|bfloat|float|double|x86_fp80|fp128|ppc_fp128)\s))"
)
_MISSING_COMMA = re.compile(r"(?!%stack\.\d+\.)[@%][\w$.-]+\s+[%$@\d]|-?\d+\s+\S")
ATTACHMENT = re.compile(
    r"(?:debug-location|debug-instr-number|(?:pre|post)-instr-symbol|heap-alloc-marker|pcsections|mmra"
    r"|cfi-type|deactivation-symbol)\s"
)
OPCODE = re.compile(
    r"\s*+((?:(?:frame-setup|frame-destroy|nnan|ninf|nsz|arcp|contract|afn|reassoc|nuw|nsw|nusw|exact|nofpexcept"
    r"|nomerge|unpredictable|noconvergent|nneg|disjoint|samesign|inbounds|nonnull)\s+"
    r"|[a-z][a-z-]*\s+(?=[A-Z]\w*(?:\s|$)))*)"  # A flag that a newer LLVM added, before an opcode.
    rf"(?!{FLAG}(?:\s|$))([A-Za-z_][\w.]*)(?![\w.-])",
    re.ASCII,
)
_PUNCTUATION = re.compile(rf'{OPAQUE}|\([^()"`<\[{{]*\)|::|[()<>\[\]{{}},=;"`]')
_CLOSER = {"(": ")", "<": ">", "[": "]", "{": "}"}


_NAMED_SLOT = re.compile(rf"{OPAQUE}|(?P<accessed>(?:from|into|on) )?%stack\.\d+\.")
_AFTER_OPERAND = re.compile(
    rf"\s*(?:,\s*(?:[%$@&!_]|-?\d+\s*(?:,|::|$|;| [{{/])|{FLAG}\s|{ATTACHMENT.pattern}"
    r"|<[mr0]|(?i:csr_)|[\w-]+\(|i\d+ |$)|::\s*\(|$)"
    r"|\s+(?:[;{]|<[-=]|//|#)|;\s"
)
_AFTER_ADDRESS = re.compile(
    r"(?: [+-] \d+)?(?:, (?:align|basealign|addrspace) |, !|\)(?:\s*$|, \(|\s*;| +\S))"
)


def with_plain_names(text: str) -> str:
    """llc prints a stack object's name unquoted. This is as long as the text, with `_` for that name's punctuation.

    A name ends where the next operand could start, and with its brackets closed if it ever closes them.
    """
    at = 0 if "%stack." in text else len(text)
    while found := _NAMED_SLOT.search(text, at):
        at = found.end()
        if found[0][-1] == ".":
            following = _AFTER_ADDRESS if found["accessed"] else _AFTER_OPERAND
            names = [text[at : end.start()] for end in islice(following.finditer(text, at), 16)]
            closed = (n for n in names if all(n.count(a) == n.count(b) for a, b in _CLOSER.items()))
            name = next(closed, names[0] if names else "")
            text = text[:at] + re.sub(r"[^\w$.-]", "_", name) + text[at + len(name) :]
    return text


class Piece(NamedTuple):
    text: str
    offset: int
    ended_by: str


def split(text: str) -> list[Piece]:
    """Cut at each `,`, `=` and `::` outside brackets and strings. The last piece is ended by `;` or nothing."""
    pieces, start = [], 0
    opened: list[tuple[str, int]] = []
    for found in _PUNCTUATION.finditer(with_plain_names(text)):
        mark = found[0]
        if mark in (",", "=", "::", ";"):
            if not opened:
                pieces.append(Piece(text[start : found.start()], start, mark))
                start = found.end()
                if mark == ";":
                    return pieces
        elif len(mark) > 1:
            continue
        elif mark in _CLOSER:
            opened.append((mark, found.start()))
            if len(opened) > limits.NESTING:
                raise Mistake(f"brackets nest deeper than the limit of {limits.NESTING}", found.start())
        elif mark in '"`':
            raise Mistake("this string is never closed", found.start())
        elif not opened or _CLOSER[opened.pop()[0]] != mark:
            raise Mistake(f"unexpected '{mark}'", found.start())
    if opened:
        raise Mistake(f"this '{opened[-1][0]}' is never closed", opened[-1][1])
    return [*pieces, Piece(text[start:], start, "")]


@lru_cache(maxsize=1 << 16)
def parse_operand(text: str, is_result: bool = False) -> Operand:
    register = _REGISTER.match(text)
    if register and register.end() == len(text):
        written, name, subreg, constraint, tied, type_ = register.groups()
        flags = written.split()
        return Register(
            NO_REGISTER if name == "_" else name,
            subreg,
            is_result or "def" in flags or "implicit-def" in flags,
            "implicit" in flags or "implicit-def" in flags,
            tuple([flag for flag in _FLAG_ORDER if flag in flags]) if flags else (),
            constraint,
            type_ and type_.rstrip(),
            int(tied) if tied else None,
        )
    if is_result or (_LOOKS_LIKE_REGISTER.match(text) and not _NOT_A_REGISTER.match(text)):
        if register:
            rest = text[register.end() :].lstrip()
            raise Mistake(f"expected ',' after the register {register[2]}", len(text) - len(rest))
        raise Mistake("expected a register: a name has letters, digits, '_', '-' and '$', after '%' or '$'")
    if not text:
        raise Mistake("expected an operand")
    if _INTEGER.fullmatch(text):
        return Immediate(int(text))
    if block := _BLOCK_REF.fullmatch(text):
        return BlockRef(int(block[2]), block[1] or "")
    if joined := _MISSING_COMMA.match(text):
        raise Mistake("expected ',' between operands", joined.end() - 1)
    if text.startswith("%bb."):
        raise Mistake("expected a block number after '%bb.'", 4)
    if _MASK.match(text):
        return RegMask(text)
    kind = _KINDS.match(text)
    return Verbatim(text, kind.lastgroup.replace("_", "-") if kind and kind.lastgroup else "unknown")


def _operand(piece: Piece, is_result: bool = False) -> Operand:
    try:
        return parse_operand(piece.text.strip(), is_result)
    except Mistake as mistake:
        raise Mistake(mistake.message, _start(piece) + mistake.offset) from None


def _start(piece: Piece) -> int:
    return piece.offset + len(piece.text) - len(piece.text.lstrip())


@lru_cache(maxsize=1 << 12)
def location_in(comment: str) -> str | None:
    place = re.match(r" ?(.*?:\d+(?::\d+)?)(?: @\[| line no:| indirect|$)", comment)
    return place[1] if place else None


@lru_cache(maxsize=1 << 16)
def parse_instruction(text: str) -> Instruction:
    """A comment is dropped, unless it is the source location that a dump puts there."""
    if len(text) > limits.LINE_LENGTH:
        raise Mistake(f"this line is longer than the limit of {limits.LINE_LENGTH:,} characters")
    pieces = split(text)
    comment = text[pieces[-1].offset + len(pieces[-1].text) + 1 :]
    marks = [piece.ended_by for piece in pieces]
    first = marks.index("=") + 1 if "=" in marks else 0
    last = marks.index("::") + 1 if "::" in marks else len(pieces)
    for index, piece in enumerate(pieces[:-1]):
        if piece.ended_by != "," and (index + 1 not in (first, last) or first >= last):
            raise Mistake(f"unexpected '{piece.ended_by}'", piece.offset + len(piece.text))

    operands = [_operand(piece, True) for piece in pieces[:first]]
    head = OPCODE.match(pieces[first].text)
    if not head:
        after_register = not first and _LOOKS_LIKE_REGISTER.match(pieces[0].text.strip())
        expected = "expected '=' and an opcode after the results" if after_register else "expected an opcode"
        raise Mistake(expected, _start(pieces[first]))
    rest = pieces[first:last]
    rest[0] = Piece(rest[0].text[head.end() :], rest[0].offset + head.end(), "")
    if not rest[-1].text.strip():
        rest.pop()  # No operands, or the trailing comma that llc tolerates.
    attachments = []
    while rest and ATTACHMENT.match(rest[-1].text.lstrip()):
        attachments.append(rest.pop().text.strip())
    if head[2] == "CFI_INSTRUCTION" and rest:
        operands.append(Verbatim(", ".join(piece.text.strip() for piece in rest), "cfi"))
    else:
        operands += [_operand(piece) for piece in rest]
    memory: list[MemoryOperand] = []
    for piece in pieces[last:]:
        access = piece.text.strip()
        if not (access.startswith("(") and access.endswith(")")):
            if not access and memory and piece is pieces[-1]:
                break
            raise Mistake("expected a memory operand in parentheses", _start(piece))
        memory.append(MemoryOperand(access))
    return Instruction(
        head[2],
        tuple(operands),
        tuple(head[1].split()),
        tuple(memory),
        tuple(attachments[::-1]),
        False,
        location_in(comment),
    )


class Label(NamedTuple):
    number: int
    name: str | None
    attributes: tuple[str, ...]
    end: int


_LABEL = re.compile(rf'\s*+bb\.([0-9]{{1,9}})(?:\.([\w$.-]*))?\s*+(?:\(((?:{OPAQUE}|[^"`:])*)\))?\s*+:')
_DUMP_LABEL = re.compile(r"bb\.(-?[0-9]{1,9})(?:\.(.*?))?(?: \(([^()]*)\))?:$")


@lru_cache(maxsize=1 << 12)
def parse_label(text: str, *, dump: bool = False) -> Label:
    """Dumps print an IR block's name unquoted, whatever is in it."""
    found = (_DUMP_LABEL if dump else _LABEL).match(text)
    if not found:
        raise Mistake("expected a block label like 'bb.0:'", len(text) - len(text.lstrip()))
    attributes = re.findall(rf'(?:{OPAQUE}|[^,"`])+', found[3] or "")
    return Label(
        int(found[1]), found[2] or None, tuple(filter(None, map(str.strip, attributes))), found.end()
    )


_EDGE = re.compile(
    r"\s*+%bb\.(-?[0-9]{1,9})(?:\.[\w$.-]*)?\s*+(?:\(\s*+(0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20})\s*+\))?\s*+"
)
_LIVE_IN = re.compile(r"\s*+\$[\w$-]+(?:\s*+:\s*+\w+)?\s*+")


def _items(text: str, pattern: re.Pattern[str], expected: str) -> list[re.Match[str]]:
    """The comma-separated list after `successors:` or `liveins:`."""
    offset = text.index(":") + 1
    listed = text[offset:].partition(";")[0].rstrip()
    items = []
    for item in listed.split(",") if listed else ():
        found = pattern.fullmatch(item)
        if not found:
            raise Mistake(f"expected {expected}", offset + len(item) - len(item.lstrip()))
        items.append(found)
        offset += len(item) + 1
    return items


@lru_cache(maxsize=1 << 12)
def parse_successors(text: str) -> tuple[tuple[int, ...], tuple[int | None, ...]]:
    edges = _items(text, _EDGE, "a successor like '%bb.1'")
    weights = [None if not e[2] else int(e[2], 16 if "x" in e[2].lower() else 10) for e in edges]
    return tuple(int(e[1]) for e in edges), tuple(weights)


@lru_cache(maxsize=1 << 12)
def parse_live_ins(text: str) -> tuple[str, ...]:
    return tuple("".join(item[0].split()) for item in _items(text, _LIVE_IN, "a physical register"))
