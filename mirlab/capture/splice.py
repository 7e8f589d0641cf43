"""Stopping llc, changing the function in Python, and resuming."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from mirlab.analysis.vregs import vregs
from mirlab.capture import assembly, recording
from mirlab.capture.compiles import Compile
from mirlab.capture.options import Splice
from mirlab.capture.recording import Record
from mirlab.capture.route import Route
from mirlab.capture.stopped import Loaded, StoppedModule, load, unreadable, with_named_labels
from mirlab.diff.edited import Edited
from mirlab.diff.result import Diff
from mirlab.errors import MirlabError, MirlabWarning
from mirlab.files import decode
from mirlab.history.history import Failure, Snapshot, Step
from mirlab.mir.model import MachineFunction

_ESTABLISHES = {
    "legalizer": "Legalized",
    "regbankselect": "RegBankSelected",
    "instruction-select": "Selected",
}


class _Cut(NamedTuple):
    stop: int
    resume: int
    splice: Splice


def _cuts(compile_: Compile, route: Route) -> list[_Cut]:
    cuts = [
        _Cut(index if splice.replaces else index + 1, index + 1, splice)
        for splice in compile_.options.splices
        for run, index in enumerate(route.runs(splice.pass_name), 1)
        if splice.run in (None, run)
    ]
    return sorted(cuts, key=lambda cut: cut[:2])


def replaced(compile_: Compile, route: Route) -> set[int]:
    """The places of the passes that do not run."""
    return {cut.stop for cut in _cuts(compile_, route) if cut.splice.replaces}


def check(compile_: Compile) -> None:
    if not compile_.options.splices:
        return
    # The functions of a .mir file may each start at another pass.
    starts = {tuple(compile_.flags_for(name)) for name in compile_.program.functions} or {
        tuple(compile_.own_flags)
    }
    route = min((Route(compile_.engine, extra) for extra in starts), key=lambda each: each.begin)
    for splice in compile_.options.splices:
        route.expect(splice.pass_name, splice.run)
    for cut in _cuts(compile_, route):
        _check(route, cut, replaced(compile_, route))


def record(compile_: Compile, function: str, extra: Sequence[str], data: bytes) -> Record:
    """As `recording.record`, with the compile's Python passes spliced in."""
    route = Route(compile_.engine, extra) if compile_.options.splices else None
    if not route or not (cuts := _cuts(compile_, route)):
        return recording.record(compile_, function, extra, data)
    compile_ = replace(compile_, engine=route.engine)
    journey = _Journey(compile_, route, function, data)
    stops = set()
    for cut in cuts:
        leg = journey.leg(cut.stop)
        if leg and journey.passes_by(leg, cut.splice):
            continue
        stops.add(cut.stop)
        if not (journey.follow(leg) and journey.splice(cut)):
            return journey.record()
    journey.follow(journey.leg(None))
    found = journey.record()
    if stops and found.assembly and not _resumes_faithfully(compile_, function, route, stops, data):
        journey.caution()
    return found


def _resumes_faithfully(compile_: Compile, function: str, route: Route, stops: set[int], data: bytes) -> bool:
    """The control experiment: stop and resume at the same places, but change and skip nothing."""
    direct = compile_.run(route.stretch(route.begin), data)
    at = route.begin
    for stop in sorted(stops - {at}):
        data = with_named_labels(compile_.run(route.stretch(at, stop), data, mir=at != route.begin).stdout)
        at = stop
    resumed = compile_.run(route.stretch(at), data, mir=at != route.begin)
    expected, found = (
        assembly.by_function(decode(result.stdout), [function]).get(assembly.symbol(function), "")
        for result in (direct, resumed)
    )
    return not direct.ok or assembly.same_code(expected, found)


def _check(route: Route, cut: _Cut, replaced: set[int]) -> None:
    splice, index = cut.splice, cut.resume - 1
    allocator = route.pending_allocator(cut.stop)
    if splice.replaces and index == 0 and route.selects(index):
        reason = "there is no MIR until that pass has run. Use insert_after= to edit what it selects"
    elif route.is_on_demand(index):
        reason = (
            "that pass has no place of its own in the pipeline: llc runs it whenever a later pass needs it"
        )
    elif allocator is not None and allocator not in replaced:
        name = route.names[allocator]
        reason = (
            f"{name}'s picks are only in llc's memory until virtregrewriter writes them in, so llc cannot "
            f"resume there. Choose a pass before {name}, or insert after virtregrewriter"
        )
    else:
        route.stretch(cut.resume, cut.stop)  # This raises if llc has no name for either cut.
        return
    what = f"run {splice.name} {splice.place}" if splice.transform else f"skip {splice.pass_name}"
    raise MirlabError(f"cannot {what}: {reason}.")


def _as_if_run(function: MachineFunction, pass_name: str) -> MachineFunction:
    """A stand-in for a pass must leave the properties that later passes expect of it."""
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


class _Journey:
    """One function's way through several runs of llc. Each step starts where the last one ended."""

    def __init__(self, compile_: Compile, route: Route, name: str, data: bytes) -> None:
        self._compile, self._route, self._name = compile_, route, name
        self._data, self._is_mir, self._at = data, False, route.begin
        self._steps: list[Step] = []
        self._seams: dict[Step, Edited] = {}
        """The steps that lie between two runs of llc."""
        self._idle: list[tuple[int, Splice]] = []
        """Passes that changed nothing, each with the number of steps before it in the next leg."""
        self._records: list[Record] = []
        self._logs: list[bytes] = []
        self._commands: list[str] = []
        self._failure: Failure | None = None

    def leg(self, stop: int | None) -> Record | None:
        """What llc does from here to a cut, or to the end. None if there is nothing to run."""
        if self._at == stop or (stop is None and self._route.is_spent(self._at)):
            return None
        compile_, flags = self._compile, self._route.stretch(self._at, stop)
        leg = recording.record(compile_, self._name, flags, self._data, mir=self._is_mir)
        if self._seams:
            printing = recording.printing(compile_, self._name, flags)
            leg = replace(leg, command=recording.command(compile_, [*flags, *printing], "edited.mir"))
        return leg

    def passes_by(self, leg: Record, splice: Splice) -> bool:
        """Resuming loses some of llc's state, so an inserted pass that changes nothing does not stop it."""
        if splice.replaces or leg.failure or not leg.steps:
            return False
        function = StoppedModule(leg.output, self._name, self._compile.program.target).function
        idle = splice.edited(function).function == function
        if idle:
            self._idle.append((len(leg.steps), splice))
        return idle

    def follow(self, leg: Record | None) -> bool:
        if leg is None:
            return True
        steps = list(leg.steps)
        for position, splice in reversed(self._idle):
            if position <= len(leg.steps):
                state = leg.steps[position - 1]._after
                steps.insert(position, Step(splice.name, splice.title, state, state, is_python=True))
        self._idle.clear()
        if self._steps and steps and steps[0].before.blocks:
            # The resumed run's own first dump has the addresses that its next diff needs.
            self._steps[-1]._after = steps[0]._before
        self._steps += steps
        self._records.append(leg)
        self._logs.append(leg.log)
        self._commands.append(leg.command)
        self._failure, self._data, self._is_mir = leg.failure, leg.output, True
        return not leg.failure

    def splice(self, cut: _Cut) -> bool:
        compile_, splice = self._compile, cut.splice
        module = StoppedModule(self._data, self._name, compile_.program.target)
        function = module.function
        reread = load(compile_, self._name, self._route.base, module.holding(function))
        if reread.failure:
            place = f"{'before' if splice.replaces else 'after'} {splice.pass_name}"
            raise MirlabError(f"cannot resume {self._name} {place}: {unreadable(compile_, reread.failure)}")
        start = Snapshot.of(reread.function(compile_.program.target) or function)
        last = self._steps[-1]._after if self._steps else start
        if Diff(last.function, start.function, addresses=False):
            note = "Stopping and resuming llc made this change, not a pass."
            self._add(
                Step("reload-mir", "Writing and reading MIR", last, start, note=note),
                reread,
                Edited(function, function),
            )
            last = start

        edit = splice.edited(function)
        stands_in = splice.replaces and splice.transform
        edited = _as_if_run(edit.function, splice.pass_name) if stands_in else edit.function
        self._data, self._at = module.holding(edited), cut.resume
        loaded = reread if edited == function else load(compile_, self._name, self._route.base, self._data)
        after = Snapshot.of(loaded.function(compile_.program.target) or edit.spelled_like(last.function))
        step = Step(splice.name, splice.title, last, after, is_python=bool(splice.transform))
        self._add(step, loaded, edit)
        if splice.transform:
            self._commands.append(f"# {splice.name} turns llc's MIR into edited.mir")
        if loaded.failure:
            self._failure = replace(_pinned(loaded.failure, step), function=self._name, pass_name=splice.name)
            warnings.warn(str(self._failure), MirlabWarning, stacklevel=2)
        return not loaded.failure

    def _add(self, step: Step, loaded: Loaded, edit: Edited) -> None:
        self._steps.append(step)
        self._seams[step] = edit
        if loaded.dump:
            header = f"*** IR Dump After {step.title} ({step.name}) on {self._name} ***"
            footer = f"# End machine code for function {self._name}."
            self._logs.append(f"{header}\n{loaded.dump}\n{footer}\n".encode())

    def caution(self) -> None:
        note = (
            f"Merely stopping and resuming llc here changes the assembly of {self._name}, since MIR "
            "leaves out some of llc's state. Not every difference is this step's doing."
        )
        for step in self._seams:
            step.note = step.note or note
        warnings.warn(note, MirlabWarning, stacklevel=2)

    def record(self) -> Record:
        for previous, step in pairwise(self._steps):
            # A dump before a pass can differ from the one after the last in its slot indexes alone.
            if step._after is step._before:
                step._after = previous._after
            step._before = previous._after
        for step, edit in self._seams.items():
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
        )
