"""From what the user named to the compile that they mean."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from mirlab.compile import flags
from mirlab.compile.checks import check, check_target
from mirlab.compile.description import Compile
from mirlab.compile.engines import Environment
from mirlab.compile.inputs import cc1, commands, from_clang, from_gcc, from_llc, from_numba, from_rustc, gpu
from mirlab.compile.inputs.commands import Command
from mirlab.compile.options import Options
from mirlab.compile.program import STDIN, Input, read_input
from mirlab.errors import MirlabError, ToolError, warn
from mirlab.mir import triples
from mirlab.runtime import files
from mirlab.toolchain import locate
from mirlab.toolchain.locate import Choice
from mirlab.toolchain.tools import NEWEST_TESTED, Tool, identify, working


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
        compile_ = _of_input(read_input(path, code, request.lang), options, request.llvm, request.run_line)
    else:
        # A C compiler's command knows its file's language better than the extension does.
        lang = request.lang or ("c" if command.family == "cc" and path is not None else None)
        given = None if path is None and code is None else read_input(path, code, lang)
        compile_ = _of_command(command, given, options, request.llvm)
    _warn_if_untested(compile_.tool.major)
    from_numba.warn_if_given_as_text(compile_)
    check(compile_)
    return compile_


def _of_input(given: Input, options: Options, llvm: Choice, run_line: int) -> Compile:
    """A file or some code, compiled as the options say."""
    environment = Environment(options.timeout)
    if given.language == "rust":
        kind = "bin" if re.search(rb"\bfn main\b", given.data) else "lib"
        line = ["--edition=2021", f"--crate-type={kind}", "-Ccodegen-units=1", f"-Copt-level={options.level}"]
        line += ["--crate-name=code"] if given.name == STDIN else []
        return _by_rustc(Command("rustc", tuple(line), environment.cwd), given, options, environment, "")
    tool = locate.find_llvm(llvm)
    options = _joined(options, tool)
    given, line_flags, described = from_llc.by_run_line(given, tool, options, run_line)
    if given.language not in ("ll", "bc", "mir"):
        return _of_source(given, options, tool, locate.chosen(llvm), environment)
    if given.language == "mir":
        tool = locate.find_llc(tool.path)
    if tool.name == "llc":
        return from_llc.compiled(given, tool, options, environment, line_flags, described).changed(options)
    return _ir_by_clang(given, tool, options, environment, line_flags or [], described)


def _joined(options: Options, tool: Tool) -> Options:
    """llc's help knows which of its own flags take a value, and clang's does not."""
    if not options.llc_args:
        return options
    return replace(options, llc_args=tuple(flags.joined(options.llc_args, locate.llc_like(tool) or tool)))


def _of_source(
    given: Input, options: Options, tool: Tool, choice: str | None, environment: Environment
) -> Compile:
    if choice is None and tool.name == "llc" and not locate.newest("clang", most=tool.major):
        tool = locate.newest("clang") or tool
    clang = locate.find_clang(tool)
    if tool.name == "llc" and options.target_flags:
        triple = triples.for_clang(options.target or gpu.DEVICES.get(given.language) or tool.default_triple)
        check_target(tool, replace(options, target=triple).target_flags)
    # An llc that the user named, or built without a clang, is the backend that they want to see.
    is_named = choice is not None and files.path_of(choice).is_file()
    stand_in = tool if tool.name == "llc" and (is_named or locate.beside(tool, "clang") != clang) else None
    side, rest = gpu.one_side(given.language, options)
    target = rest.target or (stand_in.default_triple if stand_in else None)
    asked = from_clang.driver_flags(replace(rest, opt=options.level, target=target), clang.default_triple)
    words = ["-x", given.language, "-S", *side, *asked, given.argument]
    found = gpu.with_or_without_sdk(
        given.language,
        lambda more: from_clang.compiled(clang, [*more, *words], given, options, environment, ""),
    )
    if stand_in and found.reference:
        reference = replace(found.reference, fallbacks=())
        found = replace(
            found, engine=found.engine.on(stand_in), reference=reference, description=str(stand_in)
        )
    return found.changed(options)


def _ir_by_clang(
    given: Input, clang: Tool, options: Options, environment: Environment, line: list[str], described: str
) -> Compile:
    """Where there is no llc, clang can be the backend alone."""
    respelled = [flag for flag in options.llc_args if "-mllvm" not in cc1.of_llc_flag(flag, clang)]
    settings = [*options.llc_settings(line), *respelled]
    options = replace(options, llc_args=tuple(flag for flag in options.llc_args if flag not in respelled))
    target = from_llc.target_of(settings, files.decode(given.data))
    if not target and given.language == "bc":
        target = next(iter(_bitcode_triple(given, clang, environment)), None)
    rest = [
        word
        for flag in flags.without(settings, ("mtriple", "march"))
        for word in cc1.of_llc_flag(flag, clang)
    ]
    if described:
        # The driver would add a CPU, features and an ABI of its own choice, which the RUN line's llc does not.
        triple = target or clang.default_triple
        model = (
            "pic"
            if re.search(r"apple|darwin|aix|^p\w+64(-|$)|64-.*(windows|win32|mingw)", triple)
            else "static"
        )
        words = ["-cc1", "-triple", triple, "-mrelocation-model", model, *rest, "-disable-llvm-passes"]
    else:
        words = from_clang.driver_flags(
            Options(target, opt=options.level, clang_args=options.clang_args), None
        )
        words += [each for word in ["-disable-llvm-passes", *rest] for each in ("-Xclang", word)]
    return from_clang.compiled(
        clang, [*words, "-S", "-x", "ir", "-"], given, options, environment, described
    ).changed(options)


def _bitcode_triple(given: Input, clang: Tool, environment: Environment) -> list[str]:
    """clang compiles IR for its default target, whatever the IR says. Asked to link it, it objects with the triple."""
    linking = ["-cc1", "-x", "c", os.devnull, "-emit-llvm-only", "-mlink-bitcode-file", "/dev/stdin"]
    return re.findall(
        r"different target triples: .*? is '([^']+)'", environment.run(clang, linking, given.data).complaint
    )


def _of_command(command: Command, given: Input | None, options: Options, llvm: Choice) -> Compile:
    """The compile that a command line performs. `given` picks among its files, or supplies the one that it lacks."""
    environment = Environment(options.timeout, command.cwd, command.env)
    described = files.printable(shlex.join([Path(command.program).name, *command.arguments]))
    if command.family == "rustc":
        return _by_rustc(command, given, options, environment, described)
    if command.family == "llc":
        return _by_llc(command, given, options, llvm, environment, described)
    path = command.located()
    clang = path and working("clang", path)
    if not path and "clang" in Path(command.program).name:
        clang = _installed(command, "clang") if llvm is None else None
    words, is_clang = list(command.arguments), bool(clang) or "clang" in Path(command.program).name
    if llvm is not None or not clang:
        tool = locate.find_llvm(llvm)
        clang = (
            locate.beside(tool, "clang")
            or locate.newest("clang", most=tool.major)
            or locate.find_clang(locate.newest("clang") or tool)
        )
    if not is_clang:
        words = from_gcc.for_clang(
            replace(command, arguments=(*words, *_input_words(command, given))), clang, environment
        )
    else:
        mode = ["--driver-mode=g++"] if "++" in Path(command.program).name else []
        words = words if words[:1] == ["-cc1"] else [*mode, *words, *_input_words(command, given)]
    if command.stdin and not given:
        given = replace(read_input(command.cwd / command.stdin, None, None), name=STDIN)
    named = [word.partition("=")[2] for word in words if word.startswith("--target=")]
    end = words.index("--") if "--" in words else len(words)
    words[end:end] = from_clang.driver_flags(options, [clang.default_triple, *named][-1])
    options = _joined(options, clang)
    return from_clang.compiled(clang, words, given, options, environment, described).changed(options)


def _input_words(command: Command, given: Input | None) -> list[str]:
    """The input, if it is given apart from the command."""
    named = given and command.names(Path(given.name))
    if not given or named or given.argument in command.arguments:
        return []
    return (
        [given.argument]
        if given.name != STDIN
        else ["-x", {"ll": "ir"}.get(given.language, given.language), "-"]
    )


def _installed(command: Command, name: str) -> Tool:
    """`mirlab install` puts nothing on PATH, yet a student types `clang`."""
    bare = re.fullmatch(rf"{name}(?:\+\+)?(?:-(\d+))?", command.program)
    if not bare:
        raise ToolError(f"the command's compiler, {command.program}, was not found. llvm= names another.")
    tool = locate.find_llvm(bare[1])
    return locate.find_llc(tool.path) if name == "llc" else locate.find_clang(tool)


def _by_llc(
    command: Command,
    given: Input | None,
    options: Options,
    llvm: Choice,
    environment: Environment,
    described: str,
) -> Compile:
    path = command.located()
    llc = (
        locate.find_llc(llvm)
        if llvm is not None
        else identify("llc", path)
        if path
        else _installed(command, "llc")
    )
    words = flags.joined(command.expanded, llc)
    named = [word for word in words if not word.startswith("-")] or list(filter(None, [command.stdin]))
    if len(named) > 1 or not (named or given):
        raise MirlabError(
            f"an llc command compiles one file, and this one names {', '.join(named) or 'none'}"
        )
    if not given:
        given = read_input(
            command.cwd / named[0],
            None,
            flags.last(words, "x") or ("mir" if named[0].endswith(".mir") else "ll"),
        )
    wanted = [word for word in words if re.match("-.", word) and not flags.only_reports(word)]
    if writing := [flag for flag in wanted if flags.writes(flag)]:
        warn(f"mirlab left out {' '.join(writing)}, which would write a file")
    options = _joined(options, llc)
    kept = [flag for flag in wanted if flag not in writing]
    return from_llc.compiled(given, llc, options, environment, kept, described).changed(options)


def _by_rustc(
    command: Command, given: Input | None, options: Options, environment: Environment, described: str
) -> Compile:
    path = command.located() or shutil.which(Path.home() / ".cargo" / "bin" / command.program)
    if not path:
        raise ToolError(f"{command.program} was not found. Rust needs your own rustc, on PATH.")
    if options.clang_args:
        raise MirlabError("clang_args= does not apply to Rust. Put rustc's flags in command=.")
    rustc = from_rustc.find(Path(path), command.arguments, environment)
    options = _joined(options, rustc)
    return from_rustc.compiled(rustc, command.expanded, given, options, environment, described).changed(
        options
    )


@cache
def _warn_if_untested(major: int) -> None:
    """Once for each version."""
    if major > NEWEST_TESTED:
        message = f"mirlab is tested with LLVM up to {NEWEST_TESTED}, and this is {major}. Its dumps may have changed."
        warn(message)
