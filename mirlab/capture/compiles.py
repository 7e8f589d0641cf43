"""One value that describes a compile."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from mirlab import files
from mirlab.capture import assembly, flags
from mirlab.capture.engines import Engine, Meanwhile
from mirlab.capture.options import Options
from mirlab.capture.pipeline import respelled
from mirlab.capture.programs import Program
from mirlab.files import decode
from mirlab.history import Failure, failures
from mirlab.mir import Block, MachineFunction, Module
from mirlab.toolchain import process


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
    entangled: set[str] = field(default_factory=set, init=False)
    """Functions that turned out to compile differently on their own."""
    broken: set[str] = field(default_factory=set, init=False)
    _emitted: dict[frozenset[str], tuple[dict[str, str], process.Result]] = field(
        default_factory=dict, init=False
    )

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
        return self.engine.run([*["-x=mir"] * is_mir, *extra], data, meanwhile)

    def run_for_remarks(self, extra: Sequence[str], data: bytes) -> tuple[process.Result, str]:
        """As `run`, and with LLVM's YAML record of the remarks."""
        with files.temporary_folder() as folder:
            path = Path(folder, "remarks.yaml")
            result = replace(self, engine=self.engine.recording_remarks(path)).run(extra, data)
            return result, decode(path.read_bytes()) if path.exists() else ""  # A failed compile removes it.

    def in_users_terms(self, message: str) -> str:
        tool = self.engine.tool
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
        text = (
            program.ir.isolated(function, program.target, broken) if isolate else program.ir.without(broken)
        )
        return text.encode(errors="surrogateescape")

    @cached_property
    def whole(self) -> process.Result:
        """The whole module compiled with no dumps, and no Python passes."""
        return self.run(self.own_flags, self.program.data)

    def failure_in(self, result: process.Result) -> Failure | None:
        if result.ok:
            return None
        said = self.in_users_terms(result.complaint)
        failure = failures.find_failure(said.splitlines()) or Failure(None, None, said)
        kind = "timeout" if "timed out" in result.stopped else failure.kind
        return replace(failure, kind=kind, tool=self.engine.tool.name)

    def completed(self) -> tuple[dict[str, str], process.Result]:
        """The assembly by symbol, and its run. Functions that stop the compile are emptied, so that others get theirs."""
        while (broken := frozenset(self.broken)) not in self._emitted:
            result = self.run(self.own_flags, self.input_for("", False, broken)) if broken else self.whole
            found = assembly.by_function(decode(result.stdout), self.program.functions)
            self._emitted[broken] = {name: text for name, text in found.items() if name not in broken}, result
            self.note(self.failure_in(result))
        return self._emitted[broken]

    @property
    def whole_assembly(self) -> dict[str, str]:
        return self.completed()[0]

    def note(self, failure: Failure | None) -> None:
        """Remember a function that stops the compile, where the others can go on without it."""
        if failure and failure.function and self.engine.reads_ir and self.program.module is None:
            self.broken.add(failure.function)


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
