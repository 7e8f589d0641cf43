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
_HAS_UNDEFINED = re.compile(r"^[ @](?!.*(?:dbg[_.]|token ))(?=.* (?:undef|poison)\b).*", re.M)
_UNDEFINED = re.compile(r'"[^"]*"|([\[<]\d+ x \w+[\]>]|\w+)? (?:undef|poison)\b')
_THIRDS = {"float": "0x3FD5555560000000", "double": "0x3FD5555555555555"}
_VARIABLE = re.compile(
    r"^ +(%\S+) = alloca (?!inalloca|swifterror)((?:(?!, i\d+ %|, i\d+ \d).)*), align \d+(?:, !.*)?$", re.M
)
_FILL = "@llvm.memset.p0.i64"
_LOOSE_FLOATS = re.compile(
    r" (fast|reassoc|contract|arcp|afn|nsz) "
    r"|@(llvm\.)?(fmuladd|m(in|ax)num|fm(in|ax)|powi?|exp(2|10|m1)?|log(2|10|1p)?|a?(sin|cos|tan)h?|atan2|cbrt|erf)"
    r"[fl]?[.(]"
)
"""Besides the flags, functions whose last digit depends on whether the compiler or a library computes them."""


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


def _value_of(kind: str) -> str:
    """Not zero where the type is simple, since that is what an undefined constant is emitted as."""
    if several := re.fullmatch(r"([\[<])(\d+) x (\w+)([\]>])", kind):
        items = [f"{several[3]} {_value_of(several[3])}"] * int(several[2])
        return f"{several[1]}{', '.join(items)}{several[4]}"
    return "-1" if re.fullmatch(r"i\d+", kind) else _THIRDS.get(kind, "zeroinitializer")


def _with_other_rubbish(text: str) -> str:
    """Undefined values get a value, and local variables start out filled."""

    def defined(line: re.Match[str]) -> str:
        code, mask = line[0], ""
        if "= shufflevector " in code and (at := code.rfind(", <")) > 0:  # A mask has no lane -1.
            code, mask = code[:at], re.sub(r"\b(undef|poison)\b", "zeroinitializer", code[at:])
        phi = re.search(r"= phi (\w+) \[", code)

        def valued(found: re.Match[str]) -> str:
            kind = found[1] or ""
            return found[0] if found[0][0] == '"' else f"{kind} {_value_of(phi[1] if phi else kind)}"

        return _UNDEFINED.sub(valued, code) + mask

    def filled(variable: re.Match[str]) -> str:
        if "vscale" in variable[2]:
            return variable[0]
        size = f"ptrtoint (ptr getelementptr ({variable[2]}, ptr null, i32 1) to i64)"
        return f"{variable[0]}\n  call void {_FILL}(ptr {variable[1]}, i8 85, i64 {size}, i1 false)"

    text = _HAS_UNDEFINED.sub(defined, text)
    if not re.search(r"\bptr [%@]", text):  # Before LLVM 15, pointers had types.
        return text
    declaration = "" if f"{_FILL}(" in text else f"\ndeclare void {_FILL}(ptr, i8, i64, i1)\n"
    return _VARIABLE.sub(filled, text) + declaration


def alternatives(reference: Compile, optimizer: Clang | Rustc | None) -> Iterator[Compile]:
    """Builds that choose otherwise where the program leaves a choice. What they disagree on proves nothing."""
    if reference.program.module is not None:
        return
    text = reference.program.ir.text
    moved = _MAIN.sub(r"\g<0>  %mirlab.padding = alloca [4368 x i8]\n", _with_other_rubbish(text))
    yield _with_ir(reference, moved + _PADDING)
    if "@llvm.fmuladd." in text and "@llvm.fma." not in text:
        yield _with_ir(reference, text.replace("@llvm.fmuladd.", "@llvm.fma."))
    if isinstance(optimizer, Clang):
        cc1 = (*optimizer.cc1, "-ftrivial-auto-var-init=pattern", "-ffp-contract=off")
        yield partly_optimized(reference, replace(optimizer, cc1=cc1), 0)


def may_round_otherwise(ir: str) -> bool:
    return bool(_LOOSE_FLOATS.search(ir))
