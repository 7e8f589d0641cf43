"""One node of a SelectionDAG, and the grammar of its line."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Literal

NAME = r"(?:t\d+|0x[0-9a-fA-F]+)"
"""A build without assertions names a node by its address, as all did before LLVM 3.8."""
_TYPES = r"[A-Za-z]\w*(?:,[A-Za-z]\w*)*"
START = rf"{NAME}: (?:{_TYPES})? ?= "

_OPCODE = r"<<[^<>]*>>|[A-Za-z_][\w.]*(?:::\w+)*"
_LINE = re.compile(rf"({NAME}): ({_TYPES})? ?= ({_OPCODE})(.*)")
_REFERENCE = re.compile(rf"({NAME})(?::(\d+))?((?:[<\[]| [<\[]| dbg:).*)?")
_LEAF = re.compile(rf"(?:{_OPCODE}):{_TYPES}.*|<null>")
_FIRST_OPERAND = re.compile(rf" (?={NAME}\b|(?!dbg:)(?:<_+>|[A-Za-z_][\w.]*(?:::\w+)*):[A-Za-z])")
_LOCATION = re.compile(r".*:\d+(?: @\[.*\])?")
_NO_FILE = re.compile(rf"^{NAME}\b|^(?:{_OPCODE}):[A-Za-z]|{START}")
# A block's name and inline assembly are printed with no escapes, whatever they hold.
_BRACKET = re.compile(
    r"""(?:(?<=BasicBlock)|(?<=BasicBlock:ch))<.*?\b0x[0-9a-f]+>(?=,|$| \[| #| dbg:)"""
    r"""|'.*?'(?=(?: # D:\d)?, MDNode)|^'.*'|"[^"]*"|'[^']*'|->|[<\[(>\])]"""
)
LINE_BREAK = "⏎"
_STRING = rf"'(?:(?!{START})[\s\S])*?'"
_ASSEMBLY = re.compile(
    rf"= (?:inlineasm[^\n']*{_STRING}(?: # D:\d)?, MDNode|TargetExternalSymbol{_STRING}(?= [\[#]| *$))", re.M
)
_BOOKKEEPING = re.compile(r" ?\[(?:ORD|ID)=-?\d+\]| ?# D:0")

Kind = Literal["value", "chain", "glue", "leaf", "unknown"]
_KINDS: dict[str, Kind] = {"ch": "chain", "glue": "glue", "flag": "glue"}
"""Glue was called `flag` before LLVM 2.9."""


@dataclass(frozen=True, slots=True)
class Operand:
    """One input of a node.

    Attributes:
        text: As LLVM printed it.
        node: The name of the node that gives it. None for a leaf that is printed in place.
        result: Which of that node's results it is.
        kind: `value`, `chain` or `glue`; `leaf` for a constant, register or other node without operands; `unknown`
            if the text lacks the node.
    """

    text: str
    node: str | None = None
    result: int = 0
    kind: Kind = "leaf"

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True, repr=False)
class Node:
    """One operation.

    Attributes:
        name: Such as `t7`.
        opcode: Such as `add`, `X86ISD::CMP` or `ADD32rr`.
        types: One for each result. A chain is `ch`.
        details: Its flags, memory operand or value, as printed.
        location: Its place in the source, if it has one.
        text: Its whole line.
    """

    name: str
    opcode: str
    types: tuple[str, ...]
    operands: tuple[Operand, ...]
    details: str
    location: str | None
    text: str

    @property
    def is_leaf(self) -> bool:
        """Whether LLVM prints it inside its users."""
        return not self.operands and self.opcode != "EntryToken"

    @property
    def inline_text(self) -> str:
        """A leaf as it is printed inside a user."""
        return f"{self.opcode}:{','.join(self.types)}{plain(self.details)}"

    def kind_of(self, result: int) -> Kind:
        if self.is_leaf:
            return "leaf"
        if result >= len(self.types):
            return "unknown"
        return _KINDS.get(self.types[result], "value")

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Node {self.text}>"


def with_assembly_on_one_line(text: str) -> str:
    """LLVM prints the line breaks of inline assembly as they are."""
    return _ASSEMBLY.sub(lambda found: found[0].replace("\n", LINE_BREAK), text)


def plain(text: str) -> str:
    """Without the numbers that LLVM keeps for its own work lists."""
    return _BOOKKEEPING.sub("", text)


def _masked(text: str) -> str | None:
    """The text with `_` for all that is within brackets or quotes. None if the brackets do not balance."""
    parts, depth, done = [], 0, 0
    for found in _BRACKET.finditer(text):
        token, (start, end) = found[0], found.span()
        if token in "<[(":
            if not depth:
                parts.append(text[done:end])
                done = end
            depth += 1
        elif token in ">])":
            depth -= 1
            if depth < 0:
                return None
            if not depth:
                parts.append("_" * (start - done))
                done = start
        elif not depth:
            parts += text[done : start + 1], "_" * (end - start - 2)
            done = end - 1
    return None if depth else "".join(parts) + text[done:]


def _split(text: str, masked: str) -> list[str]:
    pieces, start = [], 0
    for each in masked.split(", "):
        pieces.append(text[start : start + len(each)])
        start += len(each) + 2
    return pieces


def parse_node(line: str) -> Node | None:
    """None unless the whole line is a node. Operands that name other nodes are of kind `unknown`."""
    if node := _balanced_node(line):
        return node
    # A file's name is printed with no escapes, so its quotes and brackets need not pair.
    head = line
    while ", " in head:
        head = head.rpartition(", ")[0]
        location = line[len(head) + 2 :]
        if _NO_FILE.search(location):
            return None
        if _LOCATION.fullmatch(location) and (node := _balanced_node(head)):
            return None if node.location else replace(node, location=location, text=line)
    return None


def _balanced_node(line: str) -> Node | None:
    found = _LINE.fullmatch(line)
    masked = _masked(found[4]) if found else None
    if not found or masked is None or " = " in masked or masked.endswith(","):
        return None
    name, types, opcode, rest = found.groups()
    details, *pieces = _split(rest, masked)
    if first := _FIRST_OPERAND.search(masked, 0, len(details)):
        details, pieces = details[: first.start()], [details[first.end() :], *pieces]
    operands, location = [], None
    for index, piece in enumerate(pieces):
        if first and (used := _REFERENCE.fullmatch(piece)):
            # Before LLVM 3.8, the details came after the operands.
            details += used[3] or ""
            operands.append(Operand(piece.removesuffix(used[3] or ""), used[1], int(used[2] or 0), "unknown"))
        elif first and _LEAF.fullmatch(piece):
            operands.append(Operand(piece))
        elif _LOCATION.fullmatch(location := ", ".join(pieces[index:])):
            break
        else:
            return None
    return Node(
        name, opcode, tuple(types.split(",")) if types else (), tuple(operands), details, location, line
    )
