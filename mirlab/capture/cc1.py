"""The command line of clang proper, which its driver shows with -###."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from platformdirs import user_cache_path

from mirlab.capture import flags
from mirlab.toolchain.tools import Tool

_COMPILES = ("-S", "-emit-obj", "-emit-llvm", "-emit-llvm-bc")
# What writes a file, chooses the output or styles messages. mirlab decides those.
_DROPPED_WITH_VALUE = frozenset({
    "-o", "-dependency-file", "-MT", "-dependency-dot", "-module-dependency-dir", "-header-include-file",
    "-diagnostic-log-file", "-serialize-diagnostic-file", "-opt-record-file", "-split-dwarf-output",
    "-stack-usage-file", "-coverage-notes-file", "-index-store-path", "-fdiagnostics-format",
})  # fmt: skip
_DROPPED = re.compile(
    r"-(emit-llvm-uselists|ftime-(trace|report).*|stats-file.*|fmodule-output.*|fthin-link-bitcode=.*|save-temps.*"
    r"|ftest-coverage|femit-coverage-notes|coverage-notes-file=.*|symbol-graph-dir=.*|emit-symbol-graph"
    r"|fcolor-diagnostics|fdiagnostics-color.*|Werror(=.*)?|pedantic-errors|w|v|H|-show-includes"
    r"|flto(=.*|-unit)?|fwhole-program-vtables|ffat-lto-objects|funified-lto)"
)
_LLC_VALUES = {
    "-triple": "-mtriple", "-target-cpu": "-mcpu", "-target-abi": "-target-abi", "-meabi": "-meabi",
    "-mrelocation-model": "-relocation-model", "-mcmodel": "-code-model", "-mcode-model": "-code-model",
    "-mlarge-data-threshold": "-large-data-threshold", "-mfloat-abi": "-float-abi", "-mtls-size": "-tls-size",
    "-mthread-model": "-thread-model", "-exception-model": "-exception-model", "-debugger-tuning": "-debugger-tune",
    "-fbasic-block-sections": "-basic-block-sections", "-falign-loops": "-align-loops",
}  # fmt: skip
_LLC_SWITCHES = {
    "-femulated-tls": "-emulated-tls", "-fno-emulated-tls": "-emulated-tls=false", "-enable-tlsdesc": "-enable-tlsdesc",
    "-ffunction-sections": "-function-sections", "-fdata-sections": "-data-sections",
    "-ffp-contract=fast": "-fp-contract=fast", "-fsjlj-exceptions": "-exception-model=sjlj",
    "-fsplit-machine-functions": "-split-machine-functions", "-no-integrated-as": "-no-integrated-as",
    "-mabi=vec-extabi": "-vec-extabi", "-fno-unique-section-names": "-unique-section-names=false",
    "-menable-no-infs": "-enable-no-infs-fp-math", "-menable-no-nans": "-enable-no-nans-fp-math",
}  # fmt: skip
_LLC_SPELLINGS = {"-float-abi=softfp": "-float-abi=soft", "-code-model=default": "", "-meabi=default": ""}
_LEVELS = {"": "1", "g": "1", "s": "2", "z": "2", "fast": "3", "4": "3"}


@dataclass(frozen=True, slots=True)
class Job:
    """One compile of one file."""

    words: tuple[str, ...]
    """Without the action, the input, or anything that writes a file."""
    language: str
    file: str
    asks_lto: bool

    @property
    def source(self) -> tuple[str, ...]:
        return "-x", self.language, self.file

    def values(self, *names: str) -> list[str]:
        return [value for name, value in _pairs(self.words) if name in names]

    @property
    def plugins(self) -> list[str]:
        return self.values("-load", "-fpass-plugin")

    def llc_flags(self, clang: Tool) -> tuple[str, ...]:
        """What clang tells its backend as options, and so is not in the IR, in llc's spelling."""
        found = {"-relocation-model": "pic"}  # cc1's default
        found |= {_LLC_VALUES[name]: value for name, value in _pairs(self.words) if name in _LLC_VALUES}
        if features := self.values("-target-feature"):
            found["-mattr"] = ",".join(features)
        level = ["0", *(word[2:] for word in self.words if re.fullmatch(r"-O\w*", word))][-1]
        words = [f"{name}={value.removeprefix('list=')}" for name, value in found.items()]
        words += [f"-O{_LEVELS.get(level, level)}", *(_LLC_SWITCHES.get(word, "") for word in self.words)]
        words += flags.joined(self.values("-mllvm"), clang) if "-mllvm" in self.words else []
        return tuple(dict.fromkeys(filter(None, (_LLC_SPELLINGS.get(word, word) for word in words))))


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each option with its value, whether that is joined to it or is the next word."""
    for word, following in zip(words, [*words[1:], ""], strict=True):
        name, joined, value = word.partition("=")
        yield name, value if joined else following


def jobs(listing: str, clang: Tool) -> list[Job]:
    """The compiles among the commands that the driver listed. Assembling and linking are not."""
    lines = [
        shlex.split(line.replace("\\$", "$")) for line in listing.split("\n") if re.match(r' ".*"-cc1"', line)
    ]
    return [job(words[words.index("-cc1") :], clang) for words in lines if set(_COMPILES).intersection(words)]


def job(words: Sequence[str], clang: Tool) -> Job:
    kept, language, rest = [], "c", iter(words[:-1])
    for word in rest:
        if word == "-x":
            language = next(rest, language)
        elif word == "-mllvm":
            flag = next(rest, "")
            flag = "-" + flag.lstrip("-") if flag.startswith("-") else flag
            loads = flags.name_of(flag) in flags.LOADS
            kept += (
                [word, flag]
                if flags.changes_code(flag) and (loads or not flags.reaches_outside(flag, clang))
                else []
            )
        elif word == "-target-feature":
            kept += [word, next(rest, "")]  # One that is turned off looks like a flag, as RISC-V's -v does.
        elif word in _DROPPED_WITH_VALUE:
            next(rest, None)
        elif word.startswith("-fmodules-cache-path="):
            kept.append(f"-fmodules-cache-path={user_cache_path('clang') / 'ModuleCache'}")
        elif word not in _COMPILES and not _DROPPED.fullmatch(word):
            kept.append(word)
    return Job(tuple(kept), language, words[-1], any(re.fullmatch("-flto(=.*)?", word) for word in words))
