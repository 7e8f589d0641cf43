"""`Compile`, one immutable value that describes a compile. A `capture.runner.Runner` remembers its runs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mirlab.compile import flags
from mirlab.compile.engines import Clang, Engine, Llc, Meanwhile
from mirlab.compile.options import Options
from mirlab.compile.pipeline import respelled
from mirlab.compile.program import Program
from mirlab.history import Failure, failures
from mirlab.mir import MachineFunction
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.runtime.parallel import Task
from mirlab.toolchain.tools import Tool

_PLACE_IN_IR = re.compile(r"^<stdin>:\d+:\d+: (error: .*)(?:\n.*\n[ |]*\^.*)?", re.M)


@dataclass(frozen=True, eq=False)
class Reference:
    """A compiler's own run on the user's source, untouched by mirlab. A trace has to end in its code."""

    engine: Engine
    options: Options
    run: Task[process.Result]
    """It starts beside the front end, and its result is waited for when it is first needed."""
    fallbacks: tuple[Engine, ...] = ()
    """Slower ways to run the backend, each closer to this one, for a function that comes out otherwise."""


@dataclass(frozen=True, eq=False, slots=True)
class Compile:
    program: Program
    engine: Engine
    options: Options
    description: str
    """For people: the tool, and where its flags came from."""
    reference: Reference | None = None
    is_placed: bool = False
    """Whether a command line or a RUN line has already said where in the pipeline MIR input starts."""

    @property
    def tool(self) -> Tool:
        """The program that runs the backend."""
        return self.engine.tool

    @property
    def is_unchanged(self) -> bool:
        """Whether it is to give the reference's code."""
        return self.reference is not None and self.reference.options == self.options

    def on(self, engine: Engine) -> Compile:
        return replace(self, engine=engine)

    def changed(self, options: Options) -> Compile:
        """With other options, and on llc if they need it."""
        engine = self.engine
        if options.splices:
            engine = engine.as_llc("a Python pass")
        elif foreign := [flag for flag in options.llc_args if not engine.takes([flag])]:
            engine = engine.as_llc(f"{foreign[0]} is no option of {engine.tool}. It")
        environment = engine.environment.watching(flags.values(options.llc_args, *flags.LOADS))
        return replace(self, engine=replace(engine, environment=environment), options=options)

    def run(self, extra: Sequence[str], data: bytes, meanwhile: Meanwhile = None) -> process.Result:
        is_mir = self.program.module is not None or data.startswith(b"---")
        return self.engine.run(["-x=mir", *extra] if is_mir else extra, data, meanwhile)

    def in_users_terms(self, message: str) -> str:
        tool = self.engine.tool
        if isinstance(self.engine, Clang) and self.engine.reads_ir:
            # clang takes a place in the source, from `!srcloc`, for one in the IR that it is reading.
            message = _PLACE_IN_IR.sub(r"\1", message)
        return message.replace("<stdin>", self.program.given.name).replace(str(tool.path), tool.name)

    @property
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

    def processor(self, function: str) -> tuple[str, str]:
        """The function's CPU and features."""
        return self.processor_with(self.program.ir.attributes(function))

    def processor_with(self, attributes: str) -> tuple[str, str]:
        """Those of a function with these attributes. Only llc applies -mattr on top of a function's own features."""
        given = self.all_flags
        own = dict(re.findall(r'"target-(cpu|features)"="([^"]*)"', attributes))
        names = filter(None, ",".join(flags.values(given, "mattr")).split(","))
        # llc takes a feature with no sign as turned on.
        features = [name if name[0] in "+-" else f"+{name}" for name in names]
        if own.get("features"):
            features = [own["features"], *(features if isinstance(self.engine, Llc) else ())]
        return own.get("cpu", flags.last(given, "mcpu")), ",".join(features)

    def failure_in(self, result: process.Result) -> Failure | None:
        if result.ok:
            return None
        said = self.in_users_terms(result.complaint)
        failure = failures.find_failure(said.splitlines()) or Failure(None, None, said)
        if "timed out" in result.stopped:
            failure = failures.timed_out(said, decode(result.stack))
        return replace(failure, tool=self.engine.tool.name)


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
