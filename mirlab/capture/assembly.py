"""One function's part of a compiler's assembly."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

_BEGINS, _ENDS = re.compile(r"-- Begin function (.*)\n"), "-- End function\n"
# The last kind is PTX's.
_LABEL = re.compile(
    r'^(?:"([^\n]+)":|([^\s:]+):|(?:\.visible |\.weak )?\.(?:func|entry) (?:.* )?([\w$]+)\()', re.M
)
_END = re.compile(
    r"^(?:\.?L|\$)func_end\d+:\n(?:\t\.(?:size|cfi_endproc|cantunwind|fnend)\b.*\n)*|^\t\.(?:cfi|seh)_endproc\n|^}\n",
    re.M,
)
_COMMENT_SIGNS = ("#", "//", ";", "@", "!")
_COMMENT = re.compile(rf"\s(?:{'|'.join(_COMMENT_SIGNS)}) .*")
_CONTINUED_COMMENT = tuple(" " * 40 + sign for sign in _COMMENT_SIGNS)
# rustc names its constants in two ways, by whether it is asked for IR.
_NUMBERED_LABEL = re.compile(
    r"(\b|\.|_)(L?\.*(?:BB|CPI|JTI|tmp|pcrel_hi|func_[a-z]+)|L\.*C|LPC|L|lCPI|Lloh|Lexception|Ltlsdesc_hi)\d+"
    r"|(L)(?:anon\.[0-9a-f]{32}\.\d+|alloc_[0-9a-f]{32}(?:\.\d+)?|vtable\.\w+)"
)
_BLOCK_DEFINED = re.compile(r"^[.L$_]*BB\d+_(\d+):", re.M)
_BLOCK_NUMBER = re.compile(r"(BB\d+_)(\d+)")
_LINE_TABLE = re.compile(r"^\t\.(?:loc|file)\s.*\n", re.M)
_TEMPORARY_LABEL = re.compile(r"^(\.?L(?:tmp|func_begin)\d+):\n", re.M)


def symbol(function: str) -> str:
    """A leading \\1 only tells LLVM not to decorate the name. Arm64EC's backend adds a # to it, or in C++ a $$h."""
    return function.lstrip("\1").removeprefix("#").replace("$$h", "", 1)


def _between_comments(assembly: str) -> Iterator[tuple[str, str]]:
    end = 0
    while (found := _BEGINS.search(assembly, end)) and (end := assembly.find(_ENDS, found.end())) >= 0:
        start, end = assembly.rfind("\n", 0, found.start()) + 1, end + len(_ENDS)
        yield symbol(found[1]), assembly[start:end]


def by_function(assembly: str, functions: Iterable[str] = ()) -> dict[str, str]:
    """By LLVM's comments. Where it wrote none, as for rustc, by the labels of `functions`."""
    if "-- Begin function " in assembly:
        return dict(_between_comments(assembly))
    names = {prefix + name: name for name in map(symbol, functions) for prefix in ("_", "")}
    starts = [
        (m.start(), names[label])
        for m in _LABEL.finditer(assembly)
        if (label := symbol(m[1] or m[2] or m[3])) in names
    ]
    limits = [*(start for start, _ in starts[1:]), len(assembly)]
    return {
        name: assembly[start : end.end() if (end := _END.search(assembly, start, limit)) else limit]
        for (start, name), limit in zip(starts, limits, strict=False)
    }


def numbered_lines(assembly: str) -> list[tuple[int, str]]:
    """From 0, without those that only continue a comment. In a deep nest, each loop's comment lists all the others."""
    return [
        (n, line) for n, line in enumerate(assembly.split("\n")) if not line.startswith(_CONTINUED_COMMENT)
    ]


def ends_function(line: str) -> bool:
    return bool(_END.match(f"{line}\n"))


def instructions(assembly: str) -> list[str]:
    """Without directives, labels, comments, and the label numbers that count through a module."""
    lines = (_COMMENT.sub("", line).strip() for line in assembly.split("\n") if line.startswith("\t"))
    return [_NUMBERED_LABEL.sub(r"\1\2\3", line) for line in lines if line and line[0] not in ".#/;@"]


def _renumbered(text: str) -> str:
    """With the blocks numbered in the order of their labels, since a block that came and went shifts the numbers."""
    text = "\n".join(line for _, line in numbered_lines(text))
    numbers = {old: new for new, old in enumerate(_BLOCK_DEFINED.findall(text))}
    return _BLOCK_NUMBER.sub(lambda found: f"{found[1]}{numbers.get(found[2], f'?{found[2]}')}", text)


def real_instructions(assembly: str) -> list[str]:
    """Those that count toward a function's cost, which the braces of a VLIW packet do not."""
    return [line for line in instructions(_renumbered(assembly)) if line[0] not in "{}"]


def same_code(a: str | None, b: str | None) -> bool:
    """Whether two functions have the same instructions, with their blocks' labels in the same places."""

    def code(text: str) -> list[str]:
        return instructions(_BLOCK_DEFINED.sub(r"\tlabel \g<0>", _renumbered(text)))

    return a is not None and b is not None and (a == b or code(a) == code(b))


def without_line_table(text: str) -> str:
    text = _LINE_TABLE.sub("", text)
    used = set(re.findall(r"\.?L(?:tmp|func_begin)\d+\b(?!:)", text))
    return _TEMPORARY_LABEL.sub(lambda label: label[0] if label[1] in used else "", text)
