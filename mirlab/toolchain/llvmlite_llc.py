"""llc's part, played by llvmlite's library. This is a script, which imports nothing of mirlab's and starts quickly.

    python llvmlite_llc.py LIBRARY TRIPLE CPU FEATURES LEVEL RELOCATION CODE_MODEL ABI [OPTIONS] < IR

It calls the library's C functions itself, so that one download serves every version of Python.
"""

import ctypes
import mmap
import os
import struct
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

BUFFERED = "-mirlab-buffered"
"""An option that holds back what LLVM prints. That is several times quicker, but a crash loses the last of it."""


def _offsets(library: bytes, names: list[bytes]) -> list[int]:
    """Where these functions are, by the symbol table of a 64-bit ELF file. Empty for any other file."""
    with (
        os.fdopen(os.open(library, os.O_RDONLY)) as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as elf,
    ):
        if elf[:6] != b"\x7fELF\x02\x01":
            return []
        first, count = struct.unpack_from("<40xQ12xH", elf)
        sections = [struct.unpack_from("<4xI16xQQI", elf, first + 64 * at) for at in range(count)]
        for kind, start, size, link in sections:
            if kind == 2:  # SHT_SYMTAB
                _, strings, length, _ = sections[link]
                wanted = [elf.find(name + b"\0", strings, strings + length) - strings for name in names]
                values = dict(struct.iter_unpack("<I4xQ8x", elf[start : start + size]))
                return [values[at] for at in wanted] if values.keys() >= set(wanted) else []
    return []


def _buffer_stderr(llvm: ctypes.CDLL, library: bytes) -> None:
    """Calls `errs().SetBuffered()`, which the library has but does not export. The stream is flushed at exit."""
    names = [b"LLVMPY_SetCommandLine", b"_ZN4llvm4errsEv", b"_ZN4llvm11raw_ostream11SetBufferedEv"]
    if offsets := _offsets(library, names):
        base = c_void_p.from_buffer(llvm.LLVMPY_SetCommandLine).value or 0
        errs, set_buffered = (base - offsets[0] + offset for offset in offsets[1:])
        ctypes.CFUNCTYPE(None, c_void_p)(set_buffered)(ctypes.CFUNCTYPE(c_void_p)(errs)())


def main(library: bytes, triple: bytes, cpu: bytes, features: bytes, level: bytes, *rest: bytes) -> None:
    relocation_model, code_model, abi, *options = rest
    llvm, error = ctypes.CDLL(os.fsdecode(library)), c_char_p()

    def call(name: str, *arguments: object, result: Any = c_void_p) -> Any:
        function = llvm[f"LLVMPY_{name}"]
        function.restype = result
        value = function(*arguments)
        if error.value:
            sys.exit(f"error: {error.value.decode(errors='replace')}")
        return c_void_p(value) if result is c_void_p else value

    for part in ("AllTargetInfos", "AllTargets", "AllTargetMCs", "AllAsmPrinters", "NativeAsmParser"):
        call(f"Initialize{part}")
    for option in options:
        if option == BUFFERED.encode():
            _buffer_stderr(llvm, library)
        else:
            call("SetCommandLine", b"llvmlite", option)
    module = call("ParseAssembly", call("ContextCreate"), sys.stdin.buffer.read(), byref(error))
    target = call("GetTargetFromTriple", triple, byref(error))
    settings = (triple, cpu, features, c_int(int(level)), relocation_model, code_model, 0, 0, abi)
    machine = call("CreateTargetMachine", target, *settings)
    call("SetTarget", module, triple)
    output = call("TargetMachineEmitToMemory", machine, module, 0, byref(error))
    size = call("GetBufferSize", output, result=c_size_t)
    sys.stdout.buffer.write(ctypes.string_at(call("GetBufferStart", output), size))


if __name__ == "__main__":
    main(*map(os.fsencode, sys.argv[1:]))
