"""From what the user named to the compile that they mean."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from mirlab.compile.checks import check, check_disable
from mirlab.compile.description import Compile
from mirlab.compile.engines import Environment
from mirlab.compile.inputs import commands, from_clang, from_llc, from_numba, from_rustc
from mirlab.compile.inputs.invocation import Invocation
from mirlab.compile.options import Options
from mirlab.compile.program import Input, read_input
from mirlab.errors import MirlabError, warn
from mirlab.runtime import files
from mirlab.toolchain import locate
from mirlab.toolchain.locate import Choice
from mirlab.toolchain.tools import NEWEST_TESTED


@dataclass(frozen=True, slots=True)
class Request:
    """`trace`'s arguments."""

    path: files.PathLike | Callable[..., object] | None
    code: str | None
    lang: str | None
    command: str | Sequence[files.PathLike] | None
    cwd: files.PathLike | None
    build: files.PathLike | None
    run_line: int
    llvm: Choice
    options: Options
    signature: object = None
    needs_ir: bool = True
    """As `Invocation.needs_ir`."""


def describe(request: Request) -> Compile:
    """The compile that is meant, checked. This runs the front end, if there is one."""
    path, code, options = request.path, request.code, request.options
    if callable(path):
        if any(
            each is not None for each in (code, request.lang, request.command, request.cwd, request.build)
        ):
            raise MirlabError("code=, lang=, command=, cwd= and build= do not go with a function")
        check(compile_ := from_numba.compiled(path, request.signature, options, request.llvm))
        return compile_
    if request.signature is not None:
        raise MirlabError("signature= goes with a function that Numba has compiled")
    if request.cwd is not None and request.command is None:
        raise MirlabError("cwd= is the folder that command= runs in, and there is no command")
    command = None
    if request.build is not None:
        if path is None or request.command is not None:
            raise MirlabError("build= says how one file is compiled, so it goes with a path and no command")
        command, path = commands.from_build(path, request.build)
    elif request.command is not None:
        if path is not None and not files.path_of(path).exists():
            path = Path(files.path_of(request.cwd or "."), path)
        command = commands.from_line(
            request.command, request.cwd, None if path is None else files.path_of(path)
        )
    if command is None:
        given = read_input(path, code, request.lang)
        asked = Invocation(given, options, request.llvm, Environment(options.timeout), "", request.needs_ir)
        compile_ = _of_input(given, asked, request.run_line)
    else:
        # A C compiler's command knows its file's language better than the extension does.
        lang = request.lang or ("c" if command.family == "cc" and path is not None else None)
        named = None if path is None and code is None else read_input(path, code, lang)
        line = files.printable(shlex.join([Path(command.program).name, *command.arguments]))
        environment = Environment(options.timeout, command.cwd, command.env)
        family = {"cc": from_clang, "llc": from_llc, "rustc": from_rustc}[command.family]
        asked = Invocation(named, options, request.llvm, environment, line, request.needs_ir)
        compile_ = family.of_command(command, asked)
    _warn_if_untested(compile_.tool.major)
    from_numba.warn_if_given_as_text(compile_)
    if request.needs_ir:
        check(compile_)
    else:
        check_disable(compile_.engine, compile_.options)  # The run itself will report any other bad option.
    return compile_


def _of_input(given: Input, asked: Invocation, run_line: int) -> Compile:
    """A file or some code, compiled as the options say."""
    if given.language == "rust":
        return from_rustc.of_source(given, asked)
    tool = locate.find_llvm(asked.llvm)
    given, line_flags, line = from_llc.by_run_line(given, tool, asked.by(tool).options, run_line)
    asked = replace(asked.by(tool), given=given, line=line)
    if given.language not in ("ll", "bc", "mir"):
        return from_clang.of_source(given, tool, asked)
    if tool.name == "llc" or given.language == "mir":
        return from_llc.compiled(given, locate.find_llc(tool.path), asked, line_flags)
    return from_clang.of_ir(given, tool, asked, line_flags or [])


@cache
def _warn_if_untested(major: int) -> None:
    """Once for each version."""
    if major > NEWEST_TESTED:
        message = f"mirlab is tested with LLVM up to {NEWEST_TESTED}, and this is {major}. Its dumps may have changed."
        warn(message)
