"""A function's way through the backend, one step for each pass."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from mirlab.analysis.verify import Finding, verify
from mirlab.dag import Dags, read_stages
from mirlab.errors import MirlabError
from mirlab.history.calls import Call
from mirlab.history.debug import NO_HISTORY, DebugText, is_dag_selector, selecting_steps, words_of
from mirlab.history.ir_steps import IrStep, IrSteps
from mirlab.history.optimizer import OptimizerSteps
from mirlab.history.passes import Passes, PassKey
from mirlab.history.remarks import Remark, split_remarks
from mirlab.history.step import Snapshot, Step
from mirlab.mir import MachineFunction, counted
from mirlab.runtime import limits, memo
from mirlab.runtime.files import PathLike

if TYPE_CHECKING:
    from mirlab.compile.description import Compile

Words = str | Iterable[str] | None
DebugSource = Callable[[Step | IrStep], DebugText]


@dataclass(frozen=True, slots=True, repr=False)
class Failure:
    """Why the compiler stopped. `print` shows the headline and the details."""

    function: str | None
    """The function that was being compiled. None if that is unknown."""
    pass_name: str | None
    """The pass that failed. None if that is unknown."""
    message: str
    """The tool's own message."""
    kind: str = "error"
    """`crash`, `error`, `verifier`, `timeout`, or `cut` for a log that ends early."""
    instruction: str | None = None
    """The instruction that LLVM blamed, as it printed it. For SelectionDAG, the IR instruction if that is known."""
    tool: str = field(default="llc", compare=False)
    """The name of the program that stopped, such as `llc`."""
    ir_instruction: str | None = None
    """The IR instruction that could not be selected, or whose inline assembly is at fault."""
    feature: str | None = None
    """A target feature, such as `+bmi2`, with which the function was seen to compile."""

    def __str__(self) -> str:
        return f"{self.headline}\n{self.details}"

    @property
    def details(self) -> str:
        """The tool's message, and what mirlab found out about it."""
        lines = [self.message]
        if self.ir_instruction:
            lines.append(f"The IR instruction is: {self.ir_instruction}")
        if self.feature:
            lines.append(f"The function compiles with the target feature {self.feature}.")
        return "\n".join(lines)

    @property
    def headline(self) -> str:
        """The tool, the pass and the function, in one line."""
        if self.kind == "verifier" and not self.pass_name:
            return f"{self.tool}'s verifier refused {self.function or 'the input'}"
        what = {
            "crash": f"{self.tool} crashed in",
            "verifier": f"{self.tool}'s verifier failed after",
            "timeout": f"{self.tool} timed out in",
            "cut": "the log is cut off in",
        }.get(self.kind, f"{self.tool} stopped with an error in")
        return f"{what} {self.pass_name or 'an unnamed pass'}" + (
            f" on {self.function}" if self.function else ""
        )

    @property
    def gist(self) -> tuple[str, str | None, str]:
        """The kind, the pass, and the message without its numbers. They stay the same if the fault shows in other code."""
        first = self.message.partition("\n")[0]
        said = "" if self.kind == "crash" and not re.search("Assertion|UNREACHABLE", first) else first
        return self.kind, self.pass_name, re.sub(r",? ?\S+:\d+:\d+:?|0x[0-9a-f]+|\d+", "", said)

    def __repr__(self) -> str:
        return f"<Failure: {self.headline}>"


class FirstFinding(NamedTuple):
    step: Step
    finding: Finding

    @property
    def pass_name(self) -> str:
        return self.step.name

    def __repr__(self) -> str:
        return f"<After {self.step.label}, {self.finding.rule}: {self.finding.message}>"


class Origin(Protocol):
    """The compile that a history came from."""

    @property
    def compile(self) -> Compile: ...

    @property
    def description(self) -> str:
        """The tool, and the command line or RUN line if there was one."""

    @property
    def caution(self) -> str:
        """Why this may not be the code of the user's own compile. Empty if it is."""

    def ask(self, query: str, *arguments: Any) -> Any:
        """The answer of the module of that name in `mirlab.capture.queries`."""


class History(Passes[Step]):
    """The passes that ran on one function, as a sequence of `Step`s.

    Index it by number, by pass name, or by name and run: `history["machine-cp", 2]`.

    Attributes:
        name: The function's symbol.
        target: The target's triple, or as much of it as is known.
        function_ir: The function as instruction selection was given it, from `define` to `}`. `ir` adds its module.
        command: A shell command that prints these dumps. None for a log.
        inputs: The files that the history was made from, which mirlab never writes over.
        fallback: Why GlobalISel gave this function to SelectionDAG, if it did.
    """

    def __init__(
        self,
        name: str,
        steps: Sequence[Step],
        *,
        target: str | None = None,
        ir: str | None = None,
        command: str | None = None,
        failure: Failure | None = None,
        fallback: str | None = None,
        origin: Origin | None = None,
        inputs: tuple[Path, ...] = (),
        ir_steps: Callable[[], Iterable[IrStep]] = tuple,
        debug: Callable[[History], DebugSource] = lambda _: lambda _: NO_HISTORY,
    ) -> None:
        super().__init__(name, steps)
        self.target, self.function_ir, self.command, self.inputs = target, ir, command, inputs
        self.fallback, self.origin, self._ir_steps = fallback, origin, ir_steps
        self._failure, self._debug = failure, debug
        self.debug_source: DebugSource | None = None
        """For mirlab's own use. It supplies each step's `debug`, and is None until one has been asked for."""
        for step in steps:
            step.history, step.all_remarks = self, lambda: self.remarks
            step.find_debug = self._find_debug

    def _find_debug(self, step: Step | IrStep) -> DebugText:
        """The want of a source is not remembered, since one may be installed meanwhile."""
        source = self.debug_source or (self.origin.ask("debug", self) if self.origin else self._debug(self))
        found = source(step)
        self.debug_source = source if found.has_source or not self.origin else None
        return found

    @cached_property
    def failure(self) -> Failure | None:
        """Why the compiler stopped on this function, if it did. The first use may compile it again to learn more."""
        return self.origin.ask("diagnosis", self._failure) if self._failure and self.origin else self._failure

    @cached_property
    def ir(self) -> str | None:
        """The IR that instruction selection was given, as a module that llc compiles. Other functions are declared.

        The first use may compile the function again. A log holds only `function_ir`, and gives that.
        """
        return self.origin.ask("module_ir") if self.origin and self.function_ir else self.function_ir

    @cached_property
    def ir_steps(self) -> IrSteps:
        """The backend's IR passes, such as LSR and CodeGenPrepare. A log has them only if it holds their dumps."""
        steps = IrSteps(self.name, self.origin.ask("ir_passes") if self.origin else self._ir_steps())
        for step in steps:
            step.all_remarks, step.find_debug = lambda: self.remarks, self._find_debug
        return steps

    @cached_property
    def optimizer_steps(self) -> IrSteps:
        """The passes that clang or rustc ran before the backend, each with its remarks. Empty for IR and MIR input.

        The first use runs the compiler again on the source.

        Raises:
            MirlabError: For a log, or if the source no longer gives this function's IR.

        Examples:
            >>> history.optimizer_steps["loop-vectorize"].remarks
        """
        if not self.origin:
            raise MirlabError(
                "the optimizer's steps need the source, which a log lacks. Call mirlab.trace on it."
            )
        return OptimizerSteps(self.name, self.origin.ask("optimizer"))

    @cached_property
    def dags(self) -> Dags:
        """The SelectionDAGs, block by block and stage by stage, up to any failure. It needs an LLVM with assertions."""
        return read_stages("".join(map(words_of, filter(is_dag_selector, selecting_steps(self)))))

    @cached_property
    def remarks(self) -> list[Remark]:
        """LLVM's optimization remarks from every pass. A log has only those that it was made with."""
        if self.origin:
            return self.origin.ask("remarks")
        return [replace(r, step=s.index) for s in self for r in split_remarks(s.said(), s.name)[0]]

    @cached_property
    def assembly(self) -> str | None:
        """The function's part of the compiler's assembly. None for a log, or if the pipeline did not reach its end."""
        return self.origin.ask("assembly") if self.origin else None

    def rerun(self, llc_args: Words = (), *, disable: Words = (), stop_after: str | None = None) -> History:
        """Compile the same function from the same input again with a change, and return the new history.

        Args:
            llc_args: More flags for the backend. Each replaces an earlier one of the same name.
            disable: More optional passes to skip.
            stop_after: A pass to end at, unless the compile already ends early.

        Examples:
            >>> mirlab.compare(history, history.rerun(disable="machine-cse"))
        """
        if not self.origin:
            raise MirlabError(
                "only a history from mirlab.trace can be run again: a log does not hold the program"
            )
        return self.origin.ask("rerun", llc_args, disable, stop_after)

    def call(self, *args: object, limit: int = limits.INSTRUCTIONS) -> Call:
        """Run the function's final machine code in an emulator, with fresh globals. It needs `mirlab[run]`.

        Args:
            args: Integers and floats. For a pointer: bytes, None, or a writable buffer such as a bytearray, an
                `array.array` or a NumPy array, which gets what the code writes.
            limit: How many instructions may run before the loop counts as endless.

        Raises:
            CallError: On a fault, an endless loop, a missing external or an instruction that the emulator lacks.

        Examples:
            >>> run["sum"].call(array.array("i", [1, 2, 3]), 3).result
        """
        if not self.origin:
            raise MirlabError("only a history from mirlab.trace can be called: a log holds no machine code")
        if not isinstance(limit, int) or not 0 < limit < 1 << 63:
            raise MirlabError(f"limit must be a number of instructions above 0, not {limit!r}")
        return self.origin.ask("call", self, args, limit)

    @property
    def failed_at(self) -> int:
        """The index of the step that shows the failure. It is the last, unless LLVM reported an error and went on."""
        named = self.failure and self.failure.kind == "error" and self.failure.pass_name
        went_on = (
            [step.index for step in self if step.name == named]
            if not re.search("LLVM ERROR|error in backend", str(self.failure))
            else []
        )
        return went_on[-1] if went_on else max(0, len(self) - 1)

    @cached_property
    def unfinished_step(self) -> Step | None:
        """The pass that the compiler stopped in, if it left no dump. Its `debug` is the text up to the failure."""
        failure = self._failure
        if not failure or failure.kind in ("verifier", "cut") or not failure.pass_name:
            return None
        if len(self) and self[self.failed_at].name == failure.pass_name:
            return None
        state = self[-1].end if len(self) else Snapshot.of(MachineFunction(self.name, target=self.target))
        step = Step(failure.pass_name, failure.pass_name, state, state, note=failure.headline)
        step.index, step.is_shown, step.find_debug = len(self), False, self._find_debug
        return step

    def first_finding(self) -> FirstFinding | None:
        """The first pass after which `verify` reports an error, with that error."""
        for step in self:
            if error := next((f for f in verify(step.after) if f.severity == "error"), None):
                return FirstFinding(step, error)
        return None

    def reproducer(self, pass_name: PassKey | Step | None, path: PathLike | None = None) -> Path:
        """Write a .mir file that runs only one pass on the state before it, check that it does, and return its path.

        Args:
            pass_name: The pass, as a `Step` or anything that indexes a history. A name alone means the run that failed,
                if one did, and otherwise the first run. None means whichever pass failed.
            path: The file to write. By default it is named after the function and the pass.
        """
        if not self.origin:
            raise MirlabError(
                "a reproducer needs a run of llc to stop, and a log's dumps leave out the IR and the frame. "
                "Call mirlab.trace on the program, or add -stop-before=PASS to the command that wrote the log."
            )
        return self.origin.ask("reproducer", self, pass_name, path)

    def regression_test(self, pass_name: PassKey | Step | IrStep) -> str:
        """The text of a lit test for a pass: one RUN line, CHECK lines for what the pass did, and its input.

        It is MIR, or IR for instruction selection and the passes before it. For a Python pass, the test runs the pass
        that it follows or replaces, and fails until LLVM does what the Python pass did.

        Args:
            pass_name: The pass, as a step or anything that indexes a history.
        """
        if not self.origin:
            raise MirlabError("a test needs the program, which a log does not hold. Call mirlab.trace on it.")
        if self.failure and pass_name == self.failure.pass_name:
            raise MirlabError(
                f"{pass_name} fails, so it has no result to check. reproducer(None) writes its input."
            )
        key: Any = pass_name
        if key not in self:
            for kind in ("ir_steps", "optimizer_steps"):  # Each costs a compile when it is first used.
                if key in (steps := getattr(self, kind)):
                    return self.origin.ask("regression_test", self, steps[key])
        return self.origin.ask("regression_test", self, self[key])

    def __repr__(self) -> str:
        ending = f", then {self._failure.kind}" if self._failure else ""
        return f"<History of {self.name[:80]}: {counted(len(self), 'pass', 'passes')}{ending}>"


def release(history: History) -> None:
    """Break the cycles of a history that is done with, so that it is freed without the collector walking all of it."""
    for step in [*history, *vars(history).get("ir_steps", ())]:
        step.history, step.all_remarks, step.find_debug = None, list, lambda _: NO_HISTORY
        memo.forget(step)
    history.debug_source = None
    vars(history).pop("unfinished_step", None)
    memo.forget(history)
