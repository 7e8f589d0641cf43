"""Right code beside wrong code, line against line."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from mirlab.capture import assembly, module_output
from mirlab.compile.description import Compile
from mirlab.diffing.ir import IrRow
from mirlab.diffing.sequences import common_by_keys, interleaved
from mirlab.mir.symbols import brief
from mirlab.runtime import files

_CONTEXT = 3


@dataclass(frozen=True)
class Contrast:
    caption: str
    titles: tuple[str, str]
    right: Sequence[str]
    wrong: Sequence[str]

    def excerpt(self) -> Iterator[IrRow | int]:
        """The lines that differ and a few around them, with the length of each gap."""
        left, right = range(len(self.right)), range(len(self.wrong))
        opcodes = [[line.split()[0] for line in side] for side in (self.right, self.wrong)]
        pairs = common_by_keys([(self.right, self.wrong), (opcodes[0], opcodes[1])], left, right)
        sides = [
            (self.right[a] if a >= 0 else "", self.wrong[b] if b >= 0 else "")
            for a, b in interleaved(pairs, left, right)
        ]
        near = {n + by for n, (a, b) in enumerate(sides) if a != b for by in range(-_CONTEXT, _CONTEXT + 1)}
        for is_shown, run in groupby(range(len(sides)), near.__contains__):
            if is_shown:
                yield from (IrRow(*sides[n], sides[n][0] != sides[n][1]) for n in run)
            else:
                yield len(list(run))

    def __str__(self) -> str:
        lines = [f"{self.caption}. - {self.titles[0]}; + {self.titles[1]}"]
        for row in self.excerpt():
            if isinstance(row, int):
                lines.append(f"  ({row} unchanged)")
            elif row.differs:
                lines += [f"{sign} {text}" for sign, text in (("-", row.before), ("+", row.after)) if text]
            else:
                lines.append(f"  {row.after}")
        return "\n".join(lines)


def _functions(compile_: Compile) -> dict[str, str]:
    return assembly.by_function(files.decode(module_output.by_backend(compile_)), compile_.program.functions)


def _lines(text: str) -> list[str]:
    """Instructions and blocks' labels."""
    lines = []
    for line in text.split("\n"):
        if label := re.match(r"\.?LBB\w+:", line):
            lines.append(label[0])
        elif assembly.instructions(line):
            lines.append("  " + " ".join(re.sub(r"\s(#|//|;|@) .*", "", line).split()))
    return lines


def of_assembly(
    right: Compile, wrong: Compile, titles: tuple[str, str], likeliest: str | None = None
) -> tuple[str | None, list[Contrast]]:
    """A function whose code differs between two compiles, if any does, and that code."""
    old, new = _functions(right), _functions(wrong)
    for function in sorted(wrong.program.functions, key=lambda name: name != likeliest):
        symbol = assembly.symbol(function)
        if symbol in new and not assembly.same_code(old.get(symbol), new[symbol]):
            named = f"Right, {titles[0]}", f"Wrong, {titles[1]}"
            sides = _lines(old.get(symbol, "")), _lines(new[symbol])
            return function, [Contrast(f"The code of {brief(function)}", named, *sides)]
    return None, []
