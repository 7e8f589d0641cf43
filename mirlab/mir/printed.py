"""A shortcut through the grammar for the lines of a dump, which are many and regular.

A line is cut at its separators without looking for brackets or strings, and `syntax` reads each distinct piece once.
A cut in the wrong place leaves a piece that is not whole, and then `syntax` reads the line instead. So does a piece
that would print differently, which lets the line serve as the instruction's text.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast

from mirlab.mir import syntax
from mirlab.mir.code import Instruction
from mirlab.mir.operands import MemoryOperand, Operand, Register
from mirlab.runtime import limits

_PUNCTUATED = re.compile(r"[^\w %$.:]|::|^(?:pcsections|mmra)")
_ONE_PLAIN_ACCESS = re.compile(r"\((?:[\w %@!.,+-]++|\(\w+\))*+\)")


class _Irregular(Exception):
    pass


class _Unfrozen:
    """Filled in and then made an `Instruction`, whose constructor would take as long as the rest of a line's parsing."""

    __slots__ = Instruction.__slots__


def _whole_operand(text: str, is_result: bool) -> Operand:
    if _PUNCTUATED.search(text) and (syntax.split(text)[0].ended_by or syntax.ATTACHMENT.match(text)):
        raise _Irregular
    operand = syntax.parse_operand(text.strip(), is_result)
    if str(operand) != text or (is_result and cast(Register, operand).is_implicit):
        raise _Irregular
    return operand


@lru_cache(maxsize=1 << 16)
def _operand(text: str) -> Operand:
    return _whole_operand(text, False)


@lru_cache(maxsize=1 << 15)
def _results(text: str) -> tuple[Operand, ...]:
    return tuple([_whole_operand(piece, True) for piece in text.split(", ")])


@lru_cache(maxsize=1 << 12)
def _is_opcode(word: str) -> bool:
    """Without a doubt, since a flag starts in lower case."""
    return word[:1].isupper() and word != "CFI_INSTRUCTION" and bool(syntax.OPCODE.fullmatch(word))


def _head(text: str) -> tuple[tuple[str, ...], str, str]:
    """The flags, the opcode, and what follows."""
    if not (head := syntax.OPCODE.match(text.partition(",")[0])):
        raise _Irregular
    *flags, opcode = head[0].split()
    lead = " ".join([*flags, opcode, ""])
    if opcode == "CFI_INSTRUCTION" or not f"{text} ".startswith(lead) or text == lead:
        raise _Irregular
    return tuple(flags), opcode, text[len(lead) :]


@lru_cache(maxsize=1 << 14)
def _memory(text: str) -> tuple[MemoryOperand, ...]:
    if _ONE_PLAIN_ACCESS.fullmatch(text):
        return (MemoryOperand(text),)
    parsed = syntax.parse_instruction(line := f"LOAD :: {text}")
    if parsed.text != line or not parsed.memory:
        raise _Irregular
    return parsed.memory


def _regular(text: str, address: int | None, in_bundle: bool) -> Instruction:
    code, _, comment = text.partition(";")
    operation, has_memory, accesses = code.partition(" :: ")
    results, has_results, operation = operation.rpartition(" = ")
    if len(text) > limits.LINE_LENGTH or ("%stack." in text and syntax.with_plain_names(text) != text):
        raise _Irregular
    flags: tuple[str, ...] = ()
    opcode, _, rest = operation.partition(" ")
    if not rest or not _is_opcode(opcode):
        flags, opcode, rest = _head(operation)
    pieces = rest.split(", ") if rest else []
    located = (
        "debug-location !" in rest and pieces[-1].startswith("debug-location !") and pieces[-1][16:].isdigit()
    )
    new: Any = _Unfrozen()
    new.attachments = (pieces.pop(),) if located else ()
    new.operands = operands = (*(_results(results) if has_results else ()), *map(_operand, pieces))
    new.registers = tuple([each for each in operands if type(each) is Register])
    new.memory = _memory(accesses) if has_memory else ()
    new.location = syntax.location_in(comment) if comment else None
    new.opcode, new.flags, new.text = opcode, flags, code
    new.address, new.in_bundle, new._form = address, in_bundle, None  # noqa: SLF001
    new.__class__ = Instruction
    made: Instruction = new
    return made


def instruction(text: str, address: int | None = None, in_bundle: bool = False) -> Instruction:
    """A new object, equal to what `syntax.parse_instruction` gives."""
    try:
        return _regular(text, address, in_bundle)
    except (_Irregular, syntax.Mistake):
        return replace(syntax.parse_instruction(text), address=address, in_bundle=in_bundle)
