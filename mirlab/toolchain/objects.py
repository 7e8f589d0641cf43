"""The symbols and sections of an ELF, Mach-O or COFF object file."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

_SHT_SYMTAB, _STT_FUNC, _EM_ARM = 2, 2, 40
_LC_SEGMENT, _LC_SYMTAB, _LC_SEGMENT_64, _N_SECT = 1, 2, 0x19, 0xE
_COFF_MACHINES = (0x14C, 0x8664, 0x1C4, 0xAA64, 0xA641)
"""x86, x86-64, Thumb, AArch64 and Arm64EC."""


class Symbol(NamedTuple):
    section: int
    offset: int
    size: int | None = None
    """Only ELF records it, and only a function's is read."""


class ObjectFile(NamedTuple):
    format: str
    symbols: dict[str, Symbol]
    """Those that it defines."""
    sections: list[bytes]

    def extents(self, names: Iterable[str]) -> dict[str, bytes]:
        """The bytes of these functions. Where no size is recorded, they reach to the next of them."""
        symbols = {name: self.symbols[name] for name in names if name in self.symbols}
        starts = sorted({each[:2] for each in symbols.values()} | {(len(self.sections), 0)})
        found = {}
        for name, (section, offset, size) in symbols.items():
            next_section, next_offset = starts[bisect_right(starts, (section, offset))]
            end = offset + size if size else next_offset if next_section == section else None
            found[name] = self.sections[section][offset:end]
        return found


def read(data: bytes) -> ObjectFile:
    """One of another format has no symbols."""
    if data.startswith(b"\x7fELF"):
        return _elf(data)
    if data[:4] in (b"\xce\xfa\xed\xfe", b"\xcf\xfa\xed\xfe"):
        return _mach_o(data)
    if int.from_bytes(data[:2], "little") in _COFF_MACHINES:
        return _coff(data)
    return ObjectFile("", {}, [])


def _string(data: bytes, at: int) -> str:
    return data[at : data.index(0, at)].decode(errors="replace")


def _elf(data: bytes) -> ObjectFile:
    is_64_bit, order = data[4] == 2, "<" if data[5] == 1 else ">"
    # Each layout skips the fields that are not needed.
    header = order + ("18xH20xQ10xHH" if is_64_bit else "18xH12xI10xHH")
    layout = order + ("4xI16xQQI" if is_64_bit else "4xI8xIII")
    machine, start, stride, count = struct.unpack_from(header, data)
    count = count or struct.unpack_from(layout, data, start)[2]  # Section 0 holds a count beyond 16 bits.
    headers = [struct.unpack_from(layout, data, start + index * stride) for index in range(count)]
    sections = [data[offset : offset + length] for _, offset, length, _ in headers]
    symbols = {}
    for (kind, _, _, link), table in zip(headers, sections, strict=True):
        if kind != _SHT_SYMTAB:
            continue
        for fields in struct.iter_unpack(order + ("IBxHQQ" if is_64_bit else "IIIBxH"), table):
            if is_64_bit:
                name, info, section, offset, size = fields
            else:
                name, offset, size, info, section = fields
            is_function = info & 0xF == _STT_FUNC
            if is_function and machine == _EM_ARM:
                offset &= ~1  # The low bit says that it is Thumb.
            if 0 < section < count:
                symbols[_string(sections[link], name)] = Symbol(
                    section, offset, size if is_function else None
                )
    return ObjectFile("ELF", symbols, sections)


def _mach_o(data: bytes) -> ObjectFile:
    is_64_bit = data[0] == 0xCF
    at, segment, section, entry = (
        (32, 72, struct.Struct("<32xQQI28x"), struct.Struct("<IBB2xQ"))
        if is_64_bit
        else (28, 56, struct.Struct("<32xIII24x"), struct.Struct("<IBB2xI"))
    )
    headers: list[tuple[int, int, int]] = []
    table = count = strings = 0
    for _ in range(struct.unpack_from("<16xI", data)[0]):
        command, length = struct.unpack_from("<II", data, at)
        if command in (_LC_SEGMENT, _LC_SEGMENT_64):
            headers += section.iter_unpack(data[at + segment : at + length])
        elif command == _LC_SYMTAB:
            table, count, strings = struct.unpack_from("<8xIII", data, at)
        at += length
    symbols = {
        _string(data, strings + name): Symbol(number - 1, address - headers[number - 1][0])
        for name, kind, number, address in entry.iter_unpack(data[table : table + count * entry.size])
        if kind & 0xEE == _N_SECT
    }
    return ObjectFile("Mach-O", symbols, [data[offset : offset + size] for _, size, offset in headers])


def _coff(data: bytes) -> ObjectFile:
    section_count, table, count = struct.unpack_from("<2xH4xII", data)
    headers = struct.iter_unpack("<16xII16x", data[20 : 20 + 40 * section_count])
    strings, symbols = table + 18 * count, {}
    entries = struct.iter_unpack("<8sIH3xB", data[table:strings])
    for short, offset, number, auxiliaries in entries:
        if 0 < number <= section_count:
            is_long = short.startswith(bytes(4))
            at = strings + int.from_bytes(short[4:], "little")
            symbols[_string(data, at) if is_long else _string(short + b"\0", 0)] = Symbol(number - 1, offset)
        for _ in range(auxiliaries):
            next(entries)
    return ObjectFile("COFF", symbols, [data[offset : offset + size] for size, offset in headers])
