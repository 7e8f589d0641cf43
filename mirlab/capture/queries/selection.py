"""The selector's result from another run, in which line n stands for the nth instruction of the IR."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import count, islice

from mirlab.capture import recording
from mirlab.capture.captured import Captured
from mirlab.capture.runner import Runner
from mirlab.compile import flags
from mirlab.compile.isolation import IrModule, ir_of
from mirlab.errors import MirlabError
from mirlab.mir import MachineFunction
from mirlab.mir.ir import Statement, statements

_LAST_IR_PASS = "stack-protector"
_FREE_METADATA = 1_000_000_000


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


def numbered_for_selection(captured: Captured) -> tuple[Runner, list[str], bytes]:
    """The runner, flags and input that only select, with the nth instruction of the history's IR at line n.

    Lines are given after the IR passes, not before as debugify would, so that what those made has its own.
    """
    function, engine = captured.function, captured.compile.engine
    engine = engine if engine.reads_ir else engine.as_llc("following IR to machine instructions")
    runner = captured.runner.on(engine.unbounded())
    compile_ = runner.compile
    base = flags.without(compile_.own_flags, flags.BOUNDS)
    ordered = [flag for flag in ["-preserve-ll-uselistorder"] if flag[1:] in compile_.tool.options]
    result = runner.run([*base, *ordered, f"-stop-after={_LAST_IR_PASS}"], captured.input)
    module = runner.once(("ir", result.stdout), lambda: IrModule(ir_of(result.stdout)))
    if not module.text:
        raise MirlabError(f"{compile_.tool} did not write the IR of {function}:\n{result.complaint}")
    if not module.body(function):
        raise MirlabError(f"{function} has no IR at instruction selection")
    if len(instructions(module.body(function))) != len(instructions(captured.record.ir or "")):
        raise MirlabError(
            f"a second compile gave {function} other IR, so its instructions cannot be followed"
        )
    return (
        runner,
        [*base, f"-start-after={_LAST_IR_PASS}", "-stop-after=finalize-isel"],
        runner.once(module, lambda: _numbered(module, runner.members(function))),
    )


def answer(captured: Captured) -> MachineFunction:
    function, (runner, extra, numbered) = captured.function, numbered_for_selection(captured)
    again = recording.record(runner, function, extra, numbered)
    if not (selected := [step.after for step in again.steps if step.after.blocks]):
        raise MirlabError(f"{function} could not be selected again with line numbers. {again.failure or ''}")
    return selected[0]
