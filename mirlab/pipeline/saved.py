"""Traces from logs on disk."""

from __future__ import annotations

import gzip
import json
import os
import tempfile
import weakref
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from mirlab import files, limits, triples
from mirlab.errors import MirlabError
from mirlab.mir.dump import DumpReader
from mirlab.pipeline import catalog, failures, log
from mirlab.pipeline.history import Failure, History, Record
from mirlab.pipeline.steps import StepBuilder, text_at
from mirlab.pipeline.trace import Trace


def read_log(path: files.PathLike, *, target: str | None = None) -> Trace:
    """Open saved `-print-after-all`, `-print-before-all`, `-print-after=` or `-print-changed` output, or its `.gz`.

    `target` defaults to what the log shows. No LLVM is needed.
    """
    try:
        return SavedTrace(Path(path).expanduser(), target)
    except (OSError, zlib.error) as error:
        raise MirlabError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _open(path: Path) -> tuple[BinaryIO, bool]:
    """A seekable stream of the log, and whether all of it was there."""
    if path.suffix.lower() != ".gz":
        if path.stat().st_size > limits.LOG_BYTES:
            raise MirlabError(f"{path} is larger than the limit of {limits.LOG_BYTES >> 30} GB")
        return path.open("rb"), True
    plain, whole = tempfile.TemporaryFile(), False  # noqa: SIM115 (the trace closes it)
    with gzip.open(path) as packed, suppress(EOFError):
        while chunk := packed.read1(1 << 20):
            if plain.write(chunk) and plain.tell() > limits.LOG_BYTES:
                plain.close()
                raise MirlabError(f"{path} unpacks to more than the limit of {limits.LOG_BYTES >> 30} GB")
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
        if not whole and not index.cut:
            index.cut = (None, "")
        if not index.functions:
            cut = " It is cut off before the first one ends." if index.cut else ""
            raise MirlabError(
                f"{path} has no dump of a machine function.{cut} "
                "llc prints them on standard error: llc -print-after-all in.ll 2> out.log"
            )
        titles = [entry.title for entry in next(iter(index.functions.values())).entries]
        self._target = triples.normalize(target) if target else index.triple or catalog.target_of(titles)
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
        index, last = self._index, list(self._functions)[-1]
        try:
            recorded = [Failure(**json.loads(text)) for text in index.recorded_failures]
        except (ValueError, TypeError, RecursionError):
            raise MirlabError(f"{self._path} has a damaged '{log.FAILURE_MARK.strip()}' line") from None
        if not recorded and (failure := failures.find_failure(index.messages)):
            recorded.append(failure)
        if not recorded and not index.cut and (stopped := index.unfinished()):
            index.cut = (stopped, "")
        if index.cut:
            function, title = index.cut
            message = "The log ends part-way. Every step before that point is complete."
            recorded.append(Failure(function or last, catalog.pass_name(title) or None, message, "cut"))
        return recorded

    def _load(self, name: str) -> History:
        found = self._index.functions[name]
        steps = StepBuilder(found, self._read, DumpReader(str(self._path), self._target)).build()
        last = name == list(self._functions)[-1]
        failure = next((f for f in self._failures if f.function == name or (last and not f.function)), None)
        record = Record(
            steps,
            bytes,
            self._target,
            text_at(self._read, found.ir) if found.ir else None,
            failure and failures.placed(failure, name, steps, None),
            failures.find_fallback(self._index.messages, found.name),
        )
        return History(name, record)

    @property
    def failure(self) -> Failure | None:
        if not self._failures:
            return None
        first = self._failures[0]
        name = first.function or list(self._functions)[-1]
        return self[name].failure if name in self else first

    def save(self, path: files.PathLike) -> None:
        with files.replacing(path) as file, files.compressed(file, path) as stream:
            for start in range(0, self._stamp[0], 1 << 22):
                stream.write(self._read(log.Span(start, 1 << 22)))
