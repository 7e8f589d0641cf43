"""A .mir file that makes llc repeat what one pass did."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from mirlab.capture import splice
from mirlab.capture.captured import Captured
from mirlab.capture.partial_mir import PartialMir, load, unreadable
from mirlab.capture.recording import Record, record
from mirlab.capture.runner import Runner
from mirlab.compile.description import Compile
from mirlab.compile.options import Splice
from mirlab.compile.pipeline import Pipeline
from mirlab.diffing import form
from mirlab.errors import MirlabError
from mirlab.history import Failure, History, PassKey, Step, catalog
from mirlab.mir import BlockRef, MachineFunction
from mirlab.runtime import files

Key = PassKey | Step | None
COMMENT = re.compile(rb"^#.*\n", re.M)
"""A .mir input may bring RUN lines of its own."""
_LABEL = re.compile(r"%((?:fixed-)?stack\.|const\.|jump-table\.|)\d+")


def on_llc(captured: Captured, purpose: str) -> tuple[Runner, Pipeline]:
    """For runs of llc that say for themselves where to start and stop."""
    compile_ = captured.compile.on(captured.compile.engine.as_llc(purpose))
    pipeline = Pipeline(compile_.engine, compile_.flags_for(captured.function))
    return captured.runner.on(pipeline.engine), pipeline


def answer(captured: Captured, history: History, step: Key, path: files.PathLike | None) -> Path:
    runner, pipeline = on_llc(captured, "a reproducer")
    given = runner.input_for(history.name, captured.isolated)
    data, flags, name, run, failure = repeated(history, runner, pipeline, given, step)
    stem = re.sub(r"[^\w.-]+", "_", f"{history.name[:100]}-{name}{f'-{run}' if run > 1 else ''}")
    target = files.path_of(path or f"{stem}.mir")
    with files.replacing(target, history.inputs) as file:
        file.write(_heading(runner.compile, flags, name, failure).encode() + COMMENT.sub(b"", data))
    return target


def repeated(
    history: History, runner: Runner, pipeline: Pipeline, data: bytes, step: Key
) -> tuple[bytes, list[str], str, int, Failure | None]:
    """The MIR before a pass, and flags with which llc was seen to do the same again. Then the pass, and its failure."""
    failed = _failed_run(history, runner.compile, pipeline)
    name, run, finished = _chosen(history, step, failed)
    failure = history.failure if failed == (name, run) else None
    index = _index(runner.compile, pipeline, name, run)
    if index == 0 and pipeline.selects(index):
        raise MirlabError(
            f"cannot reproduce {name} from MIR: its input is IR. history.command runs it, on history.ir."
        )
    start = _start(pipeline, index)
    data = _state_before(history.name, runner, data, pipeline, start)

    for flags in _commands(pipeline, start, index):
        again = record(runner, history.name, flags, data)
        if (
            (again.failure and again.failure.gist == failure.gist)
            if failure
            else _ends_alike(again, finished)
        ):
            return data, flags, name, run, failure
    outcome = f"fails: {again.failure.message}" if again.failure else "gives other code"
    raise MirlabError(
        f"cannot reproduce {name} on {history.name}: run on the MIR written before it, the pass "
        f"{'does not fail in the same way' if failure else outcome}. "
        "It depends on state that MIR leaves out, such as analyses kept up by earlier passes."
    )


def before_python_pass(
    function: str, runner: Runner, pipeline: Pipeline, data: bytes, own: Splice, run: int
) -> tuple[bytes, list[str]]:
    """The MIR before the pass of LLVM's that a Python pass follows or replaces, and the flags that run that one."""
    index = pipeline.runs(own.pass_name)[(own.run or run) - 1]
    start = _start(pipeline, index)
    if start == 0 and pipeline.selects(0):
        raise MirlabError(
            f"{own.name} follows instruction selection, whose input is not MIR. Insert it after a later pass."
        )
    return _state_before(function, runner, data, pipeline, start), next(_commands(pipeline, start, index))


def _failed_run(history: History, compile_: Compile, pipeline: Pipeline) -> tuple[str, int] | None:
    """A pass that the verifier blames has a step. One that crashed has none, and llc may not name it."""
    failure = history.failure
    if not failure:
        return None
    name = failure.pass_name
    if not name and history and not history[-1].is_python and pipeline.runs(history[-1].name):
        following = _index(compile_, pipeline, history[-1].name, history[-1].run) + 1
        name = pipeline.names[following] if following < pipeline.end else None
    finished = sum(step.name == name for step in history)
    return (name, finished + (failure.kind != "verifier")) if name else None


def _chosen(history: History, key: Key, failed: tuple[str, int] | None) -> tuple[str, int, Step | None]:
    if failed and (catalog.canonical(key) if isinstance(key, str) else key) in (failed, failed[0], None):
        if all((step.name, step.run) != failed for step in history):
            return *failed, None
        key = failed
    if key is None:
        raise MirlabError("name the pass to reproduce: llc does not say that one failed")
    step = history[key]
    if step.is_python:
        raise MirlabError(f"{step.name} is a Python pass, which llc cannot run. Use mirlab.edit.run_pass.")
    return step.name, step.run, step


def _index(compile_: Compile, pipeline: Pipeline, name: str, run: int) -> int:
    replaced = splice.replaced(compile_, pipeline)
    runs = [index for index in pipeline.runs(name) if index not in replaced]
    if run > len(runs):
        raise MirlabError(f"cannot reproduce {name}: it is not a machine pass that llc can stop before")
    return runs[run - 1]


def _start(pipeline: Pipeline, index: int) -> int:
    """The last cut before a pass at which MIR holds what the pass needs."""
    allocator = None if pipeline.names[index] in catalog.ALLOCATORS else pipeline.pending_allocator(index)
    start = index if allocator is None else allocator
    while start > pipeline.begin and not (pipeline.address(start) or pipeline.address(start - 1)):
        start -= 1
    return start


def _state_before(name: str, runner: Runner, data: bytes, pipeline: Pipeline, start: int) -> bytes:
    compile_ = runner.compile
    if start > pipeline.begin:
        flags = pipeline.stretch(pipeline.begin, start)
        if compile_.options.splices:
            data = splice.record(runner, name, flags, data).output
        else:
            result = compile_.run(flags, data)
            if not result.ok:
                raise MirlabError(f"llc cannot write MIR before {pipeline.names[start]}:\n{result.complaint}")
            data = result.stdout
        module = PartialMir(data, name, compile_.program.target)
        data = module.holding(module.function)
    if failure := load(compile_, name, pipeline.base, data).failure:
        raise MirlabError(
            f"cannot reproduce {pipeline.names[start]} on {name}: {unreadable(compile_, failure)}"
        )
    return data


def _commands(pipeline: Pipeline, start: int, index: int) -> Iterator[list[str]]:
    """`-run-pass` is what LLVM's tests use, but some passes are set up only by their pipeline."""
    alone = [(pipeline.address(i) or pipeline.names[i]).partition(",")[0] for i in range(start, index + 1)]
    yield [*pipeline.base, *(f"-run-pass={name}" for name in alone)]
    yield pipeline.stretch(start, index + 1)


def _ends_alike(again: Record, step: Step | None) -> bool:
    if again.failure or step is None:
        return False
    ran = [each for each in again.steps if each.name == step.name]
    return bool(ran) and _outline(ran[-1].after) == _outline(step.after)


def _outline(function: MachineFunction) -> list[object]:
    """The code, apart from the numbers that llc hands out afresh when it reads MIR."""
    order = {block.number: index for index, block in enumerate(function.blocks)}
    labels: dict[str, str] = {}
    outline: list[object] = []
    for block in function.blocks:
        outline.append({order.get(number) for number in block.successors})
        for instruction in block.instructions:
            code = _LABEL.sub(
                lambda m: labels.setdefault(m[0], f"%{m[1]}{len(labels)}"), form(instruction).core
            )
            targets = [order.get(o.number) for o in instruction.operands if isinstance(o, BlockRef)]
            classes = [r.constraint for r in instruction.defs]
            outline.append((re.sub(r"!\d+|<mcsymbol [^>]*>", "!", code), instruction.flags, targets, classes))
    return outline


def _heading(compile_: Compile, flags: list[str], name: str, failure: Failure | None) -> str:
    command = f"llc {shlex.join(compile_.engine.all_flags(flags))} -o - %s"
    if not failure:
        return f"# RUN: {command}\n# Repeats what {name} did in LLVM {compile_.tool.release}.\n"
    said = failure.message.partition("\n")[0]
    return f"# RUN: {command}\n# Fails in {name} with LLVM {compile_.tool.release}: {said}\n"
