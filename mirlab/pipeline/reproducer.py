"""A .mir file that makes llc repeat what one pass did."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from mirlab import files
from mirlab.errors import MirlabError
from mirlab.mir.model import MachineFunction
from mirlab.mir.operands import BlockRef
from mirlab.pipeline import catalog
from mirlab.pipeline.capture import Compilation
from mirlab.pipeline.diff.forms import form
from mirlab.pipeline.history import Failure, History, Record, Step
from mirlab.pipeline.route import Route
from mirlab.pipeline.splice import SplicedCompilation
from mirlab.pipeline.stopped import StoppedModule, load, unreadable

Key = Step | int | str | tuple[str, int] | None
_COMMENT = re.compile(rb"^#.*\n", re.M)
"""A .mir input may bring RUN lines of its own."""
_LABEL = re.compile(r"%((?:fixed-)?stack\.|const\.|jump-table\.|)\d+")


def write_reproducer(history: History, step: Key, path: files.PathLike | None = None) -> Path:
    """Write the MIR before a pass with a RUN line, having checked that llc then does the same again.

    `step` is what indexes a history, or the name of the pass that failed. A name alone means the run
    that failed, if one did, and otherwise the first. None means whichever pass failed.
    """
    compilation = history._compilation
    if compilation is None:
        raise MirlabError(
            "a reproducer needs a run of llc to stop, and a log's dumps leave out the IR and the frame. "
            "Call mirlab.trace on the program, or add -stop-before=PASS to the command that wrote the log."
        )
    route = Route(compilation.llc, compilation.target, compilation.flags(history.name))
    failed = _failed_run(history, compilation, route)
    name, run, finished = _chosen(history, step, failed)
    failure = history.failure if failed == (name, run) else None
    index = _index(compilation, route, name, run)
    if index == 0 and route.selects(index):
        raise MirlabError(
            f"cannot reproduce {name} from MIR: its input is IR. history.command runs it, on history.ir."
        )
    start = _start(route, index)
    data = _state_before(history, compilation, route, start)

    for flags in _commands(compilation, route, start, index):
        again = Compilation.record(compilation, history.name, flags, data, mir=True)
        if _fails_alike(again, failure) if failure else _ends_alike(again, finished):
            stem = re.sub(r"[^\w.-]+", "_", f"{history.name[:100]}-{name}{f'-{run}' if run > 1 else ''}")
            target = files.path_of(path or f"{stem}.mir")
            with files.replacing(target) as file:
                file.write(_heading(compilation, flags, name, failure).encode() + _COMMENT.sub(b"", data))
            return target
    outcome = f"fails: {again.failure.message}" if again.failure else "gives other code"
    raise MirlabError(
        f"cannot reproduce {name} on {history.name}: run on the MIR written before it, the pass "
        f"{'does not fail in the same way' if failure else outcome}. "
        "It depends on state that MIR leaves out, such as analyses kept up by earlier passes."
    )


def _failed_run(history: History, compilation: Compilation, route: Route) -> tuple[str, int] | None:
    """A pass that the verifier blames has a step. One that crashed has none, and llc may not name it."""
    failure = history.failure
    if not failure:
        return None
    name = failure.pass_name
    if not name and history and not history[-1].is_python and route.runs(history[-1].name):
        following = _index(compilation, route, history[-1].name, history[-1].run) + 1
        name = route.names[following] if following < route.end else None
    finished = sum(step.name == name for step in history)
    return (name, finished + (failure.kind != "verifier")) if name else None


def _chosen(history: History, key: Key, failed: tuple[str, int] | None) -> tuple[str, int, Step | None]:
    if failed and (catalog.canonical(key) if isinstance(key, str) else key) in (failed, failed[0], None):
        if all((step.name, step.run) != failed for step in history):
            return *failed, None
        key = failed
    if key is None:
        raise MirlabError("name the pass to reproduce: llc does not say that one failed")
    step = key if isinstance(key, Step) else history[key]
    if step not in history:
        raise MirlabError(f"that step is not part of this history of {history.name}")
    if step.is_python:
        raise MirlabError(f"{step.name} is a Python pass, which llc cannot run. Use mirlab.edit.run_pass.")
    return step.name, step.run, step


def _index(compilation: Compilation, route: Route, name: str, run: int) -> int:
    replaced = compilation.replaced(route) if isinstance(compilation, SplicedCompilation) else set()
    runs = [index for index in route.runs(name) if index not in replaced]
    if run > len(runs):
        raise MirlabError(f"cannot reproduce {name}: it is not a machine pass that llc can stop before")
    return runs[run - 1]


def _start(route: Route, index: int) -> int:
    """The last cut before a pass at which MIR holds what the pass needs."""
    allocator = None if route.names[index] in catalog.ALLOCATORS else route.pending_allocator(index)
    start = index if allocator is None else allocator
    while start > route.begin and not (route.address(start) or route.address(start - 1)):
        start -= 1
    return start


def _state_before(history: History, compilation: Compilation, route: Route, start: int) -> bytes:
    name = history.name
    data = compilation.input_for(name, history._record.isolated)
    if start > route.begin:
        flags = route.flags(route.begin, start)
        if isinstance(compilation, SplicedCompilation):
            data = compilation.record(name, flags, data).output
        else:
            result = compilation.run(flags, data)
            if not result.ok:
                raise MirlabError(f"llc cannot write MIR before {route.names[start]}:\n{result.complaint}")
            data = result.stdout
        module = StoppedModule(data, name, compilation.target)
        data = module.holding(module.function)
    if failure := load(compilation, name, route.base, data).failure:
        raise MirlabError(
            f"cannot reproduce {route.names[start]} on {name}: {unreadable(compilation, failure)}"
        )
    return data


def _commands(compilation: Compilation, route: Route, start: int, index: int) -> Iterator[list[str]]:
    """`-run-pass` is what LLVM's tests use, but some passes are set up only by their pipeline."""
    triple = [] if any(re.match("--?mtriple", f) for f in route.base) else [f"-mtriple={compilation.target}"]
    alone = [(route.address(i) or route.names[i]).partition(",")[0] for i in range(start, index + 1)]
    yield [*triple, *route.base, *(f"-run-pass={name}" for name in alone)]
    yield [*triple, *route.flags(start, index + 1)]


def _fails_alike(again: Record, failure: Failure) -> bool:
    def gist(each: Failure) -> tuple[str, str | None, str]:
        first_line = "" if each.kind == "crash" else each.message.partition("\n")[0]
        return each.kind, each.pass_name, re.sub(r"0x[0-9a-f]+|\d+", "", first_line)

    return again.failure is not None and gist(again.failure) == gist(failure)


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
            outline.append((re.sub(r"!\d+", "!", code), instruction.flags, targets, classes))
    return outline


def _heading(compilation: Compilation, flags: list[str], name: str, failure: Failure | None) -> str:
    command = f"llc {shlex.join(flags)} -o - %s"
    if not failure:
        return f"# RUN: {command}\n# Repeats what {name} did in LLVM {compilation.llc.release}.\n"
    said = failure.message.partition("\n")[0]
    return f"# RUN: {command}\n# Fails in {name} with LLVM {compilation.llc.release}: {said}\n"
