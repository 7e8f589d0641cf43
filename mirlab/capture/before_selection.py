"""The runs that show the IR passes, and which IR instruction each machine instruction came from."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count, islice

from mirlab.capture import flags, recording
from mirlab.capture.compiles import Compile
from mirlab.capture.isolation import IrModule
from mirlab.capture.stopped import ir_of
from mirlab.errors import MirlabError, warn
from mirlab.history import log
from mirlab.history.index import reading
from mirlab.history.ir_steps import IrStep, ir_steps
from mirlab.mir import MachineFunction
from mirlab.mir.ir import Statement, statements

_LAST_IR_PASS = "stack-protector"
_FREE_METADATA = 1_000_000_000


def _until_selected(compile_: Compile) -> list[str]:
    stops = flags.only(compile_.all_flags, (*flags.STOPS, *flags.LISTS_PASSES))
    return [*compile_.own_flags, *["-stop-before=finalize-isel"] * (not stops)]


def passes(compile_: Compile, function: str, data: bytes) -> Iterable[IrStep]:
    """-print-changed does not show them. A loop pass's result is whole only in the dump before the next pass."""
    if compile_.program.module is not None:
        return ()
    shown = ["-print-before-all", "-print-after-all", "-print-isel-input", "-debug-pass=Executions"]
    shown += recording.only(compile_, function)
    result = compile_.run([*_until_selected(compile_), *shown], data)
    printed = result.stderr
    index = compile_.once(("index", printed), lambda: log.scan(io.BytesIO(printed)))
    found = recording.log_of(index, function)
    entries = found.ir_entries if found else index.ir_entries.get(function, [])
    if result.stopped and not any(entry.kind == "shown" for entry in entries):
        tool = compile_.engine.tool.name
        warn(
            f"{tool} {result.stopped} while showing the IR passes of {function}, so the later ones are missing."
        )
    steps = ir_steps(entries, reading(printed))
    return (step for step in steps if step.name not in compile_.options.disable or step.changed)


def instructions(ir: str) -> list[Statement]:
    return [each for each in statements(ir) if each.is_instruction]


def _numbered(module: IrModule, functions: Sequence[str]) -> bytes:
    """The module with only these functions' bodies, and the nth instruction of each at line n."""
    numbers = (f"!{n}" for n in count(_FREE_METADATA))
    file, unit, version = islice(numbers, 3)
    text, added, has_unit = module.without(set(module.functions) - set(functions)), [], False
    for body in filter(None, map(module.body, functions)):
        lines, own = body.split("\n"), re.search(r" !dbg (!\d+)", body.partition("\n")[0])
        scope = own[1] if own else next(numbers)
        if not own:
            lines[0], has_unit = f"{lines[0].removesuffix('{')}!dbg {scope} {{", True
            added.append(
                f'{scope} = distinct !DISubprogram(name: "f", file: {file}, type: !DISubroutineType(types: !{{}}), '
                f"spFlags: DISPFlagDefinition, unit: {unit})"
            )
        for line, (statement, place) in enumerate(zip(instructions(body), numbers, strict=False), 1):
            last = statement.lines[-1]
            lines[last] = re.sub(r", !dbg !\d+", "", lines[last]) + f", !dbg {place}"
            added.append(f"{place} = !DILocation(line: {line}, scope: {scope})")
        text = text.replace(body, "\n".join(lines))
    if has_unit:
        added += [
            f'{file} = !DIFile(filename: "ir", directory: "")',
            f"{unit} = distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: LineTablesOnly)",
            f"!llvm.dbg.cu = !{{{unit}}}",
        ]
    if '"Debug Info Version"' not in text:
        added += [
            f'{version} = !{{i32 2, !"Debug Info Version", i32 3}}',
            f"!llvm.module.flags = !{{{version}}}",
        ]
    return "\n".join([text, *added, ""]).encode(errors="surrogateescape")


def numbered_for_selection(
    compile_: Compile, function: str, data: bytes, shown: str
) -> tuple[Compile, list[str], bytes]:
    """The compile, flags and input that only select, with the nth instruction of the IR `shown` at line n.

    Lines are given after the IR passes, not before as debugify would, so that what those made has its own.
    """
    if not compile_.engine.reads_ir:
        compile_ = replace(compile_, engine=compile_.engine.as_llc("following IR to machine instructions"))
    compile_ = replace(compile_, engine=compile_.engine.unbounded())
    base = flags.without(compile_.own_flags, flags.BOUNDS)
    ordered = [flag for flag in ["-preserve-ll-uselistorder"] if flag[1:] in compile_.engine.tool.options]
    stopped = compile_.run([*base, *ordered, f"-stop-after={_LAST_IR_PASS}"], data)
    module = compile_.once(("ir", stopped.stdout), lambda: IrModule(ir_of(stopped.stdout)))
    if not module.text:
        raise MirlabError(f"{compile_.engine.tool} did not write the IR of {function}:\n{stopped.complaint}")
    if not module.body(function):
        raise MirlabError(f"{function} has no IR at instruction selection")
    if len(instructions(module.body(function))) != len(instructions(shown)):
        raise MirlabError(
            f"a second compile gave {function} other IR, so its instructions cannot be followed"
        )
    return (
        compile_,
        [*base, f"-start-after={_LAST_IR_PASS}", "-stop-after=finalize-isel"],
        compile_.once(module, lambda: _numbered(module, compile_.members(function))),
    )


def selected_in_order(compile_: Compile, function: str, data: bytes, shown: str) -> MachineFunction:
    compile_, extra, numbered = numbered_for_selection(compile_, function, data, shown)
    again = recording.record(compile_, function, extra, numbered)
    if not (selected := [step.after for step in again.steps if step.after.blocks]):
        raise MirlabError(f"{function} could not be selected again with line numbers. {again.failure or ''}")
    return selected[0]
