"""Whether a compile's code is right: by calling it in the emulator, or by the user's own test."""

from __future__ import annotations

import os
import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mirlab.capture import module_output
from mirlab.capture.queries import call
from mirlab.capture.runner import Runner
from mirlab.compile import options
from mirlab.compile.description import Compile
from mirlab.errors import CallError, MirlabError, TransientError
from mirlab.hunt import variants
from mirlab.mir.symbols import brief
from mirlab.runtime import files, limits, process

if TYPE_CHECKING:
    from mirlab.running.emulator.calls import Callee

Test = Callable[[Path], bool] | str | files.PathLike | Sequence[files.PathLike]
_CANNOT_TELL = 125
"""As for `git bisect run`."""
_REPEATS = 4


@dataclass(frozen=True, eq=False)
class Criterion:
    """What right means: the arguments of `bisect` that say how code is judged."""

    call: str = "main"
    """The function's symbol."""
    args: Sequence[object] = ()
    expect: object = None
    test: Test | None = None
    limit: int = limits.INSTRUCTIONS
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


class Verdict(NamedTuple):
    is_right: bool | None
    """None if this code cannot be judged."""
    said: str
    """What happened, as a clause."""


class Flaky(Exception):
    """The same code got two verdicts."""


class Oracle(ABC):
    as_object: bool
    reference: Verdict | None = None
    """How the code at -O0 fared, where that is what says what is right."""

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
        return self.of_code(code)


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

    def confirmed(self, code: bytes) -> Verdict:
        first = self.of_code(code)
        for again in map(self._tried, [code] * _REPEATS):
            if again.is_right != first.is_right:
                raise Flaky(f"On one object file {first.said}, and then on the same file {again.said}.")
        return first


class ByCall(Oracle):
    """Right is `expect`, or else the result and the buffers that the code from -O0 leaves."""

    as_object = False

    def __init__(self, runner: Runner, criterion: Criterion) -> None:
        super().__init__()
        self._runner, self._function, self._arguments = runner, criterion.call, criterion.args
        self._expect, self._limit = criterion.expect, criterion.limit
        self._reference: tuple[object, dict[int, bytes]] | None = None

    def _callee(self, code: bytes) -> Callee:
        return call.callee(self._runner, self._function, files.decode(code))

    def learn_from(self, unoptimized: bytes) -> Verdict:
        """Wrong if even this code does not run to its end."""
        name = brief(self._function)
        try:
            self._reference = self._callee(unoptimized).outcome(self._arguments, self._limit)
        except CallError as error:
            return _stopped(error)
        if self._reference == (None, {}):
            raise MirlabError(
                f"{name} returns nothing and is given no writable buffer, so there is nothing to compare. "
                "Name a function that checks its work with call=, or give test=."
            )
        return Verdict(True, "")

    def _tried(self, code: bytes) -> Verdict:
        try:
            callee = self._callee(code)
            result, written = callee.outcome(self._arguments, self._limit)
        except CallError as error:
            return _stopped(error)
        wanted, buffers = self._reference or (callee.as_result(self._expect), written)
        name, source = brief(self._function), "at -O0" if self._reference else "expected"
        if repr(result) != repr(wanted):  # A NaN is not equal to itself.
            return Verdict(False, f"{name} returns {result!r}, and not {wanted!r} as {source}")
        for number, data in written.items():
            if data != buffers[number]:
                at = next(n for n, (a, b) in enumerate(zip(data, buffers[number], strict=True)) if a != b)
                return Verdict(
                    False, f"{name} leaves other bytes in argument {number} than at -O0, from offset {at}"
                )
        return Verdict(True, f"{name} {'does' if result is None else f'returns {result!r},'} as {source}")


def oracle_for(backend: Compile, criterion: Criterion) -> Oracle:
    """For `backend` and its variants. Raises a `CallError` if -O0 is the reference and cannot be judged."""
    if criterion.test is not None:
        return ByTest(criterion.test, backend.options.timeout)
    oracle = ByCall(Runner.of(backend), criterion)
    if criterion.expect is None:
        oracle.reference = known(oracle.learn_from(module_output.by_backend(variants.unoptimized(backend))))
    return oracle


def known(verdict: Verdict) -> Verdict:
    if verdict.is_right is None:
        raise CallError(f"the code cannot be judged: {verdict.said}.")
    return verdict


def _stopped(error: CallError) -> Verdict:
    return Verdict(None if error.kind in ("external", "unsupported") else False, str(error).removesuffix("."))
