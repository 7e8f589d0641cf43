"""A reduced bug as Markdown for LLVM's tracker. Whatever came from the user is inside a fence."""

from __future__ import annotations

import difflib
import re
import shlex
import textwrap

from mirlab.capture import module_output, opt
from mirlab.capture.live import LiveTrace
from mirlab.compile.description import Compile
from mirlab.hunt import Bisection, reducing
from mirlab.runtime.files import decode

_MOST_LINES = 400
"""Of any one listing. GitHub takes 65,536 characters in all."""


def _fenced(language: str, text: str) -> str:
    lines = re.sub(r"[\x00-\x08\x0b-\x1f\x7f]", " ", text).strip("\n").split("\n")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES:,} more lines"]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return "\n".join([fence + language, *lines, fence])


def _instructions(assembly: str) -> list[str]:
    """Without the directives and the lines of comment."""
    lines = assembly.expandtabs().splitlines()
    return [line.rstrip() for line in lines if not re.match(r"\s*($|\.(?!\S+:)|# |//|; |@ )", line)]


def _right_against_wrong(right: str, wrong: str) -> str:
    sides = _instructions(right), _instructions(wrong)
    context = 5 if len(sides[1]) > _MOST_LINES else _MOST_LINES
    return "\n".join(difflib.unified_diff(*sides, "right", "wrong", n=context, lineterm=""))


def _version(compile_: Compile) -> str:
    return _fenced("text", f"LLVM {compile_.tool.release}\nTarget {compile_.program.target}")


def _llc(compile_: Compile, name: str, output: str) -> str:
    return shlex.join(["llc", *compile_.all_flags, name, "-o", output])


def of_miscompile(
    found: Bisection, small: LiveTrace, name: str, again: str, test: str | None, cautions: list[str]
) -> str:
    """`found` is the bisection of `small`, whose file is `name`. `again` is the command that repeats it."""
    right = reducing.right_build(found)
    guilty = re.sub(r"[^\w .-]", "_", found.pass_name or "")
    commands = [_llc(small.compile, name, "wrong.s"), _llc(right, name, "right.s"), again]
    if opt_pass := small.compile.program.opt_pass:
        optimizing = shlex.join(["opt", *opt.words_for(right, opt_pass), name])
        commands = [f"{optimizing} | {_llc(right, '-', 'wrong.s')}", commands[1]]
    parts = [
        f"# Wrong code after `{guilty}`" if guilty else "# Wrong code with every optional pass skipped",
        _version(small.compile),
        "## What is wrong",
        _fenced(
            "text",
            "\n".join(textwrap.fill(line, 110) for line in [found.headline, *found.paragraphs, *cautions]),
        ),
        "## To reproduce",
        _fenced("sh", "\n".join(commands)),
        _fenced("llvm" if name.endswith(".ll") else "yaml", small.source),
        "## Right against wrong code",
        _fenced("diff", _right_against_wrong(decode(module_output.by_backend(right)), small.assembly)),
    ]
    if found.step:
        parts += ["## What the pass did", _fenced("diff", str(found.step.diff))]
    if test:
        note = (
            "Its CHECK lines record what the pass does today, so they show the bug. A fix has to update them."
        )
        parts += ["## A lit test", note, _fenced("yaml" if test.startswith("#") else "llvm", test)]
    return "\n\n".join(parts) + "\n"


def of_failure(small: LiveTrace, name: str) -> str:
    parts = [
        "# llc fails to compile this input",
        _version(small.compile),
        "## What is wrong",
        _fenced("text", str(small.failure)),
        "## To reproduce",
        _fenced("sh", _llc(small.compile, name, "-")),
        _fenced("llvm" if name.endswith(".ll") else "yaml", small.source),
    ]
    return "\n\n".join(parts) + "\n"
