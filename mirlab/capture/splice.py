"""Stopping llc, changing the function in Python, and resuming."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from mirlab.analysis.vregs import vregs
from mirlab.capture import assembly, recording
from mirlab.capture.partial_mir import (
    Loaded,
    PartialMir,
    load,
    unreadable,
    with_each_function,
    with_named_labels,
)
from mirlab.capture.recording import Record
from mirlab.capture.runner import Runner
from mirlab.compile.description import Compile
from mirlab.compile.options import Splice
from mirlab.compile.pipeline import Pipeline
from mirlab.diffing import Diff
from mirlab.diffing.edited import Edited
from mirlab.errors import MirlabError, warn
from mirlab.history import Failure, Snapshot, Step
from mirlab.mir import MachineFunction
from mirlab.runtime.files import decode

_ESTABLISHES = {
    "legalizer": "Legalized",
    "regbankselect": "RegBankSelected",
    "instruction-select": "Selected",
}


class _Cut(NamedTuple):
    stop: int
    resume: int
    splice: Splice


def _cuts(compile_: Compile, pipeline: Pipeline) -> list[_Cut]:
    cuts = [
        _Cut(index if splice.replaces else index + 1, index + 1, splice)
        for splice in compile_.options.splices
        for run, index in enumerate(pipeline.runs(splice.pass_name), 1)
        if splice.run in (None, run)
    ]
    return sorted(cuts, key=lambda cut: cut[:2])


def replaced(compile_: Compile, pipeline: Pipeline) -> set[int]:
    """The places of the passes that do not run."""
    return {cut.stop for cut in _cuts(compile_, pipeline) if cut.splice.replaces}


def check(compile_: Compile) -> None:
    if not compile_.options.splices:
        return
    # The functions of a .mir file may each start at another pass.
    starts = {*map(tuple, map(compile_.flags_for, compile_.program.functions))} or [compile_.own_flags]
    pipeline = min((Pipeline(compile_.engine, extra) for extra in starts), key=lambda each: each.begin)
    for splice in compile_.options.splices:
        pipeline.expect(splice.pass_name, splice.run)
    for cut in _cuts(compile_, pipeline):
        _check(pipeline, cut, replaced(compile_, pipeline))


def record(
    runner: Runner, function: str, extra: Sequence[str], data: bytes, with_remarks: bool = False
) -> Record:
    """As `recording.record`, with the compile's Python passes spliced in."""
    compile_ = runner.compile
    pipeline = Pipeline(compile_.engine, extra) if compile_.options.splices else None
    if not pipeline or not (cuts := _cuts(compile_, pipeline)):
        return recording.record(runner, function, extra, data, with_remarks)
    compile_ = compile_.on(pipeline.engine)
    run = _SplicedRun(runner.varied(compile_), pipeline, function, data, with_remarks)
    stops = set()
    for cut in cuts:
        segment = run.segment(cut.stop)
        if segment and run.passes_by(segment, cut.splice):
            continue
        stops.add(cut.stop)
        if not (run.follow(segment) and run.splice(cut)):
            return run.record()
    run.follow(run.segment(None))
    found = run.record()
    if stops and found.assembly and not _resumes_faithfully(compile_, function, pipeline, stops, data):
        run.caution()
    return found


def past_every_cut(compile_: Compile, extra: Sequence[str], data: bytes) -> tuple[Compile, list[str], bytes]:
    """Every function taken through the Python passes together. Gives the compile, flags and input that finish them."""
    pipeline = Pipeline(compile_.engine, extra)
    compile_, at, target = compile_.on(pipeline.engine), pipeline.begin, compile_.program.target
    for stop, resume, splice in _cuts(compile_, pipeline):
        stopped = data
        if stop != at:
            result = compile_.run(pipeline.stretch(at, stop), data)
            if failure := compile_.failure_in(result):
                raise MirlabError(f"there is no machine code: {failure}")
            stopped = with_named_labels(result.stdout)
        edited = with_each_function(stopped, target, partial(_left_by, splice))
        if splice.replaces or not splice.transform or edited != stopped:
            data, at = edited, resume
    return compile_, pipeline.stretch(at), data


def _resumes_faithfully(
    compile_: Compile, function: str, pipeline: Pipeline, stops: set[int], data: bytes
) -> bool:
    """The control experiment: stop and resume at the same places, but change and skip nothing."""
    direct = compile_.run(pipeline.stretch(pipeline.begin), data)
    at = pipeline.begin
    for stop in sorted(stops - {at}):
        data = with_named_labels(compile_.run(pipeline.stretch(at, stop), data).stdout)
        at = stop
    resumed = compile_.run(pipeline.stretch(at), data)
    expected, found = (
        assembly.by_function(decode(result.stdout), [function]).get(assembly.symbol(function), "")
        for result in (direct, resumed)
    )
    return not direct.ok or assembly.same_code(expected, found)


def _check(pipeline: Pipeline, cut: _Cut, replaced: set[int]) -> None:
    splice, index = cut.splice, cut.resume - 1
    allocator = pipeline.pending_allocator(cut.stop)
    if splice.replaces and index == 0 and pipeline.selects(index):
        reason = "there is no MIR until that pass has run. Use insert_after= to edit what it selects"
    elif pipeline.is_on_demand(index):
        reason = (
            "that pass has no place of its own in the pipeline: llc runs it whenever a later pass needs it"
        )
    elif allocator is not None and allocator not in replaced:
        name = pipeline.names[allocator]
        reason = (
            f"{name}'s picks are only in llc's memory until virtregrewriter writes them in, so llc cannot "
            f"resume there. Choose a pass before {name}, or insert after virtregrewriter"
        )
    else:
        pipeline.stretch(cut.resume, cut.stop)  # This raises if llc has no name for either cut.
        return
    what = f"run {splice.name} {splice.place}" if splice.transform else f"skip {splice.pass_name}"
    raise MirlabError(f"cannot {what}: {reason}.")


def _left_by(splice: Splice, given: MachineFunction) -> MachineFunction:
    """A stand-in for a pass must leave the properties that later passes expect of it."""
    function = splice.edited(given).function
    pass_name = splice.pass_name if splice.replaces and splice.transform else None
    if pass_name in _ESTABLISHES and "FailedISel" not in function.properties:
        return replace(function, properties=function.properties | {_ESTABLISHES[pass_name]})
    if pass_name == "phi-node-elimination":
        header = tuple(line for line in function.header if not line.startswith(("isSSA:", "noPhis:")))
        return replace(function, header=header)
    return function


def _pinned(failure: Failure, step: Step) -> Failure:
    """llc says that a function has left SSA form, but not where."""
    repeated = [v for v in vregs(step.after).values() if len(v.defs) > 1]
    if failure.instruction or "not valid SSA" not in failure.message or not repeated:
        return failure
    again = str(step.after.instructions[repeated[0].defs[1]])
    message = f"{failure.message}\n{repeated[0].name} is defined a second time by: {again}"
    return replace(failure, message=message, instruction=again)


class _SplicedRun:
    """One function's way through several runs of llc. Each step starts where the last one ended."""

    def __init__(
        self, runner: Runner, pipeline: Pipeline, name: str, data: bytes, with_remarks: bool
    ) -> None:
        self._runner, self._compile, self._pipeline, self._name = runner, runner.compile, pipeline, name
        self._data, self._at, self._with_remarks = data, pipeline.begin, with_remarks
        self._steps: list[Step] = []
        self._spliced: dict[Step, Edited] = {}
        """The steps that lie between two runs of llc."""
        self._idle: list[tuple[int, Splice]] = []
        """Passes that changed nothing, each with the number of steps before it in the next segment."""
        self._records: list[Record] = []
        self._logs: list[bytes] = []
        self._commands: list[str] = []
        self._failure: Failure | None = None

    def segment(self, stop: int | None) -> Record | None:
        """What llc does from here to a cut, or to the end. None if there is nothing to run."""
        if self._at == stop or (stop is None and self._pipeline.is_spent(self._at)):
            return None
        compile_, flags = self._compile, self._pipeline.stretch(self._at, stop)
        segment = recording.record(self._runner, self._name, flags, self._data, self._with_remarks)
        segment = replace(segment, resumed=((compile_.engine, flags, self._data),))
        if self._spliced:
            printing = recording.printing(self._runner, self._name, flags)
            segment = replace(segment, command=recording.command(compile_, [*flags, *printing], "edited.mir"))
        return segment

    def passes_by(self, segment: Record, splice: Splice) -> bool:
        """Resuming loses some of llc's state, so an inserted pass that changes nothing does not stop it."""
        if splice.replaces or segment.failure or not segment.steps:
            return False
        function = PartialMir(segment.output, self._name, self._compile.program.target).function
        idle = splice.edited(function).function == function
        if idle:
            self._idle.append((len(segment.steps), splice))
        return idle

    def follow(self, segment: Record | None) -> bool:
        if segment is None:
            return True
        steps = list(segment.steps)
        for position, splice in reversed(self._idle):
            if position <= len(segment.steps):
                state = segment.steps[position - 1].end
                steps.insert(position, Step(splice.name, splice.title, state, state, is_python=True))
        self._idle.clear()
        if self._steps and steps and steps[0].before.blocks:
            # The resumed run's own first dump has the addresses that its next diff needs.
            self._steps[-1].end = steps[0].start
        self._steps += steps
        self._records.append(segment)
        self._logs.append(segment.log)
        self._commands.append(segment.command)
        self._failure, self._data = segment.failure, segment.output
        return not segment.failure

    def splice(self, cut: _Cut) -> bool:
        compile_, splice = self._compile, cut.splice
        module = PartialMir(self._data, self._name, compile_.program.target)
        function = module.function
        reread = load(compile_, self._name, self._pipeline.base, module.holding(function))
        if reread.failure:
            place = f"{'before' if splice.replaces else 'after'} {splice.pass_name}"
            raise MirlabError(f"cannot resume {self._name} {place}: {unreadable(compile_, reread.failure)}")
        start = Snapshot.of(reread.function(compile_.program.target) or function)
        last = self._steps[-1].end if self._steps else start
        if Diff(last.function, start.function, addresses=False):
            note = "Stopping and resuming llc made this change, not a pass."
            reload = Step("reload-mir", "Writing and reading MIR", last, start, note=note)
            self._add(reload, reread, Edited(function, function))
            last = start

        edit, edited = splice.edited(function), _left_by(splice, function)
        self._data, self._at = module.holding(edited), cut.resume
        loaded = reread if edited == function else load(compile_, self._name, self._pipeline.base, self._data)
        after = Snapshot.of(loaded.function(compile_.program.target) or edit.spelled_like(last.function))
        step = Step(splice.name, splice.title, last, after, is_python=bool(splice.transform))
        self._add(step, loaded, edit)
        if splice.transform:
            self._commands.append(f"# {splice.name} turns llc's MIR into edited.mir")
        if loaded.failure:
            self._failure = replace(_pinned(loaded.failure, step), function=self._name, pass_name=splice.name)
            warn(str(self._failure))
        return not loaded.failure

    def _add(self, step: Step, loaded: Loaded, edit: Edited) -> None:
        self._steps.append(step)
        self._spliced[step] = edit
        if loaded.dump:
            header = f"*** IR Dump After {step.title} ({step.name}) on {self._name} ***"
            footer = f"# End machine code for function {self._name}."
            self._logs.append(f"{header}\n{loaded.dump}\n{footer}\n".encode())

    def caution(self) -> None:
        note = (
            f"Merely stopping and resuming llc here changes the assembly of {self._name}, since MIR "
            "leaves out some of llc's state. Not every difference is this step's doing."
        )
        for step in self._spliced:
            step.note = step.note or note
        warn(note)

    def record(self) -> Record:
        for previous, step in pairwise(self._steps):
            # A dump before a pass can differ from the one after the last in its slot indexes alone.
            if step.end is step.start:
                step.end = previous.end
            step.start = previous.end
        for step, edit in self._spliced.items():
            # Addresses from two processes say nothing about each other.
            step.diff = edit.diff(step.before, step.after)
        logs, records = self._logs, self._records
        return Record(
            self._steps,
            b"".join(logs),
            records[0].ir if records else self._compile.program.ir.body(self._name) or None,
            self._failure,
            next(filter(None, (record.fallback for record in records)), None),
            "\n".join(self._commands),
            records[-1].assembly if records and not self._failure else None,
            b"" if self._failure else self._data,
            [remark for record in records for remark in record.remarks],
            resumed=tuple(run for record in records for run in record.resumed),
        )
