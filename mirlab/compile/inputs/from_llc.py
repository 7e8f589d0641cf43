"""Compiles that llc performs: of IR or MIR as given, by its RUN line, or by a command line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from mirlab.compile import flags
from mirlab.compile.checks import check_target
from mirlab.compile.description import Compile
from mirlab.compile.engines import Environment, Llc
from mirlab.compile.inputs import cc1, lit
from mirlab.compile.inputs.commands import Command
from mirlab.compile.inputs.invocation import Invocation, installed
from mirlab.compile.isolation import IrModule, ir_of
from mirlab.compile.options import Options
from mirlab.compile.pipeline import pipeline_names, respelled
from mirlab.compile.program import SMALL, STDIN, Input, Program, read_input
from mirlab.errors import MirlabError, ToolError, warn
from mirlab.mir import counted, triples
from mirlab.mir.reader import is_document, read_for_llc
from mirlab.runtime import files
from mirlab.runtime.parallel import Task
from mirlab.toolchain import locate
from mirlab.toolchain.tools import Tool, identify

_BEFORE_ANY_PASS = "-stop-before=pre-isel-intrinsic-lowering"
_KEEPS_USE_ORDER = "preserve-ll-uselistorder"
_NOT_FOR_READING = re.compile(
    r"(st(art|op)|pass-remarks|print|debug|verify|filetype|enable-new-pm|passes|run-pass).*"
)


def target_of(settings: Sequence[str], text: str) -> str | None:
    """The triple that llc arrives at, unless it is its own default."""
    triple = flags.last(settings, "mtriple") or triples.declared_in(text, run_lines=False)
    if march := flags.last(settings, "march"):
        return "-".join([triples.normalize(march), *(triple or "").split("-")[1:]])
    return triple and triples.normalize(triple)


def by_run_line(
    given: Input, tool: Tool, options: Options, number: int
) -> tuple[Input, list[str] | None, str]:
    """What a lit test gives llc, with which flags, and how to say so. No flags if no RUN line applies."""
    is_test = given.language in ("ll", "mir") and b"RUN:" in given.data
    lines = lit.run_lines(given, tool) if number and is_test else []
    if number > max(1, len(lines)):
        raise MirlabError(
            f"there is no run_line={number}: the input has {counted(len(lines), 'llc RUN line')}"
        )
    if not lines:
        return given, None, ""
    line = lines[number - 1]
    words = flags.joined(line.arguments, tool)
    theirs = target_of(words, files.decode(given.data)) or tool.default_triple
    if options.target and triples.architecture(options.target) != triples.architecture(theirs):
        return given, None, ""
    if line.undecided:
        raise MirlabError(
            f"RUN line {number} depends on %if {line.undecided}, which mirlab cannot evaluate. "
            "Pass run_line=False, and the flags that you want as llc_args=."
        )

    def say(message: str) -> None:
        warn(f"RUN line {number} {lit.literal(message)}")

    if line.is_skipped:
        say("is under a %if that does not hold here, so lit would not run it.")
    wanted = [w for w in options.overriding(words) if re.match("-.|@", w) and not flags.only_reports(w)]
    if unsafe := [flag for flag in wanted if flags.may_reach_outside(flag, tool)]:
        say(
            f"could load code or write a file with {' '.join(unsafe)}, which mirlab left out. llc_args= can add it."
        )
    own_path = "%s" if given.name == STDIN else given.name.replace("%", "\0")
    kept = [flag.replace("%s", own_path) for flag in wanted if flag not in unsafe]
    if unfilled := [flag for flag in kept if re.search(r"%[a-zA-Z{/:]", flag)]:
        say(f"has {' '.join(unfilled)}, a substitution that mirlab cannot fill in, so it left that out.")
    kept = [lit.literal(flag) for flag in kept if flag not in unfilled]
    if unknown := _unknown(kept, tool, options):
        say(f"has {' '.join(unknown)}, which {tool} cannot take, so mirlab left it out.")
    data = lit.fed(line, given)
    if data is None:
        say(
            "gives llc the output of another command, which mirlab does not run. This is the file as it stands."
        )
    elif others := lit.other_inputs(line, tool):
        say(f"gives llc {' '.join(others)}, which mirlab left out. This is the file as it stands.")
    described = f"RUN line {number} of {len(lines)}: {line}"
    return replace(given, data=data or given.data), [f for f in kept if f not in unknown], described


def _unknown(wanted: list[str], tool: Tool, options: Options) -> list[str]:
    """Tests outlive options, and use those of builds with assertions. The help leaves out some that do exist."""
    unlisted = [flag for flag in wanted if flags.name_of(flag) not in tool.options]
    if tool.name != "llc":
        return [
            flag for flag in flags.without(unlisted, ["march"]) if "-mllvm" in cc1.of_llc_flag(flag, tool)
        ]
    loads = flags.only(options.llc_args, flags.LOADS)
    said = Environment().run(tool, [*loads, *unlisted, "-o=-"]).complaint if unlisted else ""
    return [flag for flag in unlisted if f"Unknown command line argument '{flag}'" in said]


def of_command(command: Command, asked: Invocation) -> Compile:
    if asked.llvm is not None:
        llc = locate.find_llc(asked.llvm)
    else:
        llc = identify("llc", path) if (path := command.located()) else installed(command, "llc")
    words = flags.joined(command.expanded, llc)
    named = [word for word in words if not word.startswith("-")] or list(filter(None, [command.stdin]))
    if len(named) > 1 or not (named or asked.given):
        raise MirlabError(
            f"an llc command compiles one file, and this one names {', '.join(named) or 'none'}"
        )
    language = flags.last(words, "x") or ("mir" if named and named[0].endswith(".mir") else "ll")
    given = asked.given or read_input(command.cwd / named[0], None, language)
    wanted = [word for word in words if re.match("-.", word) and not flags.only_reports(word)]
    if writing := [flag for flag in wanted if flags.writes(flag)]:
        warn(f"mirlab left out {' '.join(writing)}, which would write a file")
    return compiled(given, llc, asked.by(llc), [flag for flag in wanted if flag not in writing])


def compiled(given: Input, llc: Tool, asked: Invocation, line: Sequence[str] | None) -> Compile:
    """`line` holds the flags of a RUN line or a command line."""
    options = asked.options
    text = files.decode(given.data) if given.language != "bc" else ""
    settings = options.llc_settings(line or ())
    if options.target:
        check_target(llc, options.target_flags)
    target = target_of([*settings, *options.llc_args], text)
    if not target and line is None and given.language == "mir":
        target = triples.declared_in(text)
    loads = flags.values([*settings, *options.llc_args], *flags.LOADS)
    engine = Llc(llc, asked.environment.watching(loads), settings)
    engine = replace(engine, settings=tuple(respelled(engine, settings)))

    def aimed_at(triple: str) -> Llc:
        """An empty function, with which mirlab asks about the pipeline, has no triple of its own."""
        is_aimed = flags.only([*settings, *options.llc_args], ("mtriple", "march"))
        return engine if is_aimed else replace(engine, settings=(f"-mtriple={triple}", *engine.settings))

    def ask_early() -> None:
        """Reading a large input leaves time for the two questions that its first capture asks. Both are cached."""
        if len(given.data) >= SMALL and "filter-passes" in llc.options:
            pipeline_names(aimed_at(target or llc.default_triple), tuple(options.flags(llc)))

    # Only reading them tells the target of bitcode, and where MIR with no flags of its own starts.
    is_placed_mir = given.language == "mir" and line is not None and is_document(text)
    if not asked.needs_ir and (given.language == "ll" or is_placed_mir):
        program = Program(given, given.data, IrModule(""), target or llc.default_triple)
        whole = Compile(
            program, aimed_at(program.target), options, asked.described(llc), None, line is not None
        )
        return whole.changed(options)
    try:
        with Task(ask_early) as asking:
            is_mir = given.language == "mir"
            program = _read_mir(given, target, llc) if is_mir else _read_ir(given, engine, options, target)
            asking.result()
    except ToolError as error:
        raise ToolError(f"{error}\nThe flags came from {asked.line}" if asked.line else str(error)) from None
    engine = aimed_at(program.target)
    if not options.target and options.target_flags:
        check_target(llc, [f"-mtriple={program.target}", *options.target_flags])
    cpus = set(re.findall(r'"target-cpu"="([^"]*)"', program.ir.text))
    if given.language != "bc":
        # llc gives the functions that name no CPU the one that it was asked for, and spells out `native`.
        cpus = {cpu for cpu in cpus if cpu in text}
    if own := options.cpu and cpus - {options.cpu}:
        warn(f"cpu={options.cpu!r} has no effect on functions whose IR says target-cpu={min(own)!r}")
    compile_ = Compile(program, engine, options, asked.described(llc), is_placed=line is not None)
    return compile_.changed(options)


def printed(compile_: Compile, data: bytes) -> str:
    """IR or bitcode, as llc prints it before its first pass."""
    return ir_of(compile_.engine.unbounded().run([_BEFORE_ANY_PASS], data).stdout)


def without_added_lines(compile_: Compile, data: bytes) -> bytes:
    """For IR that people will read. LLVM drops debug information of version 0 as it loads a module."""
    outdated = data.replace(b'"Debug Info Version", i32 3', b'"Debug Info Version", i32 0')
    return outdated if compile_.program.has_added_lines else data


def with_input(compile_: Compile, text: str) -> Compile:
    """The same run of llc on other IR or MIR, which LLVM itself has printed."""
    target, data = compile_.program.target, text.encode(errors="surrogateescape")
    if compile_.program.module is not None:
        return with_mir(compile_, text)
    return replace(compile_, program=Program(Input(STDIN, "ll", data), data, IrModule(text), target))


def with_mir(compile_: Compile, text: str) -> Compile:
    given = Input(STDIN, "mir", text.encode(errors="surrogateescape"))
    return replace(compile_, program=_read_mir(given, compile_.program.target, compile_.tool))


def _read_mir(given: Input, target: str | None, llc: Tool) -> Program:
    text = files.decode(given.data)
    target = target or llc.default_triple
    module = read_for_llc(text, given.name, target)
    # llc needs the YAML around a body, and refuses tabs in its indentation.
    data = module.to_mir().encode() if not is_document(text) or "\n\t" in text else given.data
    return Program(given, data, IrModule(module.ir or ""), target, module)


def _read_ir(given: Input, engine: Llc, options: Options, target: str | None) -> Program:
    """Stopping before the first pass makes llc print the IR back in its own regular layout."""
    llc = engine.tool
    has_order = given.language == "bc" or b"uselistorder" in given.data
    keeps_order = has_order and _KEEPS_USE_ORDER in llc.options
    settings = [
        f for f in engine.all_flags(options.llc_args) if not _NOT_FOR_READING.fullmatch(flags.name_of(f))
    ]
    reading = [f"-{_KEEPS_USE_ORDER}", _BEFORE_ANY_PASS] if keeps_order else [_BEFORE_ANY_PASS]
    result = replace(engine, settings=tuple(settings)).run(reading, given.data)
    if not result.ok:
        said = result.complaint.replace("<stdin>", given.name).replace(str(llc.path), "llc")
        raise ToolError(f"{llc} failed:\n{said}")
    ir = IrModule(ir_of(result.stdout))
    target = target or triples.declared_in(ir.text) or llc.default_triple
    return Program(given, given.data, ir, target, ir_is_exact=keeps_order or not has_order)
