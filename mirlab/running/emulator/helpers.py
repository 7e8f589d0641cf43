"""The library functions that LLVM itself adds calls to. Each takes and gives its values in general registers."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np

_KINDS = {"i": "i4", "u": "u4", "l": "i8", "q": "u8", "f": "f4", "d": "f8"}
"""The letters of a helper's signature, besides `p`, which is an address or a size."""


class Memory(Protocol):
    thread_pointer: int

    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...

    def fill(self, address: int, byte: int, size: int) -> None: ...

    def thread_local(self, index: int) -> int: ...


class Helper(NamedTuple):
    takes: str
    gives: str
    work: Callable[..., Any]
    is_soft_float: bool = False
    """Whether a processor with floating-point registers would use those."""

    def perform(self, memory: Memory, registers: Iterator[int], word: int) -> list[int]:
        """From the argument registers to those of the result. A 32-bit value is sign-extended."""
        kinds = {letter: np.dtype(f"<{kind}") for letter, kind in (_KINDS | {"p": f"u{word}"}).items()}
        values, words = [], []
        for kind in map(kinds.__getitem__, self.takes):
            data = b"".join(n.to_bytes(word, "little") for n in islice(registers, -(-kind.itemsize // word)))
            value = np.frombuffer(data, kind, 1)[0]
            values.append(value if kind.kind == "f" else int(value))
        with np.errstate(all="ignore"):
            results = self.work(memory, *values)
            for letter, value in zip(self.gives, results if len(self.gives) > 1 else [results], strict=True):
                kind = kinds[letter]
                bits = int(kind.type(value).view(f"u{kind.itemsize}") if kind.kind == "f" else value)
                bits = (bits + (1 << 31)) % (1 << 32) - (1 << 31) if kind.itemsize == 4 else bits
                words += [bits >> 8 * at for at in range(0, kind.itemsize, word)]
        return words


def _copy(memory: Memory, to: int, source: int, size: int) -> int:
    memory.write(to, memory.read(source, size))
    return to


def _fill(memory: Memory, to: int, byte: int, size: int) -> int:
    memory.fill(to, byte, size)
    return to


def _compare(memory: Memory, a: int, b: int, size: int) -> int:
    return next((x - y for x, y in zip(memory.read(a, size), memory.read(b, size), strict=True) if x != y), 0)


def _length(memory: Memory, start: int) -> int:
    return next(n for n in range(1 << 62) if memory.read(start + n, 1) == b"\0")


def _divided(a: int, b: int) -> tuple[int, int]:
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return quotient, a - quotient * b


def _truncated(kind: str, value: float) -> int:
    limits = np.iinfo(_KINDS[kind])
    return 0 if value != value else int(max(limits.min, min(limits.max, float(value))))


def _pure(takes: str, gives: str, work: Callable[..., Any], is_soft_float: bool = False) -> Helper:
    return Helper(takes, gives, lambda _, *values: work(*values), is_soft_float)


def _ordered(if_unordered: int, a: float, b: float) -> int:
    return -1 if a < b else 1 if a > b else 0 if a == b else if_unordered


def _integers() -> Iterator[tuple[str, Helper]]:
    for kind, mode, arm in zip("iulq", ("si", "si", "di", "di"), ("i", "ui", "l", "ul"), strict=True):
        sign = "u" if kind in "uq" else ""
        yield f"__{sign}div{mode}3", (quotient := _pure(kind * 2, kind, lambda a, b: _divided(a, b)[0]))
        yield f"__{sign}mod{mode}3", _pure(kind * 2, kind, lambda a, b: _divided(a, b)[1])
        yield f"__aeabi_{arm}div", quotient
        yield f"__aeabi_{arm}divmod", _pure(kind * 2, kind * 2, _divided)
    for kind, mode, bits in (("u", "si", 32), ("q", "di", 64)):
        yield f"__clz{mode}2", _pure(kind, "i", partial(lambda bits, a: bits - a.bit_length(), bits))
        yield f"__ctz{mode}2", _pure(kind, "i", lambda a: (a & -a).bit_length() - 1)
        yield f"__popcount{mode}2", _pure(kind, "i", int.bit_count)
    for kind, gnu, arm, work in (
        ("qq", "muldi3", "lmul", operator.mul),
        ("qu", "ashldi3", "llsl", lambda a, n: a << n % 64),
        ("qu", "lshrdi3", "llsr", lambda a, n: a >> n % 64),
        ("lu", "ashrdi3", "lasr", lambda a, n: a >> n % 64),
    ):
        yield from ((name, _pure(kind, "q", work)) for name in (f"__{gnu}", f"__aeabi_{arm}"))


def _floats(kind: str, mode: str) -> Iterator[tuple[str, Helper]]:
    def both(
        gnu: str, arm: str, takes: str, gives: str, work: Callable[..., Any]
    ) -> Iterator[tuple[str, Helper]]:
        yield f"__{gnu}", _pure(takes, gives, work, True)
        yield f"__aeabi_{arm}", _pure(takes, gives, work)

    for name, work in {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}.items():
        yield from both(f"{name}{mode}3", f"{kind}{name}", kind * 2, kind, work)
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        yield f"__{name}{mode}2", _pure(kind * 2, "l", partial(_ordered, -1 if name[0] == "g" else 1), True)
        yield f"__aeabi_{kind}cmp{name}", _pure(kind * 2, "i", getattr(operator, name))
    yield from both(f"unord{mode}2", f"{kind}cmpun", kind * 2, "i", lambda a, b: a != a or b != b)
    for whole, size, arm in zip("iulq", ("si", "si", "di", "di"), ("i", "ui", "l", "ul"), strict=True):
        fix, convert = ("fixuns", "floatun") if whole in "uq" else ("fix", "float")
        yield from both(f"{fix}{mode}{size}", f"{kind}2{arm}z", kind, whole, partial(_truncated, whole))
        yield from both(f"{convert}{size}{mode}", f"{arm}2{kind}", whole, kind, np.dtype(_KINDS[whole]).type)
    name, other = ("extendsfdf2", "d") if kind == "f" else ("truncdfsf2", "f")
    yield from both(name, f"{kind}2{other}", kind, other, np.float64)


_HELPERS = {
    **dict.fromkeys(("memcpy", "memmove", "__aeabi_memcpy", "__aeabi_memmove"), Helper("ppp", "p", _copy)),
    **dict.fromkeys(("memcmp", "bcmp"), Helper("ppp", "i", _compare)),
    "memset": Helper("pip", "p", _fill),
    "__aeabi_memset": Helper("ppi", "p", lambda memory, to, size, byte: _fill(memory, to, byte, size)),
    "__aeabi_memclr": Helper("pp", "p", lambda memory, to, size: _fill(memory, to, 0, size)),
    "strlen": Helper("p", "p", _length),
    "__tls_get_addr": Helper("p", "p", lambda memory, index: memory.thread_local(index)),
    "__aeabi_read_tp": Helper("", "p", lambda memory: memory.thread_pointer),
    "__cxa_atexit": _pure("", "i", int),
    **dict([*_integers(), *_floats("f", "sf"), *_floats("d", "df")]),
}


def helper(name: str) -> Helper | None:
    """ARM has more names for the memory functions, which promise an alignment."""
    return _HELPERS.get(re.sub(r"(?<=^__aeabi_mem)([a-z]+)[48]$", r"\1", name))
