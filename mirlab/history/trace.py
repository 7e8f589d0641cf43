"""The histories of all the functions in a program or a log."""

from __future__ import annotations

import threading
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mirlab.errors import MirlabError, NotFoundError, suggest
from mirlab.history.history import Failure, History
from mirlab.history.spreading import Work
from mirlab.mir import listed
from mirlab.mir.symbols import demangled, matching, short_names
from mirlab.runtime import files, limits
from mirlab.runtime.progress import progress

if TYPE_CHECKING:
    from mirlab.runtime.supervised import Run


class Trace(Mapping[str, History]):
    """A mapping from each function's name to its `History`, as `trace` and `read_log` return it.

    Index it by a symbol or a demangled name. A function's passes are captured when you first ask for it.
    """

    def __init__(self, origin: str, functions: list[str], inputs: tuple[Path, ...]) -> None:
        self._origin, self.inputs = origin, inputs
        self._loading = {name: threading.Lock() for name in functions}
        self._histories: dict[str, History] = {}
        self._aliases: dict[str, str] = {}

    @abstractmethod
    def load(self, name: str) -> History:
        """Make a new history of the function whose symbol is `name`. Unlike indexing, this does not keep the history."""

    @property
    @abstractmethod
    def failure(self) -> Failure | None:
        """Why llc did not finish the whole program, if it did not."""

    @abstractmethod
    def save(self, path: files.PathLike, *, reasons: bool | None = None) -> None:
        """Write LLVM's log of every function, which `read_log` opens.

        Args:
            path: The file to write. A name that ends in `.gz` compresses it.
            reasons: Whether to keep each step's `debug`, if there is an LLVM with assertions. By default, a small
                program keeps that of every function, and a large one that of the functions already asked about. A trace
                that was read from a log is saved with whatever reasons it has.
        """

    @property
    def source(self) -> str | None:
        """The text that was compiled, with bitcode as IR. None for a log."""
        return None

    @property
    def assembly(self) -> str | None:
        """The assembly of the whole module, with Python passes and `disable` applied. None for a log."""
        return None

    def save_object(self, path: files.PathLike) -> Path:
        """Write the whole module's object file to `path`, with Python passes and `disable` applied, and return the path."""
        raise MirlabError("a log holds no machine code. Call mirlab.trace on the program.")

    def run(
        self,
        *args: object,
        stdin: bytes | str = b"",
        link: Sequence[files.PathLike] = (),
        timeout: float = limits.PROGRAM_SECONDS,
        memory: int = limits.PROGRAM_MEMORY_BYTES,
        output: int = limits.PROGRAM_OUTPUT_BYTES,
    ) -> Run:
        """Link the whole module with a real C library, and run its `main` natively or under qemu.

        The process is no sandbox: it can do whatever you can.

        Args:
            args: The program's arguments.
            stdin: The program's standard input.
            link: More objects, libraries and sources to link, and `-lNAME` or `-LFOLDER`.
            timeout, memory, output: Limits on the time in seconds, and on the memory and the output in bytes. A run
                that reaches one warns, and is `stopped`.
        """
        raise MirlabError("a log holds no machine code. Call mirlab.trace on the program.")

    def __getitem__(self, name: str) -> History:
        return self._kept(self.resolve(name), self.load)

    def _kept(self, name: str, load: Callable[[str], History]) -> History:
        with self._loading[name]:
            if name not in self._histories:
                self._histories[name] = load(name)
        return self._histories[name]

    def resolve(self, name: str) -> str:
        """The symbol of the function that `name` means. It may be a symbol, a demangled name, or a shorter form of that."""
        if name in self._loading:
            return name
        matches = self._matching(name)
        if len(matches) == 1:
            return matches[0]
        if matches:
            texts = [demangled(symbol) for symbol in matches]
            choices = texts if len(set(texts)) == len(texts) else matches
            raise NotFoundError(f"several functions are named {name!r}: {'; '.join(choices[:8])}")
        near = self.why_missing(name) or suggest(name, (short_names(demangled(symbol))[1] for symbol in self))
        raise NotFoundError(f"no function is named {name!r}. {near}")

    def _matching(self, name: str) -> list[str]:
        return [self._aliases[name]] if name in self._aliases else matching(name, self)

    def why_missing(self, name: str) -> str:
        """A sentence on why the source has the function `name` and the trace does not. Empty if there is no such reason."""
        return ""

    @property
    def failure_is_cheap(self) -> bool:
        """Whether `failure` can be had without a long compile."""
        return True

    def each(self) -> Generator[History, None, None]:
        """Yield every history in order, with a progress bar for long waits. Closing the generator cancels the rest."""
        yield from progress(self.values(), len(self), "function")

    def worked(self, work: Callable[[History], Any] | None) -> Generator[Any, None, None]:
        """Yield `work(history)` for every history in order, or the history itself if `work` is None."""
        with closing(self.each()) as histories:
            yield from map(work, histories) if work else histories

    def _spread(self, work: Work, keep: bool) -> list[Any]:
        return list(self.worked(work))

    def loaders(self) -> Iterator[tuple[str, Callable[[], History]]]:
        """For mirlab's own use. Yield each symbol, in any order, with a function that makes a new history of it."""
        return ((name, partial(self.load, name)) for name in self)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and (name in self._loading or len(self._matching(name)) == 1)

    def _ipython_key_completions_(self) -> list[str]:
        """A function's shortest qualified name, if that tells it from the others, and its symbol."""
        short = Counter(short_names(demangled(symbol))[1] for symbol in self)
        return list(
            dict.fromkeys([*self._aliases, *(name for name, count in short.items() if count == 1), *self])
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._loading)

    def __len__(self) -> int:
        return len(self._loading)

    # Mapping would capture every function to compare two traces.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Trace of {self._origin[-40:]}: {listed(self)}>"


def on_all_cores(trace: Trace, work: Work, *, keep: bool = False) -> list[Any]:
    """What `work` makes of each history, in order. The arguments are as for `Spreader.results`."""
    return trace._spread(work, keep)  # noqa: SLF001
