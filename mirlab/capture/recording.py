"""One run of an engine, recording what it does to one function."""

from __future__ import annotations

import io
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile
from pathlib import Path

from mirlab.capture import assembly
from mirlab.capture.batch import logs_by_function
from mirlab.capture.prefetch import Prefetch
from mirlab.capture.runner import Runner
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import Engine
from mirlab.compile.pipeline import ALWAYS_RUN, first_dumped, pipeline_names, pipeline_titles
from mirlab.history import Failure, Step, catalog, failures, log, unselected
from mirlab.history.index import FunctionLog, Index, reading, text_at
from mirlab.history.remarks import Remark, recorded
from mirlab.history.steps import StepBuilder
from mirlab.mir.dump import DumpReader
from mirlab.runtime import files, process
from mirlab.runtime.files import decode
from mirlab.runtime.progress import Meter
from mirlab.toolchain.tools import DEFAULT_VERSION

_PRINTS_MACHINE_CHANGES = 16
_HIDES_ANALYSES = 23
_WORTH_FILTERING = 20_000
# All but size-info, which counts the module's instructions after every pass. LLVM's patterns have no lookahead.
_EVERY_REMARK = [f"-pass-remarks{kind}=^([^s]|s[^i]|si[^z])" for kind in ("", "-missed", "-analysis")]


@dataclass(frozen=True, slots=True)
class Record:
    steps: list[Step]
    log: bytes
    ir: str | None
    failure: Failure | None
    fallback: str | None
    command: str
    assembly: str | None
    output: bytes
    """The MIR that was written, if the engine was told to stop early."""
    remarks: list[tuple[str, Remark]]
    """Each with its function, if they were asked for."""
    new_steps: Callable[[], list[Step]] | None = None
    """Makes the steps afresh, in any process. None unless they come from one log."""
    resumed: tuple[tuple[Engine, Sequence[str], bytes], ...] = ()
    """With Python passes, the engine, flags and input of each run between them."""


def record(
    runner: Runner, function: str, extra: Sequence[str], data: bytes, with_remarks: bool = False
) -> Record:
    compile_, program, engine = runner.compile, runner.compile.program, runner.compile.engine
    shown = _with_dumps_around_the_outliner(engine.all_flags(extra), extra)
    asked = [*shown, *printing(runner, function, shown)]
    is_large_ir = len(data) > _WORTH_FILTERING and not data.startswith(b"---") and program.module is None
    is_long = is_large_ir or bool(runner.batch) or not engine.reads_ir
    if is_long:
        asked += sparing_analyses(compile_)
    reader = DumpReader(f"<{engine.tool.name} output>", program.target)
    with Meter(None, "dump") as meter:
        prefetch = Prefetch(reader, meter)
        if with_remarks:
            result, remarks = runner.once(
                ("remarks", engine, *asked, data), lambda: _for_remarks(compile_, asked, data)
            )
        else:
            # Where many functions are captured at once, no core is idle.
            is_awaited = is_long and meter.is_watched and not runner.batch
            result, remarks = runner.run(asked, data, prefetch if is_awaited else None), []
    printed, output = result.stderr, result.stdout
    if runner.batch and result.ok:
        printed = runner.once(("logs", printed), lambda: logs_by_function(result.stderr)).get(function, b"")
    index = log.scan(io.BytesIO(printed))
    found = log_of(index, function) or FunctionLog(function)
    steps = StepBuilder(found, reading(printed), reader, prefetch.snapshots).build()
    prefetch.hand_over(steps)
    stops = flags.early_ends(engine.all_flags(extra))
    emitted = {}
    if not stops:
        emitted = runner.once(output, lambda: assembly.by_function(decode(output), program.functions))
    idle = {*compile_.options.disable, *([catalog.pass_name(ALWAYS_RUN)] if stops else [])}
    prints_changes = _PRINTS_MACHINE_CHANGES <= engine.tool.major < _HIDES_ANALYSES
    first = catalog.canonical(_first_asked_for(engine.all_flags(extra))) if prints_changes else ""
    ir = found.ir or index.ir.get(function)
    return Record(
        _shown(steps, idle, first),
        printed,
        text_at(reading(printed), ir) if ir else program.ir.body(function) or None,
        None if result.ok else _failure(compile_, extra, result, index, found, steps),
        failures.find_fallback(index.messages, function),
        command(compile_, [*shown, *printing(runner.among(()), function, shown)]),
        emitted.get(assembly.symbol(function)),
        output if stops else b"",
        remarks,
        partial(_steps, found, printed, reader.file, reader.target, idle, first) if steps else None,
    )


def _for_remarks(
    compile_: Compile, given: Sequence[str], data: bytes
) -> tuple[process.Result, list[tuple[str, Remark]]]:
    """The run that asks for every remark, and LLVM's YAML record of them."""
    asking = [*flags.without(given, list(map(flags.name_of, _EVERY_REMARK))), *_EVERY_REMARK]
    with files.temporary_folder() as folder:
        path = Path(folder, "remarks.yaml")
        result = compile_.on(compile_.engine.recording_remarks(path)).run(asking, data)
        text = decode(path.read_bytes()) if path.exists() else ""  # A failure removes it.
    return result, list(recorded(text))


def _first_asked_for(given: Sequence[str]) -> str:
    """The pass that the flags start with, if they name just one."""
    first = [*flags.values(given, "run-pass", "start-before"), ""][0]
    return "" if "," in first else first


def _shown(steps: list[Step], idle: set[str], first: str) -> list[Step]:
    """Leaves out two kinds of step that changed nothing: the `idle` passes, and the analyses ahead of `first`."""
    if any(step.name == first for step in steps):
        steps = list(dropwhile(lambda step: step.name != first and not step.changed, steps))
    return [step for step in steps if step.name not in idle or step.changed]


def _steps(
    found: FunctionLog, printed: bytes, file: str, target: str | None, idle: set[str], first: str
) -> list[Step]:
    return _shown(StepBuilder(found, reading(printed), DumpReader(file, target)).build(), idle, first)


def _with_dumps_around_the_outliner(given: Sequence[str], extra: Sequence[str]) -> Sequence[str]:
    """It works on the module and prints no MIR. Run alone, it has no neighbours whose dumps would show its work."""
    listed = ",".join(flags.values(given, "run-pass"))
    if "machine-outliner" not in listed:
        return extra
    padded = listed.replace("machine-outliner", "machineverifier,machine-outliner,machineverifier")
    return [*flags.without(extra, ["run-pass"]), f"-run-pass={padded}"]


def printing(runner: Runner, function: str, extra: Sequence[str]) -> list[str]:
    """The flags that make LLVM show every state of the function."""
    compile_ = runner.compile
    tool, given = compile_.tool, compile_.engine.all_flags(extra)
    # Some passes print nothing of their own. The dumps around them, and LLVM's list of what it ran, reveal them.
    revealing = ["-print-before-all", "-debug-pass=Executions"]
    # Only -print-after gives the slot indexes, which show what the scheduler moved.
    wanted = ["-print-changed", "-print-isel-input", "-print-after=machine-outliner,machine-scheduler"]
    if tool.major < _PRINTS_MACHINE_CHANGES:
        wanted = ["-print-after-all", *revealing]
    elif tool.major >= _HIDES_ANALYSES:
        wanted += revealing
    else:
        wanted += _showing_the_start(compile_, extra)
    if "print-mi-addrs" in tool.options:
        wanted.append("-print-mi-addrs")
    if tool.major != DEFAULT_VERSION and not flags.only(given, ["print-regmask-num-regs"]):
        # A dump shortens each regmask, and only our own version's can be completed from the target facts.
        wanted.append("-print-regmask-num-regs=-1")
    # Asking clang for remarks makes it track locations, which OpenMP's code then holds.
    may_fall_back = compile_.engine.reads_ir or "irtranslator" in pipeline_names(
        compile_.engine, tuple(compile_.own_flags)
    )
    if may_fall_back and not flags.only(given, ["pass-remarks-missed"]):
        wanted.append("-pass-remarks-missed=gisel")
    return [*wanted, *only(runner, function)]


def _showing_the_start(compile_: Compile, extra: Sequence[str]) -> list[str]:
    """-print-changed does not show the state that the first pass finds, nor the outliner's work.

    -print-before writes a word at a time, so asking it for every pass makes a run ten times as long.
    """
    program, given = compile_.program, compile_.engine.all_flags(extra)
    is_list = flags.only(given, flags.LISTS_PASSES) and not _first_asked_for(given)
    if is_list or program.ir.may_outline(program.target, given):
        return ["-print-before-all"]
    if not flags.only(given, (*flags.STARTS, *flags.LISTS_PASSES)):
        return []
    name = first_dumped(compile_.engine, tuple(extra))
    return [f"-print-before={name}" if name else "-print-before-all"]


def only(runner: Runner, function: str) -> list[str]:
    """The filter is a comma-separated list. A name that is not UTF-8 cannot be given back, and Arm64EC changes it."""
    names = runner.members(function)
    if re.search("[,\ufffd]", "".join(names)) or runner.compile.program.target.startswith("arm64ec"):
        return []
    return [f"-filter-print-funcs={','.join(names)}"]


def log_of(index: Index, function: str) -> FunctionLog | None:
    renamed = (each for name, each in index.functions.items() if assembly.symbol(name) == function)
    return index.functions.get(function) or next(renamed, None)


def sparing_analyses(compile_: Compile) -> list[str]:
    """-print-changed prints the function twice for every pass to compare it, analyses included."""
    engine = compile_.engine
    if engine.tool.major < _PRINTS_MACHINE_CHANGES or "filter-passes" not in engine.tool.options:
        return []
    names = pipeline_names(engine, tuple(compile_.own_flags))
    # The empty name stands for the unregistered passes.
    return [f"-filter-passes={','.join(['', *sorted(names - catalog.ANALYSES)])}"] if names else []


def _failure(
    compile_: Compile,
    extra: Sequence[str],
    result: process.Result,
    index: Index,
    found: FunctionLog,
    steps: list[Step],
) -> Failure:
    engine, tool = compile_.engine, compile_.tool.name
    if "timed out" in result.stopped:
        failure = failures.timed_out(f"{tool} {result.stopped}", decode(result.stack))
    elif result.stopped:
        failure = Failure(None, None, f"{tool} {result.stopped}")
    elif index.complaints:
        failure = failures.located(index.complaints[0], follows_every_pass=True)
    else:
        said = "\n".join([*list(index.messages)[-5:], f"{tool} exited with status {result.status}"])
        failure = Failure(None, None, said, "crash" if result.status < 0 else "error")
    failure = replace(failure, message=compile_.in_users_terms(failure.message), tool=tool)
    if failure.function not in (None, found.name):
        return failure
    running = None
    if found.entries and found.entries[-1].kind == "ran":
        running = catalog.pass_name(found.entries[-1].title)
    elif chosen := flags.values(engine.all_flags(extra), "run-pass"):
        started = any(entry.kind == "before" for entry in found.entries)
        listed = ",".join(chosen).split(",")
        # The analyses that a listed pass asks for are steps too.
        done = sum(step.name in map(catalog.canonical, listed) for step in steps)
        running = next(iter(listed[done:]), None) if started else None
    elif not failure.pass_name:
        remaining = iter(pipeline_titles(engine, tuple(extra)))
        if unselected.is_from_dag(failure.message):
            running = next((catalog.pass_name(t) for t in remaining if "Instruction Selection" in t), None)
        elif not steps and [e.kind for e in index.ir_entries.get(found.name, [])[-1:]] == ["shown"]:
            # The selector's input was the last thing printed.
            running = next(map(catalog.pass_name, remaining), None)
        elif steps and all(step.title in remaining for step in steps):
            running = next(map(catalog.pass_name, remaining), None)
    running = running or failures.pass_from_words(failure, compile_.program.target)
    failure = failures.placed(failure, found.name, steps, running)
    if (failure.pass_name or "").endswith("-instruction-selection"):
        # The catalog does not know this selector by its title. Before LLVM 16 all had AMDGPU's name.
        names = {n for n in pipeline_names(engine, tuple(extra)) if n.endswith("-isel")}
        names -= {"finalize-isel", "amdgpu-isel"}
        return replace(failure, pass_name=names.pop()) if len(names) == 1 else failure
    return failure


def command(compile_: Compile, extra: Sequence[str], mir_file: str = "") -> str:
    """The run as a shell command, on the user's input or on a file of MIR."""
    program, engine = compile_.program, compile_.engine
    words = engine.words(extra if program.module is None else ["-x=mir", *extra])
    piped = program.front_end and engine.reads_ir and not mir_file
    if engine.tool.name == "llc":
        words.append(mir_file or ("-" if piped else program.given.argument))
    line = (f"{program.front_end} | " if piped else "") + engine.environment.spelled(engine.tool, words)
    cwd = engine.environment.cwd
    return line if cwd == Path.cwd() else f"cd {shlex.quote(str(cwd))} && {line}"
