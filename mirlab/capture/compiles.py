"""One value that describes a compile."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from mirlab import files
from mirlab.capture import assembly, flags
from mirlab.capture.company import Company, companies
from mirlab.capture.engines import Clang, Engine, Meanwhile
from mirlab.capture.options import Options
from mirlab.capture.pipeline import respelled
from mirlab.capture.programs import Program
from mirlab.files import decode
from mirlab.history import Failure, failures
from mirlab.mir import Block, MachineFunction, Module
from mirlab.toolchain import process

T = TypeVar("T")
_FEW_FAILURES = 3
_PLACE_IN_IR = re.compile(r"^<stdin>:\d+:\d+: (error: .*)(?:\n.*\n[ |]*\^.*)?", re.M)


@dataclass(frozen=True, eq=False)
class Original:
    """A compiler's own run on the user's source, untouched by mirlab. A trace has to end in its code."""

    engine: Engine
    options: Options
    run: process.Background
    functions: Sequence[str]
    fallbacks: tuple[Engine, ...] = ()
    """Slower ways to run the backend, each closer to this one, for a function that comes out otherwise."""
    agreed: set[tuple[Engine, str]] = field(default_factory=set)
    """The engines that are known to give a function this code."""
    controls: dict[Engine, Compile] = field(default_factory=dict)

    @cached_property
    def assembly(self) -> dict[str, str]:
        return assembly.by_function(decode(self.run.result().stdout), self.functions)


class _Whole:
    """The runs on the whole module, by the functions that were emptied for each."""

    def __init__(self) -> None:
        self.lock, self.is_searched = threading.RLock(), False
        self.runs: dict[frozenset[str], tuple[dict[str, str], process.Result]] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return _Whole, (), {"runs": dict(self.runs), "is_searched": self.is_searched}


@dataclass(frozen=True, eq=False)
class Compile:
    program: Program
    engine: Engine
    options: Options
    description: str
    """For people: the tool, and where its flags came from."""
    original: Original | None = None
    is_placed: bool = False
    """Whether a command line or a RUN line has already said where in the pipeline MIR input starts."""
    wants_remarks: bool = False
    company: Company | None = None
    """The functions that each run is for, if not for one alone."""
    entangled: set[str] = field(default_factory=set, init=False)
    """Functions that turned out to compile differently on their own."""
    broken: set[str] = field(default_factory=set, init=False)
    _whole: _Whole = field(default_factory=_Whole, init=False)

    def _knowing_as_much(self, **changes: object) -> Compile:
        """Unlike `replace`, for a change that leaves the code as it is."""
        same = copy(self)
        vars(same).update(changes)
        return same

    def among(self, names: Sequence[str]) -> Compile:
        """For functions that share their runs."""
        return self._knowing_as_much(company=Company(tuple(names)) if len(names) > 1 else None)

    def portable(self) -> Compile:
        """For another process. It lacks the front end's other runs, which no explanation needs."""
        return self._knowing_as_much(
            program=replace(self.program, dropped=list, with_types=str),
            original=self.original and replace(self.original, agreed=set(), controls={}),
            broken=set(self.broken),
            entangled=set(self.entangled),
        )

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Once for the company, if there is one."""
        return self.company.once(key, make) if self.company else make()

    def members(self, function: str) -> Sequence[str]:
        return self.company.names if self.company else [function]

    def changed(self, options: Options) -> Compile:
        """With other options, and on llc if they need it."""
        engine = self.engine
        if options.splices:
            engine = engine.as_llc("a Python pass")
        elif foreign := [flag for flag in options.llc_args if not engine.takes([flag])]:
            engine = engine.as_llc(f"{foreign[0]} is no option of {engine.tool}. It")
        place = engine.place.watching(flags.values(options.llc_args, *flags.LOADS))
        return replace(self, engine=replace(engine, place=place), options=options)

    def run(self, extra: Sequence[str], data: bytes, meanwhile: Meanwhile = None) -> process.Result:
        is_mir = self.program.module is not None or data.startswith(b"---")
        words = (*["-x=mir"] * is_mir, *extra)
        return self.once((self.engine, words, data), lambda: self.engine.run(words, data, meanwhile))

    def run_for_remarks(self, extra: Sequence[str], data: bytes) -> tuple[process.Result, str]:
        """As `run`, and with LLVM's YAML record of the remarks."""
        return self.once(("remarks", self.engine, *extra, data), lambda: self._run_for_remarks(extra, data))

    def _run_for_remarks(self, extra: Sequence[str], data: bytes) -> tuple[process.Result, str]:
        with files.temporary_folder() as folder:
            path = Path(folder, "remarks.yaml")
            result = replace(self, engine=self.engine.recording_remarks(path)).run(extra, data)
            return result, decode(path.read_bytes()) if path.exists() else ""  # A failed compile removes it.

    def in_users_terms(self, message: str) -> str:
        tool = self.engine.tool
        if isinstance(self.engine, Clang) and self.engine.reads_ir:
            # clang takes a place in the source, from `!srcloc`, for one in the IR that it is reading.
            message = _PLACE_IN_IR.sub(r"\1", message)
        return message.replace("<stdin>", self.program.given.name).replace(str(tool.path), tool.name)

    @cached_property
    def own_flags(self) -> list[str]:
        """What the options add to the engine's settings."""
        return respelled(self.engine, self.options.flags(self.engine.tool))

    @property
    def all_flags(self) -> list[str]:
        return self.engine.all_flags(self.own_flags)

    def flags_for(self, function: str) -> list[str]:
        module, given = self.program.module, self.all_flags
        if module is None or self.is_placed or flags.only(given, (*flags.STARTS, *flags.LISTS_PASSES)):
            return self.own_flags
        start = _starting_point(module[function], optimizes="-O0" not in given)
        return [*self.own_flags, *respelled(self.engine, [flag for flag in start if flag not in given])]

    def can_isolate(self, function: str) -> bool:
        program = self.program
        return (
            self.engine.reads_ir
            and program.module is None
            and program.ir_is_exact
            and function in program.ir.functions
            and function not in self.entangled
            and program.ir.can_isolate(program.target, self.all_flags)
        )

    def input_for(self, function: str, isolate: bool, broken: Collection[str] = ()) -> bytes:
        program, module = self.program, self.program.module
        if module is not None and len(module) > 1:
            if program.ir.shares_machine_code(program.target, self.all_flags):
                return program.data
            # The others may be at another stage, or invalid. Leaving them out would crash llc, so they are emptied.
            kept = {
                name: f if name == function else MachineFunction(name, (Block(0),), f.properties)
                for name, f in module.items()
            }
            return Module(kept, module.ir).to_mir().encode()
        if not isolate and not broken:
            return program.data

        def text() -> str:
            ir, members = program.ir, self.members(function)
            return ir.isolated(members, program.target, broken) if isolate else ir.without(broken)

        return self.once(("input", isolate, *broken), lambda: text().encode(errors="surrogateescape"))

    def _emitted(self, broken: frozenset[str]) -> tuple[dict[str, str], process.Result]:
        with self._whole.lock:
            if broken not in self._whole.runs:
                result = self.run(
                    self.own_flags, self.input_for("", False, broken) if broken else self.program.data
                )
                found = assembly.by_function(decode(result.stdout), self.program.functions)
                self._whole.runs[broken] = {n: text for n, text in found.items() if n not in broken}, result
            return self._whole.runs[broken]

    @property
    def whole(self) -> process.Result:
        """The whole module compiled with no dumps, and no Python passes."""
        return self._emitted(frozenset())[1]

    def failure_in(self, result: process.Result) -> Failure | None:
        if result.ok:
            return None
        said = self.in_users_terms(result.complaint)
        failure = failures.find_failure(said.splitlines()) or Failure(None, None, said)
        if "timed out" in result.stopped:
            failure = failures.timed_out(said, decode(result.stack))
        return replace(failure, tool=self.engine.tool.name)

    def completed(self) -> tuple[dict[str, str], process.Result]:
        """The assembly by symbol, and its run. Functions that stop the compile are emptied, so that others get theirs."""
        while True:
            found = self._emitted(broken := frozenset(self.broken))
            if not found[1].stopped:
                self.note(self.failure_in(found[1]), is_in_the_way=True)
            if self.broken == broken:
                return found

    @property
    def whole_assembly(self) -> dict[str, str]:
        return self.completed()[0]

    def note(self, failure: Failure | None, is_in_the_way: bool = False) -> None:
        """Remember a function that stops the compile, where the others can go on without it."""
        if failure and failure.kind == "timeout" and len(self.broken) >= _FEW_FAILURES:
            return  # It is the module that is slow, and not the function in which the time ran out.
        if failure and failure.function and self.engine.reads_ir and self.program.module is None:
            self.broken.add(failure.function)
            if is_in_the_way and len(self.broken) >= _FEW_FAILURES and failure.kind != "timeout":
                self._find_broken()

    def _find_broken(self) -> None:
        """A run shows one failure. Finding them all in small pieces of the module keeps the cost linear."""
        with self._whole.lock:
            unknown = [] if self._whole.is_searched else self.program.functions
            for names in companies(self.program.ir.lines(unknown)):
                while left := set(names) - self.broken:
                    piece = self.program.ir.bare(left).encode(errors="surrogateescape")
                    failure = self.failure_in(self.engine.run(self.own_flags, piece))
                    if not failure or failure.function not in left:
                        break
                    self.broken.add(failure.function)
            self._whole.is_searched = True


def _starting_point(function: MachineFunction, optimizes: bool) -> list[str]:
    """Where in the pipeline a function read from .mir belongs."""
    instructions = function.instructions
    if any(i.opcode.startswith("G_") for i in instructions) and "Selected" not in function.properties:
        stages = {"RegBankSelected": "regbankselect", "Legalized": "legalizer"}
        last = next((name for done, name in stages.items() if done in function.properties), "irtranslator")
        return ["-global-isel", f"-start-after={last}"]
    results = [r.name for i in instructions for r in i.defs if r.is_virtual]
    if len(results) > len(set(results)):
        return ["-start-before=twoaddressinstruction"]
    if results:
        return ["-start-before=finalize-isel"]
    if any("frame-setup" in i.flags for i in instructions):
        return ["-start-after=prologepilog"]
    return [f"-start-after={'virtregrewriter' if optimizes else 'regallocfast'}"]
