"""Stopping llc, changing the function in Python, and resuming."""

from __future__ import annotations

import re
import shlex
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from mirlab.analysis.vregs import vregs
from mirlab.errors import MirlabError, MirlabWarning
from mirlab.files import decode
from mirlab.mir.model import MachineFunction
from mirlab.pipeline import assembly
from mirlab.pipeline.capture import Compilation
from mirlab.pipeline.diff.result import Diff
from mirlab.pipeline.edited import Edited
from mirlab.pipeline.history import Failure, History, Record, Snapshot, Step
from mirlab.pipeline.options import Options
from mirlab.pipeline.programs import Program
from mirlab.pipeline.route import ALWAYS_RUN, Route
from mirlab.pipeline.stopped import Loaded, StoppedModule, load, unreadable
from mirlab.toolchain.locate import Llc

_ESTABLISHES = {
    "legalizer": "Legalized",
    "regbankselect": "RegBankSelected",
    "instruction-select": "Selected",
}
_LINE_TABLE = re.compile(r"^\t\.(?:loc|file)\s.*\n", re.M)
_TEMPORARY_LABEL = re.compile(r"^(\.?L(?:tmp|func_begin)\d+):\n", re.M)


@dataclass(frozen=True, slots=True)
class Splice:
    """A request to run `transform` in place of a pass, or after it. Without one, the pass is skipped."""

    pass_name: str
    run: int | None
    """None for every run."""
    replaces: bool
    name: str
    transform: Callable[[MachineFunction], Edited] | None

    @property
    def place(self) -> str:
        run = f" (run {self.run})" if self.run else ""
        return f"{'in place of' if self.replaces else 'after'} {self.pass_name}{run}"

    @property
    def title(self) -> str:
        return f"{'Python pass' if self.transform else 'Nothing'} {self.place}"


class _Cut(NamedTuple):
    stop: int
    resume: int
    splice: Splice


class SplicedCompilation(Compilation):
    def __init__(self, program: Program, llc: Llc, options: Options, splices: Sequence[Splice]) -> None:
        super().__init__(program, llc, options)
        self._splices = splices
        # A function may be captured again, and on several threads; a user's pass should notice neither.
        self._edits: dict[tuple[Splice, MachineFunction], Edited] = {}
        self._lock = threading.RLock()
        # The functions of a .mir file may each start at another pass.
        starts = {tuple(self.flags(name)) for name in self.functions} or {tuple(options.flags(llc))}
        route = min((Route(llc, self.target, flags) for flags in starts), key=lambda each: each.begin)
        for splice in splices:
            route.expect(splice.pass_name, splice.run)
        cuts = self._cuts(route)
        for cut in cuts:
            _check(route, cut, {each.stop for each in cuts if each.splice.replaces})

    def _cuts(self, route: Route) -> list[_Cut]:
        cuts = [
            _Cut(index if splice.replaces else index + 1, index + 1, splice)
            for splice in self._splices
            for run, index in enumerate(route.runs(splice.pass_name), 1)
            if splice.run in (None, run)
        ]
        return sorted(cuts, key=lambda cut: cut[:2])

    def replaced(self, route: Route) -> set[int]:
        return {cut.stop for cut in self._cuts(route) if cut.splice.replaces}

    def record(self, function: str, flags: list[str], data: bytes, *, mir: bool = False) -> Record:
        route = Route(self.llc, self.target, flags)
        cuts = self._cuts(route)
        if not cuts:
            return super().record(function, flags, data, mir=mir)
        journey = _Journey(self, route, function, data, mir)
        stops = set()
        for cut in cuts:
            leg = journey.leg(cut.stop)
            if leg and journey.passes_by(leg, cut.splice):
                continue
            stops.add(cut.stop)
            if not (journey.follow(leg) and journey.splice(cut)):
                return journey.record()
        journey.follow(journey.leg(None))
        record = journey.record()
        if stops and record.assembly and not self._resumes_faithfully(function, route, stops, data):
            journey.caution()
        return record

    def edited(self, splice: Splice, function: MachineFunction) -> Edited:
        with self._lock:
            if (splice, function) not in self._edits:
                # GlobalISel's own passes also leave alone a function that it has given up on.
                wanted = None if "FailedISel" in function.properties else splice.transform
                self._edits[splice, function] = wanted(function) if wanted else Edited(function, function)
            return self._edits[splice, function]

    def _resumes_faithfully(self, function: str, route: Route, stops: set[int], data: bytes) -> bool:
        """The control experiment: stop and resume at the same places, but change and skip nothing."""
        direct = self.run(route.flags(route.begin), data)
        at = route.begin
        for stop in sorted(stops - {at}):
            data, at = self.run(route.flags(at, stop), data, mir=at != route.begin).stdout, stop
        resumed = self.run(route.flags(at), data, mir=at != route.begin)
        expected, found = (
            assembly.by_function(decode(result.stdout)).get(function.lstrip("\1"), "")
            for result in (direct, resumed)
        )
        return not direct.ok or _code(expected) == _code(found)

    def _isolation_lied(self, function: str, alone: str) -> bool:
        """A Python pass is meant to change the code, so the whole module's is no check."""
        return self.ir.betrays_isolation(function, assembly.instructions(alone))

    def suspects(self) -> list[str]:
        return self.functions

    def module_failure(self) -> Failure | None:
        return None

    def outlined(self) -> list[str]:
        return []

    def assembly(self, history: History) -> str | None:
        """Where the code is what plain llc emits, so are the labels and comments."""
        symbol, traced = history.name.lstrip("\1"), history._record.assembly
        if traced is None:
            return None
        plain = self._plain_assembly.get(symbol) or self._whole_assembly.get(symbol)
        if plain and _code(plain) == _code(traced):
            return plain
        return _without_line_table(traced) if self.program.plain else traced


def _code(text: str) -> list[str]:
    """The instructions, and the block labels among them."""
    return assembly.instructions(re.sub(r"(?m)^(?=\.?LBB)", "\tlabel ", text))


def _without_line_table(text: str) -> str:
    text = _LINE_TABLE.sub("", text)
    return _TEMPORARY_LABEL.sub(lambda m: m[0] if re.search(rf"{re.escape(m[1])}\b(?!:)", text) else "", text)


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
        route.flags(cut.resume, cut.stop)  # This raises if llc has no name for either cut.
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

    def __init__(self, owner: SplicedCompilation, route: Route, name: str, data: bytes, mir: bool) -> None:
        self._owner, self._route, self._name = owner, route, name
        self._data, self._is_mir, self._at = data, mir or owner.module is not None, route.begin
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
        owner, flags = self._owner, self._route.flags(self._at, stop)
        leg = Compilation.record(owner, self._name, flags, self._data, mir=self._is_mir)
        if self._seams:
            printing = owner.printing(self._name, flags)
            leg.command = shlex.join([str(owner.llc.path), *flags, *printing, "-o", "-", "edited.mir"])
        if stop is not None and not leg.failure:
            leg.steps = [step for step in leg.steps if step.title != ALWAYS_RUN or step.changed]
            leg.output = leg.output or owner.run(flags, self._data, mir=self._is_mir).stdout
        return leg

    def passes_by(self, leg: Record, splice: Splice) -> bool:
        """Resuming loses some of llc's state, so an inserted pass that changes nothing does not stop it."""
        if splice.replaces or leg.failure or not leg.steps:
            return False
        function = StoppedModule(leg.output, self._name, self._owner.target).function
        idle = self._owner.edited(splice, function).function == function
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
        self._logs.append(leg.log())
        self._commands.append(leg.command or "")
        self._failure, self._data, self._is_mir = leg.failure, leg.output, True
        return not leg.failure

    def splice(self, cut: _Cut) -> bool:
        owner, splice = self._owner, cut.splice
        module = StoppedModule(self._data, self._name, owner.target)
        function = module.function
        reread = load(owner, self._name, self._route.base, module.holding(function))
        if reread.failure:
            place = f"{'before' if splice.replaces else 'after'} {splice.pass_name}"
            raise MirlabError(f"cannot resume {self._name} {place}: {unreadable(owner, reread.failure)}")
        start = Snapshot.of(reread.function(owner.target) or function)
        last = self._steps[-1]._after if self._steps else start
        if Diff(last.function, start.function, addresses=False):
            note = "Stopping and resuming llc made this change, not a pass."
            self._add(
                Step("reload-mir", "Writing and reading MIR", last, start, note=note),
                reread,
                Edited(function, function),
            )
            last = start

        edit = owner.edited(splice, function)
        stands_in = splice.replaces and splice.transform
        edited = _as_if_run(edit.function, splice.pass_name) if stands_in else edit.function
        self._data, self._at = module.holding(edited), cut.resume
        loaded = reread if edited == function else load(owner, self._name, self._route.base, self._data)
        after = Snapshot.of(loaded.function(owner.target) or edit.spelled_like(last.function))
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
            lambda: b"".join(logs),
            self._owner.target,
            records[0].ir if records else self._owner.ir.body(self._name) or None,
            self._failure,
            next(filter(None, (record.fallback for record in records)), None),
            "\n".join(self._commands),
            records[-1].assembly if records and not self._failure else None,
            output=b"" if self._failure else self._data,
        )
