"""A run's address space: the image, a stack, one thread's variables and the arguments' buffers."""

from __future__ import annotations

from collections.abc import Sequence

import unicorn

from mirlab.errors import Cause
from mirlab.mir import counted
from mirlab.running.emulator.arguments import PAGE, Region, paged
from mirlab.running.emulator.image import FOREIGN_BYTES, Image
from mirlab.running.emulator.machines import Machine

RUBBISH = 0xDEAD_BEEF_DEAD_BEEF
_STACK = 8 << 20
_ELF_EXECUTE, _ELF_WRITE = 1, 2


class BadAccess(Exception):
    """Memory that is not there, or is read-only."""


class Memory:
    def __init__(self, cpu: unicorn.Uc, machine: Machine, image: Image, regions: Sequence[Region]) -> None:
        self._cpu, self._machine, self._image, self._regions = cpu, machine, image, regions
        self.forbidden: int | None = None
        """An address beside a buffer, which an earlier run was found to have written."""
        for each in (each for each in image.segments if each.size):
            self._map(
                *each[:3], writable=bool(each.flags & _ELF_WRITE), executable=bool(each.flags & _ELF_EXECUTE)
            )
        for region in regions:
            self._map(region.address, len(region.data), region.data, writable=region.is_writable)
        self._map(machine.stack - _STACK, _STACK, b"", writable=True)
        cpu.mem_write(machine.stack - 16 * PAGE, RUBBISH.to_bytes(8, machine.order) * 2 * PAGE)

        _, size, data, _, align = next(iter(image.threads), (0, 0, b"", 0, 1))
        start, room, header = machine.stack + 16 * PAGE, paged(size + align), machine.thread_header
        self._map(start, 2 * room + PAGE, b"", writable=True)
        self.thread_pointer = start + room
        self.thread_variables = self.thread_pointer + (
            -size & -align if header is None else -(-header & -align)
        )
        cpu.mem_write(self.thread_variables, data)
        if header is None:
            cpu.mem_write(self.thread_pointer, self.thread_pointer.to_bytes(8, machine.order))
        self.foreign = {name: self.thread_variables + image.symbols[name][0] for name in image.foreign}

    def _map(self, address: int, size: int, data: bytes, *, writable: bool, executable: bool = False) -> None:
        rights = unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE * writable | unicorn.UC_PROT_EXEC * executable
        self._cpu.mem_map(address & -PAGE, paged(address % PAGE + size), rights)
        self._cpu.mem_write(address, data)

    def _allow(self, address: int, size: int, writes: bool) -> None:
        end, right = address + size, unicorn.UC_PROT_WRITE if writes else unicorn.UC_PROT_READ
        if writes and self.forbidden is not None and address <= self.forbidden < end:
            raise BadAccess
        for first, last, rights in sorted(self._cpu.mem_regions()):
            address = last + 1 if first <= address <= last and rights & right else address
        if address < end:
            raise BadAccess

    def read(self, address: int, size: int) -> bytes:
        self._allow(address, size, writes=False)
        return bytes(self._cpu.mem_read(address, size)) if size else b""

    def write(self, address: int, data: bytes) -> None:
        self._allow(address, len(data), writes=True)
        self._cpu.mem_write(address, data)

    def external_at(self, address: int) -> str | None:
        foreign = (name for name, start in self.foreign.items() if 0 <= address - start < FOREIGN_BYTES)
        return self._image.external_at(address) or next(foreign, None)

    def described(self, writes: bool, address: int) -> tuple[str, Cause | None]:
        """An access that is not allowed."""
        verb = "writes" if writes else "reads"
        for region in self._regions:
            if region.address - 8 * PAGE <= address < region.address + len(region.data) + 8 * PAGE:
                each = max(region.buffers, key=lambda b: (b.address <= address, b.end))
                if each.address <= address < each.end:
                    return (
                        f"writes to argument {each.number}, which is read-only. Pass a bytearray",
                        Cause.ARGUMENT,
                    )
                size = counted(len(each.data), "byte")
                place = f"offset {address - each.address} of argument {each.number}"
                return f"{verb} at {place}, which has {size}", Cause.ARGUMENT
        if 0 < self._machine.stack - _STACK - address < _STACK:
            return f"overflows the stack of {_STACK >> 20} MB", Cause.STACK_OVERFLOW
        if address < PAGE:
            return f"{verb} at {address:#x}, which is a null pointer", Cause.NULL_POINTER
        is_mapped = any(first <= address <= last for first, last, _ in self._cpu.mem_regions())
        return f"{verb} at {address:#x}, which is {'read-only' if is_mapped else 'not mapped'}", None
