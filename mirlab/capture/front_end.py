"""What more runs of clang's or rustc's front end tell of the source."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from mirlab.capture.runner import Runner
from mirlab.compile.engines import Clang, Rustc
from mirlab.compile.program import STDIN, Input
from mirlab.errors import CallError
from mirlab.history.log import unquote
from mirlab.mir.symbols import demangled, matching, short_names
from mirlab.runtime import process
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
    every = decode(_unoptimized_ir(engine, "-femit-all-decls").stdout) if isinstance(engine, Clang) else ""
    defined = map(unquote, re.findall(r'^define [^@\n]*@("[^"\n]*"|[\w$.-]+)\(', every, re.M))
    written = set(re.findall(r"(\w+)\s*\(", source))
    return [
        name
        for name in defined
        if name not in program.functions and short_names(demangled(name))[-1] in written
    ]


@memoized
def ir_with_types(runner: Runner) -> str:
    """IR with the source's types in its debug information. The source is read again, so it must be as it was."""
    program, engine = runner.compile.program, runner.check and runner.check.reference.engine
    if program.given.language in ("ll", "bc", "mir") or not isinstance(engine, Clang | Rustc):
        return program.ir.text
    if isinstance(engine, Rustc):
        result = replace(engine, arguments=(*engine.arguments, "-Cdebuginfo=2")).emit("llvm-ir")
        named = re.findall(r'DIFile\(filename: ("[^"]*")', decode(result.stdout))
        read = [path for path in (engine.environment.cwd / unquote(name) for name in named) if path.is_file()]
    else:
        result = _unoptimized_ir(engine, "-debug-info-kind=limited", "-H", "-sys-header-deps")
        read = [
            engine.environment.cwd / name for name in re.findall(r"^\.+ (.+)", decode(result.stderr), re.M)
        ]
    changed = _changed(program.given, read)
    if changed or not result.ok:
        why = f"{changed} has changed since it was traced" if changed else "the source no longer compiles"
        raise CallError(f"only the source tells the result's sign and width, and {why}. Call trace again.")
    return decode(result.stdout)


def _changed(given: Input, read: list[Path]) -> Path | None:
    """A header's old text was not kept, and other text may give the same IR, so only its date can tell."""
    main = Path(given.name)
    if given.name != STDIN and not (main.is_file() and main.read_bytes() == given.data):
        return main
    others = (path for path in read if path.resolve() != main.resolve())
    return next((path for path in others if path.exists() and path.stat().st_ctime > given.read_at), None)


def _unoptimized_ir(clang: Clang, *flags: str) -> process.Result:
    words = [*clang.cc1, *flags, "-disable-llvm-passes", "-emit-llvm", "-o", "-", *clang.source]
    return clang.environment.run(clang.tool, words, clang.stdin)
