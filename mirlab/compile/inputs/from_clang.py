"""Compiles that clang performs. Its front end runs once, and its backend again for each function."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mirlab.compile import flags
from mirlab.compile.description import Compile, Reference
from mirlab.compile.engines import Clang, Environment
from mirlab.compile.inputs import cc1, driver
from mirlab.compile.inputs.commands import expanded, same_file
from mirlab.compile.isolation import IrModule
from mirlab.compile.options import Options
from mirlab.compile.program import STDIN, Input, Program
from mirlab.errors import MirlabError, ToolError, warn
from mirlab.mir import triples
from mirlab.runtime import files
from mirlab.runtime.parallel import Task
from mirlab.target.backends import backend_for
from mirlab.toolchain import headers
from mirlab.toolchain.tools import Tool

_NOT_FOUND = re.compile(r"fatal error: '(.+)' file not found")
_OWN_HEADERS = re.compile(r"--sysroot.*|-isysroot.*|-nostdinc|-nostdlibinc")


class _MissingHeaderError(ToolError):
    pass


def driver_flags(options: Options, target: str | None) -> list[str]:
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


def compiled(
    clang: Tool,
    words: Sequence[str],
    given: Input | None,
    options: Options,
    environment: Environment,
    described: str,
) -> Compile:
    """`words` are for the driver. `given` is its input, if that is known already."""
    job = _job(clang, words, given, environment)
    if job.asks_lto:
        message = (
            "this compile asks for LTO, which makes the code while linking. mirlab shows it without -flto."
        )
        warn(message)
    triple, has_own = job.values("-triple")[-1], _has_own_headers(words, environment)
    more = iter(()) if has_own else headers.alternatives(triple, clang.path, "++" in job.language)
    end = words.index("--") if "--" in words else len(words)
    while True:
        try:
            return _compiled(clang, job, given, options, environment, described)
        except _MissingHeaderError as error:
            if (extra := next(more, None)) is None:
                raise ToolError(f"{error}\n\n{_header_advice(str(error), triple, has_own)}") from None
            job = _job(clang, [*words[:end], *extra, *words[end:]], given, environment)


def _has_own_headers(words: Sequence[str], environment: Environment) -> bool:
    return words[0] == "-cc1" or any(map(_OWN_HEADERS.fullmatch, expanded(words, environment.cwd)))


def _header_advice(said: str, triple: str, has_own: bool) -> str:
    name = _NOT_FOUND.findall(said)[0]
    advice = f'{name} is not among the headers that clang has for {triple}. If it is yours, pass clang_args=["-IDIR"].'
    if has_own:
        return advice
    fetch = (
        "`mirlab install headers` has no more for it"
        if headers.folder().is_dir()
        else "run `mirlab install headers`"
    )
    return f'{advice} For the C and C++ libraries, {fetch}; clang_args=["--sysroot=DIR"] uses your own.'


def _job(clang: Tool, words: Sequence[str], given: Input | None, environment: Environment) -> cc1.Job:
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


def _compiled(
    clang: Tool, job: cc1.Job, given: Input | None, options: Options, environment: Environment, described: str
) -> Compile:
    if given is None:
        path = environment.cwd / job.file
        given = Input(str(path), job.language, files.read_bytes(path))
    environment = environment.watching(job.plugins)
    # clang reads a file in place, for its includes. Only code= arrives by standard input.
    stdin = given.data if job.file == "-" else b""
    backend = Clang(
        clang, environment, job.llc_flags(), tuple(w for w in job.words if w != "-discard-value-names")
    )
    whole = Clang(clang, environment, backend.settings, job.words, job.source, stdin)
    unchanged = replace(options, llc_args=(), splices=(), passes=())
    as_given = replace(whole, cc1=job.words_as_given)
    own = Task(partial(as_given.run, unchanged.flags(clang), b""))

    adds_lines = (
        job.language != "ir" and not job.values("-debug-info-kind") and "-g0" not in options.clang_args
    )
    lines = ["-debug-info-kind=line-tables-only"] if adds_lines else []
    ordered = [*backend.cc1, *lines, "-emit-llvm", "-o", "-", "-emit-llvm-uselists", *job.source]
    with own:
        result = environment.run(clang, ordered, stdin)
        if not result.ok:
            kind = _MissingHeaderError if _NOT_FOUND.search(result.complaint) else ToolError
            raise kind(f"clang failed:\n{result.complaint}")
    ir = IrModule(result.stdout.decode(errors="surrogateescape"))

    program = Program(
        given,
        result.stdout,
        ir,
        flags.last(backend.settings, "mtriple"),
        front_end=environment.spelled(clang, ordered),
        has_added_lines=adds_lines,
    )
    if program.is_small:
        own.result()  # It may not have read the source yet, which the user is free to edit once trace returns.
    reference = Reference(whole, unchanged, own, (backend, whole))
    return Compile(program, backend, unchanged, ", ".join(filter(None, [str(clang), described])), reference)
