"""The builds that say what is right: the source without optimization, and others that are just as right."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from mirlab.compile.description import Compile
from mirlab.compile.engines import Clang, Rustc
from mirlab.compile.isolation import IrModule
from mirlab.errors import ToolError
from mirlab.hunt import variants
from mirlab.runtime import process

_PADDING = r"""
module asm ".pushsection .rodata,\22a\22"
module asm ".zero 70001"
module asm ".popsection"
"""
"""It moves everything in a module, since the linker puts read-only data first."""
_MAIN = re.compile(r"^define [^@\n]*@main\(.*\{\n(?:[\w.]+:.*\n)?", re.M)
_UNDEFINED_INTEGER = re.compile(
    r"(?m)^(?!.*(?:shufflevector|dbg[_.])|!)(.*\bi\d+ (?:\[ )?)(?:undef|poison)\b"
)
_LOOSE_FLOATS = re.compile(r" (fast|reassoc|contract|arcp|afn|nsz) |@llvm\.(fmuladd|minnum|maxnum|powi)\.")


def optimizer_of(compile_: Compile) -> Clang | Rustc | None:
    """The compiler that made this compile's IR, if it ran LLVM's optimizer to do so."""
    engine = compile_.reference.engine if compile_.reference else None
    if not isinstance(engine, Clang | Rustc) or "-disable-llvm-passes" in engine.words(()):
        return None
    return None if "-O0" in engine.settings else engine


def run_optimizer(optimizer: Clang | Rustc, limit: int) -> process.Result:
    """Writes IR, and lists the optional passes on stderr. A limit of -1 runs them all."""
    flag = f"-opt-bisect-limit={limit}"
    if isinstance(optimizer, Rustc):
        result = optimizer.emit("llvm-ir", [flag])
    else:
        words = [word for word in optimizer.cc1 if word != "-discard-value-names"]
        words += ["-mllvm", flag, "-emit-llvm", "-o", "-", *optimizer.source]
        result = optimizer.environment.run(optimizer.tool, words, optimizer.stdin)
    if not result.ok:
        raise ToolError(f"{optimizer.tool} fails under {flag}: {result.stopped or result.complaint[-500:]}")
    return result


def partly_optimized(backend: Compile, optimizer: Clang | Rustc, limit: int) -> Compile:
    """The source after so many of the optimizer's passes, with the backend at -O0.

    With none it stands for the source at -O0, which itself would have other macros, and in Rust other symbols.
    """
    text = run_optimizer(optimizer, limit).stdout.decode(errors="surrogateescape")
    return _with_ir(variants.unoptimized(backend), text)


def _with_ir(compile_: Compile, text: str) -> Compile:
    data = text.encode(errors="surrogateescape")
    return replace(compile_, program=replace(compile_.program, data=data, ir=IrModule(text)))


def alternatives(reference: Compile, optimizer: Clang | Rustc | None) -> Iterator[Compile]:
    """Builds that choose otherwise where the program leaves a choice. What they disagree on proves nothing."""
    if reference.program.module is not None:
        return
    text = moved = reference.program.ir.text
    count = 1
    while count:
        moved, count = _UNDEFINED_INTEGER.subn(r"\g<1>-1", moved)
    moved = _MAIN.sub(r"\g<0>  %mirlab.padding = alloca [4368 x i8]\n", moved)
    yield _with_ir(reference, moved + _PADDING)
    if "@llvm.fmuladd." in text and "@llvm.fma." not in text:
        yield _with_ir(reference, text.replace("@llvm.fmuladd.", "@llvm.fma."))
    if isinstance(optimizer, Clang):
        cc1 = (*optimizer.cc1, "-ftrivial-auto-var-init=pattern", "-ffp-contract=off")
        yield partly_optimized(reference, replace(optimizer, cc1=cc1), 0)


def may_round_otherwise(compile_: Compile) -> bool:
    """Whether the IR lets the compiler fuse or rearrange floating point."""
    return bool(_LOOSE_FLOATS.search(compile_.program.ir.text))
