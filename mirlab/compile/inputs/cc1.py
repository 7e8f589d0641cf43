"""The command line of clang proper, which its driver shows with -###."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from platformdirs import user_cache_path

from mirlab.compile import flags
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain.tools import Tool

_COMPILES = ("-S", "-emit-obj", "-emit-llvm", "-emit-llvm-bc")
# What writes a file, chooses the output or styles messages. mirlab decides those.
_WRITERS = frozenset({
    "-o", "-dependency-file", "-MT", "-dependency-dot", "-module-dependency-dir", "-header-include-file",
    "-diagnostic-log-file", "-serialize-diagnostic-file", "-opt-record-file", "-split-dwarf-output",
    "-stack-usage-file", "-coverage-notes-file", "-index-store-path", "-fdiagnostics-format",
    "-as-secure-log-file", "-analyzer-dump-egraph",
})  # fmt: skip
_DROPPED = re.compile(
    r"-(emit-llvm-uselists|ftime-(trace|report).*|stats-file.*|fmodule-output.*|fthin-link-bitcode=.*|save-temps.*"
    r"|ftest-coverage|femit-coverage-notes|coverage-notes-file=.*|symbol-graph-dir=.*|emit-symbol-graph"
    r"|dump-minimization-hints=.*|-ssaf-tu-summary-file=.*|analyzer-dump-egraph=.*|fdiagnostics-add-output=.*"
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


_QUOTED = r'"((?:[^"\\]|\\.)*)"'

Option = tuple[str, ...]
"""One word, or an option and the value that follows it."""


@dataclass(frozen=True, slots=True)
class Job:
    """One compile of one file."""

    options: tuple[Option, ...]
    """Without the action, the input, or anything that writes a file."""
    language: str
    file: str
    asks_lto: bool
    hides_warnings: bool

    @property
    def words_as_given(self) -> tuple[str, ...]:
        """For the compile that a trace is checked against. Its dumps are those of no function."""
        words = [word for option in self.options for word in option]
        prints = any(flags.name_of(flag).startswith("print-") for flag in self.values("-mllvm"))
        return (*words, "-mllvm", "-filter-print-funcs=-") if prints else tuple(words)

    @property
    def words(self) -> tuple[str, ...]:
        """For the compiles that are traced, in which mirlab chooses what is printed."""
        kept = (each for each in self.options if not (each[0] == "-mllvm" and flags.only_reports(each[-1])))
        return tuple(word for option in kept for word in option)

    @property
    def source(self) -> tuple[str, ...]:
        return "-x", self.language, self.file

    def values(self, *names: str) -> list[str]:
        return [value for name, value in map(_name_and_value, self.options) if name in names]

    @property
    def plugins(self) -> list[str]:
        return self.values("-load", "-fpass-plugin")

    def llc_flags(self) -> tuple[str, ...]:
        """What clang tells its backend as options, and so is not in the IR, in llc's spelling."""
        found = {"-relocation-model": "pic"}  # cc1's default
        pairs = map(_name_and_value, self.options)
        found |= {_LLC_VALUES[name]: value for name, value in pairs if name in _LLC_VALUES}
        if features := self.values("-target-feature"):
            found["-mattr"] = ",".join(features)
        switches = [option[0] for option in self.options]
        level = ["0", *(word[2:] for word in switches if re.fullmatch(r"-O\w*", word))][-1]
        words = [f"{name}={value.removeprefix('list=')}" for name, value in found.items()]
        words += [f"-O{_LEVELS.get(level, level)}", *(_LLC_SWITCHES.get(word, "") for word in switches)]
        words += [flag for flag in self.values("-mllvm") if not flags.only_reports(flag)]
        return tuple(dict.fromkeys(filter(None, (_LLC_SPELLINGS.get(word, word) for word in words))))


def _name_and_value(option: Option) -> tuple[str, str]:
    name, _, value = option[0].partition("=")
    return name, option[1] if len(option) > 1 else value


def of_llc_flag(flag: str, clang: Tool) -> list[str]:
    """The words that tell clang's backend what a flag tells llc's."""
    name, _, value = flag.partition("=")
    switches = {theirs: ours for ours, theirs in _LLC_SWITCHES.items()}
    if switch := switches.get(re.sub("=(1|true)$", "", flag).replace("=0", "=false")):
        return [switch]
    if flag == "-mcpu=generic":  # Every backend's default, for which clang has no name on x86.
        return []
    if name == "-mattr":
        return [word for each in value.split(",") if each for word in ("-target-feature", _signed(each))]
    if option := next((ours for ours, theirs in _LLC_VALUES.items() if theirs == name), None):
        return [option, value] if option in _taking_a_value(clang) else [f"{option}={value}"]
    return [flag] if flags.name_of(flag) == "O" else ["-mllvm", flag]


def _signed(feature: str) -> str:
    return feature if feature[0] in "+-" else f"+{feature}"


def jobs(listing: bytes, clang: Tool) -> list[Job]:
    """The compiles among the commands that the driver listed. Assembling and linking are not."""
    lines = re.finditer(rf"^(?: {_QUOTED})+$", os.fsdecode(listing), re.M | re.S)
    commands = (
        [re.sub(r'\\(["\\$])', r"\1", word) for word in re.findall(_QUOTED, line[0], re.S)] for line in lines
    )
    return [
        job(words[words.index("-cc1") :], clang)
        for words in commands
        if "-cc1" in words and any(option[0] in _COMPILES for option in _options(words, clang))
    ]


def job(words: Sequence[str], clang: Tool) -> Job:
    options = list(_options(words[:-1], clang))
    language = ["c", *(option[-1] for option in options if option[0] == "-x")][-1]
    for_llvm = flags.joined((option[-1] for option in options if option[0] == "-mllvm"), clang)
    kept = [_relocated(option) for option in options if not _is_dropped(option[0])]
    # A build with assertions would bury the compile's output under that of -debug.
    kept += [("-mllvm", f) for f in flags.without(for_llvm, ("debug", "debug-only")) if not flags.writes(f)]
    asks_lto = any(re.fullmatch("-flto(=.*)?", option[0]) for option in options)
    return Job(tuple(kept), language, words[-1], asks_lto, ("-w",) in options)


def _is_dropped(name: str) -> bool:
    return name in (*_COMPILES, *_WRITERS, "-x", "-mllvm") or bool(_DROPPED.fullmatch(name))


def _relocated(option: Option) -> Option:
    if option[0].startswith("-fmodules-cache-path="):
        return (f"-fmodules-cache-path={user_cache_path('clang') / 'ModuleCache'}",)
    return option


def _options(words: Iterable[str], clang: Tool) -> Iterator[Option]:
    """A value may look like an option, as the -v of `-target-feature -v` does."""
    rest = iter(words)
    for word in rest:
        takes_value = word in _WRITERS or word in _taking_a_value(clang) or word.startswith("-plugin-arg-")
        yield (word, next(rest, "")) if takes_value else (word,)


@cache
def _taking_a_value(clang: Tool) -> frozenset[str]:
    """The options whose value is the next word."""
    listing = decode(process.run([clang.path, "-cc1", "--help"]).stdout)
    return frozenset(re.findall(r"^  (-\S+) <", listing, re.M))
