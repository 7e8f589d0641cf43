"""The histories of all the functions in a program or a log."""

from __future__ import annotations

import json
import os
import threading
from abc import abstractmethod
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict
from functools import cached_property

from mirlab import files
from mirlab.errors import NotFoundError, suggest
from mirlab.mir.model import listed
from mirlab.pipeline.capture import Compilation
from mirlab.pipeline.history import Failure, History
from mirlab.pipeline.log import END_MARK, FAILURE_MARK, FORMAT, FORMAT_MARK
from mirlab.toolchain import process


def demangled(name: str) -> str:
    from pycxxfilt import demangle

    if not name.startswith(("_Z", "__Z", "_R", "?")):
        return name  # Or `f` would be read as the mangled type `float`.
    try:
        return demangle(name) or name
    except ValueError:
        return name


class Trace(Mapping[str, History]):
    """Function names to histories. A function is captured when it is first asked for."""

    def __init__(self, origin: str, functions: list[str]) -> None:
        self._origin = origin
        self._functions = dict.fromkeys(functions)
        self._histories: dict[str, History] = {}
        self._failure_is_cheap = True

    @abstractmethod
    def _load(self, name: str) -> History: ...

    @property
    @abstractmethod
    def failure(self) -> Failure | None:
        """Why llc did not finish the whole program, if it did not."""

    @abstractmethod
    def save(self, path: files.PathLike) -> None:
        """Write an llc log of every function, which `read_log` opens."""

    def __getitem__(self, name: str) -> History:
        name = self._resolve(name)
        if name not in self._histories:
            self._histories[name] = self._load(name)
        return self._histories[name]

    def _resolve(self, name: str) -> str:
        """A C++ function also answers to its demangled name, with or without its parameters."""
        if name in self._functions:
            return name
        readable = {symbol: demangled(symbol) for symbol in self._functions}
        matches = [symbol for symbol, text in readable.items() if name in (text, text.partition("(")[0])]
        if len(matches) == 1:
            return matches[0]
        choices = [readable[symbol] for symbol in matches] or readable.values()
        problem = "several functions are" if matches else "no function is"
        raise NotFoundError(f"{problem} named {name!r}. {suggest(name, choices)}")

    def _each(self) -> Generator[History, None, None]:
        """Every history in order, with llc running ahead on all cores and a progress bar for long waits."""
        from tqdm import tqdm

        workers = os.cpu_count() or 1
        names, abandoned = iter(self._functions), threading.Event()
        with (
            ThreadPoolExecutor(workers, initializer=process.stop_when, initargs=(abandoned.is_set,)) as pool,
            tqdm(total=len(self), unit="function", delay=1, leave=False) as progress,
        ):
            ahead: deque[Future[History]] = deque()
            try:
                while True:
                    while len(ahead) < 8 * workers and (name := next(names, None)) is not None:
                        ahead.append(pool.submit(self.__getitem__, name))
                    if not ahead:
                        return
                    yield ahead.popleft().result()
                    progress.update()
            finally:
                abandoned.set()
                pool.shutdown(cancel_futures=True)

    def __contains__(self, name: object) -> bool:
        return name in self._functions

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    # Mapping would capture every function to compare two traces.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Trace of {self._origin[-40:]}: {listed(self)}>"


class LiveTrace(Trace):
    def __init__(self, compilation: Compilation) -> None:
        name = compilation.program.name.rpartition("/")[2]
        super().__init__(
            "code" if name == "<stdin>" else name, [*compilation.functions, *compilation.outlined()]
        )
        self._compilation = compilation
        self._failure_is_cheap = compilation.is_small

    def _load(self, name: str) -> History:
        return History(name, self._compilation.capture(name), self._compilation)

    @cached_property
    def failure(self) -> Failure | None:
        found = (self[name].failure for name in self._compilation.suspects())
        return next(filter(None, found), None) or self._compilation.module_failure()

    def save(self, path: files.PathLike) -> None:
        with (
            files.replacing(path) as file,
            files.compressed(file, path) as stream,
            closing(self._each()) as histories,
        ):
            stream.write(f'{FORMAT_MARK}{FORMAT}\ntarget triple = "{self._compilation.target}"\n'.encode())
            for history in histories:
                stream.write(history._record.log())
                if history.failure:
                    stream.write(f"\n{FAILURE_MARK}{json.dumps(asdict(history.failure))}\n".encode())
            stream.write(f"\n{END_MARK}\n".encode())
