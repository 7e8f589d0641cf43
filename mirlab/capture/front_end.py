"""What more runs of clang's or rustc's front end tell of the source."""

from __future__ import annotations

import re
from dataclasses import replace

from mirlab.capture.runner import Runner
from mirlab.compile.engines import Clang, Rustc
from mirlab.history.log import unquote
from mirlab.mir.symbols import demangled, matching, short_names
from mirlab.runtime.files import decode
from mirlab.runtime.memo import memoized


def why_dropped(runner: Runner, name: str | None) -> str:
    """Why the source has a function and the IR does not. Without a name, of every such function."""
    dropped = _dropped(runner) if name is None else matching(name, _dropped(runner))
    if not (names := ", ".join(map(demangled, dropped[:5]))):
        return ""
    if runner.compile.program.given.language == "rust":
        return (
            f"rustc emitted no code for {names}: it drops a function that is unused, generic, inlined, or small "
            "enough to leave to its callers. Make it `pub`, and add #[inline(never)]."
        )
    return (
        f"clang emitted no code for {names}: it drops a static or inline function that nothing calls, or that it "
        "inlined into every caller. Remove `static`, or add __attribute__((used))."
    )


@memoized
def _dropped(runner: Runner) -> list[str]:
    program, engine = runner.compile.program, runner.check and runner.check.reference.engine
    source = decode(program.given.data)
    if isinstance(engine, Rustc):
        return [name for name in re.findall(r"\bfn (\w+)", source) if not matching(name, program.functions)]
    every = _unoptimized_ir(engine, "-femit-all-decls") if isinstance(engine, Clang) else ""
    defined = map(unquote, re.findall(r'^define [^@\n]*@("[^"\n]*"|[\w$.-]+)\(', every, re.M))
    written = set(re.findall(r"(\w+)\s*\(", source))
    return [
        name
        for name in defined
        if name not in program.functions and short_names(demangled(name))[-1] in written
    ]


@memoized
def ir_with_types(runner: Runner) -> str:
    """IR with the source's types in its debug information, as far as they can be had."""
    engine, ir = runner.check and runner.check.reference.engine, runner.compile.program.ir.text
    if isinstance(engine, Rustc):
        with_types = replace(engine, arguments=(*engine.arguments, "-Cdebuginfo=2"))
        return decode(with_types.emit("llvm-ir").stdout) or ir
    return (_unoptimized_ir(engine, "-debug-info-kind=limited") if isinstance(engine, Clang) else "") or ir


def _unoptimized_ir(clang: Clang, flag: str) -> str:
    words = [*clang.cc1, flag, "-disable-llvm-passes", "-emit-llvm", "-o", "-", *clang.source]
    return decode(clang.environment.run(clang.tool, words, clang.stdin).stdout)
