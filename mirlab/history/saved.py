"""Traces from logs on disk."""

from __future__ import annotations

import gzip
import json
import os
import tempfile
import weakref
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from mirlab import files, limits, triples
from mirlab.errors import MirlabError
from mirlab.history import catalog, failures, log
from mirlab.history.history import Failure, History
from mirlab.history.steps import UNKNOWN, StepBuilder, text_at
from mirlab.history.trace import Trace
from mirlab.mir.dump import DumpReader
from mirlab.target.backends import target_in_titles


def read_log(path: files.PathLike, *, target: str | None = None) -> Trace:
    """Open saved `-print-after-all`, `-print-before-all`, `-print-after=` or `-print-changed` output, or its `.gz`.

    `target` defaults to what the log shows. No LLVM is needed.
    """
    try:
        return SavedTrace(files.path_of(path), target)
    except (OSError, zlib.error) as error:
        raise MirlabError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _open(path: Path) -> tuple[BinaryIO, bool]:
    """A seekable stream of the log, and whether all of it was there."""
    packed = path.suffix.lower() == ".gz"
    if not packed and not path.is_fifo():
        if path.stat().st_size > limits.LOG_BYTES:
            raise MirlabError(f"{path} is larger than the limit of {limits.LOG_BYTES >> 30} GB")
        return path.open("rb"), True
    plain, whole = tempfile.TemporaryFile(), False  # noqa: SIM115 (the trace closes it)
    with gzip.open(path) if packed else path.open("rb") as source, suppress(EOFError):
        while chunk := source.read1(1 << 20):
            if plain.write(chunk) and plain.tell() > limits.LOG_BYTES:
                plain.close()
                raise MirlabError(f"{path} runs to more than the limit of {limits.LOG_BYTES >> 30} GB")
        whole = True
    plain.seek(0)
    return plain, whole


class SavedTrace(Trace):
    def __init__(self, path: Path, target: str | None) -> None:
        self._path = path
        self._stream, whole = _open(path)
        weakref.finalize(self, self._stream.close)
        self._stamp = self._current_stamp()
        self._index = index = log.scan(self._stream)
        if index.format > log.FORMAT:
            raise MirlabError(f"{path} was saved by a newer mirlab, in format {index.format}")
        if index.has_end_mark:
            index.cut = None
        elif (not whole or index.format > 1) and not index.cut:
            index.cut = (None, "")
        if not index.functions:
            cut = " It is cut off before the first one ends." if index.cut else ""
            raise MirlabError(
                f"{path} has no dump of a machine function.{cut} "
                "llc prints them on standard error, as UTF-8: llc -print-after-all in.ll 2> out.log"
            )
        self._target = triples.stated(target) if target else None
        super().__init__(path.name, list(index.functions))

    def _current_stamp(self) -> tuple[int, int]:
        stat = os.fstat(self._stream.fileno())
        return stat.st_size, stat.st_mtime_ns

    def _read(self, span: log.Span) -> bytes:
        if self._current_stamp() != self._stamp:
            raise MirlabError(f"{self._path} has changed since it was opened. Call read_log again.")
        return os.pread(self._stream.fileno(), span.length, span.start)

    @cached_property
    def _failures(self) -> list[Failure]:
        index = self._index
        try:
            recorded = [Failure(**json.loads(text)) for text in index.recorded_failures]
        except (ValueError, TypeError, RecursionError):
            raise MirlabError(f"{self._path} has a damaged '{log.FAILURE_MARK.strip()}' line") from None
        if not recorded and (failure := failures.find_failure(index.messages)):
            recorded.append(failure)
        stopped = [] if recorded or index.has_end_mark else index.unfinished()
        cuts: dict[str | None, str] = dict.fromkeys(stopped, "")
        # llc's own error also ends a log early.
        if index.cut and (index.cut[0] or not stopped) and (index.format or not recorded):
            cuts[index.cut[0]] = index.cut[1]
        doubt = "" if index.cut else ", or llc was told to stop there"
        message = f"The log ends part-way{doubt}. Every step before that point is complete."
        return recorded + [
            Failure(f, catalog.pass_name(title) or None, message, "cut") for f, title in cuts.items()
        ]

    def _target_of(self, found: log.FunctionLog) -> str | None:
        """A build's log may hold compiles for several targets."""
        own, triple = target_in_titles([entry.title for entry in found.entries]), self._index.triple
        return triple if triple and (not own or triples.backend(own) == triples.backend(triple)) else own

    def load(self, name: str) -> History:
        found = self._index.functions[name]
        target = self._target or self._target_of(found)
        steps = StepBuilder(found, self._read, DumpReader(str(self._path), target)).build()
        failure = next((f for f in self._failures if self._blamed(f) == name), None)
        if failure and failure.kind == "cut" and steps and steps[-1].note == UNKNOWN:
            steps.pop()
        return History(
            name,
            steps,
            target=target,
            ir=text_at(self._read, found.ir) if found.ir else None,
            failure=failure and replace(failures.placed(failure, name, steps, None), tool=self._index.tool),
            fallback=failures.find_fallback(self._index.messages, found.name),
        )

    def _blamed(self, failure: Failure) -> str | None:
        """llc's errors come right after the function they are about. A cut may come after a complete one."""
        return failure.function or (None if failure.kind == "cut" else list(self)[-1])

    @property
    def failure(self) -> Failure | None:
        """Why the compile in the log did not finish, or that the log is cut off."""
        if not self._failures:
            return None
        first = self._failures[0]
        name = self._blamed(first)
        return self[name].failure if name is not None and name in self else first

    def save(self, path: files.PathLike) -> None:
        """Write a copy of the log. A name that ends in `.gz` compresses it."""
        with files.replacing(path) as file, files.compressed(file, path) as stream:
            for start in range(0, self._stamp[0], 1 << 22):
                stream.write(self._read(log.Span(start, 1 << 22)))
