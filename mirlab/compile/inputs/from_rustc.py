"""Compiles that rustc performs. An llc of the same LLVM stands in for its backend where it gives the same code."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mirlab.compile import flags
from mirlab.compile.description import Compile, Reference
from mirlab.compile.engines import Environment, Rustc
from mirlab.compile.inputs.commands import Command
from mirlab.compile.inputs.invocation import Invocation
from mirlab.compile.isolation import IrModule
from mirlab.compile.options import Options
from mirlab.compile.program import STDIN, Input, Program, read_input
from mirlab.errors import MirlabError, ToolError, warn
from mirlab.mir import triples
from mirlab.runtime import files, process
from mirlab.runtime.parallel import Task
from mirlab.toolchain import locate
from mirlab.toolchain.tools import Tool, identify

_TAKE_A_VALUE = frozenset({
    "-C", "-Z", "-L", "-l", "-o", "-A", "-W", "-D", "-F", "--cfg", "--check-cfg", "--crate-type", "--crate-name",
    "--edition", "--emit", "--print", "--out-dir", "--target", "--allow", "--warn", "--force-warn", "--deny",
    "--forbid", "--cap-lints", "--codegen", "--extern", "--sysroot", "--error-format", "--json", "--color",
    "--diagnostic-width", "--remap-path-prefix", "--remap-path-scope",
})  # fmt: skip
# What writes a file, chooses the output or styles messages. mirlab decides those.
_DROPPED = re.compile(
    r"-o.*|--(emit|print|out-dir|error-format|json|color|cap-lints)=.*"
    r"|-C(incremental|save-temps|codegen-units|split-debuginfo|linker-plugin-lto)\b.*"
    r"|-Z(self-profile|dump-|temps-dir|metrics-dir|remark-dir|llvm-time-trace).*"
)
_CARGOS_VARIABLES = "\n`cargo build -vv` prints the line with the variables that cargo sets."
_AS_RUSTC_SETS_THEM = ("-function-sections", "-data-sections", "-trap-unreachable", "-no-trap-after-noreturn")


def of_source(given: Input, asked: Invocation) -> Compile:
    kind = "bin" if re.search(rb"\bfn main\b", given.data) else "lib"
    line = [
        "--edition=2021",
        f"--crate-type={kind}",
        "-Ccodegen-units=1",
        f"-Copt-level={asked.options.level}",
    ]
    line += ["--crate-name=code"] if given.name == STDIN else []
    return of_command(Command("rustc", tuple(line), asked.environment.cwd), asked)


def of_command(command: Command, asked: Invocation) -> Compile:
    path = command.located() or shutil.which(Path.home() / ".cargo" / "bin" / command.program)
    if not path:
        raise ToolError(f"{command.program} was not found. Rust needs your own rustc, on PATH.")
    if asked.options.clang_args:
        raise MirlabError("clang_args= does not apply to Rust. Put rustc's flags in command=.")
    rustc = _find(Path(path), command.arguments, asked.environment)
    return _compiled(rustc, command.expanded, asked).changed(asked.by(rustc).options)


def _find(program: Path, arguments: Sequence[str], environment: Environment) -> Tool:
    """rustup's rustc picks another by the folder and by `+toolchain`. The one that it picks is watched."""
    toolchain = [word for word in arguments[:1] if word.startswith("+")]
    result = process.run(
        [program, *toolchain, "--print=sysroot"], cwd=environment.cwd, env=dict(environment.env), timeout=60
    )
    if not result.ok:
        raise ToolError(f"rustc failed:\n{result.complaint}")
    real = Path(files.decode(result.stdout).strip(), "bin", "rustc")
    is_proxy = program.resolve().name == "rustup" or program.with_name("rustup").exists()
    return identify("rustc", real if is_proxy and real.exists() else program)


def _joined(words: Sequence[str]) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        separator = "=" if word.startswith("--") else ""
        joined = f"{word}{separator}{next(rest, '')}" if word in _TAKE_A_VALUE else word
        yield re.sub(r"^-C[\w-]+", lambda name: name[0].replace("_", "-"), joined.replace("--codegen=", "-C"))


def _setting(words: Sequence[str], name: str) -> str | None:
    return [None, *(word.partition("=")[2] for word in words if word.partition("=")[0] == f"-C{name}")][-1]


def _compiled(rustc: Tool, line: Sequence[str], asked: Invocation) -> Compile:
    given, options, environment = asked.given, asked.options, asked.environment
    words = [word for word in _joined(line) if not word.startswith("+")]
    named = [word for word in words if word == "-" or not word.startswith("-")]
    if len(named) != 1 and not (given and not named):
        raise MirlabError(
            f"a rustc command compiles one file, and this one names {', '.join(named) or 'none'}"
        )
    given = given or read_input(environment.cwd / named[0], None, "rust")
    if _setting(words, "linker-plugin-lto") not in (None, "n", "no", "off", "false"):
        warn("this compile asks for LTO, which makes the code while linking. mirlab shows it without that.")
    kept = _overridden([w for w in words if w not in named and not _DROPPED.fullmatch(w)], options, rustc)
    source, stdin = named[0] if named else given.argument, given.data if given.argument == "-" else b""
    plain = Rustc(rustc, environment, (), (*kept, "--cap-lints=allow"), source, stdin)
    adds_lines = "-g" not in kept and _setting(kept, "debuginfo") in (None, "0", "none")
    located = (
        replace(plain, arguments=(*plain.arguments, "-Cdebuginfo=line-tables-only")) if adds_lines else plain
    )
    unchanged = options.for_reference
    own = Task(partial(plain.run, unchanged.flags(rustc), b""))
    ordered = [flag for flag in ["-preserve-ll-uselistorder"] if plain.takes([flag])]
    with own:
        result = located.emit("llvm-ir", ordered)
        if not result.ok:
            hint = _CARGOS_VARIABLES if "not defined at compile time" in result.complaint else ""
            raise ToolError(f"rustc failed:\n{result.complaint}{hint}")
        _warn_of_units(plain, words)
    own.result()
    ir = IrModule(result.stdout.decode(errors="surrogateescape"))
    target = triples.declared_in(ir.text) or rustc.default_triple
    settings = _llc_flags(kept, ir.text, target)
    plain, located = replace(plain, settings=settings), replace(located, settings=settings)
    front_end = environment.spelled(rustc, located.words(ordered, emit="llvm-ir=-"))

    program = Program(given, result.stdout, ir, target, front_end=front_end, has_added_lines=adds_lines)
    reference = Reference(plain, unchanged, own, (located, plain))
    # rustc's LLVM is its own, and may write IR that this llc cannot read.
    llc = locate.llc_like(rustc)
    reads = (
        llc and environment.run(llc, ["-stop-before=pre-isel-intrinsic-lowering", "-o=-"], program.data).ok
    )
    engine = located.on(llc) if llc and reads else located
    return Compile(program, engine, unchanged, asked.described(rustc), reference)


def _overridden(words: list[str], options: Options, rustc: Tool) -> list[str]:
    explicit = {
        r"-O|-Copt-level=.*": options.opt is not None and f"-Copt-level={options.opt}",
        r"--target=.*": options.target and f"--target={triples.for_clang(options.target)}",
        r"-Ctarget-cpu=.*": options.cpu and f"-Ctarget-cpu={options.cpu}",
        r"-Ctarget-feature=.*": options.features and f"-Ctarget-feature={','.join(options.features)}",
    }
    for pattern, word in explicit.items():
        words = [*(w for w in words if not re.fullmatch(pattern, w)), word] if word else words
    given = [flag for w in words if w.startswith("-Cllvm-args=") for flag in w.partition("=")[2].split()]
    wanted = [f for f in flags.joined(given, rustc) if not flags.only_reports(f) and not flags.writes(f)]
    return [
        *(w for w in words if not w.startswith("-Cllvm-args=")),
        *(f"-Cllvm-args={flag}" for flag in wanted),
    ]


def _llc_flags(words: Sequence[str], ir: str, target: str) -> tuple[str, ...]:
    level = _setting(words, "opt-level") or ("3" if "-O" in words else "0")
    abi = re.search(r'!"target-abi", !"(\w+)"', ir)
    return (
        f"-mtriple={target}",
        f"-O{level if level.isdigit() else 2}",
        f"-relocation-model={'pic' if 'PIC Level' in ir else 'static'}",
        *([f"-target-abi={abi[1]}"] if abi else []),
        *_AS_RUSTC_SETS_THEM,
        *(word.partition("=")[2] for word in words if word.startswith("-Cllvm-args=")),
    )


def _warn_of_units(engine: Rustc, words: Sequence[str]) -> None:
    """rustc compiles a crate as one unit when asked for assembly or IR, and may split it when it is not."""
    units = _setting(words, "codegen-units")
    if units == "1" or (units is None and any(re.match(r"--emit=.*(asm|llvm|obj)", word) for word in words)):
        return
    with files.temporary_folder() as folder:
        splitting = [f"-Ccodegen-units={units}"] if units else []
        splitting += [f"-Cincremental={folder}/incremental"] if _setting(words, "incremental") else []
        quick = ["-Csave-temps", "-Cno-prepopulate-passes", "-Clinker=true", "--out-dir", folder]
        engine.environment.run(
            engine.tool, [*engine.arguments, *splitting, *quick, engine.source], engine.stdin
        )
        count = len(list(Path(folder).glob("*.rcgu.no-opt.bc")))
    if count > 1:
        warn(
            f"this build splits the crate into {count} codegen units, and mirlab shows it as one, as --emit=asm does. "
            "Inlining may differ in any function. With -C codegen-units=1 the build has the code shown."
        )
