"""What each pass prints under `-debug`, from a second compile by an LLVM with assertions.

That is the trace's own compiler if it has them, and otherwise llvmlite. Either way, a pass's words count only if
the code before and after it is the trace's.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mirlab.capture import assembly, recording
from mirlab.capture.captured import Captured
from mirlab.capture.llvmlite import Llvmlite
from mirlab.capture.runner import Runner
from mirlab.compile import flags
from mirlab.compile.engines import Rustc
from mirlab.compile.inputs.from_llc import without_added_lines
from mirlab.compile.isolation import IrModule
from mirlab.compile.pipeline import pipeline_names, pipeline_titles
from mirlab.history import History, Step, catalog
from mirlab.history.debug import DebugText, no_source
from mirlab.history.history import DebugSource
from mirlab.history.ir_steps import IrStep
from mirlab.history.log import FAILURE_START
from mirlab.history.reasons.debug_log import Run, runs_in
from mirlab.history.reasons.debug_match import Matches, is_llvms
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain import assertions

_OWN_BUILD = "pass llvm= a build of LLVM with assertions (-DLLVM_ENABLE_ASSERTIONS=ON)"
_NAME = r'("[^"\n]*"|[\w$.-]+)'
_LARGE_INPUT, _MUCH_METADATA = 50_000, 300
_AMDGPU_SELECTOR = (
    "isel,isel-dump,selectiondag,dagcombine,legalize-types,legalizedag,legalizevectorops,pre-RA-sched,"
    "instr-emitter,function-lowering-info,amdgpu-isel,si-lower,si-instr-info,capture-tracking,ir"
)
"""Its channels. Under `-debug`, the analyses of control flow before it print for minutes on a large function."""


@dataclass(frozen=True, slots=True)
class _Heard:
    runs: list[Run]
    ending: str
    """How the compile ended, if it did not finish."""


_Attempt = Callable[[], _Heard]
"""One compile."""


def answer(captured: Captured, history: History, channels: str = "") -> DebugSource:
    """`channels` is a value for `-debug-only`, which is much quicker. It serves only for machine passes."""
    tool, program = captured.compile.tool, captured.compile.program
    if tool.has_assertions:
        return _Reasons(
            captured, history, f"{tool} under -debug", [partial(_own, captured, channels)], list
        ).find
    needs = f"LLVM prints its reasons only when built with assertions, and {tool} has none."
    if program.module is not None:
        note = f"{needs} llvmlite, which stands in for such a build, cannot read MIR. Trace the IR, or {_OWN_BUILD}."
    elif tool.major not in assertions.LLVMLITE:
        versions = " or ".join(map(str, sorted(assertions.LLVMLITE)))
        note = f"{needs} Run `mirlab install assertions` and trace with llvm={versions}, or {_OWN_BUILD}."
    elif library := assertions.library(tool.major):
        inputs, engine = _inputs(captured), Llvmlite(library, captured.compile)
        attempts = [partial(_llvmlite, captured, channels, library, *each) for each in inputs]
        up_to = None if channels else partial(_up_to, captured, library, inputs[0][1])
        return _Reasons(
            captured, history, f"llvmlite's LLVM {tool.major}", attempts, lambda: engine.lacks, up_to
        ).find
    else:
        note = f"{needs} Run `mirlab install assertions`, or {_OWN_BUILD}."
    return lambda _: no_source(note)


class _Reasons:
    def __init__(
        self,
        captured: Captured,
        history: History,
        engine: str,
        attempts: Sequence[_Attempt],
        lacks: Callable[[], list[str]],
        up_to: Callable[[Step], _Heard] | None = None,
    ) -> None:
        self._history, self._engine, self._attempts, self._lacks = history, engine, attempts, lacks
        self._failure, self._lock = captured.record.failure, threading.Lock()
        self._reads_mir = captured.compile.tool.has_assertions
        is_large = len(captured.input) > _LARGE_INPUT and not captured.runner.batch
        self._made: dict[_Attempt, tuple[Matches, str]] = {}
        self._up_to = up_to if is_large else None
        self._first: dict[Step | IrStep, DebugText] = {}

    def find(self, step: Step | IrStep) -> DebugText:
        if not is_llvms(step):
            return DebugText("")
        edit, problem = self._edit_before(step), ""
        up_to, self._up_to = self._up_to, None
        has_successor = step.index < len(self._history) - 1
        if up_to and not edit and isinstance(step, Step) and step.run == 1 and has_successor:
            # The first question about a large function is often the only one, so that compile ends with its pass.
            matches = Matches(self._history, up_to(step).runs)
            if (run := matches.run_of(step)) and run.is_finished and not matches.difference(step, run):
                self._first[step] = DebugText(run.text)
        if step in self._first:
            return self._first[step]
        for attempt in self._attempts[:1] if edit else self._attempts:
            matches, ending = self._matches(attempt)
            run = matches.run_of(step)
            problem = self._problem(step, run, matches, ending)
            if run and not problem:
                return DebugText(run.text)
            if ending.startswith("timed out"):
                break
        note = f"The reasons of {step.label} are left out, because {self._engine} {problem}"
        if edit and not self._reads_mir:
            note += f" It reads no MIR, and so cannot go on from {edit.name}."
        elif lacking := self._lacks():
            note += f" It has no {' or '.join(lacking)}."
        return DebugText(None, note)

    def _edit_before(self, step: Step | IrStep) -> Step | None:
        earlier = self._history[: step.index] if isinstance(step, Step) else []
        return next((each for each in earlier if not is_llvms(each) and each.changed), None)

    def _matches(self, attempt: _Attempt) -> tuple[Matches, str]:
        with self._lock:
            if attempt not in self._made:
                heard = attempt()
                self._made[attempt] = Matches(self._history, heard.runs), heard.ending
            return self._made[attempt]

    def _problem(self, step: Step | IrStep, run: Run | None, matches: Matches, ending: str) -> str:
        """Why the run's words do not count for the step. Empty if they do."""
        if not run:
            if step is self._history.unfinished_step and not ending:
                return "did not fail."
            return f"stopped before that pass: {ending}" if ending else "did not run that pass."
        side = matches.difference(step, run)
        if ending and not run.is_finished and side != "before":
            is_same_pass = catalog.pass_name(run.title) == step.name or step.title == run.title
            is_same_pass |= catalog.selects(run.title) and step.name.endswith("isel")
            fails_here = self._failure and self._failure.pass_name == step.name and is_same_pass
            return "" if fails_here else f"stopped in {catalog.pass_name(run.title)}: {ending}"
        return f"had other code {side} that pass." if side else ""


def _inputs(captured: Captured) -> list[tuple[Runner, Callable[[], bytes]]]:
    """What to compile, with the next for a pass whose code differs. `-debug` is slow, so the least comes first."""
    runner, compile_, function = captured.runner, captured.compile, captured.function
    ir, target = compile_.program.ir, compile_.program.target
    is_separable = function in ir.functions and not ir.shares_machine_code(target, compile_.all_flags)

    def isolated(among: Runner) -> bytes:
        names = [name for name in among.members(function) if name in ir.functions]
        emptied = runner.module.failing - {function}
        return among.once(
            ("debug input", *emptied),
            lambda: ir.isolated(names, target, emptied, is_thin=True).encode(errors="surrogateescape"),
        )

    def without_lines(read: Callable[[], bytes]) -> bytes:
        return without_added_lines(compile_, read())

    inputs: list[tuple[Runner, Callable[[], bytes]]] = []
    if is_separable and len(ir.functions) > 1:
        inputs.append((runner, partial(isolated, runner)))
        if runner.batch:
            inputs.append((alone := runner.among(()), partial(isolated, alone)))
    if not captured.isolated or not inputs:
        inputs.append((runner, lambda: captured.input))
    if isinstance(compile_.engine, Rustc) and is_separable:
        inputs.insert(0, (runner.among(()), partial(_as_rustc_has_it, compile_.engine, function, target)))
    if compile_.program.has_added_lines and inputs[-1][1]().count(b"\n!") > _MUCH_METADATA:
        # LLVM numbers all metadata afresh for each instruction that it prints with a place in the source.
        return [(among, partial(without_lines, read)) for among, read in inputs]
    return inputs


def _as_rustc_has_it(rustc: Rustc, function: str, target: str) -> bytes:
    """Line tables change the IR of a program's `main`. And unless it is asked for IR, rustc numbers every value."""
    ordered = [flag for flag in ["-preserve-ll-uselistorder"] if rustc.takes([flag])]
    ir = IrModule(rustc.emit("llvm-ir", ordered).stdout.decode(errors="surrogateescape"))
    body = ir.body(function)
    if not body:
        return b""
    header, _, rest = body.partition("\n")
    defined = re.findall(rf" %{_NAME}[,)]", header)
    defined += re.findall(rf"^  %{_NAME} = |^{_NAME}:", rest, re.M)
    numbers = {"".join(name): str(number) for number, name in enumerate(defined)}
    numbered = re.sub(
        rf"(?:(?<=%)|^(?=\S+:)){_NAME}", lambda found: numbers.get(found[0], found[0]), body, flags=re.M
    )
    return ir.isolated([function], target).replace(body, numbered).encode(errors="surrogateescape")


def _llvmlite(
    captured: Captured, channels: str, library: Path, runner: Runner, read: Callable[[], bytes]
) -> _Heard:
    compile_, data = runner.compile, read()
    printing = _printing(runner, captured.function, compile_.own_flags, data, channels)
    return _heard(
        runner, captured.function, (*printing, data), lambda: Llvmlite(library, compile_).run(printing, data)
    )


def _up_to(captured: Captured, library: Path, read: Callable[[], bytes], step: Step) -> _Heard:
    """Until a pass has run, with dumps around that one alone."""
    debug = f"-debug-only={_AMDGPU_SELECTOR}" if step.name == "amdgpu-isel" else "-debug"
    asked = [debug, "-debug-pass=Executions", *recording.only(captured.runner, captured.function)]
    asked.append(f"-print-before={step.name}" if step.index else "-print-isel-input")
    asked += [f"-print-after={step.name}", f"-stop-after={step.name}"]
    asked += flags.only(
        recording.printing(captured.runner, captured.function, asked), ["print-regmask-num-regs"]
    )
    return _heard(
        captured.runner, captured.function, (), lambda: Llvmlite(library, captured.compile).run(asked, read())
    )


def _own(captured: Captured, channels: str) -> _Heard:
    """With Python passes, each run between them is repeated."""
    runner, compile_, function = captured.runner, captured.compile, captured.function
    runs: list[Run] = []
    ending = ""
    for engine, extra, data in captured.record.resumed or [
        (compile_.engine, compile_.flags_for(function), captured.input)
    ]:
        on = runner.on(engine)
        quiet = [flag for flag in extra if not flags.only_reports(flag)]
        asked = [*quiet, *_printing(on, function, quiet, data, channels)]
        heard = _heard(on, function, (*asked, data), partial(on.compile.run, asked, data))
        runs, ending = [*runs, *heard.runs], heard.ending
    return _Heard(runs, ending)


def _printing(runner: Runner, function: str, extra: Sequence[str], data: bytes, channels: str) -> list[str]:
    """The dumps that the trace was made from, so that the two can be compared."""
    engine, unwanted = runner.compile.engine, ("print-mi-addrs", "pass-remarks-missed", "debug-pass")
    wanted = flags.without(recording.printing(runner, function, extra), unwanted)
    if not channels and runner.compile.program.module is None and "-print-after-all" not in wanted:
        machine = set(map(catalog.pass_name, pipeline_titles(engine, tuple(extra))))
        others = pipeline_names(engine, tuple(extra)) - machine - catalog.ANALYSES
        names = ",".join(sorted(name for name in others if not name.endswith("-isel")))
        wanted += [f"-print-before={names}", f"-print-after={names}"]
    if len(data) > _LARGE_INPUT and not data.startswith(b"---"):
        wanted += recording.sparing_analyses(runner.compile)
    return [f"-debug-only={channels}" if channels else "-debug", "-debug-pass=Executions", *wanted]


def _heard(
    runner: Runner, function: str, key: tuple[object, ...], run: Callable[[], process.Result]
) -> _Heard:
    def by_symbol() -> tuple[dict[str, list[Run]], str]:
        result = run()
        runs = {assembly.symbol(name): each for name, each in runs_in(result.stderr).items()}
        return runs, "" if result.ok else _ending(result)

    runs, ending = runner.once(("debug", runner.compile.engine, *key), by_symbol)
    return _Heard(runs.get(assembly.symbol(function), []), ending)


def _ending(result: process.Result) -> str:
    last = decode(result.stderr[-(1 << 16) :]).splitlines()
    ended = f"it ended with status {result.status}, after {''.join(last[-1:])!r}"
    said = next(filter(FAILURE_START.search, last), ended)
    return f"{result.stopped or said[:300].rstrip('.')}."
