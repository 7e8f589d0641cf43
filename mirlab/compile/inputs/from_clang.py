"""Compiles that clang performs. Its front end runs once, and its backend again for each function."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mirlab.compile import flags
from mirlab.compile.checks import check_target
from mirlab.compile.description import Compile, Reference
from mirlab.compile.engines import Clang
from mirlab.compile.inputs import cc1, driver, from_gcc, from_llc, gpu
from mirlab.compile.inputs.commands import Command, expanded, same_file
from mirlab.compile.inputs.invocation import Invocation, installed
from mirlab.compile.isolation import LITERAL_USE_ORDER, IrModule, readable
from mirlab.compile.options import Options
from mirlab.compile.program import STDIN, Input, Program, read_input
from mirlab.errors import MirlabError, ToolError, warn
from mirlab.mir import triples
from mirlab.runtime import files, process
from mirlab.runtime.parallel import Task
from mirlab.target.backends import backend_for
from mirlab.toolchain import headers, locate
from mirlab.toolchain.tools import Tool, working

_NOT_FOUND = re.compile(r"fatal error: '(.+)' file not found")
_OWN_HEADERS = re.compile(r"--sysroot.*|-isysroot.*|-nostdinc|-nostdlibinc|-cc1")
_PIC_BY_DEFAULT = re.compile(r"apple|darwin|aix|^p\w+64(-|$)|64-.*(windows|win32|mingw)")
_NO_RUN = process.Result(0, b"", b"")


class _MissingHeaderError(ToolError):
    pass


def of_source(given: Input, tool: Tool, asked: Invocation) -> Compile:
    """`tool` is the llc or the clang of the LLVM that was chosen."""
    options, choice = asked.options, locate.chosen(asked.llvm)
    if choice is None and tool.name == "llc" and not locate.newest("clang", most=tool.major):
        tool = locate.newest("clang") or tool
    clang = locate.find_clang(tool)
    if tool.name == "llc" and options.target_flags:
        triple = triples.for_clang(options.target or gpu.DEVICES.get(given.language) or tool.default_triple)
        check_target(tool, replace(options, target=triple).target_flags)
    # An llc that the user named, or built without a clang, is the backend that they want to see.
    is_named = choice is not None and files.path_of(choice).is_file()
    stand_in = tool if tool.name == "llc" and (is_named or locate.beside(tool, "clang") != clang) else None
    asked = replace(asked, has_stand_in=bool(stand_in))
    side, rest = gpu.one_side(given.language, options)
    target = rest.target or (stand_in.default_triple if stand_in else None)
    chosen = _driver_flags(replace(rest, opt=options.level, target=target), clang.default_triple)
    words = ["-x", given.language, "-S", *side, *chosen, given.argument]
    found = gpu.with_or_without_sdk(given.language, lambda more: _with_headers(clang, [*more, *words], asked))
    return _on(stand_in, found, str(stand_in)).changed(options)


def _on(llc: Tool | None, found: Compile, description: str) -> Compile:
    """With an llc, if there is one, as the backend in place of clang's own."""
    if not llc or not found.reference:
        return found
    found = replace(found, description=description, reference=replace(found.reference, fallbacks=()))
    return found.on(found.engine.on(llc))


def of_ir(given: Input, clang: Tool, asked: Invocation, line: list[str]) -> Compile:
    """Where there is no llc, clang can be the backend alone. `line` holds the flags of a RUN line."""
    options = asked.options
    respelled = [flag for flag in options.llc_args if "-mllvm" not in cc1.of_llc_flag(flag, clang)]
    settings = [*options.llc_settings(line), *respelled]
    options = replace(options, llc_args=tuple(flag for flag in options.llc_args if flag not in respelled))
    target = from_llc.target_of(settings, files.decode(given.data)) or _bitcode_triple(given, clang, asked)
    rest = [w for f in flags.without(settings, ("mtriple", "march")) for w in cc1.of_llc_flag(f, clang)]
    if asked.line:
        # The driver would add a CPU, features and an ABI of its own choice, which the RUN line's llc does not.
        triple = target or clang.default_triple
        model = "pic" if _PIC_BY_DEFAULT.search(triple) else "static"
        words = ["-cc1", "-triple", triple, "-mrelocation-model", model, *rest, "-disable-llvm-passes"]
    else:
        words = _driver_flags(Options(target, opt=options.level, clang_args=options.clang_args), None)
        words += [each for word in ["-disable-llvm-passes", *rest] for each in ("-Xclang", word)]
    return _with_headers(clang, [*words, "-S", "-x", "ir", "-"], asked).changed(options)


def _bitcode_triple(given: Input, clang: Tool, asked: Invocation) -> str | None:
    """clang compiles IR for its default target, whatever the IR says. Asked to link it, it objects with the triple."""
    linking = ["-cc1", "-x", "c", os.devnull, "-emit-llvm-only", "-mlink-bitcode-file", "/dev/stdin"]
    said = asked.environment.run(clang, linking, given.data).complaint if given.language == "bc" else ""
    return found[1] if (found := re.search(r"different target triples: .*? is '([^']+)'", said)) else None


def of_command(command: Command, asked: Invocation) -> Compile:
    """A clang's or a gcc's. A given input picks among its files, or supplies the one that it lacks."""
    name, path = Path(command.program).name, command.located()
    clang = path and working("clang", path)
    if not path and "clang" in name and asked.llvm is None:
        clang = installed(command, "clang")
    words = [*command.arguments, *_input_words(command, asked.given)]
    is_clang = bool(clang) or "clang" in name
    if asked.llvm is not None or not clang:
        tool = locate.find_llvm(asked.llvm)
        clang = locate.beside(tool, "clang") or locate.newest("clang", most=tool.major)
        clang = clang or locate.find_clang(locate.newest("clang") or tool)
    if not is_clang:
        words = from_gcc.for_clang(replace(command, arguments=tuple(words)), clang, asked.environment)
    elif "++" in name and words[:1] != ["-cc1"]:
        words.insert(0, "--driver-mode=g++")
    if command.stdin and not asked.given:
        asked = replace(asked, given=replace(read_input(command.cwd / command.stdin, None, None), name=STDIN))
    named = [word.partition("=")[2] for word in words if word.startswith("--target=")]
    words = driver.with_options(words, _driver_flags(asked.options, [clang.default_triple, *named][-1]))
    # As for a source, an llc that llvm= names is the backend that the user wants to see, if it can read the IR.
    is_named = asked.llvm is not None and files.path_of(str(asked.llvm)).is_file()
    stand_in = tool if is_named and tool.name == "llc" and clang.major <= tool.major else None
    found = _with_headers(clang, words, replace(asked, has_stand_in=bool(stand_in)))
    return _on(stand_in, found, asked.described(stand_in or clang)).changed(asked.by(clang).options)


def _input_words(command: Command, given: Input | None) -> list[str]:
    """The input, if it is given apart from the command."""
    if not given or command.names(Path(given.name)) or {given.argument, "-cc1"} & {*command.arguments}:
        return []
    return (
        ["-x", {"ll": "ir"}.get(given.language, given.language), "-"] if given.name == STDIN else [given.name]
    )


def _driver_flags(options: Options, target: str | None) -> list[str]:
    """The options as clang's driver takes them. `target` is the one that the compile would otherwise have."""
    found = [f"-O{options.opt}"] if options.opt is not None else []
    found += [f"--target={triples.for_clang(options.target)}"] if options.target else []
    backend = backend_for(options.target or target)
    found += backend.clang_flags
    if options.cpu:
        found.append(f"{backend.cpu_flag}={options.cpu}")
    for feature in options.features:
        found += ["-Xclang", "-target-feature", "-Xclang", feature]
    return [*found, *options.clang_args]


def _with_headers(clang: Tool, words: Sequence[str], asked: Invocation) -> Compile:
    """`words` are for the driver. Where a header is missing, mirlab's own C and C++ libraries are tried."""
    job = _job(clang, words, asked)
    if job.asks_lto:
        warn("this compile asks for LTO, which makes the code while linking. mirlab shows it without -flto.")
    triple = job.values("-triple")[-1]
    has_own = any(map(_OWN_HEADERS.fullmatch, expanded(words, asked.environment.cwd)))
    more = iter(()) if has_own else headers.alternatives(triple, clang.path, "++" in job.language)
    while True:
        try:
            return _compiled(clang, job, asked)
        except _MissingHeaderError as error:
            if (extra := next(more, None)) is None:
                raise ToolError(f"{error}\n\n{_header_advice(str(error), triple, has_own)}") from None
            job = _job(clang, driver.with_options(words, extra), asked)


def _header_advice(said: str, triple: str, has_own: bool) -> str:
    name = _NOT_FOUND.findall(said)[0]
    advice = f'{name} is not among the headers that clang has for {triple}. If it is yours, pass clang_args=["-IDIR"].'
    if has_own:
        return advice
    fetch = "run `mirlab install headers`"
    if headers.folder().is_dir():
        fetch = "`mirlab install headers` has no more for it"
    return f'{advice} For the C and C++ libraries, {fetch}; clang_args=["--sysroot=DIR"] uses your own.'


def _job(clang: Tool, words: Sequence[str], asked: Invocation) -> cc1.Job:
    given, environment = asked.given, asked.environment
    if words[0] == "-cc1":
        return cc1.job(expanded(words, environment.cwd), clang)
    result = driver.listing(clang, words, environment)
    if not result.ok or re.search(r"^\S+: error: ", result.complaint, re.M):
        if absent := re.search("no such file or directory: '@(.*)'", result.complaint):
            raise MirlabError(
                f"cannot read the response file {environment.cwd / absent[1]}: there is no such file"
            )
        errors = [line for line in result.complaint.split("\n") if re.match(r"\S*:? ?(error|note):", line)]
        raise ToolError("clang failed:\n" + ("\n".join(errors) or result.complaint))
    jobs = cc1.jobs(result.stderr, clang)
    if given and given.name != STDIN:
        jobs = [
            job for job in jobs if job.file == "-" or same_file(environment.cwd / job.file, Path(given.name))
        ]
    if not jobs:
        raise MirlabError(f"this command does not compile {given.name if given else 'any source file'}")
    if len({job.file for job in jobs}) > 1:
        names = ", ".join(job.file for job in jobs)
        raise MirlabError(
            f"this command compiles several files ({names}). Say which, as trace(path, command=...)."
        )
    if len(jobs) > 1:
        raise MirlabError(
            "this command compiles the file for several targets. Keep one -arch, or add --offload-host-only or "
            "--offload-device-only."
        )
    return jobs[0]


def _compiled(clang: Tool, job: cc1.Job, asked: Invocation) -> Compile:
    environment, path = asked.environment.watching(job.plugins), asked.environment.cwd / job.file
    given = asked.given or Input(str(path), job.language, files.read_bytes(path))
    # clang reads a file in place, for its includes. Only code= arrives by standard input.
    stdin = given.data if job.file == "-" else b""
    backend = Clang(
        clang, environment, job.llc_flags(), tuple(w for w in job.words if w != "-discard-value-names")
    )
    whole = Clang(clang, environment, backend.settings, job.words, job.source, stdin)
    unchanged = asked.options.for_reference
    as_given = replace(whole, cc1=job.words_as_given)
    # A compile that is only to be run takes clang's own run, or else the IR, and never both.
    is_own = asked.options == unchanged and not asked.has_stand_in
    own = Task(
        partial(as_given.run, unchanged.flags(clang), b"") if asked.needs_ir or is_own else lambda: _NO_RUN
    )

    adds_lines = (
        job.language != "ir" and not job.values("-debug-info-kind") and "-g0" not in asked.options.clang_args
    )
    lines = ["-debug-info-kind=line-tables-only"] if adds_lines else []
    ordered = [*backend.cc1, *lines, "-emit-llvm", "-o", "-", "-emit-llvm-uselists", *job.source]
    with own:
        if not asked.needs_ir and is_own and not _NOT_FOUND.search(own.result().complaint):
            result = _NO_RUN
        else:
            result = environment.run(clang, ordered, stdin)
        if not result.ok:
            kind = _MissingHeaderError if _NOT_FOUND.search(result.complaint) else ToolError
            raise kind(f"clang failed:\n{result.complaint}")
    text = readable(result.stdout.decode(errors="surrogateescape"))
    ir, data = IrModule(text), text.encode(errors="surrogateescape")

    target, front_end = flags.last(backend.settings, "mtriple"), environment.spelled(clang, ordered)
    if data != result.stdout:
        front_end += f" | grep -v '{LITERAL_USE_ORDER}'"
    said = files.decode(result.stderr).rstrip() if job.language != "ir" else ""
    warnings = said if "warning: " in said and not job.hides_warnings else ""
    program = Program(
        given, data, ir, target, warnings=warnings, front_end=front_end, has_added_lines=adds_lines
    )
    if program.is_small:
        own.result()  # It may not have read the source yet, which the user is free to edit once trace returns.
    reference = Reference(whole, unchanged, own, (backend, whole))
    return Compile(program, backend, unchanged, asked.described(clang), reference)
