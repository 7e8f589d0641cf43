"""A gcc command line as one for clang."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path

from mirlab.compile.engines import Environment
from mirlab.compile.inputs import cc1, driver
from mirlab.compile.inputs.commands import Command
from mirlab.errors import warn
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain.tools import Tool

_REFUSED = re.compile(
    r"^(?:\S+: )?(?:error|warning): (?!argument unused(?!.*'--param)|no such file|.*'linker' input).*", re.M
)
_PLUGINS = re.compile(r"-fplugin.*|--?specs=.*|-fprofile-use.*|-fauto-profile.*")
"""clang has these too, but for files of another format."""


def for_clang(command: Command, clang: Tool, environment: Environment) -> list[str]:
    """Without the flags that clang refuses or says that it ignores, and with a warning that lists them."""
    name = Path(command.program).name
    words = "\0".join(command.expanded).replace("--param\0", "--param=").split("\0")
    given = _without(_PLUGINS.fullmatch, words)
    start = [f"--target={target}"] if (target := _target(command)) else []
    if "++" in name:
        start.append("--driver-mode=g++")
    while True:
        listing = driver.listing(clang, [*start, "-Wno-error", *given], environment).stderr
        said = decode(listing)
        # The driver leaves some values, such as a CPU's name, unchecked.
        for job in cc1.jobs(listing, clang)[:1]:
            said += decode(
                environment.run(clang, [*job.words, "-w", "-E", "-x", job.language, os.devnull]).stderr
            )
        lines = _REFUSED.findall(said.replace("--param ", "--param="))
        quoted = [re.findall(r"'([^']*)'", line.partition("; did you mean")[0]) for line in lines]
        refused = {word for word in given if any(_is_named(word, parts) for parts in quoted)}
        if (rest := _without(refused.__contains__, given)) == given:
            break
        given = rest
    dropped = [word for word in words if word not in given]
    flags = "No flag was dropped."
    if dropped:
        flags = f"Flags dropped, since clang does not take them: {' '.join(dropped)}"
    message = f"{name} is not clang, and only LLVM can be traced. This is {clang}'s code, not your build's."
    warn(f"{message} {flags}")
    return [*start, *given, "-w"]  # -Werror is about gcc's warnings.


def _without(is_dropped: Callable[[str], object], words: list[str]) -> list[str]:
    """A flag that gcc only hands on to another program stays, or its -X would take the next word."""
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if before.startswith("-X") or not is_dropped(word)]


def _is_named(word: str, parts: list[str]) -> bool:
    """clang quotes a whole flag, an option without its value, a value alone, or a value and then its option."""
    option, _, value = word.partition("=")
    alone = word.startswith(("-m", "-f", "-std")) and parts[:1] in ([f"{option}="], [value])
    return word.startswith("-") and (alone or word in (*parts[:1], "".join(parts[1::-1])))


def _target(command: Command) -> str | None:
    if path := command.located():
        result = process.run([path, "-dumpmachine"], timeout=30)
        if result.ok and re.fullmatch(r"[\w.]+(-[\w.]+)*", machine := decode(result.stdout).strip()):
            return machine
    prefixed = re.fullmatch(r"(.+-.+)-(?:gcc|g\+\+|cc|c\+\+)(?:-[\d.]+)?", Path(command.program).name)
    return prefixed and prefixed[1]
