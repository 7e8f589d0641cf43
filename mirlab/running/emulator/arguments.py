"""Python's values as bytes in the target's memory, and back."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mirlab.errors import MirlabError
from mirlab.running.emulator.machines import Order
from mirlab.running.emulator.signature import SourceType, Value

PAGE = 0x1000
_ALIGNMENT = 64
_FLOATS = {"half": "f2", "float": "f4", "double": "f8"}
_NARROWEST_UNEXTENDED = 33
"""x86-64 returns a `_BitInt` of 33 to 63 bits as an i64, and does not extend it."""
_SPARE = b"\xa5"


def paged(size: int) -> int:
    return -(-size // PAGE) * PAGE


@dataclass(frozen=True, slots=True)
class Buffer:
    number: int
    """Of the argument, from 1."""
    array: np.ndarray[Any, Any]
    address: int
    data: bytes

    @property
    def end(self) -> int:
        return self.address + len(self.data)


@dataclass(frozen=True, slots=True)
class Region:
    """Pages for buffers that overlap in Python, and so must here. The last ends just before an unmapped page."""

    address: int
    data: bytes
    buffers: Sequence[Buffer]

    @property
    def is_writable(self) -> bool:
        return any(each.array.flags.writeable for each in self.buffers)

    def overrun(self, now: bytes) -> int | None:
        """An address beside the buffers that was written to."""
        start, end = self.buffers[0].address - self.address, max(b.end for b in self.buffers) - self.address
        beside = (*range(end, len(now)), *reversed(range(start)))
        return next((self.address + at for at in beside if now[at] != self.data[at]), None)

    def written(self, now: bytes) -> list[tuple[Buffer, bytes]]:
        writable = (each for each in self.buffers if each.array.flags.writeable)
        return [(each, now[each.address - self.address : each.end - self.address]) for each in writable]

    def copy_back(self, now: bytes, order: Order) -> None:
        for each, data in self.written(now):
            each.array[...] = np.frombuffer(data, each.array.dtype.newbyteorder(order))


def _array(what: str, given: object) -> np.ndarray[Any, Any]:
    try:
        array = np.asarray(memoryview(given))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        advice = "use bytes, bytearray, array.array, a NumPy array or None"
        problem = f"{what} is a pointer, which cannot be a {type(given).__name__}"
        raise MirlabError(f"{problem}: {'encode it' if isinstance(given, str) else advice}") from None
    if not (array.flags.c_contiguous or array.flags.f_contiguous) or array.dtype.hasobject:
        raise MirlabError(f"{what} is not one stretch of plain data. Pass a contiguous copy.")
    return array.reshape(-1, order="A")


def regions(pointed: dict[int, object], address: int, order: Order) -> list[Region]:
    """Items wider than a byte are put in the target's order. A read-only buffer is followed by a zero, as a string is."""
    groups: list[dict[int, np.ndarray[Any, Any]]] = []
    arrays = {number: _array(f"argument {number}", given) for number, given in pointed.items()}
    for number, array in sorted(arrays.items(), key=lambda item: item[1].ctypes.data):
        if not groups or all(
            array.ctypes.data >= each.ctypes.data + each.nbytes for each in groups[-1].values()
        ):
            groups.append({})
        groups[-1][number] = array
    found = []
    for group in groups:
        low = min(each.ctypes.data for each in group.values())
        is_text = not any(each.flags.writeable for each in group.values())
        size = max(each.ctypes.data + each.nbytes for each in group.values()) - low + is_text
        data = bytearray((b"\0" if is_text else _SPARE) * paged(size or 1))
        start, buffers = (len(data) - size) & -_ALIGNMENT, []
        for number, array in group.items():
            at, own = start + array.ctypes.data - low, array.astype(array.dtype.newbyteorder(order)).tobytes()
            data[at : at + len(own)] = own
            buffers.append(Buffer(number, array, address + at, own))
        found.append(Region(address, bytes(data), buffers))
        address += len(data) + 16 * PAGE
    return found


def packed(what: str, parameter: Value, given: Any, size: int, order: Order) -> bytes:
    """`given` is an address if the parameter is a pointer."""
    bits, problem = size * 8 if parameter.is_pointer else parameter.bits, f"{what} is {parameter.type}"
    if bits:
        if not isinstance(given, numbers.Integral | np.bool_):
            raise MirlabError(f"{problem}, which takes an integer, not a {type(given).__name__}")
        if not -(1 << bits - 1) <= int(given) < 1 << bits:
            raise MirlabError(f"{problem}, which cannot hold {given}")
        return (int(given) % (1 << bits)).to_bytes(-(-bits // 8), order)
    if parameter.type in _FLOATS:
        if not isinstance(given, numbers.Real):
            raise MirlabError(f"{problem}, which takes a number, not a {type(given).__name__}")
        with np.errstate(over="ignore"):
            return np.array(float(given), np.dtype(_FLOATS[parameter.type]).newbyteorder(order)).tobytes()
    array = None if isinstance(given, numbers.Number | str | list | tuple | None) else _array(what, given)
    if array is None or array.nbytes != size:
        raise MirlabError(f"{problem}, which takes a buffer of its {size} bytes")
    return array.astype(array.dtype.newbyteorder(order)).tobytes()


def unpacked(result: Value, data: bytes, order: Order, source: Callable[[], SourceType]) -> object:
    """The source's type may cost a compile to learn, so it is asked for only where it matters."""
    if result.is_pointer:
        return int.from_bytes(data, order)
    if bits := result.bits:
        value = int.from_bytes(data[: -(-bits // 8)], order) % (1 << bits)
        if bits == 1:
            return bool(value)
        if value < 1 << min(bits - 1, _NARROWEST_UNEXTENDED - 1):
            return value
        bits = min(bits, source().bits or bits)
        value %= 1 << bits
        return value - (1 << bits) if value >> bits - 1 and not source().is_unsigned else value
    if result.type in _FLOATS:
        return float(np.frombuffer(data, np.dtype(_FLOATS[result.type]).newbyteorder(order))[0])
    return data
