"""A linked function that can be called, and the counts of a call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from copy import copy
from functools import cache
from numbers import Integral

from mirlab.errors import CallError, Cause, MirlabError
from mirlab.history.calls import Call, Counts
from mirlab.mir import MachineFunction, counted
from mirlab.mir.symbols import demangled
from mirlab.running.emulator import arguments
from mirlab.running.emulator.arguments import Region
from mirlab.running.emulator.image import Image
from mirlab.running.emulator.machines import Machine
from mirlab.running.emulator.outcomes import Outcome, Stored, disturbed
from mirlab.running.emulator.process import Process, Unplaced
from mirlab.running.emulator.signature import (
    ARGUMENT,
    CONSTRUCT,
    CONSTRUCTOR,
    ENTRY,
    RESULT,
    Signature,
    SourceType,
)
from mirlab.toolchain.compiler_rt import THREAD_VARIABLES

_BUFFERS = 0x1000_0000
"""How far above the stack they start."""


class Callee:
    def __init__(
        self,
        name: str,
        signature: Signature,
        machine: Machine,
        image: Image,
        source: Callable[[], SourceType],
    ) -> None:
        self._name, self._signature, self._machine, self._image = name, signature, machine, image
        self._source = source
        self._order = machine.order

    def call(self, given: Sequence[object], limit: int, code: MachineFunction | None = None) -> Call:
        """Hooks in Python on all the code would slow a run a hundredfold. What needs them runs it again."""
        regions, slots = self._passed(given)
        data, finals = self._finished(regions, slots, limit)
        result = None if data is None else self._unpacked(data)
        for region, now in zip(regions, finals, strict=True):
            region.copy_back(now, self._order)
        counts = cache(lambda: self._counts(self._run(regions, slots, limit, counting=True)))
        return Call(self._name, result, counts, code)

    def outcome(self, given: Sequence[object], limit: int, *, is_disturbed: bool = False) -> Outcome:
        """The result, and what each writable argument would hold. The arguments are left as they are."""
        regions, slots = self._passed(given)
        callee = copy(self)
        if is_disturbed:
            callee._machine, rubbish = disturbed(self._machine)  # noqa: SLF001
            slots |= rubbish
        data, finals = callee._finished(regions, slots, limit)  # noqa: SLF001
        result, stored = None if data is None else self._unpacked(data), {}
        if data is not None:
            stored[0] = Stored(data, {float: len(data), bytes: None}.get(type(result), 0))
        for region, now in zip(regions, finals, strict=True):
            for each, written in region.written(now):
                kind = each.array.dtype
                is_untyped = kind.itemsize == 1 or kind.kind not in "iuf" or kind.itemsize > 8
                size = kind.itemsize if kind.kind == "f" else 0
                stored[each.number] = Stored(written, None if is_untyped else size)
        return Outcome(result, stored, self._image, self._machine)

    def as_result(self, value: object) -> object:
        """As the function would give it: rounded to its type, or with its sign."""
        if RESULT not in self._image.symbols:
            raise MirlabError(f"{demangled(self._name)} returns nothing, so no result can be expected of it")
        kind, size = self._signature.result, self._image.symbols[RESULT][1]
        return self._unpacked(arguments.packed("the result", kind, value, size, self._order))

    def _unpacked(self, data: bytes) -> object:
        return arguments.unpacked(self._signature.result, data, self._order, self._source)

    def _finished(
        self, regions: list[Region], slots: dict[int, bytes], limit: int
    ) -> tuple[bytes | None, list[bytes]]:
        with closing(self._run(regions, slots, limit)) as process:
            memory = process.memory
            finals = [memory.read(region.address, len(region.data)) for region in regions]
            for region, now in zip(regions, finals, strict=True):
                if (address := region.overrun(now)) is not None:
                    self._run(regions, slots, limit, overrun=address).close()
                    what, cause = memory.described(True, address)
                    raise CallError(f"{demangled(self._name)} {what}.", "fault", cause=cause)
            slot = self._image.symbols.get(RESULT)
            return memory.read(*slot) if slot else None, finals

    def _passed(self, given: Sequence[object]) -> tuple[list[Region], dict[int, bytes]]:
        parameters = self._signature.parameters
        if self._signature.is_variadic and len(given) > len(parameters):
            raise CallError(
                f"variadic arguments cannot be passed, since their types are unknown. {demangled(self._name)} takes "
                f"{counted(len(parameters), 'argument')} before them. Add a function that calls it, and call that."
            )
        if len(given) != len(parameters):
            raise MirlabError(
                f"{demangled(self._name)} takes {counted(len(parameters), 'argument')} {self._signature} "
                f"as the compiler passes them, not {len(given)}"
            )
        numbered = list(enumerate(zip(parameters, given, strict=True), 1))
        pointed = {n: v for n, (p, v) in numbered if p.is_pointer and not isinstance(v, Integral | None)}
        regions = arguments.regions(pointed, self._machine.stack + _BUFFERS, self._order)
        addresses = {each.number: each.address for region in regions for each in region.buffers}
        slots = {}
        for number, (parameter, value) in numbered:
            address, size = self._image.symbols[f"{ARGUMENT}{number - 1}"]
            value = addresses.get(number, 0 if value is None and parameter.is_pointer else value)
            slots[address] = arguments.packed(f"argument {number}", parameter, value, size, self._order)
        return regions, slots

    def _run(
        self,
        regions: list[Region],
        slots: dict[int, bytes],
        limit: int,
        counting: bool = False,
        overrun: int = 0,
    ) -> Process:
        with suppress(Unplaced):
            return self._run_once(regions, slots, limit, counting, overrun)
        return self._run_once(regions, slots, limit, True, overrun)

    def _run_once(
        self, regions: list[Region], slots: dict[int, bytes], limit: int, counting: bool, overrun: int
    ) -> Process:
        """The caller closes the process, unless the run fails."""
        process = Process(self._machine, self._image, regions, counting=counting)
        with ExitStack() as on_failure:
            on_failure.callback(process.close)
            self._start(process, slots, limit, counting, overrun)
            on_failure.pop_all()
        return process

    def _start(
        self, process: Process, slots: dict[int, bytes], limit: int, counting: bool, overrun: int
    ) -> None:
        image = self._image
        if THREAD_VARIABLES in image.symbols:
            address, size = image.symbols[THREAD_VARIABLES]
            start = process.memory.thread_variables + self._machine.thread_bias
            process.memory.write(address, start.to_bytes(size, self._order))
        for constructor in image.constructors:
            process.memory.write(image.symbols[CONSTRUCTOR][0], constructor)
            try:
                process.run(image.symbols[CONSTRUCT][0], limit)
            except CallError as error:
                error.args = (
                    f"a global constructor did not finish, so variables may lack their values. {error.args[0]}",
                )
                error.cause = error.cause or Cause.CONSTRUCTOR
                raise
        process.edges.clear()
        for address, data in slots.items():
            process.memory.write(address, data)
        if overrun:
            process.forbid(overrun)
        process.run(image.symbols[ENTRY][0], limit)

    def _counts(self, process: Process) -> Counts:
        process.close()
        listing, runs, arrivals = self._image.listing, Counter[int](), Counter[tuple[int | None, int]]()
        for (last, stretch), count in process.edges.items():
            before, within = self._image.within(*last)[-1:], self._image.within(*stretch)
            for source, number in zip([*(before or [-1]), *within], within, strict=False):
                # Unicorn enters a repeated string instruction again for each byte.
                if source != number or not listing.lines[number].text.startswith("rep"):
                    runs[number] += count
                    line = listing.lines.get(source)
                    arrivals[line.block if line and line.function == self._name else None, number] += count
        return Counts(runs.total(), listing.starts if listing.has_blocks else None, runs, arrivals)
