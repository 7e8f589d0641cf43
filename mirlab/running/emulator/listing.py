"""A module's assembly with a label on each instruction, so that an address can be told as a block and an instruction."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from mirlab.mir.symbols import demangled
from mirlab.running.emulator.signature import TARGET

LABEL = "__mirlab_at"
_BEGIN = re.compile(r'\s+\.type\s+"?(.+?)"?, ?[@%]function')
_BLOCK = re.compile(r"\.LBB\d+_(\d+):|\S+ %bb\.(\d+):")
_PLACE = re.compile(r"(\.L\w+):")
_COMMENT = re.compile(r"\s(?:#|//|@) .*")
_INSTRUCTION = re.compile(r"\s+(?:\w+:\s*)?(?![\w.$]+ *[:=])((?:[A-Za-z{]|\.inst).*)")
_DATA = re.compile(
    r"\s*(?:\w+:\s*)?(\.(?:\d?byte|short|[hxd]?word|half|long|int|quad|octa|value|float|single|double|asci[iz]|string"
    r"|[su]leb128|zero|fill|space|skip|incbin|insn|dc|rept|irpc?)\b.*)"
)
_SECTION = re.compile(r"\s*\.(text|data|bss|(?:push|pop)?section|previous)\b(.*)")
_HOLDS_CODE = re.compile(r'\s"?\.text|,\s*"\w*x\w*"')
_PREFIX = re.compile(r"lock|rep\w*|data16|rex64|notrack")
_REPEATED = re.compile(r"\s*\.(?:(macro|rept|irpc?)|endm|endr)\b")


class AssemblyLine(NamedTuple):
    function: str
    block: int | None
    text: str

    def __str__(self) -> str:
        block = "" if self.block is None else f"bb.{self.block} of "
        return f"`{self.text}`, in {block}{demangled(self.function)}"


class Listing:
    """`lines[n]` is at the label numbered n. Each stays on the line of text that it had."""

    def __init__(self, assembly: str, function: str) -> None:
        self.lines: dict[int, AssemblyLine] = {}
        self.data: set[int] = set()
        """The lines that put bytes among the code: constant pools, jump tables, and instructions in disguise."""
        self.ends: list[int] = []
        """The labels after each function."""
        self.starts: dict[int, int] = {}
        """For each of the function's blocks, the first instruction in it or after it."""
        self.places: dict[str, int] = {}
        """The line of each local label."""
        self.has_blocks = "-- Begin function" in assembly
        text, owner, block, depth, prefix = assembly.split("\n"), "", None, 0, None
        self.length = len(text)
        waiting: list[int] = []
        in_code = True
        for number, line in enumerate(text):
            if found := _PLACE.match(line):
                self.places[found[1]] = number
            if found := _SECTION.match(line):
                in_code = found[1] in ("text", "previous", "popsection") or bool(_HOLDS_CODE.search(found[2]))
            if in_code and not depth and (found := _DATA.match(_COMMENT.sub("", line))):
                text[number], prefix = f"{LABEL}{number}:{line}", None
                self.lines[number] = AssemblyLine(owner, block, " ".join(found[1].split()))
                self.data.add(number)
            if found := _REPEATED.match(line):
                depth += 1 if found[1] else -1
            elif found := _BEGIN.match(line):
                owner, block, waiting = found[1].removeprefix(".L"), None, []
                if owner == function:
                    aliased = f".globl {TARGET}; .type {TARGET},%function; .set {TARGET},"
                    text[number] = f'{aliased}"{found[1]}"; {line}'
            elif line.startswith(".Lfunc_end"):
                text[number] = f"{LABEL}{number}:{line}"
                self.ends.append(number)
            elif (found := _BLOCK.match(line)) and self.has_blocks:
                block = int(found[1] or found[2])
                if owner == function:
                    waiting.append(block)
            elif not depth and (found := _INSTRUCTION.match(_COMMENT.sub("", line).rstrip())):
                said, at = " ".join(found[1].split()), number if prefix is None else prefix
                if prefix is None:
                    text[number] = f"{LABEL}{number}:{line}"
                self.lines[at] = AssemblyLine(
                    owner, block, said if prefix is None else f"{self.lines[at].text} {said}"
                )
                self.starts |= dict.fromkeys(waiting, at)
                waiting, prefix = [], at if _PREFIX.fullmatch(said) else None
        self._text = text

    def text(self, expanded: Callable[[str], str]) -> str:
        """What to assemble, with each line of an instruction passed through `expanded`."""
        code = self.lines.keys() - self.data
        return "\n".join(expanded(line) if n in code else line for n, line in enumerate(self._text))
