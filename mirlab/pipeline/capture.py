"""Running llc on a program and recording what it does to one function."""

from __future__ import annotations

import io
import re
import shlex
import threading
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from mirlab import triples
from mirlab.errors import MirlabWarning, ToolError, suggest
from mirlab.files import decode
from mirlab.mir.dump import DumpReader
from mirlab.mir.model import Block, MachineFunction, Module
from mirlab.mir.reader import read_text
from mirlab.pipeline import assembly, catalog, failures, log
from mirlab.pipeline.ahead import ReadAhead
from mirlab.pipeline.history import Failure, History, Record, Step
from mirlab.pipeline.isolation import IrModule
from mirlab.pipeline.options import Options, pipeline_names, pipeline_titles
from mirlab.pipeline.programs import Program
from mirlab.pipeline.steps import StepBuilder, text_at
from mirlab.toolchain import process
from mirlab.toolchain.locate import DEFAULT_VERSION, Llc, stamp

_PRINTS_MACHINE_CHANGES = 16
_WORTH_FILTERING = 20_000
_SMALL = 200_000
_STARTS = ("start-before", "start-after", "run-pass")


def _starting_point(function: MachineFunction, opt: int) -> list[str]:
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
    return [f"-start-after={'virtregrewriter' if opt else 'regallocfast'}"]


class Compilation:
    """A program, an llc and its options. Creating one checks that llc accepts them."""

    def __init__(self, program: Program, llc: Llc, options: Options) -> None:
        self.program, self.llc, self.options = program, llc, options
        self.is_small = len(program.data) < _SMALL
        """Whether compiling all of it is quick."""
        self.module: Module | None = None
        if program.kind == "mir":
            self.module = read_text(decode(program.data), program.name, options.target)
            self.ir = IrModule(self.module.ir or "")
            self.functions = list(self.module)
            self._check([*options.target_flags, *(f"-run-pass={p}" for p in options.passes)], b"---\n...\n")
        else:
            # Stopping before the first pass makes llc print the IR back in its own regular layout.
            rest = [a for a in options.llc_args if not re.match(r"--?(st(art|op)-|print-|debug|filetype)", a)]
            flags = [*options.target_flags, *rest, "-stop-before=pre-isel-intrinsic-lowering"]
            printed = self._check(flags, program.data).stdout.decode(errors="surrogateescape")
            self.ir = IrModule(
                printed.partition("\n...\n")[0].replace("\n  ", "\n").partition("\n")[2] + "\n"
            )
            self.functions = self.ir.functions
        self.target = options.target or triples.declared_in(self.ir.text) or llc.default_triple

    def _check(self, flags: list[str], data: bytes) -> process.Result:
        result = self.run(flags, data)
        said = self.in_users_terms(result.complaint)
        if unknown := re.search(r'run-pass "?([^\s"]+)"? (?:pass )?is not registered', said):
            raise ToolError(f"{said}\n{suggest(unknown[1], catalog.known_names())}")
        if not result.ok and (self.module is None or "rgument" in said):
            raise ToolError(f"llc {self.llc.release} failed:\n{said}")
        return result

    def in_users_terms(self, message: str) -> str:
        return message.replace("<stdin>", self.program.name).replace(str(self.llc.path), "llc")

    def run(
        self, flags: Sequence[str], data: bytes, *, mir: bool = False, meanwhile: ReadAhead | None = None
    ) -> process.Result:
        if stamp(self.llc.path) != self.llc.stamp:
            raise ToolError(f"{self.llc.path} has changed since this trace began. Call trace again.")
        language = ["-x=mir"] if mir or self.program.kind == "mir" else []
        command = [str(self.llc.path), *language, *flags, "-o=-"]
        return process.run(command, data, timeout=self.options.timeout, meanwhile=meanwhile)

    def flags(self, function: str) -> list[str]:
        flags = self.options.flags(self.llc)
        if self.module is not None and not self.options.passes and not self.options.has_flag(*_STARTS):
            flags += [f for f in _starting_point(self.module[function], self.options.opt) if f not in flags]
        return flags

    def processor(self, function: str) -> tuple[str, str]:
        """The CPU and features that the function is compiled for. Its own attributes win over the options."""
        own = dict(re.findall(r'"target-(cpu|features)"="([^"]*)"', self.ir.attributes(function)))
        return own.get("cpu", self.options.cpu or ""), own.get("features", ",".join(self.options.features))

    def printing(self, function: str, flags: Sequence[str]) -> list[str]:
        """The flags that make llc show every state of the function."""
        if self.llc.major < _PRINTS_MACHINE_CHANGES:
            # Unregistered passes print nothing. The dumps around them, and llc's own list, reveal them.
            printing = ["-print-before-all", "-print-after-all", "-debug-pass=Executions"]
        else:
            printing = ["-print-changed", "-print-isel-input", "-print-after=machine-outliner"]
            first = next(
                (f.partition("=")[2] for f in flags if re.match("--?(run-pass|start-before)=", f)), ""
            )
            if first and "," not in first:
                printing.append(f"-print-before={first}")
            elif any(re.match("--?(start-|run-pass)", f) for f in flags) or self.ir.may_outline(
                self.target, flags
            ):
                printing.append("-print-before-all")
        if self.llc.has_option("print-mi-addrs"):
            printing.append("-print-mi-addrs")
        if self.llc.major != DEFAULT_VERSION and not self.options.has_flag("print-regmask-num-regs"):
            # A dump shortens each regmask, and only our own version's can be completed from the target facts.
            printing.append("-print-regmask-num-regs=-1")
        if not self.options.has_flag("pass-remarks-missed"):
            printing.append("-pass-remarks-missed=gisel")
        # The filter is a comma-separated list, and a name that is not UTF-8 cannot be given back.
        return (
            printing if re.search("[,\ufffd]", function) else [*printing, f"-filter-print-funcs={function}"]
        )

    @cached_property
    def _skipping_analyses(self) -> list[str]:
        """-print-changed prints the function twice for every pass to compare it, analyses included."""
        if self.llc.major < _PRINTS_MACHINE_CHANGES or not self.llc.has_option("filter-passes"):
            return []
        names = pipeline_names(self.llc, replace(self.options, target=self.target).flags(self.llc))
        # The empty name stands for the unregistered passes.
        return [f"-filter-passes={','.join(['', *sorted(names - catalog.ANALYSES)])}"] if names else []

    def can_isolate(self, function: str) -> bool:
        # Bitcode keeps the order of each value's uses, which text loses and some passes depend on.
        return (
            self.program.kind == "ll"
            and function in self.ir.functions
            and self.ir.can_isolate(self.target, self.options.llc_args)
        )

    def input_for(self, function: str, isolate: bool, broken: Sequence[str] = ()) -> bytes:
        if self.module is not None and len(self.module) > 1:
            if self.ir.shares_machine_code(self.target, [*self.options.passes, *self.options.llc_args]):
                return self.program.data
            # The others may be at another stage, or invalid. Leaving them out would crash llc, so they are emptied.
            kept = {
                name: f if name == function else MachineFunction(name, (Block(0),), f.properties)
                for name, f in self.module.items()
            }
            return Module(kept, self.module.ir).to_mir().encode()
        if not isolate and not broken:
            return self.program.data
        text = self.ir.isolated(function, self.target, broken) if isolate else self.ir.without(broken)
        return text.encode(errors="surrogateescape")

    def capture(self, function: str, extra: Sequence[str] = (), *, whole: bool = False) -> Record:
        isolate = not whole and self.can_isolate(function)
        flags = [*self.flags(function), *extra]
        broken: list[str] = []
        while True:
            record = self.record(function, flags, self.input_for(function, isolate, broken))
            culprit = record.failure.function if record.failure else None
            if culprit is None or culprit in (function, *broken) or self.module is not None:
                break
            broken.append(culprit)  # Another function stopped llc first. Go on without it.
        if record.failure and not record.steps and self.module is not None and record.failure.kind == "error":
            said = self.run(flags, self.program.data).complaint
            raise ToolError(f"llc {self.llc.release} failed:\n{self.in_users_terms(said)}")
        if not record.steps and not record.failure and self.module is None:
            message = f"llc ran no machine pass on {function}. An IR pass may have inlined and deleted it."
            record.failure = Failure(function, None, message)
        if not record.steps and self.module is not None:
            record.steps.append(Step.showing(self.module[function]))
        if isolate and not extra and record.assembly and self._isolation_lied(function, record.assembly):
            return self.capture(function, whole=True)
        record.isolated = isolate
        return record

    def _isolation_lied(self, function: str, alone: str) -> bool:
        suspect = self.is_small or self.ir.betrays_isolation(function, assembly.instructions(alone))
        return suspect and self._differs_from_whole(function, alone)

    def _differs_from_whole(self, function: str, alone: str) -> bool:
        whole = self._whole_assembly.get(function.lstrip("\1"))
        return whole is not None and assembly.instructions(whole) != assembly.instructions(alone)

    def record(self, function: str, flags: list[str], data: bytes, *, mir: bool = False) -> Record:
        """One run of llc, dumping one function."""
        everything = [*flags, *self.printing(function, flags)]
        large = len(data) > _WORTH_FILTERING and not mir and self.module is None
        reader = DumpReader("<llc output>", self.target)
        # Worker threads capture many functions at once, and then no core is idle.
        ahead = ReadAhead(reader) if large and threading.current_thread() is threading.main_thread() else None
        result = self.run(
            [*everything, *(self._skipping_analyses if large else ())], data, mir=mir, meanwhile=ahead
        )
        printed = result.stderr
        index = log.scan(io.BytesIO(printed))
        found = index.functions.get(function) or log.FunctionLog(function)

        def read(span: log.Span) -> bytes:
            return printed[span.start : span.start + span.length]

        steps = StepBuilder(found, read, reader).build()
        failure = None if result.ok else self._failure(function, flags, result, index, found, steps)
        return Record(
            [step for step in steps if step.name not in self.options.disable or step.changed],
            lambda: printed,
            self.target,
            text_at(read, found.ir) if found.ir else self.ir.body(function) or None,
            failure,
            failures.find_fallback(index.messages, function),
            self._command(everything),
            assembly.by_function(decode(result.stdout)).get(function.lstrip("\1")),
            output=result.stdout if any("-stop-" in flag for flag in flags) else b"",
        )

    def _failure(
        self,
        function: str,
        flags: list[str],
        result: process.Result,
        index: log.Index,
        found: log.FunctionLog,
        steps: list[Step],
    ) -> Failure:
        failure = failures.find_failure(map(self.in_users_terms, index.messages))
        if result.stopped:
            kind = "timeout" if "timed out" in result.stopped else "error"
            failure = Failure(None, None, f"llc {result.stopped}", kind)
        elif not failure:
            said = "\n".join([*list(index.messages)[-5:], f"llc exited with status {result.status}"])
            failure = Failure(None, None, said, "crash" if result.status < 0 else "error")
        if failure.function not in (None, function):
            return failure
        running = None
        if found.entries and found.entries[-1].kind == "ran":
            running = catalog.pass_name(found.entries[-1].title)
        elif chosen := [flag.partition("=")[2] for flag in flags if re.match("--?run-pass=", flag)]:
            started = any(entry.kind == "before" for entry in found.entries)
            running = next(iter(",".join(chosen).split(",")[len(steps) :]), None) if started else None
        elif not failure.pass_name:
            remaining = iter(
                pipeline_titles(self.llc, self.options.flags(self.llc)) if self.module is None else ()
            )
            if steps and all(step.title in remaining for step in steps):
                running = next(map(catalog.pass_name, remaining), None)
        return failures.placed(failure, function, steps, running)

    def _command(self, flags: Sequence[str]) -> str:
        name, clang = self.program.name, self.program.clang
        language = ["-x=mir"] if self.program.kind == "mir" else []
        llc = shlex.join(
            [str(self.llc.path), *language, *flags, "-o", "-", "-" if clang or name == "<stdin>" else name]
        )
        return f"{shlex.join(clang)} | {llc}" if clang else llc

    @cached_property
    def _whole(self) -> process.Result:
        return self.run(self.options.flags(self.llc), self.program.data)

    @cached_property
    def _whole_assembly(self) -> dict[str, str]:
        return assembly.by_function(decode(self._whole.stdout)) if self._whole.ok else {}

    @cached_property
    def _plain_assembly(self) -> dict[str, str]:
        try:
            data = self.program.plain() if self.program.plain else None
        except ToolError:
            return {}
        return (
            assembly.by_function(decode(self.run(self.options.flags(self.llc), data).stdout)) if data else {}
        )

    def outlined(self) -> list[str]:
        if self.module is not None or not self.ir.may_outline(self.target, self.options.llc_args):
            return []
        return [name for name in self._whole_assembly if name.startswith("OUTLINED_FUNCTION_")]

    def suspects(self) -> list[str]:
        """The functions that may be why llc fails on the whole program; none if it does not."""
        if self.module is not None or len(self.functions) == 1:
            return self.functions
        if self._whole.ok:
            return []
        failure = failures.find_failure(decode(self._whole.stderr).splitlines())
        return sorted(self.functions, key=lambda name: not failure or name != failure.function)

    def module_failure(self) -> Failure | None:
        """A failure that no one function shows."""
        if self.module is not None or len(self.functions) == 1 or self._whole.ok:
            return None
        said = self.in_users_terms(self._whole.complaint)
        failure = failures.find_failure(said.splitlines()) or Failure(None, None, said)
        return replace(failure, kind="timeout") if self._whole.stopped else failure

    def assembly(self, history: History) -> str | None:
        """Label numbers count through a module, so an isolated function's own assembly serves only as a check."""
        symbol, traced = history.name.lstrip("\1"), history._record.assembly
        if traced is None:
            return None
        plain = self._plain_assembly.get(symbol)
        if plain and assembly.instructions(plain) == assembly.instructions(traced):
            return plain
        whole = self._whole_assembly.get(symbol) if history._record.isolated else None
        if whole and self._differs_from_whole(history.name, traced):
            history._adopt(self.capture(history.name, whole=True))
            message = f"{history.name} compiles differently on its own, so its steps were captured again"
            warnings.warn(f"{message} from the whole module. Read them again.", MirlabWarning, stacklevel=4)
        return whole or traced
