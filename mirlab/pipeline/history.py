"""A function's way through the backend, one step for each pass."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, overload

from mirlab.analysis.verify import Finding, verify
from mirlab.errors import NotFoundError, OutOfRangeError, suggest
from mirlab.files import PathLike
from mirlab.mir.model import MachineFunction, counted
from mirlab.pipeline import catalog
from mirlab.pipeline.diff.result import Diff

if TYPE_CHECKING:
    from mirlab.pipeline.capture import Compilation

T = TypeVar("T")


@dataclass(frozen=True, slots=True, repr=False)
class Failure:
    """Why llc stopped. `kind` is `crash`, `error`, `verifier`, `timeout` or `cut`, for a log that ends early."""

    function: str | None
    pass_name: str | None
    message: str
    kind: str = "error"
    instruction: str | None = None
    """The instruction that llc blamed, as it printed it."""

    def __str__(self) -> str:
        return f"{self._headline()}\n{self.message}"

    def _headline(self) -> str:
        if self.kind == "verifier" and not self.pass_name:
            return f"llc's verifier refused {self.function or 'the input'}"
        what = {
            "crash": "llc crashed in",
            "verifier": "llc's verifier failed after",
            "timeout": "llc timed out in",
            "cut": "the log is cut off in",
        }.get(self.kind, "llc stopped with an error in")
        return f"{what} {self.pass_name or 'an unnamed pass'}" + (
            f" on {self.function}" if self.function else ""
        )

    def __repr__(self) -> str:
        return f"<Failure: {self._headline()}>"


class Snapshot:
    """A state of the function, parsed when first read."""

    def __init__(self, read: Callable[[], MachineFunction]) -> None:
        self._read = read

    @classmethod
    def of(cls, function: MachineFunction) -> Snapshot:
        return cls(lambda: function)

    @cached_property
    def function(self) -> MachineFunction:
        return self._read()


class Step:
    """One run of one pass."""

    def __init__(
        self,
        name: str,
        title: str,
        before: Snapshot,
        after: Snapshot,
        *,
        note: str = "",
        certain: bool = True,
        is_python: bool = False,
    ) -> None:
        self.name, self.title, self.note, self.is_python = name, title, note, is_python
        self._before, self._after = before, after
        self._certain = certain
        """False when the change may be the work of passes that the log leaves out."""
        self.index = 0
        self.run = 1
        """1 for the pass's first run, 2 for its second."""
        self._history: History | None = None

    @classmethod
    def showing(cls, function: MachineFunction) -> Step:
        """A step that stands for no pass, so that a function on its own can be looked at."""
        state = Snapshot.of(function)
        return cls("input", "The function as given", state, state)

    @property
    def before(self) -> MachineFunction:
        return self._before.function

    @property
    def after(self) -> MachineFunction:
        return self._after.function

    @cached_property
    def diff(self) -> Diff:
        return Diff(self.before, self.after, addresses=not self.is_python)

    @property
    def changed(self) -> bool:
        return self._before is not self._after and bool(self.diff)

    @property
    def explanation(self) -> str:
        return catalog.PYTHON if self.is_python else catalog.explanation(self.name, self.title)

    @property
    def _label(self) -> str:
        return self.name if self.run == 1 else f"{self.name} (run {self.run})"

    @property
    def _summary(self) -> str:
        return self.diff.summary if self.changed else "no change"

    def __repr__(self) -> str:
        return f"<Step {self._label}: {self._summary[:90]}>"


class FirstFinding(NamedTuple):
    step: Step
    finding: Finding

    @property
    def pass_name(self) -> str:
        return self.step.name

    def __repr__(self) -> str:
        return f"<After {self.step._label}, {self.finding.rule}: {self.finding.message}>"


@dataclass(slots=True)
class Record:
    """All that one run of llc, or one log, tells of a function."""

    steps: list[Step]
    log: Callable[[], bytes]
    target: str | None = None
    ir: str | None = None
    failure: Failure | None = None
    fallback: str | None = None
    command: str | None = None
    assembly: str | None = None
    isolated: bool = False
    output: bytes = b""
    """The MIR that llc wrote, if it was told to stop early."""
    derived: dict[object, Any] = field(default_factory=dict)


class History(Sequence[Step]):
    """Index by number, by pass name, or by name and run: `history["machine-cp", 2]`."""

    def __init__(self, name: str, record: Record, compilation: Compilation | None = None) -> None:
        self.name, self._compilation = name, compilation
        self._adopt(record)

    def _adopt(self, record: Record) -> None:
        self._record = record
        runs: Counter[str] = Counter()
        for index, step in enumerate(record.steps):
            runs[step.name] += 1
            step.index, step.run, step._history = index, runs[step.name], self

    @property
    def target(self) -> str | None:
        return self._record.target

    @property
    def ir(self) -> str | None:
        """The IR that instruction selection was given."""
        return self._record.ir

    @property
    def command(self) -> str | None:
        """A shell command that prints these dumps. None for a log."""
        return self._record.command

    @property
    def failure(self) -> Failure | None:
        return self._record.failure

    @property
    def fallback(self) -> str | None:
        """Why GlobalISel gave this function to SelectionDAG, if it did."""
        return self._record.fallback

    @cached_property
    def assembly(self) -> str | None:
        """What plain llc emits for this function. None for a log, after a failure, or with `passes=`."""
        return self._compilation.assembly(self) if self._compilation else None

    def first_finding(self) -> FirstFinding | None:
        """The first pass after which `verify` reports an error, with that error."""
        for step in self:
            if error := next((f for f in verify(step.after) if f.severity == "error"), None):
                return FirstFinding(step, error)
        return None

    def reproducer(self, pass_name: str | tuple[str, int], path: PathLike | None = None) -> Path:
        """Write a .mir file that runs only this pass on the state before it, and check that it does."""
        from mirlab.pipeline.reproducer import write_reproducer

        return write_reproducer(self, pass_name, path)

    @overload
    def __getitem__(self, key: int | str | tuple[str, int]) -> Step: ...
    @overload
    def __getitem__(self, key: slice) -> list[Step]: ...
    def __getitem__(self, key: int | str | tuple[str, int] | slice) -> Step | list[Step]:
        steps = self._record.steps
        if isinstance(key, slice):
            return steps[key]
        if isinstance(key, Integral):
            if not -len(steps) <= int(key) < len(steps):
                raise OutOfRangeError(
                    f"{self.name} has {counted(len(steps), 'step')}, so there is no step {key}"
                )
            return steps[int(key)]
        name, run = key if isinstance(key, tuple) and len(key) == 2 else (key, 1)
        runs = [step for step in steps if step.name == catalog.canonical(str(name))]
        if not runs:
            raise NotFoundError(
                f"no pass named {name!r} ran on {self.name}. {suggest(name, (s.name for s in steps))}"
            )
        if run not in range(1, len(runs) + 1):
            raise NotFoundError(
                f"{name} ran {counted(len(runs), 'time')}, counting from 1, so there is no run {run!r}"
            )
        return runs[run - 1]

    def __contains__(self, key: object) -> bool:
        name = catalog.canonical(key) if isinstance(key, str) else key
        return any(key is step or name in (step.name, (step.name, step.run)) for step in self._record.steps)

    def __len__(self) -> int:
        return len(self._record.steps)

    def __repr__(self) -> str:
        ending = f", then {self.failure.kind}" if self.failure else ""
        return f"<History of {self.name[:80]}: {counted(len(self), 'pass', 'passes')}{ending}>"


def per_history(analysis: Callable[[History], T]) -> Callable[[History], T]:
    """Compute something once for each history."""

    def cached(history: History) -> T:
        derived = history._record.derived
        if cached not in derived:
            derived[cached] = analysis(history)
        result: T = derived[cached]
        return result

    return cached
