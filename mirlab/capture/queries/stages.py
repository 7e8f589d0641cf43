"""A compile's front end, optimizer and backend, each run apart, on its own input or on another compile's."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

from mirlab.capture import assembly
from mirlab.capture.captured import Captured
from mirlab.capture.capturing import capture
from mirlab.capture.queries.rerun import changed
from mirlab.capture.runner import Runner
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import Clang, Engine
from mirlab.compile.inputs.from_llc import with_mir
from mirlab.compile.isolation import IrModule, readable
from mirlab.errors import ToolError, suppress_refusal
from mirlab.history import History, Step
from mirlab.history.ir_steps import IrStep
from mirlab.runtime import process
from mirlab.runtime.memo import memoized
from mirlab.toolchain import locate

_SETTING = re.compile(r' (?:"(?:target-cpu|target-features|tune-cpu)"="[^"]*"|optsize|minsize)(?= )')
_GROUP = re.compile(r'^(attributes #\d+ = \{)(.*"target-(?:cpu|features)".*)$', re.M)
_FROM_IR = ("-x", "ir", "-")


def answer(captured: Captured) -> Stages:
    return Stages(captured)


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _data(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _output(result: process.Result) -> str | None:
    return _text(result.stdout) if result.ok else None


@dataclass(frozen=True)
class Stages:
    """Each method gives None where the tool refuses, as an older LLVM does a newer one's IR."""

    captured: Captured

    @property
    def assembly(self) -> str | None:
        """As traced, which needs no run on the whole module."""
        return self.captured.record.assembly

    @property
    def backend_input(self) -> str:
        program = self.captured.compile.program
        is_bitcode = program.given.language == "bc" and not self.captured.isolated
        return program.ir.text if is_bitcode else _text(self.captured.input)

    @cached_property
    def _clang(self) -> Clang | None:
        """All of clang, if it has a source to read."""
        compile_ = self.captured.compile
        engine = compile_.reference and compile_.reference.engine
        is_source = compile_.program.given.language not in ("ll", "ir", "bc")
        return engine if isinstance(engine, Clang) and is_source else None

    @property
    def front_end_output(self) -> str | None:
        return _front_end_output(self.captured.runner, self._clang) if self._clang else None

    @property
    def skips_with_opt(self) -> bool:
        return self._clang is not None and "opt-disable" not in self._clang.tool.options

    def optimized(self, ir: str, without: Collection[str] = ()) -> str | None:
        return _optimized(self.captured.runner, self._clang, ir, tuple(without)) if self._clang else None

    def optimizer_steps(self, function: str) -> list[IrStep]:
        """Of any function of the source, even one that is inlined and deleted. Empty if they cannot be had."""
        with suppress_refusal():
            return [step for step in replace(self.captured, function=function).ask("optimizer") if step.after]
        return []

    def settled(self, ir: str, function: str) -> str:
        """Another compile's IR with this one's CPU and wish for size, which clang writes into the attributes."""
        captured = self.captured
        ours = _SETTING.findall(captured.compile.program.ir.attributes(captured.function))
        theirs = _SETTING.findall(IrModule(ir).attributes(function))

        def group(found: re.Match[str]) -> str:
            if _SETTING.findall(found[2]) != theirs:
                return found[0]
            return "".join([found[1], *ours, _SETTING.sub("", found[2])])

        return ir if ours == theirs else _GROUP.sub(group, ir)

    def _ir_reader(self) -> Engine:
        """A stand-in for an engine that reads only source, provided that it gives this compile's own code."""
        compile_, function = self.captured.compile, self.captured.function
        engine = compile_.engine
        reader = replace(engine, source=()) if isinstance(engine, Clang) else engine.as_llc("reading IR")
        control = capture(Runner.of(replace(compile_, engine=reader, reference=None)), function)
        if not assembly.same_code(control.record.assembly, self.assembly):
            raise ToolError(f"{reader.tool} makes other code of {function} than {engine.tool} does")
        return reader

    def compiled(self, ir: str, function: str, without: Collection[str] = ()) -> History | None:
        """By this backend. MIR input stays as it is."""
        with suppress_refusal():
            compile_ = replace(self.captured.compile, reference=None)
            program, engine, options = compile_.program, compile_.engine, compile_.options
            is_own = ir == self.backend_input
            if program.module is None:
                module = IrModule(ir)
                if function not in module.functions:
                    return None
                if self.captured.isolated and module.can_isolate(program.target, compile_.all_flags):
                    module, is_own = IrModule(module.isolated([function], program.target)), False
                program = replace(program, data=_data(ir if is_own else module.text), ir=module)
            if not engine.reads_ir and ir != self.backend_input:
                engine = self._ir_reader()
            in_python = {each.name for each in options.splices}
            options = replace(options, splices=tuple(s for s in options.splices if s.name not in without))
            compile_ = replace(compile_, program=program, engine=engine, options=options)
            if skipped := [name for name in without if name not in in_python]:
                compile_ = changed(compile_, (), skipped, None)
            return _history(compile_, function)
        return None

    def _cut(self, flag: str, step: Step) -> Compile:
        """On llc, since only that reads and writes MIR."""
        compile_ = self.captured.compile
        if compile_.options.splices or flags.only(compile_.all_flags, (*flags.STARTS, *flags.STOPS)):
            raise ToolError("this pipeline is already cut")
        options = replace(
            compile_.options, llc_args=(*compile_.options.llc_args, f"-{flag}={step.name},{step.run - 1}")
        )
        return replace(compile_, engine=compile_.engine.as_llc("MIR"), options=options, reference=None)

    def mir_after(self, step: Step) -> str | None:
        with suppress_refusal():
            compile_ = self._cut("stop-after", step)
            # Another release may spell a field otherwise, so those that hold their default are left out.
            extra = [*compile_.flags_for(self.captured.function), "-simplify-mir"]
            return _output(compile_.run(extra, self.captured.input))
        return None

    def resumed(self, mir: str, function: str, step: Step) -> History | None:
        """By the passes of this backend that follow `step`."""
        with suppress_refusal():
            found = _history(with_mir(self._cut("start-after", step), mir), function)
            # llc takes the name of a pass that it cannot start after, and then runs nothing.
            following = {each.name for each in step.history[step.index + 1 :] if each.changed}
            return found if found and following <= {each.name for each in found} else None
        return None


def _history(compile_: Compile, function: str) -> History | None:
    captured = capture(Runner.of(compile_), function, isolate=False)
    return None if captured.record.failure else captured.history()


def _pipeline_without(pipeline: str, names: Collection[str]) -> str:
    """opt refuses an empty list of passes, so an adaptor that held nothing else goes too."""
    listed = "|".join(map(re.escape, names))
    pipeline = re.sub(rf"(?<![^,(])(?:{listed})(?:<[^>]*>)?(?![^,)])", "", pipeline)
    count = 1
    while count:
        pipeline, count = re.subn(r"[\w-]+(?:<[^>]*>)?\(\)|(?<![^,(]),|,(?![^)])", "", pipeline)
    return pipeline


def _to_ir(clang: Clang, more: Sequence[str], stdin: bytes) -> str | None:
    words = [word for word in clang.cc1 if word != "-discard-value-names"]
    words += ["-emit-llvm", "-emit-llvm-uselists", "-o", "-", *more]
    return _output(clang.environment.run(clang.tool, words, stdin))


@memoized
def _front_end_output(runner: Runner, clang: Clang) -> str | None:
    lines = ["-debug-info-kind=line-tables-only"] if runner.compile.program.has_added_lines else []
    ir = _to_ir(clang, [*lines, "-disable-llvm-passes", *clang.source], clang.stdin)
    return ir and readable(ir)


@memoized
def _optimized(_: Runner, clang: Clang, ir: str, without: tuple[str, ...]) -> str | None:
    """The result is the whole module's, so all the functions of a trace share it."""
    given = [word for flag, word in pairwise(clang.cc1) if flag == "-mllvm"]
    if not without:
        return _to_ir(clang, _FROM_IR, _data(ir))
    if "opt-disable" in clang.tool.options:
        names = ",".join([*flags.values(given, "opt-disable"), *without])
        return _to_ir(clang, ["-mllvm", f"-opt-disable={names}", *_FROM_IR], _data(ir))
    # Before that option, opt has to be given the pipeline that clang prints, less those passes.
    opt = locate.companion(clang.tool, "opt")
    whole = _to_ir(clang, ["-mllvm", "-print-pipeline-passes", *_FROM_IR], b"")
    if not opt or not whole or opt.resolve().parent != clang.tool.path.resolve().parent:
        return None
    rest = _pipeline_without(whole.strip().removesuffix(",print"), without)
    command = [str(opt), "-S", "-preserve-ll-uselistorder", f"-passes={rest}", *given]
    environment = clang.environment
    return _output(process.run(command, _data(ir), timeout=environment.timeout, cwd=environment.cwd))
