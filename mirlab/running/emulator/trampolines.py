"""Traps in s390x code, by which Python sees an instruction's operands before it runs.

Hooks would slow all the code, since Unicorn looks through every hook at every instruction.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

Get = Callable[[str], int]
Read = Callable[[int, int], bytes]
Correction = Callable[[Get, Read], dict[str, int] | None]
"""From registers and memory, the registers to set in place of running an instruction.

None lets it run. An empty answer refuses it.
"""
_JG, _SVC = b"\xc0\xf4", b"\x0a\0"


class Trampoline(NamedTuple):
    correction: Correction
    copy: int
    """Where the instruction now runs, followed by a jump back."""
    after: int


class Trampolines:
    START = 0x80_0000

    def __init__(self) -> None:
        self.code = bytearray()
        self.at: dict[int, Trampoline] = {}
        self.origins: dict[int, int] = {}
        """For each copy, the address of its trap."""

    def add(self, address: int, code: bytes, correction: Correction) -> bytes:
        """For the instruction that `code` starts with. Gives the trap, which unlike an illegal one is counted."""
        copy, size = self.START + len(self.code), (2, 4, 4, 6)[code[0] >> 6]
        self.at[address], self.origins[copy] = Trampoline(correction, copy, address + size), address
        self.code += code[:size] + _JG + ((address - copy) // 2).to_bytes(4, signed=True)
        return _SVC
