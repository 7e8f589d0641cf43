"""The MIR that llc writes when it stops early, and what llc makes of it when it reads it back."""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count

import yaml

from mirlab.compile.description import Compile
from mirlab.errors import MirlabError
from mirlab.history import Failure, failures, log
from mirlab.mir import MachineFunction, VirtualRegister
from mirlab.mir.dump import DumpReader
from mirlab.mir.reader import read_text
from mirlab.runtime.files import decode

_DOCUMENT = re.compile(rb"^(?=---)", re.M)
_NAME = re.compile(rb"^name: .*", re.M)
_DIAGNOSTIC = re.compile(r"error: (?:<stdin>:\d+:\d+: ?)?(.*)(?:\n(.*)\n *\^)?")
_WIDEST_GAP = 100_000


def with_named_labels(data: bytes) -> bytes:
    """llc writes the labels around a call that may throw with no names, and then reads them all as one symbol."""
    numbers = count()
    return re.sub(rb"_LABEL <mcsymbol >", lambda _: b"_LABEL <mcsymbol .Leh_label%d>" % next(numbers), data)


class PartialMir:
    """Only one function is parsed. The IR and the other functions stay as llc wrote them."""

    def __init__(self, data: bytes, name: str, target: str) -> None:
        self._documents, self._target = _DOCUMENT.split(with_named_labels(data)), target
        names = [_function_name(document) for document in self._documents]
        if name not in names:
            raise MirlabError(f"llc wrote no MIR for {name}: the function does not exist yet at that point")
        self._name, self._index = name, names.index(name)

    @property
    def function(self) -> MachineFunction:
        return read_text(decode(self._documents[self._index]), "<llc output>", self._target)[self._name]

    def holding(self, function: MachineFunction) -> bytes:
        documents = list(self._documents)
        documents[self._index] = _written(function)
        return b"".join(documents)


def with_each_function(data: bytes, target: str, edit: Callable[[MachineFunction], MachineFunction]) -> bytes:
    """A function that the edit leaves alone stays as llc wrote it."""

    def edited(document: bytes) -> bytes:
        if (name := _function_name(document)) is None:
            return document
        function = PartialMir(document, name, target).function
        return document if (new := edit(function)) == function else _written(new)

    return b"".join(map(edited, _DOCUMENT.split(with_named_labels(data))))


def documents_of(output: bytes) -> dict[str, str]:
    """Each function's part of the MIR that llc wrote, by name."""
    return {name: decode(each) for each in _DOCUMENT.split(output) if (name := _function_name(each))}


def _written(function: MachineFunction) -> bytes:
    return _densely_numbered(function).to_mir().encode()


def _function_name(document: bytes) -> str | None:
    line = _NAME.search(document)
    return _name_in(line[0]) if line else None


@lru_cache(maxsize=1 << 10)
def _name_in(line: bytes) -> str:
    return str(yaml.load(line, yaml.BaseLoader)["name"])


def _densely_numbered(function: MachineFunction) -> MachineFunction:
    """llc numbers vregs as it meets them, so unused rows must fill any gap for `%7` to stay `%7`."""
    numbered = {int(v.name[1:]): v for v in function.vregs.values() if v.name[1:].isdigit()}
    if not numbered or max(numbered) > len(numbered) + _WIDEST_GAP:
        return function
    rows = {v.name: v for v in function.declared}
    filler = next(iter(numbered.values()))
    table = [
        rows.get(f"%{n}") or VirtualRegister(f"%{n}", numbered.get(n, filler).constraint)
        for n in range(max(numbered) + 1)
    ]
    return replace(function, declared=tuple(table))


@dataclass(frozen=True, slots=True)
class Loaded:
    dump: str | None
    """The function as llc holds it, if llc got far enough to print it."""
    failure: Failure | None

    def function(self, target: str) -> MachineFunction | None:
        return DumpReader("<llc output>", target).read(self.dump) if self.dump else None


def load(compile_: Compile, name: str, flags: list[str], data: bytes) -> Loaded:
    """Have llc read, verify and dump a function."""
    printing = ["-print-before=machineverifier", *([] if "," in name else [f"-filter-print-funcs={name}"])]
    result = compile_.run([*flags, "-run-pass=machineverifier", *printing], data)
    said = decode(result.stderr)
    quoted = re.escape(name)
    dump = re.search(rf"^# Machine code for function {quoted}:.*?(?=\n# End machine code)", said, re.M | re.S)
    if result.ok:
        return Loaded(dump[0] if dump else None, None)
    failure = failures.find_failure(log.scan(io.BytesIO(result.stderr)).messages)
    if (not failure or failure.kind != "verifier") and (diagnostic := _DIAGNOSTIC.search(said)):
        line = (diagnostic[2] or "").strip()
        failure = Failure(None, None, f"{diagnostic[1]}\n  {line}".strip(), "verifier", line or None)
    return Loaded(dump[0] if dump else None, failure or Failure(None, None, result.complaint))


def unreadable(compile_: Compile, failure: Failure) -> str:
    """Why llc refuses MIR that it wrote itself."""
    return (
        f"{compile_.tool} cannot read back the MIR that it wrote there. "
        f"MIR does not express every state of a function. llc says:\n{failure.message}"
    )
