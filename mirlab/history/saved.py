"""Traces from logs on disk."""

from __future__ import annotations

import gzip
import io
import json
import os
import re
import tempfile
import warnings
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from mirlab.errors import MirlabError
from mirlab.history import catalog, failures, log, unselected
from mirlab.history.history import Failure, History
from mirlab.history.index import Entry, FunctionLog, Span, text_at
from mirlab.history.ir_steps import ir_steps
from mirlab.history.reasons import debug_saved
from mirlab.history.spreading import Batch, Names, Spreader, Work
from mirlab.history.step import Snapshot, Step
from mirlab.history.steps import UNKNOWN, StepBuilder, steps_between, steps_without_dumps
from mirlab.history.trace import Trace
from mirlab.mir import MachineFunction, triples
from mirlab.mir.dump import DumpReader
from mirlab.mir.paste.cleaning import Cleaner
from mirlab.mir.paste.reader import PasteReader
from mirlab.mir.paste.verifier_errors import verifier_errors
from mirlab.mir.paste.versions import Version, versions
from mirlab.mir.reader import read_versions
from mirlab.runtime import files, limits
from mirlab.target.backends import target_in_titles

_SAMPLE, _LONGEST_PASTE = 1 << 16, 1 << 24
_MACHINE_CODE = re.compile(rb"achine.{1,8}code.{1,8}for")
_OF_CLANG = re.compile(r"(?!<)\S+:\d+:\d+: (fatal )?error: |fatal error: error in backend|clang\S*: error")


def read_log(path: files.PathLike, *, target: str | None = None) -> Trace:
    """Open a log that LLVM printed, or that `Trace.save` wrote. No LLVM is needed.

    Args:
        path: A file with the output of `-print-after-all`, `-print-before-all`, `-print-after=` or `-print-changed`. It
            may be compressed as `.gz`.
        target: A triple or an architecture. By default it is the one that the log shows.
    """
    location = files.path_of(path)
    try:
        return SavedTrace(location, *_open(location), target)
    except (OSError, zlib.error) as error:
        raise MirlabError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def parse_log(text: str, *, target: str | None = None) -> Trace:
    """Read a log from a string, as `read_log` reads one from a file.

    Args:
        text: The log, which may be just a paste of a few dumps or of the verifier's message.
        target: A triple or an architecture. By default it is the one that the log shows.
    """
    if not isinstance(text, str):
        raise MirlabError(f"parse_log takes text, not {type(text).__name__}; read_log takes a path")
    return SavedTrace(Path("<log>"), io.BytesIO(f"{text}\n".encode(errors="replace")), True, target)


def _open(path: Path) -> tuple[BinaryIO, bool]:
    """A seekable stream of the log, and whether all of it was there."""
    packed = path.suffix.lower() == ".gz"
    if not packed and not path.is_fifo():
        if path.stat().st_size > limits.LOG_BYTES:
            raise MirlabError(f"{path} is larger than the limit of {limits.LOG_BYTES >> 30} GB")
        return path.open("rb"), True
    whole = False
    with gzip.open(path) if packed else path.open("rb") as source, _copy() as plain, suppress(EOFError):
        while chunk := source.read1(1 << 20):
            _append(plain, chunk)
            if plain.tell() > limits.LOG_BYTES:
                raise MirlabError(f"{path} runs to more than the limit of {limits.LOG_BYTES >> 30} GB")
        whole = True
    return plain, whole


@contextmanager
def _copy() -> Iterator[BinaryIO]:
    """A temporary file, which stays open for the trace unless filling it fails."""
    with ExitStack() as on_error:
        with files.in_temporary_folder():
            file = on_error.enter_context(tempfile.TemporaryFile(buffering=0))
        yield file
        file.seek(0)
        on_error.pop_all()


def _append(file: BinaryIO, data: bytes) -> None:
    with files.in_temporary_folder():
        while data:
            data = data[file.write(data) :]


def _cleaned(stream: BinaryIO) -> BinaryIO:
    """The stream itself, unless the lines around its first machine code show that something was done to them."""
    sample, chunks = b"", iter(lambda: stream.read(_SAMPLE), b"")
    for chunk in islice(chunks, limits.INPUT_BYTES // _SAMPLE):
        sample = sample[-_SAMPLE:] + chunk
        if b"achine" in chunk and _MACHINE_CODE.search(sample):
            sample += next(chunks, b"")
            break
    stream.seek(0)
    text = files.decode(sample).replace("\r\n", "\n")
    cleaner = Cleaner(text.replace("\r", "\n"))
    if re.match(rf"{log.FORMAT_MARK}\d+\n", text) or cleaner.clean(text.replace("\r", "\n")) == text:
        return stream
    if log.FAILURE_START.search(text) and not log.FAILURE_START.search(cleaner.clean(text)):
        return stream  # An error that quotes an instruction is no prefix of it.
    with io.TextIOWrapper(stream, "utf-8-sig", "replace") as source, _copy() as plain:
        while part := source.read(1 << 20):
            _append(plain, cleaner.clean(part + source.readline(limits.LINE_LENGTH)).encode())
    return plain


def _mark_refused(step: Step, failure: Failure) -> None:
    """So that `verify` reports what LLVM's verifier said of the state after this step."""
    state = step.end
    step.end = Snapshot(
        lambda: replace(state.function, objections=verifier_errors(failure.message, state.function))
    )
    if step.start is state:
        step.start = step.end


class _Log:
    """An open log and its index. A worker process gets a copy, which reads the same open file."""

    def __init__(self, path: Path, stream: BinaryIO, whole: bool, target: str | None) -> None:
        self._path = path
        self.inputs = () if isinstance(stream, io.BytesIO) else (path.absolute(),)
        weakref.finalize(self, stream.close)
        self._stream = _cleaned(stream)
        weakref.finalize(self, self._stream.close)
        self._stamp = self._current_stamp()
        self._index = index = log.scan(self._stream, is_pasted=True)
        self._target = triples.stated(target) if target else None
        self._versions: dict[str, list[MachineFunction]] = {}
        if not index.functions and not index.ir_passes:
            self._list_bare_code()
        if index.format > log.FORMAT:
            raise MirlabError(f"{path} was saved by a newer mirlab, in format {index.format}")
        if index.has_end_mark:
            index.cut = None
        elif (not whole or index.format > 1) and not index.cut:
            index.cut = (None, "")
        if not index.functions and not any(unselected.is_from_selector(c.lines[0]) for c in index.complaints):
            cut = " It is cut off before the first one ends." if index.cut else ""
            said = f"\nIt ends in an error:\n{self._failures[0].message}" if index.complaints else ""
            raise MirlabError(
                f"{path} has no dump of a machine function.{cut} "
                f"llc prints them on standard error, as UTF-8: llc -print-after-all in.ll 2> out.log{said}"
            )

    @property
    def sizes(self) -> dict[str, int]:
        """The bytes of each function's machine dumps."""
        functions = self._index.functions.items()
        return {name: sum(e.dump.length for e in each.entries if e.dump) for name, each in functions}

    def _list_bare_code(self) -> None:
        """Blocks or instructions with nothing around them are one state of one function, or a few versions."""
        whole = Span(0, self._stamp[0])
        if not 0 < whole.length <= _LONGEST_PASTE:
            return
        text, file = text_at(self._read, whole), str(self._path)
        found = versions(text, self._target)
        if found != [Version(text)]:
            for reading in read_versions(found, file, self._target):
                name = reading.name(with_side=False)
                self._versions.setdefault(name, []).append(replace(reading.function, name=name))
                self._index.functions[name] = FunctionLog(name, key=name)
            return
        with warnings.catch_warnings(action="ignore"):
            function = PasteReader(file, self._target).read(text)
        if function.blocks:
            entries = [Entry("shown", "", None, whole)]
            self._index.functions[function.name] = FunctionLog(function.name, entries, key=function.name)

    def _current_stamp(self) -> tuple[int, int]:
        if isinstance(self._stream, io.BytesIO):
            return len(self._stream.getvalue()), 0
        stat = os.fstat(self._stream.fileno())
        return stat.st_size, stat.st_mtime_ns

    def _read(self, span: Span) -> bytes:
        if self._current_stamp() != self._stamp:
            raise MirlabError(f"{self._path} has changed since it was opened. Call read_log again.")
        if isinstance(self._stream, io.BytesIO):
            return self._stream.getvalue()[span.start : span.start + span.length]
        return os.pread(self._stream.fileno(), span.length, span.start)

    @cached_property
    def _failures(self) -> list[Failure]:
        index = self._index
        try:
            recorded = [
                Failure(**json.loads(text), **json.loads(index.recorded_causes.get(at, "{}")))
                for at, text in enumerate(index.recorded_failures)
            ]
        except (ValueError, TypeError, RecursionError):
            raise MirlabError(f"{self._path} has a damaged '{log.FAILURE_MARK.strip()}' line") from None
        if not recorded and index.complaints:
            follows_every_pass = index.follows_every_pass()
            recorded = [failures.located(each, follows_every_pass) for each in index.complaints]
        stopped = [] if recorded or index.has_end_mark else index.unfinished()
        cuts: dict[str | None, str] = dict.fromkeys(stopped, "")
        # llc's own error also ends a log early.
        if index.cut and (index.cut[0] or not stopped) and (index.format or not recorded):
            cuts[index.cut[0]] = index.cut[1]
        other_cause = "" if index.cut else ", or llc was told to stop there"
        message = f"The log ends part-way{other_cause}. Every step before that point is complete."
        return recorded + [
            Failure(f, catalog.pass_name(title) or None, message, "cut") for f, title in cuts.items()
        ]

    def _target_of(self, found: FunctionLog) -> str | None:
        """A build's log may hold compiles for several targets."""
        own, commanded = target_in_titles([entry.title for entry in found.entries]), self._index.commanded
        triple = self._index.triple or (min(commanded) if len(commanded) == 1 else None)
        return triple if triple and (not own or triples.backend(own) == triples.backend(triple)) else own

    def load(self, name: str) -> History:
        found = self._index.functions[name]
        target = self._target or self._target_of(found)
        file = str(self._path)
        reader = DumpReader(file, target) if self._index.format else PasteReader(file, target, found.name)
        steps = StepBuilder(found, self._read, reader).build() or steps_between(self._versions.get(name, []))
        if (
            not steps
            and not self._index.format
            and all(entry.dump is None for entry in (*found.ir_entries, *found.entries))
        ):
            steps = steps_without_dumps(found, target)
        failure = next((f for f in self._failures if f.function == name), None)
        if failure and failure.kind == "cut" and steps and steps[-1].note == UNKNOWN:
            steps.pop()
        ir = text_at(self._read, found.ir) if found.ir else None
        if failure:
            failure = self._completed(failures.placed(failure, name, steps, None), target, ir)
        if failure and failure.kind == "verifier" and steps and not self._index.format:
            _mark_refused(steps[-1], failure)
        return History(
            name,
            steps,
            target=target,
            ir=ir,
            failure=failure,
            fallback=failures.find_fallback(self._index.messages, found.name),
            inputs=self.inputs,
            ir_steps=lambda: ir_steps(found.ir_entries, self._read),
            debug=partial(debug_saved.source, self._index, found, self._read, self._stamp[0]),
        )

    def _completed(self, failure: Failure, target: str | None, ir: str | None) -> Failure:
        """With what its words and the rest of the log show."""
        if ir and not failure.ir_instruction and not self._index.recorded_failures:
            failure = failures.blaming(failure, unselected.ir_instruction(failure.message, ir))
        name = self._selector(failure) or failure.pass_name or failures.pass_from_words(failure, target)
        return replace(failure, pass_name=name, tool=self._tool)

    def _selector(self, failure: Failure) -> str | None:
        """The pass that says "Cannot select", if the log shows it at work on another function."""
        entries = (entry for each in self._index.functions.values() for entry in each.entries)
        for entry in entries if unselected.is_from_dag(failure.message) else ():
            # A stack dump gives only the title, which the catalog may not know.
            if "Instruction Selection" in entry.title and failure.pass_name in (
                None,
                catalog.pass_name(entry.title),
            ):
                return catalog.pass_name(entry.title, entry.name)
        return None

    @property
    def _tool(self) -> str:
        said = (line for each in self._index.complaints for line in each.lines)
        return "clang" if not self._index.format and any(map(_OF_CLANG.match, said)) else self._index.tool

    def first_failure(self, history_of: Callable[[str], History]) -> Failure | None:
        if not self._failures:
            return None
        first = self._failures[0]
        if first.function in self._index.functions:
            return history_of(first.function).failure
        return self._completed(first, self._target or self._target_of(FunctionLog("")), None)

    def chunks(self) -> Iterator[bytes]:
        return (self._read(Span(start, 1 << 22)) for start in range(0, self._stamp[0], 1 << 22))


def _loaded(names: Names, opened: _Log) -> list[History]:
    return list(map(opened.load, names))


class SavedTrace(Trace):
    def __init__(self, path: Path, stream: BinaryIO, whole: bool, target: str | None) -> None:
        self._log = _Log(path, stream, whole, target)
        self._spreader = Spreader(self._log)
        super().__init__(path.name, list(self._log.sizes), self._log.inputs)

    def load(self, name: str) -> History:
        return self._log.load(name)

    def _spread(self, work: Work, keep: bool) -> list[Any]:
        def prepare(names: Names, *, for_worker: bool) -> Batch:
            if for_worker:
                return Batch([], partial(_loaded, names))
            return Batch([self[name] for name in names], None)

        sizes: dict[Names, int] = {(name,): size for name, size in self._log.sizes.items()}
        found = self._spreader.results(sizes, prepare, work, keep)
        return [found[name] for name in self]

    @property
    def failure(self) -> Failure | None:
        """Why the compile in the log did not finish, or that the log is cut off."""
        return self._log.first_failure(self.__getitem__)

    def save(self, path: files.PathLike, *, reasons: bool | None = None) -> None:
        """Write a copy of the log, with whatever reasons it has. A name that ends in `.gz` compresses it."""
        with files.replacing(path, self.inputs) as file, files.compressed(file, path) as stream:
            stream.writelines(self._log.chunks())
