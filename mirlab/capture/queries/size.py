"""The function's size in bytes, as the symbol table of the module's object file has it."""

from __future__ import annotations

import struct
from dataclasses import replace

from mirlab.capture import assembly, module_output
from mirlab.capture.captured import Captured
from mirlab.capture.runner import Runner
from mirlab.compile import flags
from mirlab.errors import MirlabError, TransientError
from mirlab.runtime.memo import memoized

_SHT_SYMTAB = 2
_STT_FUNC = 2


def answer(captured: Captured) -> int | None:
    """None without an object file, or for one that is not ELF: Mach-O and COFF record no sizes."""
    return sizes(captured.runner).get(assembly.symbol(captured.function))


@memoized
def sizes(runner: Runner) -> dict[str, int]:
    """By symbol. The whole module is compiled, since a jump to a neighbour may be shorter than one to a stub."""
    return _sizes(runner)


def _sizes(runner: Runner) -> dict[str, int]:
    compile_, program, failing = runner.compile, runner.compile.program, set(runner.module.failing)
    if failing:
        data = program.ir.without(failing).encode(errors="surrogateescape")
        compile_ = replace(compile_, program=replace(program, data=data))
    try:
        found = elf_function_sizes(module_output.by_backend(compile_, as_object=True))
    except TransientError:
        raise
    except MirlabError:  # The compile stops early or fails, or the target writes only assembly.
        if not flags.early_ends(compile_.all_flags):
            runner.module.completed()  # It finds the other functions that fail.
        return _sizes(runner) if runner.module.failing != failing else {}
    return {name: size for name, size in found.items() if name not in failing}


def elf_function_sizes(data: bytes) -> dict[str, int]:
    if not data.startswith(b"\x7fELF"):
        return {}
    is_64_bit, order = data[4] == 2, "<" if data[5] == 1 else ">"
    # Each layout skips the fields that are not needed.
    header = order + ("40xQ10xHH" if is_64_bit else "32xI10xHH")
    section = order + ("4xI16xQQI" if is_64_bit else "4xI8xIII")
    start, stride, count = struct.unpack_from(header, data)
    count = count or struct.unpack_from(section, data, start)[2]  # Section 0 holds a count beyond 16 bits.
    sections = [struct.unpack_from(section, data, start + index * stride) for index in range(count)]
    found = {}
    for kind, offset, length, link in sections:
        if kind != _SHT_SYMTAB:
            continue
        table, names = data[offset : offset + length], sections[link][1]
        if is_64_bit:
            symbols = list(struct.iter_unpack(order + "IB11xQ", table))
        else:
            symbols = [
                (name, info, size) for name, size, info in struct.iter_unpack(order + "I4xIB3x", table)
            ]
        for name, info, size in symbols:
            if info & 0xF == _STT_FUNC and size:
                found[data[names + name : data.index(0, names + name)].decode(errors="replace")] = size
    return found
