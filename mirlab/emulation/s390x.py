"""The s390x instructions that Unicorn gets wrong only for some operands, and what they should do.

It misses the overflow of `MIN + MIN` and `0 - MIN`, and converts a NaN to the highest integer, not the lowest.
Each such instruction is replaced by a trap, so that Python sees its operands first. Hooks would slow all the code,
since Unicorn looks through every hook at every instruction.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from mirlab.emulation.listing import Listing

Get = Callable[[str], int]
Read = Callable[[int, int], bytes]
Remedy = Callable[[Get, Read], dict[str, int] | None]
"""From registers and memory, the registers to set in place of running an instruction.

None lets it run. An empty answer refuses it.
"""

_JG, _SVC = b"\xc0\xf4", b"\x0a\0"
_SUM = re.compile(r"([as])(g?(?:rk?)?|y|fi|ih|hh[hl]r) (.*)")
_CONVERSION = re.compile(r"c(l?)([fg])([edx])bra? %r(\d+), ?\d+, ?%f(\d+)")
_VECTOR_CONVERSION = re.compile(r"([vw])cl?gdb? %[vf]\d+, ?%[vf](\d+)")
_INFINITY = {"e": 0x7F80_0000 << 32, "d": 0x7FF << 52, "x": 0x7FFF << 48}
"""As the first 64 bits of a register."""

_READS_CC = re.compile(
    r"(jg?|bi?)n?[eohlmpz]{1,2}r? |(brcl?|bi?cr?|balr?|ipm|epsw|ex|exrl) |loc|stoc|sel|alc|slb"
)
_ENDS_CC = re.compile(
    r"([as]l?g?f?(rk?|hik?|h?y?|i)|[nox]g?(rk?|y?|i[lh][lhf])|cl?g?f?h?(r|s?i|y?|c)|lt(g?f?r?|[de]br)|tm\w*|c[de]br?"
    r"|brasl?|basr) |br %r14"
)
"""Not every instruction that sets it. One that is left out only costs a needless remedy."""


class Detour(NamedTuple):
    remedy: Remedy
    copy: int
    """Where the instruction now runs, followed by a jump back."""
    after: int


class Detours:
    START = 0x80_0000

    def __init__(self) -> None:
        self.code = bytearray()
        self.at: dict[int, Detour] = {}
        self.origins: dict[int, int] = {}
        """For each copy, the address of its trap."""

    def add(self, address: int, code: bytes, remedy: Remedy) -> bytes:
        """For the instruction that `code` starts with. Gives the trap, which unlike an illegal one is counted."""
        copy, size = self.START + len(self.code), (2, 4, 4, 6)[code[0] >> 6]
        self.at[address], self.origins[copy] = Detour(remedy, copy, address + size), address
        self.code += code[:size] + _JG + ((address - copy) // 2).to_bytes(4, signed=True)
        return _SVC


def remedies(listing: Listing) -> Iterator[tuple[int, Remedy]]:
    """By the number of the line. A remedy runs in Python, so a sum has one only if its condition code is read."""
    for number, line in listing.lines.items():
        if (found := _SUM.fullmatch(line.text)) and _is_cc_read(listing, number + 1):
            yield number, _sum(*found.groups())
        elif found := _CONVERSION.match(line.text):
            yield number, partial(_conversion, found)
        elif found := _VECTOR_CONVERSION.match(line.text):
            yield number, partial(_vector_conversion, found)


def _is_cc_read(listing: Listing, start: int) -> bool:
    waiting, seen = [start], set(listing.ends)
    while waiting:
        if (number := waiting.pop()) in seen or number >= listing.length:
            continue
        seen.add(number)
        text = listing.lines[number].text if number in listing.lines else ""
        if _ENDS_CC.match(text):
            continue
        target = listing.places.get(text.rpartition(" ")[2])
        jumps = re.match(r"(jg?|br?) ", text)
        if _READS_CC.match(text) or (jumps and target is None and not text.startswith("jg ")):
            return True
        waiting += [] if target is None else [target]
        waiting += [] if jumps else [number + 1]
    return False


def _with_cc3(get: Get, register: str, value: int, bits: int, shift: int = 0) -> dict[str, int]:
    kept = get(register) & ~((1 << bits) - 1 << shift)
    return {register: kept | value << shift, "PSWM": get("PSWM") | 3 << 44}


def _sum(sign: str, form: str, operands: str) -> Remedy:
    names = re.split(r", ?(?![^(]*\))", operands.upper().replace("%", ""))
    result, first, second = names[0], *names[-2:]
    bits, shift = 64 if "g" in form else 32, 32 * ("h" in form)
    mask, lowest = (1 << bits) - 1, 1 << bits - 1
    start, end = (lowest, 0) if sign == "a" else (0, lowest)

    def operand(get: Get, read: Read) -> int:
        if "r" in form:
            return get(second) >> shift * (form != "hhlr")
        offset, *registers = re.findall(r"[-\w]+", second)
        value = int(offset, 0) + sum(get(each) for each in registers if each not in ("0", "R0"))
        return value if "i" in form else int.from_bytes(read(value % (1 << 64), bits // 8))

    def remedy(get: Get, read: Read) -> dict[str, int] | None:
        if get(first) >> shift & mask == start and operand(get, read) & mask == lowest:
            return _with_cc3(get, result, end, bits, shift)
        return None

    return remedy


def _is_nan(get: Get, kind: str, register: str) -> bool:
    first = get(register) & (1 << 63) - (1 << 32 if kind == "e" else 1)
    has_more = kind == "x" and get(f"F{int(register[1:]) + 2}") != 0
    return first + has_more > _INFINITY[kind]


def _conversion(found: re.Match[str], get: Get, _: Read) -> dict[str, int] | None:
    unsigned, width, kind, result, source = found.groups()
    if not _is_nan(get, kind, f"F{source}"):
        return None
    bits = 64 if width == "g" else 32
    return _with_cc3(get, f"R{result}", 0 if unsigned else 1 << bits - 1, bits)


def _vector_conversion(found: re.Match[str], get: Get, _: Read) -> dict[str, int] | None:
    prefix, source = found.groups()
    elements = [f"F{source}", *([f"F{source}_HI"] if prefix == "v" else ())]
    return {} if any(_is_nan(get, "d", each) for each in elements) else None
