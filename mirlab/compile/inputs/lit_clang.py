"""The clang RUN lines of a lit test, as commands. They are someone else's text, so only known flags are taken."""

from __future__ import annotations

import re

from mirlab.compile import flags
from mirlab.compile.inputs import lit
from mirlab.compile.program import Input
from mirlab.errors import MirlabError
from mirlab.toolchain.tools import Tool

CLANG = re.compile(r"%?clang(?:_cc1|xx|\+\+)?(?:-\d+)?")
_STANDS_FOR = {"%clang_cc1": ["-cc1", "-nostdsysteminc"], "%clangxx": ["--driver-mode=g++"]}
_ACTIONS = ("-S", "-c", "-emit-obj", "-emit-llvm", "-emit-llvm-bc")
_TAKES_A_VALUE = re.compile(
    r"-(o|x|D|U|I|isystem|include|mllvm|target|triple|target-(cpu|feature|abi)|tune-cpu|mfloat-abi|meabi"
    r"|mrelocation-model|pic-level|stack-protector|main-file-name|internal-isystem)"
)
_ONLY_SHAPES_CODE = re.compile(
    r"-([ODUIfmg].*|W[^,]*|w|-?std=.*|-target=.*|cl-.*|cc1|pic-is-pie|pedantic|nostd\w+|nogpu(inc|lib)"
    r"|disable-(O0-optnone|llvm-passes|llvm-optzns)|no-enable-noundef-analysis|debug-info-kind=.*|vectorize-\w+"
    r"|dwarf-version=.*|(triple|target-\w+)=.*)"
)
_MAY_USE_FILES = re.compile(
    r"-(?=[fmg])[\w-]*(plugin|file|path|dir|dump|trace|record|coverage|cache|module|output|report|usage|save|crash"
    r"|cdb|pch|index|link|syntax-only|ixit|use-ld|toolchain|cc-|split-dwarf|gen-).*"
)


def command(line: lit.RunLine, given: Input, clang: Tool) -> list[str]:
    """With `-S` as its action, so a line that stops at IR is carried on through the backend."""
    if not {*line.arguments} & {*_ACTIONS}:
        raise MirlabError(f"its clang has none of {', '.join(_ACTIONS)}, so it generates no code to compare")
    if line.feeders or "%s" not in (*line.arguments, line.stdin):
        raise MirlabError("its clang does not read the test itself")
    found = ["--driver-mode=g++"] if "++" in line.program else [*_STANDS_FOR.get(line.program, ())]
    if line.program == "%clang_cc1":
        headers = sorted(clang.path.resolve().parents[1].glob(f"lib*/clang/{clang.major}*/include"))
        found += [word for folder in headers[:1] for word in ("-internal-isystem", str(folder))]
    words = iter(line.arguments)
    for word in words:
        prefix = [word] if word == "-Xclang" else []
        flag = next(words, "") if prefix else word
        option = [*prefix, flag]
        if _TAKES_A_VALUE.fullmatch(flag):
            option += [next(words, "") for _ in option]
        if flag in (*_ACTIONS, "-o", "-o-", "%s", "-") or flag.startswith("-verify"):
            continue
        if not _is_safe(flag, option[-1], clang):
            raise MirlabError(f"it has {' '.join(option)}, which mirlab does not take from a test")
        found += map(lit.literal, option)
    return [str(clang.path), *found, "-S", given.name]


def _is_safe(flag: str, value: str, clang: Tool) -> bool:
    if "%" in value or value.startswith("@"):
        return False
    if flag == "-mllvm":
        return not flags.may_reach_outside(value, clang)
    if _TAKES_A_VALUE.fullmatch(flag):
        return not value.startswith("-") or flag == "-target-feature"
    return bool(_ONLY_SHAPES_CODE.fullmatch(flag)) and not _MAY_USE_FILES.match(flag) and flag[:6] != "-mllvm"
