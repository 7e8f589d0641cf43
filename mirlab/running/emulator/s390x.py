"""What some s390x instructions should do, where Unicorn gets them wrong and no other encoding serves.

It misses the overflow of `MIN + MIN` and `0 - MIN`, converts a NaN to the highest integer and not the lowest, and
does not widen the first factor of a widening multiplication.
"""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterator
from functools import partial

from mirlab.running.emulator.listing import Listing
from mirlab.running.emulator.trampolines import Correction, Get, Read

_SUM = re.compile(r"([as])(g?(?:rk?)?|y|fi|ih|hh[hl]r) (.*)")
_ATOMIC_SUM = re.compile(r"laa(g?) %r\d+, ?(.*)")
_PRODUCT = re.compile(r"m(?:d(e)|x(d))br? %f(\d+), ?(.*)")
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
"""Not every instruction that sets it. One that is left out only costs a needless correction."""


def corrections(listing: Listing) -> Iterator[tuple[int, Correction]]:
    """By the number of the line. A correction runs in Python, so a sum has one only if its condition code is read."""
    for number, line in listing.lines.items():
        if (found := _SUM.fullmatch(line.text)) and _is_cc_read(listing, number + 1):
            yield number, _sum(*found.groups())
        elif (found := _ATOMIC_SUM.fullmatch(line.text)) and _is_cc_read(listing, number + 1):
            yield number, partial(_refused, _sum("a", *found.groups()))
        elif found := _PRODUCT.fullmatch(line.text):
            yield number, partial(_product, found)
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


def _address(operand: str, get: Get) -> int:
    offset, *registers = re.findall(r"[-\w]+", operand.upper())
    return (int(offset, 0) + sum(get(each) for each in registers if each not in ("0", "R0"))) % (1 << 64)


def _refused(correction: Correction, get: Get, read: Read) -> dict[str, int] | None:
    return {} if correction(get, read) else None


def _sum(sign: str, form: str, operands: str) -> Correction:
    names = re.split(r", ?(?![^(]*\))", operands.upper().replace("%", ""))
    result, first, second = names[0], *names[-2:]
    bits, shift = 64 if "g" in form else 32, 32 if "h" in form else 0
    mask, lowest = (1 << bits) - 1, 1 << bits - 1
    start, end = (lowest, 0) if sign == "a" else (0, lowest)

    def operand(get: Get, read: Read) -> int:
        if "r" in form:
            return get(second) if form == "hhlr" else get(second) >> shift
        return int(second, 0) if "i" in form else int.from_bytes(read(_address(second, get), bits // 8))

    def correction(get: Get, read: Read) -> dict[str, int] | None:
        if get(first) >> shift & mask == start and operand(get, read) & mask == lowest:
            return _with_cc3(get, result, end, bits, shift)
        return None

    return correction


def _product(found: re.Match[str], get: Get, read: Read) -> dict[str, int]:
    """It is always exact."""
    is_short, _, number, other = found.groups()
    layout, result = struct.Struct(">f" if is_short else ">d"), f"F{number}"
    data = get(other[1:].upper()).to_bytes(8) if other[0] == "%" else read(_address(other, get), layout.size)
    (a,), (b,) = layout.unpack_from(get(result).to_bytes(8)), layout.unpack_from(data)
    if is_short:
        return {result: int.from_bytes(struct.pack(">d", a * b))}
    if all(each and math.isfinite(each) for each in (a, b)):
        top, bottom = map(math.prod, zip(a.as_integer_ratio(), b.as_integer_ratio(), strict=True))
        exponent = 0x3FFF + top.bit_length() - bottom.bit_length()
        bits = exponent << 112 | (abs(top) << 113 >> top.bit_length()) % (1 << 112)
    else:
        bits = 0x7FFF << 112 | math.isnan(a * b) << 111 if a * b else 0
    bits |= (math.copysign(1, a * b) < 0) << 127
    return {result: bits >> 64, f"F{int(number) + 2}": bits % (1 << 64)}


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
