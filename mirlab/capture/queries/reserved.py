"""Which registers one function may not use. That depends on its OS, attributes, frame and flags, so llc is asked.

No flag prints them, but LLVM's verifier objects to each reserved register that is marked `renamable`. On a target
that never renames, such as AVR or BPF, it ignores that mark, but objects to an undefined read of any other register.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

from mirlab.capture.captured import Captured
from mirlab.capture.partial_mir import PartialMir
from mirlab.compile.description import Compile
from mirlab.compile.isolation import IrModule
from mirlab.compile.pipeline import Pipeline
from mirlab.errors import MirlabError, TransientError
from mirlab.history import catalog
from mirlab.mir import Block, MachineFunction, syntax
from mirlab.runtime.files import decode
from mirlab.runtime.memo import memoized
from mirlab.runtime.process import Result

_RESERVED = re.compile(
    r"isRenamable set on reserved register \*\*\*(?:\n- .*)*?\n- operand 0: +renamable (\$\w+)"
)
_UNDEFINED = re.compile(r"undefined physical register \*\*\*(?:\n- .*)*?\n- operand 0: +implicit (\$\w+)")
_UNKNOWN = re.compile(r"unknown register name '(\w+)'")
_OF_THE_BODY = re.compile(
    r"(liveins|jumpTable|constants|callSites|calledGlobals|debugValueSubstitutions|entry_values) *:"
)
_MOST_UNKNOWN = 8


def answer(captured: Captured, registers: Collection[str]) -> dict[str, bool]:
    """For each that this LLVM has, whether it is reserved when the last allocator starts. Empty if llc cannot say."""
    compile_, function = captured.compile, captured.function
    try:
        pipeline = Pipeline(compile_.engine.as_llc("the register limits"), compile_.flags_for(function))
        runner = captured.runner.on(pipeline.engine)
        allocators = [
            at for at in range(pipeline.begin, pipeline.end) if pipeline.names[at] in catalog.ALLOCATORS
        ]
        cut, data = [pipeline.end, *allocators][-1], runner.input_for(function, captured.isolated)
        if cut > pipeline.begin:
            data = runner.run(pipeline.stretch(pipeline.begin, cut), data).stdout
        module = PartialMir(data, function, compile_.program.target)
        header = tuple(section for section in module.function.header if not _OF_THE_BODY.match(section))
        emptied = replace(module.function, declared=(), header=header)
    except TransientError:
        raise
    except MirlabError:
        return {}
    # With no body, functions differ only in what they declare.
    ir = compile_.program.ir
    declared = re.sub(r" !dbg !\d+", "", ir.body(function).partition("\n")[0].replace(f"@{function}(", "("))
    key = (
        declared or function,
        header,
        emptied.properties,
        frozenset(registers),
        pipeline.engine,
        *pipeline.base,
    )
    if key not in (answers := _answers(ir)):
        answers[key] = _as_the_verifier_sees_them(
            sorted(registers), runner.compile, pipeline, module, emptied
        )
    return answers[key]


@memoized
def _answers(ir: IrModule) -> dict[object, dict[str, bool]]:
    return {}


def _as_the_verifier_sees_them(
    asked: list[str], compile_: Compile, pipeline: Pipeline, module: PartialMir, emptied: MachineFunction
) -> dict[str, bool]:
    def verified(line: str) -> Result:
        body = Block(0, tuple(syntax.parse_instruction(line.format(name)) for name in asked))
        return compile_.run(
            [*pipeline.base, "-run-pass=none"], module.holding(replace(emptied, blocks=(body,)))
        )

    for _ in range(_MOST_UNKNOWN):
        result = verified("renamable {} = IMPLICIT_DEF")
        if result.ok and b"renamable " not in result.stdout:
            free = set(_UNDEFINED.findall(decode(verified("KILL implicit {}").stderr)))
            return {name: name not in free for name in asked} if free else {}
        said = decode(result.stderr)
        if not (unknown := _UNKNOWN.search(said)):
            found = set(_RESERVED.findall(said))
            return {name: name in found for name in asked} if found or result.ok else {}
        # A register that came in a later LLVM came with its numbered kin.
        kin = re.sub(r"\d+", r"\\d+", re.escape(f"${unknown[1]}"))
        asked = [name for name in asked if not re.fullmatch(kin, name)]
    return {}
