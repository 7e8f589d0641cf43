"""Capturing one function, and making sure that it ends in the code of the user's own compile."""

from __future__ import annotations

from dataclasses import replace

from mirlab.capture import assembly, splice
from mirlab.capture.captured import Captured
from mirlab.capture.runner import ModuleRuns, ReferenceCheck, Runner
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import Engine
from mirlab.errors import ToolError
from mirlab.history import Failure, Step
from mirlab.mir.symbols import demangled


def capture(runner: Runner, function: str, *, isolate: bool = True) -> Captured:
    compile_, check, symbol = runner.compile, runner.check, assembly.symbol(function)
    if check is None or compile_.options.passes:
        return _checked_against_module(runner, function, isolate)
    if compile_.is_unchanged:
        first = _recorded(runner, function, isolate)
        if assembly.same_code(first.record.assembly, check.assembly.get(symbol)):
            check.agreed.add((compile_.engine, function))
            return first
    engine, problem = _faithful_engine(compile_, check, function)
    chosen = runner.on(engine)
    if not compile_.is_unchanged or problem or not check.assembly:
        captured = _checked_against_module(chosen, function, isolate)
    else:
        captured = first if chosen is runner and not first.isolated else _recorded(chosen, function, False)
        traced = captured.record.assembly
        if traced and symbol in check.assembly and not assembly.same_code(traced, check.assembly[symbol]):
            problem = f"is not the code that {engine.tool} emits: asking for its dumps changes it"
    return replace(captured, caution=problem and f"{demangled(function)} {problem}.")


def _recorded(runner: Runner, function: str, isolate: bool) -> Captured:
    compile_, failing = runner.compile, runner.module.failing
    isolate = isolate and runner.can_isolate(function)
    module, extra = compile_.program.module, compile_.flags_for(function)
    while True:
        others = failing - {function}
        record = splice.record(runner, function, extra, runner.input_for(function, isolate, others))
        if runner.batch and (record.failure or not record.steps):
            return _recorded(runner.among(()), function, isolate)
        culprit = record.failure.function if record.failure else None
        if culprit != function or (
            not compile_.options.splices and record.failure and record.failure.kind != "timeout"
        ):
            runner.module.note(record.failure, is_in_the_way=culprit != function)
        if culprit == function or culprit not in failing - others:
            break
    tool = compile_.tool
    if not record.steps and module is not None:
        if record.failure and record.failure.kind == "error" and not record.failure.pass_name:
            said = compile_.run(extra, compile_.program.data).complaint
            raise ToolError(f"{tool} failed:\n{compile_.in_users_terms(said)}")
        silent = set(flags.values(compile_.all_flags, *flags.LISTS_PASSES)) - {"none", "machineverifier"}
        note = f"llc printed no dump for {', '.join(silent)}, so what it did is unknown."
        record = replace(
            record, steps=[Step.showing(module[function], note if silent and not record.failure else "")]
        )
    elif not record.steps and not record.failure:
        why = (
            "It was told to stop sooner." if record.output else "An IR pass may have inlined and deleted it."
        )
        message = f"{tool.name} ran no machine pass on {function}. {why}"
        record = replace(record, failure=Failure(function, None, message, tool=tool.name))
    return Captured(runner, function, record, isolate)


def _checked_against_module(runner: Runner, function: str, isolate: bool) -> Captured:
    """Compiling a large module takes longer than the capture, so there the check waits for `.assembly`."""
    captured = _recorded(runner, function, isolate)
    alone, program = captured.record.assembly, runner.compile.program
    if not captured.isolated or not alone:
        return captured
    differs = program.ir.names_what_was_left_out(function, assembly.instructions(alone))
    # A Python pass is meant to change the code, so the whole module's is no check of it.
    if not runner.compile.options.splices:
        whole = (program.is_small or differs) and runner.module.assembly.get(assembly.symbol(function))
        differs = bool(whole and not assembly.same_code(whole, alone))
    return _recorded(runner, function, isolate=False) if differs else captured


def _faithful_engine(compile_: Compile, check: ReferenceCheck, function: str) -> tuple[Engine, str]:
    """The first engine that, with none of the user's changes, does as the reference did. Or what to warn of."""
    reference = check.reference
    usable = [e for e in reference.fallbacks if e.takes(compile_.own_flags) and not compile_.options.splices]
    engines = list(dict.fromkeys([compile_.engine, *usable]))
    if known := next((e for e in engines if (e, function) in check.agreed), None):
        return known, ""
    result, symbol, tool = reference.run.result(), assembly.symbol(function), reference.engine.tool
    if result.stopped:
        return engines[0], f"could not be checked against {tool.name}'s own output: it {result.complaint}"
    for engine in engines:
        unchanged = replace(compile_, engine=engine, options=reference.options)
        control = check.controls.setdefault(engine, ModuleRuns(unchanged))
        if symbol in check.assembly:
            agrees = assembly.same_code(control.assembly.get(symbol), check.assembly[symbol])
        else:
            # There is no code to match, since the compile failed or was told to stop early.
            agrees = control.result.ok == result.ok and (not result.ok or symbol not in control.assembly)
        if agrees:
            check.agreed.add((engine, function))
            return engine, ""
    if reference.engine in engines:
        reason = f"{tool.name} now gives other code than when the trace began, so its input may have changed"
    else:
        reason = f"this trace needs {engines[0].tool.path}, which generates other code from the same IR"
    return engines[0], f"is not the code that {tool} emits: {reason}"
