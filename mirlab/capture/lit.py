"""The llc RUN lines of a lit test. They are someone else's text, so nothing in them is run as written."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mirlab import files
from mirlab.capture import shell
from mirlab.capture.programs import Input
from mirlab.errors import MirlabError
from mirlab.toolchain import process

_DIRECTIVE = re.compile(r"^[ \t]*(?:[;#]|//)+.*?\b(RUN|DEFINE|REDEFINE):(.*)", re.M)
_LLC = re.compile(r"%?llc(?:_dwarf|-\d+)?")
_TRIPLES = {"%itanium_abi_triple": "", "%target_triple": "", "%ms_abi_triple": "x86_64-pc-windows-msvc"}
_SED_OPTIONS = ("-e", "-E", "-r", "-n")


@dataclass(frozen=True, slots=True)
class RunLine:
    arguments: list[str]
    """llc's."""
    feeders: list[list[str]]
    """The commands whose output is piped into it."""

    def __str__(self) -> str:
        return " ".join(["llc", *(word if "%" in word else shlex.quote(word) for word in self.arguments)])


def _commands(text: str) -> Iterator[str]:
    """Each RUN line, with its continuations joined and the test's own substitutions made."""
    defined: dict[str, str] = {}
    pending = ""
    for kind, rest in _DIRECTIVE.findall(re.split(r"(?m)^[;#/ ]*END\.\s*$", text)[0]):
        line, pending = pending + rest.strip(), ""
        if line.endswith("\\"):
            pending = f"{line[:-1]} "
        elif kind != "RUN":
            name, _, value = map(str.strip, line.partition("="))
            defined[name] = value
        else:
            # lit applies the latest definition first, so that it may use earlier ones.
            for name, value in [*reversed(defined.items()), *_TRIPLES.items()]:
                line = line.replace(name, value)[:100_000]
            yield re.sub(r"%if\s[^%]*%\{|%else\s*%\{|%\}", " ", line)


def run_lines(text: str) -> list[RunLine]:
    found = []
    for line in _commands(text):
        try:
            pipelines = list(shell.pipelines(line)) if "llc" in line else []
        except MirlabError as error:
            raise MirlabError(f"cannot read a RUN line: {error}\nrun_line=False ignores them all.") from None
        for calls in pipelines:
            commands = [_unwrapped(call.words) for call in calls]
            at = next(
                (n for n, words in enumerate(commands) if words and _LLC.fullmatch(Path(words[0]).name)), None
            )
            if at is not None:
                found.append(RunLine(commands[at][1:], commands[:at]))
                break
    return found


def _unwrapped(words: list[str]) -> list[str]:
    while words and re.fullmatch(r"not|!|--crash|env|\w+=.*", words[0]):
        words = words[1:]
    return words


def fed(line: RunLine, given: Input) -> bytes | None:
    """What the line gives llc. None if that takes a program which mirlab does not run for a test."""
    data = given.data
    for program, *arguments in filter(None, line.feeders):
        if program == "sed" and (edited := _sed(arguments, data)) is not None:
            data = edited
        elif program not in ("cat", "llvm-as") or {*arguments} - {"%s", "-o", "-"}:
            return None
    elsewhere = (
        word.startswith(("%t", "%S", "%p")) and not before.startswith("-")
        for before, word in zip(["", *line.arguments], line.arguments, strict=False)
    )
    return None if any(elsewhere) else data


def _sed(arguments: list[str], data: bytes) -> bytes | None:
    """Tests use sed to make variants of themselves. GNU's sandbox keeps a script from files and programs."""
    words = [word for word in arguments if word != "%s"]
    scripts = [word for word in words if word not in _SED_OPTIONS]
    sed = shutil.which("gsed") or shutil.which("sed")
    if not sed or len(scripts) != max(1, words.count("-e")) or any(word.startswith("-") for word in scripts):
        return None
    options = [word for word in words if word in _SED_OPTIONS[1:]]
    result = process.run(
        [sed, "--sandbox", *options, *(f"--expression={s}" for s in scripts)], data, timeout=10
    )
    return result.stdout if result.ok and files.decode(result.stdout).strip() else None
