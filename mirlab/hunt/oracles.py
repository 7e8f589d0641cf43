"""Whether a compile's code is right: by calling it in the emulator, by running it, or by the user's own test."""

from __future__ import annotations

import math
import os
import re
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from mirlab.capture import module_output
from mirlab.capture.module_platform import platform_of
from mirlab.capture.queries import call
from mirlab.capture.runner import Runner
from mirlab.compile import options
from mirlab.compile.description import Compile
from mirlab.compile.engines import Clang, Rustc
from mirlab.errors import CallError, Cause, MirlabError, ToolError, TransientError, suppress_refusal
from mirlab.hunt import differences, references, variants
from mirlab.hunt.differences import Difference, Latitude
from mirlab.mir.symbols import brief
from mirlab.running.programs import run_object
from mirlab.runtime import files, limits, process
from mirlab.runtime.supervised import Limits, Run

if TYPE_CHECKING:
    from mirlab.running.emulator.calls import Callee
    from mirlab.running.emulator.outcomes import Outcome

Test = Callable[[Path], bool] | str | files.PathLike | Sequence[files.PathLike]
_CANNOT_TELL = 125
"""As for `git bisect run`."""
_REPEATS = 4
_MARGIN = 10
"""Code that reaches a limit is wrong only if -O0 stays this many times below it."""
_OTHER_WAYS = "process=True runs the program's main as a real process, and test= takes a test of your own"
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Criterion:
    """What right means: the arguments of `bisect` that say how code is judged."""

    call: str = "main"
    """The function's symbol."""
    args: Sequence[object] = ()
    expect: object = None
    test: Test | None = None
    limit: float | None = None
    """Instructions for a call, and seconds for a process."""
    process: bool = False
    stdin: bytes | str = b""
    link: Sequence[files.PathLike] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.args, list | tuple):
            raise MirlabError(f"args= takes a list of arguments, not a {type(self.args).__name__}")
        if self.test is not None and (self.expect is not None or self.args or self.call != "main"):
            raise MirlabError(
                "test= judges each object file by itself, so it does not go with call=, args= or expect="
            )
        if self.test is not None and (self.process or self.limit is not None):
            raise MirlabError("test= runs the code itself, so it does not go with process= or limit=")
        if not self.process and (self.stdin or self.link):
            raise MirlabError("stdin= and link= are for a process, so they need process=True")
        if self.process and self.call != "main":
            raise MirlabError("a process starts at main, so process=True does not go with call=")
        if self.process and not isinstance(self.expect, str | bytes | int | None):
            raise MirlabError("with process=True, expect= takes the output as text, or the exit status")
        is_number = isinstance(self.limit, int | float) and not isinstance(self.limit, bool)
        if self.limit is not None and not (is_number and 0 < self.limit < math.inf):
            raise MirlabError(f"limit= must be a positive number, not {self.limit!r}")


class Verdict(NamedTuple):
    is_right: bool | None
    """None if this code cannot be judged."""
    said: str
    """What happened, as a clause."""


class Flaky(Exception):
    """The same code got two verdicts."""


class CannotBeJudgedError(CallError):
    def __str__(self) -> str:
        """The oracle has named the ways out that apply."""
        return str(self.args[0])


class Oracle(ABC):
    as_object: bool
    reference: Verdict | None = None
    """How the code at -O0 fared, where that is what says what is right."""
    optimizer: Clang | Rustc | None = None
    """The compiler whose optimizer is judged along with the backend, if one is."""
    repeats = _REPEATS

    def __init__(self) -> None:
        self._verdicts: dict[int, Verdict] = {}

    @abstractmethod
    def _tried(self, code: bytes) -> Verdict: ...

    def of_code(self, code: bytes) -> Verdict:
        """Most passes change nothing, so the same code comes up again and again."""
        if hash(code) not in self._verdicts:
            self._verdicts[hash(code)] = self._tried(code)
        return self._verdicts[hash(code)]

    def __call__(self, compile_: Compile, *, confirm: bool = False) -> Verdict:
        try:
            code = module_output.by_backend(compile_, as_object=self.as_object)
        except TransientError:
            raise
        except MirlabError as error:
            return Verdict(None, str(error))
        return self.confirmed(code) if confirm else self.of_code(code)

    def confirmed(self, code: bytes) -> Verdict:
        """For a verdict that the answer rests on."""
        first = self.of_code(code)
        for _ in range(self.repeats):
            if (again := self._tried(code)).is_right != first.is_right:
                raise Flaky(f"On one object file {first.said}, and then on the same file {again.said}.")
        return first


class ByTest(Oracle):
    as_object = True

    def __init__(self, test: Test, timeout: float) -> None:
        super().__init__()
        self._test, self._timeout = test, timeout

    def _tried(self, code: bytes) -> Verdict:
        with files.temporary_folder() as folder:
            path = Path(folder, "module.o")
            path.write_bytes(code)
            if not callable(self._test):
                return self._by_command(self._test, path)
            answer = self._test(path)
        if type(answer).__name__ not in ("bool", "bool_"):
            raise MirlabError(
                f"the test must return True if the code is right and False if not, not {answer!r}"
            )
        return Verdict(bool(answer), f"the test {'passes' if answer else 'fails'}")

    def _by_command(self, test: str | files.PathLike | Sequence[files.PathLike], path: Path) -> Verdict:
        words = (str(Path(test).absolute()),) if isinstance(test, os.PathLike) else options.arguments(test)
        if not words:
            raise MirlabError("test= is empty. Give a function or a command.")
        placed = [str(path) if word == "{}" else word for word in words]
        result = process.run(
            placed if "{}" in words else [*words, path], timeout=self._timeout, may_be_killed=True
        )
        ending = f"exits with {result.status}"
        if result.status < 0:
            ending = f"ends in {signal.strsignal(-result.status)}"
        last = files.decode(result.stderr).strip().rpartition("\n")[2][:200]
        said = f"the test {result.stopped or ending}{last and f' ({last})'}"
        return Verdict(
            None if result.status == _CANNOT_TELL else result.ok, "the test passes" if result.ok else said
        )


class _Stopped(Exception):
    """A run that did not reach its end. Its `kind` is `crash`, `limit` or `unsupported`."""

    def __init__(self, said: str, kind: str, may_be_the_compilers: bool = False) -> None:
        self.said, self.kind, self.may_be_the_compilers = said.removesuffix("."), kind, may_be_the_compilers


class _ByRunning(Oracle, Generic[T]):
    """Right is `expect`, or else what the code from -O0 does. T is what one run leaves."""

    def __init__(self, backend: Compile, criterion: Criterion, optimizer: Clang | Rustc | None) -> None:
        super().__init__()
        self._backend, self._criterion, self.optimizer = backend, criterion, optimizer

    @cached_property
    def _latitude(self) -> Latitude:
        ir = self._unoptimized.program.ir.text
        return Latitude(
            has_floats=bool(re.search(r"\b(float|double)\b", ir)),
            may_round=references.may_round_otherwise(ir),
            reads_clock=bool(re.search(r"@\S*(time|clock|rdtsc|cyclecounter|getrusage)", ir)),
        )

    @abstractmethod
    def _run(self, code: bytes, share: float = 1, is_disturbed: bool = False) -> T:
        """Within a share of the limits. Raises `_Stopped`."""

    @abstractmethod
    def _against_reference(self, got: T) -> Verdict: ...

    @abstractmethod
    def _against_expected(self, got: T, code: bytes) -> Verdict: ...

    def _unknown(self, said: str) -> Verdict:
        return Verdict(None, said)

    @cached_property
    def _unoptimized(self) -> Compile:
        if self.optimizer:
            return references.partly_optimized(self._backend, self.optimizer, 0)
        return variants.unoptimized(self._backend)

    @cached_property
    def _reference_code(self) -> bytes:
        return module_output.by_backend(self._unoptimized, as_object=self.as_object)

    def learn(self) -> Verdict:
        """Run the reference. Wrong if it crashes as a miscompile would, and unknown if it stops in another way."""
        try:
            self._wanted = self._run(self._reference_code)
        except _Stopped as stop:
            return (
                Verdict(False, stop.said)
                if stop.may_be_the_compilers
                else self._unknown(f"at -O0, {stop.said}")
            )
        return Verdict(True, "")

    @cached_property
    def _alternatives(self) -> list[bytes]:
        found = [self._reference_code]
        for each in references.alternatives(self._unoptimized, self.optimizer):
            with suppress_refusal():
                found.append(module_output.by_backend(each, as_object=self.as_object))
        return found

    def _run_alternatives(self) -> list[T]:
        found = []
        for code in self._alternatives:
            try:
                found.append(self._run(code, is_disturbed=True))
            except _Stopped as stop:
                if stop.kind == "crash":
                    why = "the program depends on its layout or on uninitialized memory"
                    raise _Stopped(f"{why}: in another build at -O0, {stop.said}", "unsupported") from None
        return found

    @cached_property
    def _has_margin(self) -> bool:
        try:
            self._run(self._reference_code, 1 / _MARGIN)
        except _Stopped:
            return False
        return True

    def _tried(self, code: bytes) -> Verdict:
        try:
            got = self._run(code)
            if self._criterion.expect is None:
                return self._against_reference(got)
            return self._against_expected(got, code)
        except _Stopped as stop:
            if stop.kind == "crash" or (stop.kind == "limit" and self._has_margin):
                return Verdict(False, stop.said)
            return self._unknown(stop.said)

    def _verdict(self, found: Sequence[tuple[Difference, str]], if_right: str) -> Verdict:
        """From differences, each with its words."""
        for difference, said in found:
            if difference.is_wrong:
                return Verdict(False, said)
        for difference, said in found:
            if difference.is_wrong is None:
                return self._unknown(f"{said}, but that is {difference.why}")
        excused = " and ".join(dict.fromkeys(difference.why for difference, _ in found))
        return Verdict(True, f"{if_right}, apart from {excused}" if excused else if_right)


class ByCall(_ByRunning["Outcome"]):
    """By the result and the buffers."""

    as_object, repeats = False, 0

    @cached_property
    def _runner(self) -> Runner:
        return Runner.of(self._backend)

    @cached_property
    def _others(self) -> list[Outcome]:
        return self._run_alternatives()

    def _callee(self, code: bytes) -> Callee:
        return call.callee(self._runner, self._criterion.call, files.decode(code))

    def _unknown(self, said: str) -> Verdict:
        return Verdict(None, f"{said}. {_OTHER_WAYS}")

    def _run(self, code: bytes, share: float = 1, is_disturbed: bool = False) -> Outcome:
        limit = math.ceil((self._criterion.limit or limits.INSTRUCTIONS) * share)
        try:
            return self._callee(code).outcome(self._criterion.args, limit, is_disturbed=is_disturbed)
        except CallError as error:
            kind = {"fault": "crash", "trap": "crash", "endless": "limit"}.get(error.kind, "unsupported")
            # How much stack a function takes is the compiler's choice.
            kind = "unsupported" if error.cause is Cause.STACK_OVERFLOW else kind
            raise _Stopped(error.args[0], kind, error.kind == "fault" and not error.cause) from None

    def learn(self) -> Verdict:
        verdict = super().learn()
        if verdict.is_right and not self._wanted.stored:
            raise MirlabError(
                f"{brief(self._criterion.call)} returns nothing and is given no writable buffer, so there is "
                f"nothing to compare. Name a function that checks its work with call=. {_OTHER_WAYS}."
            )
        return verdict

    def _against_reference(self, got: Outcome) -> Verdict:
        name, wanted, found = brief(self._criterion.call), self._wanted, []
        for number in wanted.stored:
            every = differences.in_memory(number, got, wanted, lambda: self._others, self._latitude)
            if each := differences.worst(every):
                said = f"{name} leaves other bytes in argument {number} than at -O0, from offset {each.at}"
                result = f"{name} returns {got.shown}, and not {wanted.shown} as at -O0"
                found.append((each, said if number else result))
        does = "does" if got.result is None else f"returns {got.shown},"
        return self._verdict(found, f"{name} {does} as at -O0")

    def _against_expected(self, got: Outcome, code: bytes) -> Verdict:
        name, wanted = brief(self._criterion.call), self._callee(code).as_result(self._criterion.expect)
        if repr(got.result) == repr(wanted):  # A NaN is not equal to itself.
            return Verdict(True, f"{name} returns {wanted!r}, as expected")
        return Verdict(False, f"{name} returns {got.shown}, and not {wanted!r} as expected")


class ByProcess(_ByRunning[Run]):
    """By the output and the exit status."""

    as_object, repeats = True, 2

    def __init__(self, backend: Compile, criterion: Criterion, optimizer: Clang | Rustc | None) -> None:
        super().__init__(backend, criterion, optimizer)
        self._platform = platform_of(backend)
        self._platform.emulator()  # A missing qemu is an error, and not a verdict.

    def _run(self, code: bytes, share: float = 1, is_disturbed: bool = False) -> Run:
        given, most = self._criterion, Limits()
        memory = most.memory if share == 1 else most.memory // 2
        allowed = Limits((given.limit or most.seconds) * share, memory, int(most.output * share))
        try:
            run = run_object(
                code, self._platform, link=given.link, arguments=given.args, stdin=given.stdin, limits=allowed
            )
        except TransientError:
            raise
        except ToolError as error:
            raise _Stopped(str(error), "unsupported") from None
        if run.stopped == "unsupported":
            raise _Stopped(run.reason, "unsupported")
        if run.status is None:
            advice = ". limit= allows more seconds" if run.stopped == "time" else ""
            raise _Stopped(f"the program {run.reason}{advice}", "limit")
        if run.status < 0:
            raise _Stopped(f"the program {run.reason}", "crash")
        return run

    def _against_reference(self, got: Run) -> Verdict:
        wanted, found = self._wanted, []
        # These are run afresh, and so later than `got`, in case the program reads the clock.
        others = [] if got == wanted else self._run_alternatives()
        if got.status != wanted.status:
            is_stable = all(each.status == wanted.status for each in others)
            status = Difference(0, is_stable or None, "not the same in every run at -O0")
            found.append((status, f"the program exits with {got.status}, and not {wanted.status} as at -O0"))
        for stream in ("stdout", "stderr"):
            ours, theirs, *rest = (getattr(each, stream) for each in (got, wanted, *others))
            if each := differences.worst(differences.in_output(ours, theirs, rest, self._latitude)):
                found.append((each, f"{_other_line(stream, ours, theirs, each.at)} as at -O0"))
        return self._verdict(found, "the program prints and exits as at -O0")

    def _against_expected(self, got: Run, code: bytes) -> Verdict:
        expect = self._criterion.expect
        if isinstance(expect, str | bytes):
            wanted = os.fsencode(expect)
            ours, theirs = got.stdout.removesuffix(b"\n"), wanted.removesuffix(b"\n")
            if ours == theirs:
                return Verdict(True, "the program prints what is expected")
            at = next(n for n, (a, b) in enumerate(zip_longest(ours, theirs)) if a != b)
            return Verdict(False, f"{_other_line('stdout', ours, theirs, at)} as expected")
        said = "" if got.status == expect else f" and not {expect}"
        return Verdict(got.status == expect, f"the program exits with {got.status},{said} as expected")


def _other_line(stream: str, got: bytes, wanted: bytes, at: int) -> str:
    """Around the line that holds an offset of `wanted`."""
    number, start = wanted.count(b"\n", 0, at), max(0, at - wanted.rfind(b"\n", 0, at) - 60)
    ours, theirs = (b"".join(each.split(b"\n")[number : number + 1])[start:][:120] for each in (got, wanted))
    return f"line {number + 1} of {stream} is {files.decode(ours)!r}, and not {files.decode(theirs)!r}"


def oracle_for(backend: Compile, criterion: Criterion, optimizer: Clang | Rustc | None = None) -> Oracle:
    """For `backend` and its variants. Raises a `CallError` if -O0 is the reference and cannot be judged.

    With the `optimizer` that made the IR, -O0 is that of the source, if that runs. Otherwise it is that of the IR.
    """
    if criterion.test is not None:
        by_test = ByTest(criterion.test, backend.options.timeout)
        by_test.optimizer = optimizer
        return by_test
    kind = ByProcess if criterion.process else ByCall
    oracle = kind(backend, criterion, optimizer)
    if criterion.expect is None:
        oracle.reference = oracle.learn()
        if optimizer and not oracle.reference.is_right:
            return oracle_for(backend, criterion)
        known(oracle.reference)
    return oracle


def known(verdict: Verdict) -> Verdict:
    if verdict.is_right is None:
        raise CannotBeJudgedError(f"the code cannot be judged: {verdict.said}.")
    return verdict
