"""The RUN lines of a lit test. They are someone else's text, so nothing in them is run as written."""

from __future__ import annotations

import platform
import re
import shlex
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mirlab.compile import flags
from mirlab.compile.inputs import shell_syntax
from mirlab.compile.program import STDIN, Input
from mirlab.errors import MirlabError
from mirlab.mir import triples
from mirlab.runtime import files, process
from mirlab.toolchain.tools import Tool

_DIRECTIVE = re.compile(r"^[ \t]*(?:[;#]|//)+.*?\b(RUN|DEFINE|REDEFINE):(.*)")
_BRANCH = r"%\{((?:(?!%if\b|%\}).)*)%\}"
_INNERMOST_IF = re.compile(rf"%if\s+([^%]*?)\s*{_BRANCH}(?:\s*%else\s*{_BRANCH}|(?!\s*%else))")
LLC = re.compile(r"%?llc(?:_dwarf|-\d+)?")
_PERCENT = "\0"
"""Stands for the % that `%%` gives, until all other substitutions are made."""
_SED_OPTIONS = ("-e", "-E", "-r", "-n")


@dataclass(frozen=True, slots=True)
class RunLine:
    arguments: list[str]
    """The program's. The test's own path is still `%s` where it is a whole word."""
    stdin: str | None
    feeders: list[list[str]]
    """The commands whose output is piped into it."""
    undecided: str = ""
    """The `%if` conditions that decide its arguments and that mirlab cannot evaluate."""
    is_skipped: bool = False
    """Whether a `%if` keeps lit from running it here."""
    program: str = "llc"
    """As the line spells it."""
    later_runs: int = 0
    """How many more times the line runs such a program."""

    def __str__(self) -> str:
        words = (word if "%" in word else shlex.quote(literal(word)) for word in self.arguments)
        return " ".join(["llc", *words])


def literal(word: str) -> str:
    """A word that has no substitution left in it."""
    return word.replace(_PERCENT, "%")


def run_lines(given: Input, tool: Tool, program: re.Pattern[str] = LLC) -> list[RunLine]:
    """Those that run `program`."""
    text = given.data.decode(errors="surrogateescape")
    found = []
    for line, defined in _directives(text):
        try:
            found += _run_line(line, defined | _substitutions(given, tool), tool, program)
        except MirlabError as error:
            raise MirlabError(f"cannot read a RUN line: {error}\nrun_line=False ignores them all.") from None
    return found


def _directives(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each RUN line with its continuations joined, and the test's definitions in the order that lit applies them."""
    defined: dict[str, str] = {}
    pending = ""
    for number, line in enumerate(re.split(r"(?m)^[;#/ ]*END\.\s*$", text)[0].split("\n"), 1):
        if not (directive := _DIRECTIVE.match(line)):
            continue
        rest = re.sub(r"%\(line *([+-]) *(\d+)\)|%\(line\)", partial(_line_number, number), directive[2])
        line, pending = pending + rest.strip().replace("%%", _PERCENT), ""
        if line.endswith("\\"):
            pending = line[:-1] if directive[1] == "RUN" else f"{line[:-1].rstrip()} "
        elif directive[1] == "RUN":
            yield line, dict(reversed(defined.items()))
        else:
            name, _, value = map(str.strip, line.partition("="))
            defined[name] = value


def _line_number(number: int, found: re.Match[str]) -> str:
    return str(number + int(found[1] + found[2] if found[1] else 0))


def _substitutions(given: Input, tool: Tool) -> dict[str, str]:
    """Those of LLVM's own suite that need no earlier line to have run."""
    host = tool.default_triple
    is_x86 = triples.backend(host) == "X86"
    path = given.name.replace("%", _PERCENT)
    return {
        "%itanium_abi_triple": host,
        "%target_triple": host,
        "%ms_abi_triple": f"{host.partition('-')[0] if is_x86 else 'i686'}-pc-windows-msvc",
        "%{pathsep}": ":",
        **dict.fromkeys(("%S", "%p", "%/S", "%/p"), "." if given.name == STDIN else path.rpartition("/")[0]),
        "%/s": "%s",
    }


def _run_line(
    line: str, substitutions: dict[str, str], tool: Tool, program: re.Pattern[str]
) -> list[RunLine]:
    """The line's run of the program, if it has one. A condition that cannot be evaluated is tried both ways."""
    unknown: list[str] = []

    def holds(assumed: bool, condition: str) -> bool:
        if (known := _holds(condition, tool)) is None:
            unknown.append(condition)
        return assumed if known is None else known

    found, other = (
        _run_of(program, _branched(line, partial(holds, each)), substitutions) for each in (True, False)
    )
    if found and other and found != other:
        return [replace(found, undecided=", ".join(dict.fromkeys(unknown)))]
    if chosen := found or other:
        return [chosen]
    skipped = _run_of(program, _branched(line, lambda _: True), substitutions)
    return [replace(skipped, is_skipped=True)] if skipped else []


def _branched(line: str, holds: Callable[[str], bool]) -> str:
    while found := _INNERMOST_IF.search(line):
        line = line[: found.start()] + (found[2] if holds(found[1]) else found[3] or "") + line[found.end() :]
    if "llc" in line and re.search(r"%if\s|%else\b", line):
        raise MirlabError("its %if lacks a %{ or a %}")
    return line


def _holds(condition: str, tool: Tool) -> bool | None:
    """None for a feature that only lit's configuration knows, and for parentheses and patterns."""
    if "(" in condition or "{{" in condition:
        return None
    for operator, decisive in (("||", True), ("&&", False)):
        if operator in condition:
            parts = [_holds(part.strip(), tool) for part in condition.split(operator)]
            return decisive if decisive in parts else None if None in parts else not decisive
    if condition.startswith("!"):
        return None if (inner := _holds(condition[1:].strip(), tool)) is None else not inner
    if re.fullmatch("system-(linux|darwin|windows|aix|zos|solaris|(free|net|open)bsd)", condition):
        return condition == f"system-{platform.system().lower()}"
    if (target := re.fullmatch(r"(\w+)-registered-target", condition)) and tool.architectures:
        return target[1] in {triples.backend(name).lower() for name in tool.architectures}
    return {"true": True, "false": False, "asserts": "debug-only" in tool.options}.get(condition)


def _run_of(program: re.Pattern[str], line: str, substitutions: dict[str, str]) -> RunLine | None:
    for name, value in substitutions.items():
        line = line.replace(name, value if name.startswith("%{") else shlex.quote(value))[:100_000]
    found = []
    for stages in shell_syntax.flattened(shell_syntax.parse(line) if program.search(line) else []):
        commands = [_unwrapped([*map(_unquoted, stage.words)]) for stage in stages]
        for at, words in enumerate(commands):
            if words and program.fullmatch(Path(words[0]).name):
                stdin = next((stage.stdin for stage in stages[: at + 1] if stage.stdin), None)
                found.append(RunLine(words[1:], stdin and _unquoted(stdin), commands[:at], program=words[0]))
    return replace(found[0], later_runs=len(found) - 1) if found else None


def _unquoted(word: str) -> str:
    """lit's own shell fills in no variables."""
    try:
        return " ".join(shlex.split(word))
    except ValueError as error:
        raise MirlabError(f"{word}: {error}") from None


def _unwrapped(words: list[str]) -> list[str]:
    while words and re.fullmatch(r"not|!|--crash|env|\w+=.*", words[0]):
        words = words[1:]
    return words


def other_inputs(line: RunLine, tool: Tool) -> list[str]:
    """The words of a line that are neither flags nor the test itself, such as `%t.ll` or an unknown substitution."""
    words = [*flags.joined(line.arguments, tool), line.stdin or "-"]
    return [word for word in words if word != "%s" and not word.startswith(("-", "@"))]


def fed(line: RunLine, given: Input) -> bytes | None:
    """What the line's pipe gives llc. None if that takes a program which mirlab does not run for a test."""
    data = given.data
    for program, *arguments in filter(None, line.feeders):
        if program == "sed" and (edited := _sed(arguments, data)) is not None:
            data = edited
        elif program not in ("cat", "llvm-as") or {*arguments} - {"%s", "-o", "-"}:
            return None
    return data


def _sed(arguments: list[str], data: bytes) -> bytes | None:
    """Tests use sed to make variants of themselves. GNU's sandbox keeps a script from files and programs."""
    words = [word for word in arguments if word != "%s"]
    scripts = [word for word in words if word not in _SED_OPTIONS]
    sed = shutil.which("gsed") or shutil.which("sed")
    if not sed or len(scripts) != max(1, words.count("-e")):
        return None
    if any(script.startswith("-") or re.search("%[stT{]", script) for script in scripts):
        return None
    options = [word for word in words if word in _SED_OPTIONS[1:]]
    expressions = (f"--expression={literal(script)}" for script in scripts)
    result = process.run([sed, "--sandbox", *options, *expressions], data, timeout=10)
    return result.stdout if result.ok and files.decode(result.stdout).strip() else None
