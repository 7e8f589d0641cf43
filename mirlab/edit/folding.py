"""Integer arithmetic on G_CONSTANTs."""

from __future__ import annotations

import re
from collections.abc import Callable

from mirlab.mir import Instruction

_CONSTANT = re.compile(r"i(\d+) (-?\d+|true|false)")


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "G_ADD": int.__add__,
    "G_SUB": int.__sub__,
    "G_MUL": int.__mul__,
    "G_AND": int.__and__,
    "G_OR": int.__or__,
    "G_XOR": int.__xor__,
    "G_SHL": int.__lshift__,
    "G_LSHR": int.__rshift__,
    "G_UDIV": int.__floordiv__,
    "G_UREM": int.__mod__,
    "G_UMIN": min,
    "G_UMAX": max,
}
_SIGNED: dict[str, Callable[[int, int], int]] = {
    "G_ASHR": int.__rshift__,
    "G_SDIV": _quotient,
    "G_SREM": lambda a, b: a - b * _quotient(a, b),
    "G_SMIN": min,
    "G_SMAX": max,
}


def _constant(definition: Instruction, signed: bool) -> tuple[int, int] | None:
    found = _CONSTANT.fullmatch(str(definition.operands[-1])) if definition.opcode == "G_CONSTANT" else None
    if not found:
        return None
    bits = int(found[1])
    value = int({"true": "1", "false": "0"}.get(found[2], found[2])) % (1 << bits)
    return bits, value - (1 << bits) if signed and value >> (bits - 1) else value


def fold(opcode: str, left: Instruction, right: Instruction) -> int | None:
    """The result, given the definitions of both inputs. None where it is not a constant, or is undefined."""
    operation = _UNSIGNED.get(opcode) or _SIGNED.get(opcode)
    a, b = _constant(left, opcode in _SIGNED), _constant(right, opcode in _SIGNED)
    if not (operation and a and b):
        return None
    if opcode in ("G_SHL", "G_LSHR", "G_ASHR") and b[1] not in range(a[0]):
        return None
    return None if opcode.endswith(("DIV", "REM")) and b[1] == 0 else operation(a[1], b[1])
