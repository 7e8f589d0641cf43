"""Asking clang's driver what it would run, without letting it touch the user's files."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from mirlab.compile.engines import Environment
from mirlab.compile.inputs.commands import expanded
from mirlab.errors import MirlabError
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain.tools import Tool

_NOWHERE = f"{os.devnull}/none"
_SHIELD = ("-MJ", _NOWHERE, "--serialize-diagnostics", "", "-MJ", _NOWHERE)
"""Even under -###, the driver deletes the files of these two options. Only the last of each counts, so these
overrule the user's in any spelling and from any file. -MJ is here twice in case an unfinished option takes the first."""
_OTHER_PHASES = re.compile(r"--?save-temps.*|-E|-MM?|-fsyntax-only|-no-integrated-cpp|-fembed-bitcode.*")
"""These make the driver split a compile into several commands, or end it before any code is made."""
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


def listing(clang: Tool, words: Sequence[str], environment: Environment) -> process.Result:
    """The driver's answer to -###, for a compile that goes to machine code in one command."""
    overrides = (
        dict(environment.env).get("CCC_OVERRIDE_OPTIONS", os.environ.get("CCC_OVERRIDE_OPTIONS")) or ""
    )
    if re.search("MJ|serialize-diagnostics", overrides):
        raise MirlabError("CCC_OVERRIDE_OPTIONS could make clang delete a file. Unset it for this trace.")
    every = expanded(words, environment.cwd)
    if marked := {f"--mirlab-{at}": at for at, word in enumerate(every) if _OTHER_PHASES.fullmatch(word)}:
        # Only the driver knows whether such a word is an option or another's value, as in `-Xlinker -E`.
        trial = [f"--mirlab-{at}" if at in marked.values() else word for at, word in enumerate(every)]
        unknown = re.findall(
            r"(?:unknown argument|unsupported option)[^'\n]*'(--mirlab-\d+)'",
            decode(_shielded(clang, trial, environment).stderr),
        )
        words = [word for at, word in enumerate(every) if at not in map(marked.get, unknown)]
    result = _shielded(clang, every if "--" in every and not marked else words, environment)
    if f"no such file or directory: '{_NOWHERE}'" in decode(result.stderr):
        raise MirlabError(f"an option of this command lacks its value, as {words[-1]} may")
    return result


def with_options(words: Sequence[str], more: Sequence[str]) -> list[str]:
    """After the others, so that they win, but before a `--`, after which every word is a file."""
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *more, *words[end:]]


def _shielded(clang: Tool, words: Sequence[str], environment: Environment) -> process.Result:
    is_cl = "--driver-mode=cl" in words or re.search(r"\bcl(\.exe|-\d+)?$", clang.path.name)
    shield = [f"/clang:{word}" for word in _SHIELD] if is_cl else _SHIELD
    result = environment.run(clang, ["-###", *with_options(words, shield)])
    return replace(result, stderr=_COLOUR.sub(b"", result.stderr))
