"""Both compilers, run once and without dumps, to tell which compiles need tracing."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from mirlab.capture import assembly
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.inputs.request import Request, describe
from mirlab.compile.isolation import ir_of
from mirlab.compile.options import Options
from mirlab.diffing import equivalence
from mirlab.errors import MirlabError, collected_warnings, warn
from mirlab.history import Failure
from mirlab.mir import MachineFunction
from mirlab.mir.reader import parse_mir
from mirlab.reviewing import jobs
from mirlab.reviewing.rows import Job, Row
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain import locate
from mirlab.tracing import checked_options

Sides = tuple[Mapping[str, Any], Mapping[str, Any]]
_NAMING = ("lang", "command", "cwd", "build", "run_line", "llvm", "signature")
_UNKNOWN_TO_TARGET = re.compile(r"'.*' is not a recognized (?:processor|feature) for this target")
_SAYS_NOTHING = re.compile(r"[#;@!]|//|\.(text|file|loc|ident|addrsig\w*)\b|\.?L(tmp|func_begin)\d+:|$")
_BEARS_ON_COST = re.compile(
    r"^\s*(\.(?:p2|b)?align\s+\d+|\.(?:attribute|option|code|thumb).*|; Occupancy: .*)", re.M
)
"""With these, the same instructions may take other bytes, or share a GPU with fewer waves."""
_IR_FUNCTION = re.compile(r'^define [^@\n]*@"?([^\n(]*?)"?\(.*?^}', re.M | re.S)


@dataclass(frozen=True, slots=True)
class Code:
    """One function as a compile left it: assembly, or for one that stops early MIR, or IR before selection."""

    text: str
    instructions: int | None
    mir: MachineFunction | None = None

    def is_like(self, other: Code) -> bool:
        if self.mir and other.mir:
            return equivalence.same_code(self.mir, other.mir, frozenset({equivalence.MASKS}))
        if self.instructions is None or self.mir or other.mir:
            return self.text == other.text
        return assembly.same_code(self.text, other.text)


@dataclass(frozen=True, slots=True)
class Output:
    functions: dict[str | None, Code]
    """By symbol. Assembly in which no function is marked stands whole under None."""
    assembly: str | None
    """None if the compile stops early."""


@dataclass(frozen=True, slots=True)
class Pending:
    """A compile whose sides differ, or that cannot be judged without tracing it."""

    job: Job
    rows: list[Row]
    texts: dict[str | None, tuple[str, str]]
    """Both sides of each function that differs."""
    stops_early: bool
    notes: list[str]


def options_of(arguments: Mapping[str, Any]) -> Options:
    return checked_options(**{name: value for name, value in arguments.items() if name not in _NAMING})


def _compile(job: Job, side: Mapping[str, Any]) -> Compile:
    given = jobs.arguments(job, side)
    named = map(given.get, ("lang", "command", "cwd", "build"))
    request = Request(job.place, None, *named, given.get("run_line", 1), given.get("llvm"), options_of(given))  # type: ignore[call-arg, arg-type]
    compile_ = describe(replace(request, needs_ir=False))
    if compile_.reference and side.get("llvm") is not None and compile_.tool.name == "clang":
        chosen = locate.find_llvm(side["llvm"])
        if locate.beside(chosen, "clang") is None:
            warn(
                f"{chosen.path} has no clang beside it, so {compile_.tool.path} compiled this, backend and all."
            )
    return compile_


def _run(compile_: Compile) -> process.Result:
    reference, program = compile_.reference, compile_.program
    if reference and compile_.is_unchanged and compile_.tool == reference.engine.tool:
        return reference.run.result()
    language = ["-x=mir"] if program.given.language == "mir" else []
    data = program.data
    if program.has_added_lines:
        data = data.replace(b"emissionKind: LineTablesOnly", b"emissionKind: NoDebug")
    return compile_.engine.run([*language, *compile_.own_flags], data)


def _output(job: Job, side: Mapping[str, Any]) -> Output | Failure | None:
    """None where each function takes its own way through llc, so that there is no one plain run."""
    try:
        compile_ = _compile(job, side)
        if compile_.options.splices or (compile_.program.module is not None and not compile_.is_placed):
            return None
        result = _run(compile_)
    except jobs.NotRunError:
        raise
    except MirlabError as error:
        return Failure(None, None, str(error))
    if failure := compile_.failure_in(result):
        return failure
    for unknown in dict.fromkeys(_UNKNOWN_TO_TARGET.findall(decode(result.stderr))):
        warn(f"{compile_.tool} says that {unknown}.")
    text = decode(result.stdout)
    if flags.early_ends(compile_.all_flags):
        return Output(_unfinished(result.stdout, compile_.program.target), None)
    parts: dict[Any, str] = assembly.by_function(text, compile_.program.functions) or {None: text}
    return Output({name: Code(part, _size(part)) for name, part in parts.items()}, text)


def _size(text: str) -> int:
    """Braces mark a VLIW packet."""
    return len(assembly.real_instructions(text))


def _unfinished(output: bytes, target: str) -> dict[str | None, Code]:
    text = decode(output)
    ir = re.sub(r" #\d+\b", "", ir_of(output) if text.startswith("---") else text)
    found: dict[str | None, Code] = {each[1]: Code(each[0], None) for each in _IR_FUNCTION.finditer(ir)}
    if re.search(r"^body:", text, re.M):
        for name, function in parse_mir(text, target=target).items():
            if size := sum(not each.is_debug for each in function.instructions):
                found[name] = Code(
                    function.to_mir().partition("\nbody:")[2].partition("\n")[2], size, function
                )
    return found or {None: Code(text, None)}


def _other_difference(a: str, b: str) -> str | None:
    """A lit test may check what is no instruction, such as a constant or a CFI directive."""

    def lines(text: str) -> list[str]:
        bare = (re.sub(r"\s(?:#|//|;|@) .*", "", line).strip() for line in text.split("\n"))
        return [" ".join(line.split()) for line in bare if not _SAYS_NOTHING.match(line)]

    for x, y in zip_longest(lines(a), lines(b), fillvalue="the end") if a != b else ():
        if x != y:
            return f"The code is the same, but its text is not: first {x[:120]!r} against {y[:120]!r}."
    return None


def _failed(job: Job, failures: dict[str, Failure]) -> Row:
    said = {
        side: each.message if each.kind == "error" and not each.pass_name else str(each)
        for side, each in failures.items()
    }
    if len(said) == 2 and said["a"] == said["b"]:
        said = {"a and b": said["a"]}
    last = list(failures.values())[-1]
    error = "\n".join(f"{side}: {message}" for side, message in said.items())
    return Row(job, last.function, pass_name=last.pass_name, error=error, failed="".join(failures))


def _judged(job: Job, sides: Sides) -> list[Row] | Pending:
    outputs, notes = {}, {}
    for label, side in zip("ab", sides, strict=True):
        with collected_warnings() as notes[label]:
            outputs[label] = _output(job, side)
    said = [note if note in notes["b"] else f"a: {note}" for note in notes["a"]]
    said += [f"b: {note}" for note in notes["b"] if note not in notes["a"]]
    a, b = outputs.values()
    if failures := {label: each for label, each in outputs.items() if isinstance(each, Failure)}:
        return noted([_failed(job, failures)], said)
    if not isinstance(a, Output) or not isinstance(b, Output):
        return Pending(job, [], {}, False, said)
    rows, texts = [], {}
    for name in a.functions | b.functions:
        x, y = a.functions.get(name), b.functions.get(name)
        figures = {"instructions_a": x and x.instructions, "instructions_b": y and y.instructions}
        rows.append(Row(job, name, bool(x and y and x.is_like(y)), figures))
        if not rows[-1].same:
            texts[name] = x.text if x else "", y.text if y else ""
        elif x and y and x.mir:  # Its CHECK lines also see liveness flags and the numbers of vregs.
            rows[-1].note = _other_difference(x.text, y.text)
    if a.assembly is None or b.assembly is None:
        return Pending(job, rows, texts, True, said) if texts else noted(rows, said)
    if not texts and (other := _other_difference(a.assembly, b.assembly)):
        said.append(other)
    if texts or _BEARS_ON_COST.findall(a.assembly) != _BEARS_ON_COST.findall(b.assembly):
        return Pending(job, rows, texts, False, said)
    return noted(rows, said)


def noted(rows: list[Row], notes: list[str]) -> list[Row]:
    for row in rows:
        row.note = "\n".join(dict.fromkeys(filter(None, [*notes, row.note]))) or None
    return rows


def of_file(sides: Sides, file: Job) -> list[Row | Pending]:
    """Every compile of one file. One that goes wrong does not stop the others."""
    found: list[Row | Pending] = []
    for job in list(jobs.of_file(file, sides[1])):
        try:
            judged = [job] if isinstance(job, Row) else _judged(job, sides)
        except MirlabError as error:
            assert isinstance(job, Job)
            judged = [Row(job, error=str(error))]
        found += [judged] if isinstance(judged, Pending) else judged
    return found
