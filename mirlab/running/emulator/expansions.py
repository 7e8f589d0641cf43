"""Instructions that Unicorn gets wrong for some operands, each as a few that it gets right.

They are written on the line of the one that they replace, and so count as it. They keep what they save below the part
of the stack that is in use. Bytes stand for instructions that would need a feature or a choice of syntax.
"""

from __future__ import annotations

import re

_MIN_OR_MAX = re.compile(r"\b(fm(?:in|ax)\.[sd])\s+(f\w+), *(f\w+), *(f\w+)")
_FSD, _FLD = 0xFE013C27, 0xFF813007
"""Of ft0, at -8(sp)."""
_FISTTP = re.compile(r"\bfisttp([^;#]*)")
_TRUNCATE = bytes.fromhex("d9bc2478ffffff d9bc2476ffffff c6842477ffffff0f d9ac2476ffffff")
"""`fnstcw -136(%rsp); fnstcw -138(%rsp); movb $15, -137(%rsp); fldcw -138(%rsp)`"""
_ROUND_AS_BEFORE = bytes.fromhex("d9ac2478ffffff")
"""`fldcw -136(%rsp)`"""
_COMPARES_HALFWORD = re.compile(r"\bc(g?)hrl\s+(%r\d+), *([^;#]*)")


def s390x(line: str) -> str:
    """Unicorn's `chrl` and `cghrl` compare with more than the halfword, so it is loaded first."""

    def expanded(found: re.Match[str]) -> str:
        width, register, symbol = found.groups()
        spare = "%r0" if register == "%r1" else "%r1"
        steps = f"l{width}hrl {spare}, {symbol}; c{width}r {register}, {spare}"
        return f"stg {spare}, -8(%r15); {steps}; lg {spare}, -8(%r15) "

    return _COMPARES_HALFWORD.sub(expanded, line)


def riscv(line: str) -> str:
    """Unicorn's `fmin` and `fmax` pass over a quiet NaN but not a signalling one, so each operand is made quiet."""

    def expanded(found: re.Match[str]) -> str:
        name, result, a, b = found.groups()
        n = next(n for n in range(4) if not {f"ft{n}", f"f{n}"} & {result, a, b})
        steps = f"{name} ft{n}, {b}, {b}; {name} {result}, {a}, {a}; {name} {result}, {result}, ft{n}"
        return f".word {_FSD | n << 20}; {steps}; .word {_FLD | n << 7}"

    return _MIN_OR_MAX.sub(expanded, line)


def x86(line: str) -> str:
    """Unicorn's `fisttp` gives another value than the processor for a number that does not fit. Its `fistp` does not."""
    before, after = (f".byte {','.join(map(str, each))}" for each in (_TRUNCATE, _ROUND_AS_BEFORE))
    return _FISTTP.sub(rf"{before}; fistp\1; {after} ", line)
