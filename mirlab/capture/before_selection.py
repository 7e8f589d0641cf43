"""The runs that show the IR passes, and which IR instruction each machine instruction came from."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable
from dataclasses import replace

from mirlab.capture import flags, recording
from mirlab.capture.compiles import Compile
from mirlab.capture.isolation import IrModule
from mirlab.capture.stopped import ir_of
from mirlab.errors import MirlabError
from mirlab.history import log
from mirlab.history.ir_steps import IrStep, ir_steps
from mirlab.mir import MachineFunction
from mirlab.mir.ir import statements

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
    printed = compile_.run([*_until_selected(compile_), *shown, *recording.only(function)], data).stderr
    index = log.scan(io.BytesIO(printed))
    found = index.functions.get(function)
    entries = found.ir_entries if found else index.ir_entries.get(function, [])
    return ir_steps(entries, lambda span: printed[span.start : sum(span)])


def _numbered(module: IrModule, function: str, shown: str) -> str:
    """The module, with each of the function's instructions at the line that it has in `shown`."""
    body = module.body(function)
    lines = body.split("\n")
    ours, theirs = ([each for each in statements(ir) if each.is_instruction] for ir in (body, shown))
    if len(ours) != len(theirs):
        raise MirlabError(
            f"a second compile gave {function} other IR, so its instructions cannot be followed"
        )
    file, unit, scope, version, *places = (f"!{_FREE_METADATA + n}" for n in range(4 + len(ours)))
    own = re.search(r" !dbg (!\d+)", lines[0])
    added = []
    if not own:
        lines[0] = f"{lines[0].removesuffix('{')}!dbg {scope} {{"
        added = [
            f'{file} = !DIFile(filename: "ir", directory: "")',
            f"{unit} = distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: LineTablesOnly)",
            f'{scope} = distinct !DISubprogram(name: "f", file: {file}, type: !DISubroutineType(types: !{{}}), '
            f"spFlags: DISPFlagDefinition, unit: {unit})",
            f"!llvm.dbg.cu = !{{{unit}}}",
        ]
    if '"Debug Info Version"' not in module.text:
        added += [
            f'{version} = !{{i32 2, !"Debug Info Version", i32 3}}',
            f"!llvm.module.flags = !{{{version}}}",
        ]
    for statement, twin, place in zip(ours, theirs, places, strict=True):
        last = statement.lines[-1]
        lines[last] = re.sub(r", !dbg !\d+", "", lines[last]) + f", !dbg {place}"
        added.append(f"{place} = !DILocation(line: {twin.lines[0] + 1}, scope: {own[1] if own else scope})")
    return "\n".join([module.text.replace(body, "\n".join(lines)), *added, ""])


def selected_by_line(compile_: Compile, function: str, data: bytes, shown: str) -> MachineFunction:
    """Lines are given after the IR passes, not before as debugify would, so that what those made has its own."""
    if not compile_.engine.reads_ir:
        compile_ = replace(compile_, engine=compile_.engine.as_llc("following IR to machine instructions"))
    compile_ = replace(compile_, engine=compile_.engine.unbounded())
    base = flags.without(compile_.own_flags, flags.BOUNDS)
    ordered = [flag for flag in ["-preserve-ll-uselistorder"] if flag[1:] in compile_.engine.tool.options]
    stopped = compile_.run([*base, *ordered, f"-stop-after={_LAST_IR_PASS}"], data)
    if not (text := ir_of(stopped.stdout)):
        raise MirlabError(f"{compile_.engine.tool} did not write the IR of {function}:\n{stopped.complaint}")
    module = IrModule(text)
    if not module.body(function):
        raise MirlabError(f"{function} has no IR at instruction selection")
    alone = IrModule(module.without(set(module.functions) - {function}))
    again = recording.record(
        compile_,
        function,
        [*base, f"-start-after={_LAST_IR_PASS}", "-stop-after=finalize-isel"],
        _numbered(alone, function, shown).encode(errors="surrogateescape"),
    )
    if not (selected := [step.after for step in again.steps if step.after.blocks]):
        raise MirlabError(f"{function} could not be selected again with line numbers. {again.failure or ''}")
    return selected[0]
