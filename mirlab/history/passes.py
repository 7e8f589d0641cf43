"""A list of passes that also answers to their names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, TypeVar, overload

from mirlab.errors import MirlabError, NotFoundError, OutOfRangeError, suggest, warn
from mirlab.history import catalog
from mirlab.history.debug import NO_HISTORY, DebugText, debug_text
from mirlab.history.index import Said
from mirlab.history.remarks import Remark, split_remarks
from mirlab.mir import counted

PassKey = int | str | tuple[str, int]


class PassRun:
    """What a machine pass's step and an IR pass's have in common."""

    def __init__(self, name: str, title: str) -> None:
        self.name, self.title = name, title
        self.index, self.run = 0, 1
        self.said: Said = str
        """For mirlab's own use. Calling it reads all that LLVM printed while the pass ran. See `messages`."""
        self.all_remarks: Callable[[], Sequence[Remark]] = tuple
        """For mirlab's own use. Calling it gives the remarks of the whole history. See `remarks`."""
        self.find_debug: Callable[[Any], DebugText] = lambda _: NO_HISTORY
        """For mirlab's own use. The history sets it to a function that finds a step's debug text. See `debug`."""

    @property
    def label(self) -> str:
        """The pass's name, with the number of the run if it is not the first, as in `machine-cp (run 2)`."""
        return self.name if self.run == 1 else f"{self.name} (run {self.run})"

    @property
    def messages(self) -> list[str]:
        """The lines that LLVM printed in this pass, other than remarks: warnings, and the text of `-debug-only`."""
        return split_remarks(self.said(), self.name)[1]

    @property
    def debug(self) -> str:
        """The text that this pass, and no other, prints for this function under `-debug`.

        It needs an LLVM with assertions: the trace's own compiler, a log from one, or `mirlab install assertions`.
        The first use compiles the function again, once for all its passes. If that compile has other code before or
        after this pass, the text is empty and a `MirlabWarning` says so.

        Raises:
            MirlabError: If there is no source of reasons.

        Examples:
            >>> print(history["shrink-wrap"].debug)
        """
        found = debug_text(self)
        if not found.has_source:
            raise MirlabError(found.note)
        if found.text is None or found.is_mixed:
            warn(found.note)
        return found.text or ""


S = TypeVar("S", bound=PassRun)


class Passes(Sequence[S]):
    """Index it by number, by pass name, or by name and run."""

    def __init__(self, name: str, steps: Iterable[S]) -> None:
        self.name, self._steps = name, list(steps)
        runs: Counter[str] = Counter()
        for index, step in enumerate(self._steps):
            runs[step.name] += 1
            step.index, step.run = index, runs[step.name]

    @overload
    def __getitem__(self, key: PassKey | S) -> S: ...
    @overload
    def __getitem__(self, key: slice) -> list[S]: ...
    def __getitem__(self, key: PassKey | S | slice) -> S | list[S]:
        steps = self._steps
        if isinstance(key, slice):
            return steps[key]
        if isinstance(key, PassRun):
            if key not in steps:
                raise NotFoundError(f"that {key.name} step is not in the history of {self.name}")
            return steps[key.index]
        if isinstance(key, Integral):
            if not -len(steps) <= int(key) < len(steps):
                raise OutOfRangeError(
                    f"{self.name} has {counted(len(steps), 'step')}, so there is no step {key}"
                )
            return steps[int(key)]
        name, run = key if isinstance(key, tuple) and len(key) == 2 else (key, 1)
        runs = [step for step in steps if step.name == self._canonical(str(name))]
        if not runs:
            raise NotFoundError(
                f"no pass named {name!r} ran on {self.name}. {suggest(name, (s.name for s in steps))}"
            )
        if run not in range(1, len(runs) + 1):
            raise NotFoundError(
                f"{name} ran {counted(len(runs), 'time')}, counting from 1, so there is no run {run!r}"
            )
        return runs[int(run) - 1]

    def _canonical(self, name: str) -> str:
        return catalog.canonical(name)

    def __contains__(self, key: Any) -> bool:
        try:
            return bool(self[key])
        except LookupError:
            return False

    def __iter__(self) -> Iterator[S]:
        return iter(self._steps)

    def _ipython_key_completions_(self) -> list[str]:
        return list(dict.fromkeys(step.name for step in self))

    def __len__(self) -> int:
        return len(self._steps)
