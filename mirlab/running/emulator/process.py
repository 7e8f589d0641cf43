"""One run in Unicorn, and why it stopped if the function did not return."""

from __future__ import annotations

import re
import threading
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib import import_module

import unicorn

from mirlab.errors import CallError, Cause
from mirlab.mir.symbols import demangled
from mirlab.running.emulator.arguments import Region
from mirlab.running.emulator.image import FOREIGN_BYTES, Image
from mirlab.running.emulator.listing import LABEL
from mirlab.running.emulator.machines import Machine
from mirlab.running.emulator.memory import RUBBISH, BadAccess, Memory
from mirlab.running.emulator.signature import DONE
from mirlab.running.emulator.trampolines import Trampoline
from mirlab.runtime import cancel, parallel

Stretch = tuple[int, int]
"""The address and size of code that Unicorn runs in one go."""
_DETOUR_COST = 100
"""A correction runs in Python. Each counts as this many instructions, so that an endless loop ends in seconds."""
_FREE_COST = 1_000_000
_WRITES = (unicorn.UC_MEM_WRITE, unicorn.UC_MEM_WRITE_UNMAPPED, unicorn.UC_MEM_WRITE_PROT)
_FETCHES = (unicorn.UC_MEM_FETCH_UNMAPPED, unicorn.UC_MEM_FETCH_PROT)
_ADVICE = "Trace.save_object writes the object file, and bisect takes a test= that can run it with qemu"
_WRONG = "is an instruction that the emulator would compute wrongly"
_LACKING = "is an instruction that the emulator lacks, or is not known to run correctly"
_TRANSLATED_BYTES = 128 << 20
"""Unicorn would reserve a gigabyte for the code that it translates."""
_DIVIDES = re.compile(r"i?div[bwlq]?\s|d(sgf?|lg?)r?\s")


class Unplaced(CallError):
    """The program counter has left the module, so only a run that counts knows from where."""


class Process:
    """It holds much address space until it is closed."""

    def __init__(self, machine: Machine, image: Image, regions: Sequence[Region], *, counting: bool) -> None:
        self._machine, self._image = machine, image
        self._names = import_module(f"unicorn.{machine.arch.lower()}_const")
        arch, mode = getattr(unicorn, f"UC_ARCH_{machine.arch}"), getattr(unicorn, f"UC_MODE_{machine.mode}")
        self._cpu = cpu = unicorn.Uc(arch, mode)
        cpu.ctl_set_tcg_buffer_size(_TRANSLATED_BYTES)
        cpu.ctl_set_cpu_model(getattr(self._names, f"UC_CPU_{machine.cpu}"))
        cpu.ctl_set_tlb_mode(unicorn.UC_TLB_VIRTUAL)  # s390x would otherwise not say which access failed.
        self.memory = Memory(cpu, machine, image, regions)
        self.edges: Counter[tuple[Stretch, Stretch]] = Counter()
        self._is_own = cache(image.line_at)
        self._last: Stretch = (0, 0)
        self._limit = self._cost = 0
        self._error: CallError | None = None
        self._is_done = False

        self._running = threading.Lock()
        self._data = self._data_in_code()
        cpu.ctl_exits_enabled(True)
        cpu.ctl_set_exits([0, *self._data, *image.zero_divisor])
        cpu.hook_add(unicorn.UC_HOOK_MEM_INVALID, self._on_access)
        cpu.hook_add(unicorn.UC_HOOK_INTR, self._on_interrupt)
        for start in self.memory.foreign.values():
            touched = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
            cpu.hook_add(touched, self._on_access, None, start, start + FOREIGN_BYTES - 1)
        if counting:
            cpu.hook_add(unicorn.UC_HOOK_BLOCK, self._on_stretch)

    def _data_in_code(self) -> set[int]:
        """Where a run must stop. These bytes cannot be replaced as instructions are, since the code may read them."""
        symbols, data = self._image.symbols, self._image.listing.data
        places = (symbols[label][0] for label in (f"{LABEL}{n}" for n in data) if label in symbols)
        return {at for at in places if data.intersection(self._image.within(at, 1)[-1:])}

    def close(self) -> None:
        """Unicorn frees an engine in a finalizer, where an interrupt would be lost."""
        parallel.stoppable(self._release, lambda: None)

    def _release(self) -> None:
        while not self._running.acquire(timeout=0.01):  # A second interrupt cut short the wait for the run.
            self._cpu.emu_stop()
        # Unicorn has no public way to do this, and its hooks keep it alive until the cycle collector runs.
        getattr(self._cpu, "_Uc__finalizer")()  # noqa: B009
        del self._cpu, self.memory

    def _register(self, name: str) -> int:
        return int(getattr(self._names, f"UC_{self._machine.arch}_REG_{name}"))

    def _get(self, name: str) -> int:
        return int(self._cpu.reg_read(self._register(name)))

    def _set(self, name: str, value: int) -> None:
        self._cpu.reg_write(self._register(name), value % (1 << 8 * self._machine.word))

    def _place(self) -> int:
        """The program counter, as an address in the code as it was linked."""
        address = self._get(self._machine.pc)
        return self._image.trampolines.origins.get(address, address)

    def forbid(self, address: int) -> None:
        """Stop at a store to this address."""

        def on_store(_: object, kind: int, at: int, size: int, *__: object) -> None:
            if at <= address < at + size:
                self._on_access(None, kind, address)

        self.memory.forbidden = address
        self._cpu.hook_add(unicorn.UC_HOOK_MEM_WRITE, on_store, None, address - 16, address)

    def run(self, entry: int, limit: int) -> None:
        machine = self._machine
        registers = dict.fromkeys(machine.scratch, RUBBISH)
        registers[machine.sp] = machine.stack - machine.above_stack
        registers |= {**machine.switches, **machine.thread_pointer(self.memory.thread_pointer)}
        for name, value in registers.items():
            self._set(name, value)
        self._limit, self._cost, self._error, self._is_done = limit, 0, None, False
        cancel.check()
        parallel.stoppable(lambda: self._emulate(entry), self._cpu.emu_stop)
        if self._is_done:
            return
        if self._get(machine.pc) in self._data:
            self._stop(f"is data, which the emulator does not run as code. {_ADVICE}", "unsupported")
        if self._get(machine.pc) in self._image.zero_divisor:
            self._stop("divides by zero", "fault", Cause.DIVISION)
        if not self._get(machine.pc):
            self._jumped_to(0)
        self._give_up()
        assert self._error
        raise self._error

    def _emulate(self, entry: int) -> None:
        with self._running:
            try:
                self._cpu.emu_start(entry, 0, count=self._limit)
            except unicorn.UcError:
                self._on_exception(0)

    def _give_up(self) -> None:
        why = f"is where the limit of {self._limit:,} instructions ran out. Is the loop endless? limit= allows more"
        self._stop(why, "endless", has_left=not self._image.line_at(self._place()))

    def _stop(
        self, what: str, kind: str, cause: Cause | None = None, *, has_left: bool = False, lag: int = 0
    ) -> None:
        """Only the first reason counts."""
        in_helper = self._image.is_helper(self._place() - lag)
        has_left |= in_helper
        line = self._image.line_at(sum(self._last) - 1 if has_left else self._place() - lag)
        if in_helper:
            what = f"calls {self._image.helper_called(line)}, which {what}"
        error = Unplaced if has_left and not self.edges else CallError
        self._error = self._error or error(
            f"{f'{line},' if line else 'The code'} {what}.", kind, *(line or ()), cause=cause
        )
        self._cpu.emu_stop()

    def _on_stretch(self, _: object, address: int, size: int, __: object) -> None:
        if self._is_own(address):
            self.edges[self._last, (address, size)] += 1
            self._last = address, size

    def _affords(self, cost: int) -> bool:
        self._cost += cost
        return self._cost <= _FREE_COST + self._limit

    def _on_interrupt(self, *_: object) -> None:
        if trampoline := self._image.trampolines.at.get(self._get(self._machine.pc)):
            self._take(trampoline)
        else:
            self._on_exception(self._machine.exception_lag)

    def _take(self, trampoline: Trampoline) -> None:
        if not self._affords(_DETOUR_COST):
            return self._give_up()
        try:
            registers = trampoline.correction(self._get, self.memory.read)
        except BadAccess:
            registers = None  # The instruction itself now faults.
        if registers == {}:
            return self._stop(f"{_WRONG} for these operands. {_ADVICE}", "unsupported")
        for name, value in (registers or {}).items():
            self._set(name, value)
        self._set(self._machine.pc, trampoline.after if registers else trampoline.copy)

    def _on_access(self, _: object, kind: int, address: int, *__: object) -> bool:
        name, jumps = self.memory.external_at(address), kind in _FETCHES
        self._is_done |= name == DONE and not self._error
        if name == "__stack_chk_fail":
            self._stop("is reached because the stack guard was overwritten", "trap", has_left=True)
        elif name:
            self._stop(
                f"needs {demangled(name)}, which this module does not define", "external", has_left=jumps
            )
        elif jumps:
            self._jumped_to(address)
        else:
            what, cause = self.memory.described(kind in _WRITES, address)
            self._stop(what, "fault", cause)
        return False

    def _jumped_to(self, address: int) -> None:
        if address:
            self._stop(f"jumps to {address:#x}, which is not code", "fault", has_left=True)
        else:
            self._stop("jumps to a null pointer", "fault", Cause.NULL_POINTER, has_left=True)

    def _on_exception(self, lag: int) -> None:
        line = self._image.line_at(self._place() - lag)
        text = line.text if line else ""
        if re.match(self._machine.traps, text):
            self._stop("traps", "trap", lag=lag)
        elif re.match(self._machine.wrong, text):
            self._stop(f"{_WRONG}. {_ADVICE}", "unsupported", lag=lag)
        elif _DIVIDES.match(text) and self._machine.runs(text):
            self._stop("divides by zero, or its quotient does not fit", "fault", Cause.DIVISION, lag=lag)
        else:
            self._stop(f"{_LACKING}. {_ADVICE}", "unsupported", lag=lag)
