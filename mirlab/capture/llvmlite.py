"""Running llvmlite's LLVM, which has assertions, as a compile's flags say."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import Llc
from mirlab.compile.isolation import ir_of
from mirlab.errors import ToolError
from mirlab.mir import triples
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain import llvmlite_llc

_OF_THE_MACHINE = ("mtriple", "march", "mcpu", "mattr", "O", "relocation-model", "code-model", "target-abi")
_LEAVE_THE_CODE = ("function-sections", "data-sections", "debugger-tune", "unique-section-names")
_SPELLINGS = {"-split-machine-functions": "-enable-split-machine-functions"}
_HARD_FLOAT = "-float-abi=hard"
"""It is the default, except on ARM, where the triple can say it."""
_CODE_MODELS = ("tiny", "small", "kernel", "medium", "large")
_MODULE_ASM = re.compile(rb"\nmodule asm .*")

_USE_ORDER = re.compile(rb"\n *uselistorder.*")


@dataclass(frozen=True, slots=True)
class Llvmlite:
    library: Path
    compile: Compile

    @property
    def _given(self) -> list[str]:
        """It runs to the end, since only the assembly printer sets up what some targets need from the start."""
        given = flags.without(self.compile.all_flags, (*flags.STOPS, *_LEAVE_THE_CODE))
        return [_SPELLINGS.get(flag, flag) for flag in given if not flags.only_reports(flag)]

    @property
    def lacks(self) -> list[str]:
        """The compile's flags that belong to llc, and not to LLVM's library."""
        options = flags.without(self._given, _OF_THE_MACHINE)
        return [
            flag
            for flag in options
            if flag != _HARD_FLOAT and flags.name_of(flag) not in _options(self.library)
        ]

    def run(self, printing: Sequence[str], data: bytes) -> process.Result:
        """The output is buffered for speed. A compile that dies is repeated without that, to get its last words."""
        environment, ir, lacking = self.compile.engine.environment, self._prepared(data), self.lacks
        options = [
            flag
            for flag in flags.without(self._given, _OF_THE_MACHINE)
            if flag not in (*lacking, _HARD_FLOAT)
        ]
        command = [*_command(self.library), *self._machine(decode(ir)), *options, *printing]

        def attempt(*more: str) -> process.Result:
            return process.run([*command, *more], ir, timeout=environment.timeout, cwd=environment.cwd)

        result = attempt(llvmlite_llc.BUFFERED)
        return result if result.ok or result.stopped else attempt()

    def _prepared(self, data: bytes) -> bytes:
        """llc gives IR its layout, and turns some flags into function attributes. It is asked for the result."""
        engine, given = self.compile.engine.unbounded(), self._given
        is_raw = data is self.compile.program.data
        if isinstance(engine, Llc) and (is_raw or self.lacks or flags.only(given, ("mcpu", "mattr"))):
            reading = [flag for flag in ["-preserve-ll-uselistorder"] if flag[1:] in engine.tool.options]
            plain = replace(engine, settings=tuple(flags.without(given, flags.BOUNDS)))
            printed = plain.run([*reading, "-stop-before=pre-isel-intrinsic-lowering"], data).stdout
            if ir := ir_of(printed).encode(errors="surrogateescape"):
                data = ir if reading else _with_use_orders(ir, data)
        # llvmlite can parse only this machine's assembly, and no pass reads the module's.
        return _MODULE_ASM.sub(b"", b"\n" + data)

    def _machine(self, ir: str) -> list[str]:
        given = self._given
        triple = triples.declared_in(ir) or self.compile.program.target
        if _HARD_FLOAT in given:
            triple = re.sub("eabi$", "eabihf", triple)
        relocation = flags.last(given, "relocation-model").replace("-", "")
        return [
            triple,
            flags.last(given, "mcpu"),
            ",".join(flags.values(given, "mattr")),
            ["-O2", *flags.only(given, ["O"])][-1][2:],
            relocation,
            flags.last(given, "code-model") or self._code_model(triple, relocation, ir),
            flags.last(given, "target-abi"),
        ]

    def _code_model(self, triple: str, relocation: str, ir: str) -> str:
        """llvmlite has no way to ask for the target's default."""
        if stated := re.search(r'!"Code Model", i32 ([0-4])\}', ir):
            return _CODE_MODELS[int(stated[1])]
        is_medium = (
            (triple.startswith(("powerpc64", "ppc64")) and "aix" not in triple)
            or (triple.startswith(("sparcv9", "sparc64")) and relocation != "pic")
            or (triple.startswith("loongarch64") and self.compile.tool.major > 20)
        )
        return "medium" if is_medium else "small"


def _with_use_orders(printed: bytes, original: bytes) -> bytes:
    """Before LLVM 22, llc cannot print the order of a value's uses, on which the code depends."""
    functions, orders = printed.split(b"\n}\n"), list(map(_USE_ORDER.findall, original.split(b"\n}\n")))
    if len(functions) != len(orders):
        return printed
    return b"\n}\n".join(text + b"".join(own) for text, own in zip(functions, orders, strict=True))


def _command(library: Path) -> list[str]:
    return [sys.executable, "-I", "-S", llvmlite_llc.__file__, str(library)]


@cache
def _options(library: Path) -> frozenset[str]:
    result = process.run([*_command(library), *[""] * 7, "--help-list-hidden"])
    if not result.ok:
        raise ToolError(f"llvmlite does not run here: {result.complaint}")
    return frozenset(re.findall(r"^  --?([\w-]+)", decode(result.stdout), re.M))
