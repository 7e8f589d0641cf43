"""Capturing one function, and making sure that it ends in the code of the user's own compile."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from mirlab import files
from mirlab.capture import assembly, before_selection, calling, citing, diagnosis, flags, options, splice
from mirlab.capture.checks import check
from mirlab.capture.compiles import Compile, Original
from mirlab.capture.engines import Engine
from mirlab.capture.options import Options
from mirlab.capture.pipeline import Pipeline
from mirlab.capture.recording import Record
from mirlab.capture.regression import regression_test
from mirlab.capture.reproducer import write_reproducer
from mirlab.capture.reserved import reserved_among
from mirlab.capture.stopped import StoppedModule
from mirlab.diffing import common
from mirlab.errors import ToolError, TransientError, warn
from mirlab.history import Failure, History, PassKey, Step, Words, catalog, unselected
from mirlab.history.calls import Call
from mirlab.history.ir_steps import IrStep
from mirlab.history.remarks import Remark
from mirlab.mir import MachineFunction
from mirlab.names import demangled
from mirlab.toolchain.locate import llc_like
from mirlab.toolchain.tools import Tool


def capture(compile_: Compile, function: str, *, isolate: bool = True) -> Captured:
    original = compile_.original
    if original is None or compile_.options.passes:
        return _checked_against_whole(compile_, function, isolate)
    unchanged = compile_.options == original.options
    if unchanged:
        first = _recorded(compile_, function, isolate)
        if assembly.same_code(first.record.assembly, original.assembly.get(assembly.symbol(function))):
            original.agreed.add((compile_.engine, function))
            return first
    engine, doubt = _faithful_engine(compile_, original, function)
    chosen = compile_ if engine is compile_.engine else replace(compile_, engine=engine)
    if not unchanged or doubt or not original.assembly:
        return replace(_checked_against_whole(chosen, function, isolate), doubt=doubt)
    last = first if chosen is compile_ and not first.isolated else _recorded(chosen, function, isolate=False)
    own = original.assembly.get(assembly.symbol(function))
    if own and last.record.assembly and not assembly.same_code(last.record.assembly, own):
        return replace(
            last, doubt=f"is not the code that {engine.tool} emits: asking for its dumps changes it"
        )
    return last


def _recorded(compile_: Compile, function: str, isolate: bool) -> Captured:
    isolate = isolate and compile_.can_isolate(function)
    module, extra = compile_.program.module, compile_.flags_for(function)
    while True:
        others = compile_.broken - {function}
        record = splice.record(compile_, function, extra, compile_.input_for(function, isolate, others))
        if compile_.company and (record.failure or not record.steps):
            return _recorded(compile_.among(()), function, isolate)
        culprit = record.failure.function if record.failure else None
        if culprit != function or (
            not compile_.options.splices and record.failure and record.failure.kind != "timeout"
        ):
            compile_.note(record.failure, is_in_the_way=culprit != function)
        if culprit == function or culprit not in compile_.broken - others:
            break
    tool = compile_.engine.tool
    if not record.steps and module is not None:
        if record.failure and record.failure.kind == "error" and not record.failure.pass_name:
            said = compile_.run(extra, compile_.program.data).complaint
            raise ToolError(f"{tool} failed:\n{compile_.in_users_terms(said)}")
        silent = ", ".join(
            set(flags.values(compile_.all_flags, *flags.LISTS_PASSES)) - {"none", "machineverifier"}
        )
        note = (
            f"llc printed no dump for {silent}, so what it did is unknown."
            if silent and not record.failure
            else ""
        )
        record = replace(record, steps=[Step.showing(module[function], note)])
    elif not record.steps and not record.failure:
        why = (
            "It was told to stop sooner." if record.output else "An IR pass may have inlined and deleted it."
        )
        message = f"{tool.name} ran no machine pass on {function}. {why}"
        record = replace(record, failure=Failure(function, None, message, tool=tool.name))
    return Captured(compile_, function, record, isolate)


def _checked_against_whole(compile_: Compile, function: str, isolate: bool) -> Captured:
    """Compiling a large module takes longer than the capture, so there the check waits for `.assembly`."""
    captured = _recorded(compile_, function, isolate)
    alone, program = captured.record.assembly, compile_.program
    if not captured.isolated or not alone:
        return captured
    betrayed = program.ir.betrays_isolation(function, assembly.instructions(alone))
    if compile_.options.splices:
        differs = betrayed  # A Python pass is meant to change the code, so the whole module's is no check.
    else:
        whole = (program.is_small or betrayed) and compile_.whole_assembly.get(assembly.symbol(function))
        differs = bool(whole and not assembly.same_code(whole, alone))
    return _recorded(compile_, function, isolate=False) if differs else captured


def _faithful_engine(compile_: Compile, original: Original, function: str) -> tuple[Engine, str]:
    """The first engine that, with none of the user's changes, does as the original did. Or what to warn of."""
    usable = [e for e in original.fallbacks if e.takes(compile_.own_flags) and not compile_.options.splices]
    engines = list(dict.fromkeys([compile_.engine, *usable]))
    if known := next((e for e in engines if (e, function) in original.agreed), None):
        return known, ""
    result, symbol, tool = original.run.result(), assembly.symbol(function), original.engine.tool
    if result.stopped:
        return engines[0], f"could not be checked against {tool.name}'s own output: it {result.complaint}"
    for engine in engines:
        unchanged = replace(compile_, engine=engine, options=original.options, company=None)
        control = original.controls.setdefault(engine, unchanged)
        if symbol in original.assembly:
            agrees = assembly.same_code(control.whole_assembly.get(symbol), original.assembly[symbol])
        else:
            # There is no code to match, since the compile failed or was told to stop early.
            agrees = control.whole.ok == result.ok and (not result.ok or symbol not in control.whole_assembly)
        if agrees:
            original.agreed.add((engine, function))
            return engine, ""
    if original.engine in engines:
        reason = f"{tool.name} now gives other code than when the trace began, so its input may have changed"
    else:
        reason = f"this trace needs {engines[0].tool.path}, which generates other code from the same IR"
    return engines[0], f"is not the code that {tool} emits: {reason}"


@dataclass(frozen=True, slots=True)
class Captured:
    """The `Origin` of a live history."""

    compile: Compile
    function: str
    record: Record
    isolated: bool
    doubt: str = ""

    def history(self) -> History:
        record = self.record
        if self.doubt:
            warn(self.caution)
        return History(
            self.function,
            record.steps,
            target=self.compile.program.target,
            ir=record.ir,
            failure=record.failure,
            fallback=record.fallback,
            command=record.command,
            origin=self,
            inputs=self.compile.program.inputs,
            ir_steps=lambda: before_selection.passes(self.compile, self.function, self._input),
            diagnose=self._diagnosed,
        )

    def _diagnosed(self, failure: Failure) -> Failure:
        if failure.function != self.function or failure.kind != "error":
            return failure
        try:
            if unselected.is_from_selector(failure.message):
                ir = self.record.ir or ""
                return diagnosis.diagnosed(failure, self.compile, self.function, self._input, ir)
            return citing.cited(failure, self.compile, self.function)
        except TransientError:
            raise
        except ToolError:
            return failure  # The compiler has been rebuilt since the trace.

    @property
    def _input(self) -> bytes:
        return self.compile.input_for(self.function, self.isolated, self.compile.broken - {self.function})

    @property
    def caution(self) -> str:
        return self.doubt and f"{demangled(self.function)} {self.doubt}."

    @property
    def description(self) -> str:
        return self.compile.description

    @property
    def module_ir(self) -> str:
        return self.compile.program.ir.text

    @property
    def attributes(self) -> str:
        return self.compile.program.ir.attributes(self.function)

    @property
    def source(self) -> tuple[str, bytes]:
        given = self.compile.program.given
        return given.name, given.data

    @property
    def llc(self) -> Path | None:
        llc = llc_like(self.compile.engine.tool)
        return llc.path if llc else None

    @property
    def tool(self) -> Tool:
        return self.compile.engine.tool

    @property
    def dialect(self) -> list[str]:
        return flags.only(self.compile.all_flags, ["x86-asm-syntax"])

    @property
    def processor(self) -> tuple[str, str]:
        given = self.compile.all_flags
        own = dict(re.findall(r'"target-(cpu|features)"="([^"]*)"', self.attributes))
        return own.get("cpu", flags.last(given, "mcpu")), own.get(
            "features", ",".join(flags.values(given, "mattr"))
        )

    @property
    def settings(self) -> dict[str, str]:
        compile_ = self.compile
        found = {"llvm": f"LLVM {compile_.engine.tool.release}", "input": compile_.program.given.name}
        for option in fields(Options):
            value = getattr(compile_.options, option.name)
            if option.name not in ("target", "timeout", "splices"):
                is_set = value not in (None, options.DEFAULT_LEVEL) if option.name == "opt" else value
                text = " ".join(value) if type(value) is tuple else value
                found[option.name] = f"{option.name}={text}" if is_set else ""
        return found | {"line": compile_.description.partition(", ")[2]}

    def assembly(self) -> str | None:
        """Label numbers count through a module, so an isolated function's own assembly serves only as a check."""
        compile_, traced, symbol = self.compile, self.record.assembly, assembly.symbol(self.function)
        own = compile_.original.assembly.get(symbol) if compile_.original and traced else None
        if traced is None or assembly.same_code(own, traced):
            return own
        whole = compile_.whole_assembly.get(symbol) if self.isolated or compile_.options.splices else traced
        if compile_.options.splices:
            whole = whole if assembly.same_code(whole, traced) else traced
        elif whole is None:
            failure = compile_.failure_in(compile_.whole)
            said = failure.message.partition("\n")[0] if failure else "it has no such function"
            self._warn(
                f"was compiled on its own, and could not be checked against the whole module ({said})."
            )
        elif not assembly.same_code(whole, traced):
            compile_.entangled.add(self.function)
            self._warn(
                "compiles differently on its own, so these steps do not end in this assembly. "
                "history.rerun() captures them again from the whole module."
            )
        return (
            assembly.without_line_table(whole or traced)
            if compile_.program.has_added_lines
            else whole or traced
        )

    @property
    def why_no_assembly(self) -> str:
        if stops := flags.only(self.compile.all_flags, (*flags.STOPS, *flags.LISTS_PASSES)):
            return f"{stops[-1]} ends the compile before it is printed."
        return f"{self.compile.engine.tool.name} finished, but its output has no label for this function."

    def reserved_among(self, registers: Collection[str]) -> dict[str, bool]:
        return reserved_among(registers, self.compile, self.function, self.isolated)

    def written_after(self, pass_name: str) -> MachineFunction | None:
        changed = self._changed((), (), pass_name)
        extra, data = changed.flags_for(self.function), self._input
        if changed.options.splices:
            output = splice.record(changed, self.function, extra, data).output
        else:
            output = changed.run(extra, data).stdout
        return StoppedModule(output, self.function, changed.program.target).function if output else None

    def remarks(self) -> list[Remark]:
        compile_ = replace(self.compile, wants_remarks=True)
        again = splice.record(compile_, self.function, compile_.flags_for(self.function), self._input)
        if again.failure and not self.record.failure:
            raise ToolError(f"the compile that asks for remarks did not finish: {again.failure}")
        pairs = common(*([step.name for step in each.steps] for each in (again, self.record)))
        indexes: dict[Step | None, int] = {again.steps[a]: b for a, b in pairs}
        return [
            replace(remark, step=indexes.get(step), message=compile_.in_users_terms(remark.message))
            for step, remark in again.remarks
        ]

    def selected_in_order(self) -> MachineFunction:
        return before_selection.selected_in_order(
            self.compile, self.function, self._input, self.record.ir or ""
        )

    def _warn(self, message: str) -> None:
        warn(f"{demangled(self.function)} {message}")

    def _changed(self, llc_args: Words, disable: Words, stop_after: str | None) -> Compile:
        compile_, old = self.compile, self.compile.options
        more = flags.joined(options.arguments(llc_args), compile_.engine.tool)
        if stop_after and flags.only(compile_.all_flags, (*flags.STOPS, *flags.LISTS_PASSES)):
            Pipeline(compile_.engine, [*compile_.own_flags, *more]).expect(stop_after, None)
        elif stop_after:
            more.append(f"-stop-after={stop_after}")
        kept = flags.without(old.llc_args, {flags.name_of(flag) for flag in more} - {"mattr", *flags.LOADS})
        skipped = dict.fromkeys([*old.disable, *map(catalog.canonical, options.names(disable))])
        changed = compile_.changed(replace(old, llc_args=(*kept, *more), disable=tuple(skipped)))
        check(changed)
        return changed

    def rerun(self, llc_args: Words, disable: Words, stop_after: str | None) -> History:
        compile_, changed = self.compile, self._changed(llc_args, disable, stop_after)
        return capture(
            changed, self.function, isolate=self.isolated and compile_.can_isolate(self.function)
        ).history()

    def reproducer(self, history: History, key: PassKey | Step | None, path: files.PathLike | None) -> Path:
        compile_ = replace(self.compile, engine=self.compile.engine.as_llc("a reproducer"))
        return write_reproducer(history, compile_, self.isolated, key, path)

    def regression_test(self, history: History, step: Step | IrStep) -> str:
        compile_ = replace(self.compile, engine=self.compile.engine.as_llc("a lit test"))
        return regression_test(history, compile_, self.isolated, step)

    def call(self, history: History, arguments: Sequence[object], limit: int) -> Call:
        return calling.of_history(history, self.compile).call(arguments, limit, history[-1].after)
