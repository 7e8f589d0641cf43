"""Running llvmlite's LLVM, which has assertions, as a compile's flags say."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain import llvmlite_llc

_OF_THE_MACHINE = ("mtriple", "march", "mcpu", "mattr", "O", "relocation-model", "code-model", "target-abi")


def run(library: Path, compile_: Compile, extra: Sequence[str], ir: bytes) -> process.Result:
    """The output is held back for speed. A compile that dies is repeated without that, to get its last words."""
    given = compile_.engine.all_flags(extra)
    environment = compile_.engine.environment
    command = [sys.executable, "-I", "-S", llvmlite_llc.__file__, str(library), *_machine(compile_, given)]
    known = _known(library)
    options = [flag for flag in flags.without(given, _OF_THE_MACHINE) if flags.name_of(flag) in known]

    def attempt(*more: str) -> process.Result:
        return process.run([*command, *more, *options], ir, timeout=environment.timeout, cwd=environment.cwd)

    result = attempt(llvmlite_llc.BUFFERED)
    return attempt() if result.status < 0 and not result.stopped else result


@cache
def _known(library: Path) -> frozenset[str]:
    """LLVM's own options. Those that llc adds to them are not among these."""
    command = [sys.executable, "-I", "-S", llvmlite_llc.__file__, library, *[""] * 7, "--help-list-hidden"]
    return frozenset(re.findall(r"^  --?([\w-]+)", decode(process.run(command).stdout), re.M))


def _machine(compile_: Compile, given: Sequence[str]) -> list[str]:
    triple = flags.last(given, "mtriple") or compile_.program.target
    return [
        triple,
        flags.last(given, "mcpu"),
        ",".join(flags.values(given, "mattr")),
        ["-O2", *flags.only(given, ["O"])][-1][2:],
        flags.last(given, "relocation-model").replace("-", ""),
        flags.last(given, "code-model") or "small",
        flags.last(given, "target-abi"),
    ]
