"""The programs that a build puts before its compiler, such as env and ccache."""

from __future__ import annotations

import getopt
import os
import re
from dataclasses import replace
from pathlib import Path

from mirlab.compile.inputs.shell import ASSIGNMENT, Call
from mirlab.errors import MirlabError, warn

CACHES = re.compile(r"s?ccache|distcc|icecc|buildcache")
_PASS_ON = {
    "exec": "", "command": "p", "nohup": "", "time": "pvf:o:", "nice": "n:0123456789", "ionice": "c:n:t",
    "stdbuf": "i:o:e:", "timeout": "k:s:v",
}  # fmt: skip
"""Programs that start their arguments unchanged, each with its own options as getopt describes them."""
_ELSEWHERE = ("ssh", "docker", "podman", "chroot", "schroot", "bwrap", "wsl", "xargs", "find", "parallel")


def unwrapped(call: Call) -> Call:
    """The call that the launchers which mirlab knows would make."""
    while call.words and (inner := _launched(call)):
        call = inner
    return call


def check(launcher: tuple[str, ...], compile_: tuple[str, ...]) -> None:
    """Say what it means for the compile that mirlab does not run the words before it."""
    names = [Path(word).name for word in launcher]
    if refused := [name for name in names if name in (*_ELSEWHERE, "env")]:
        raise MirlabError(
            f"mirlab cannot tell where or on what {refused[0]} would run the compiler. Give the compiler's own line."
        )
    if any(name.endswith("libtool") for name in names):
        if not {"-fPIC", "-fpic", "-static", "--tag=disable-shared"} & {*launcher, *compile_}:
            warn(
                "libtool may add -fPIC -DPIC, and mirlab does not. Paste the line after `libtool: compile:`."
            )
    elif launcher and launcher[:2] != ("libtool:", "compile:"):
        warn(f"mirlab does not run {launcher[0]}, so what that would add to the compile is missing")


def _launched(call: Call) -> Call | None:
    name, rest = Path(call.words[0]).name, list(call.words[1:])
    try:
        if CACHES.fullmatch(name):
            while rest and ASSIGNMENT.fullmatch(rest[0]):  # ccache's own settings
                rest.pop(0)
        elif name in _PASS_ON:
            rest = getopt.getopt(rest, _PASS_ON[name])[1]
            rest = rest[1:] if name == "timeout" else rest
        elif name == "env":
            return _by_env(call, rest)
        elif name == "cmake" and rest[:2] == ["-E", "env"]:
            return _by_env(call, rest[2:])
        elif name == "cmake" and rest[:2] == ["-E", "chdir"] and rest[2:]:
            return replace(call, words=tuple(rest[3:]), cwd=call.cwd / rest[2])
        elif name == "cmake" and rest[:2] == ["-E", "__run_co_compile"] and "--" in rest:
            rest = rest[rest.index("--") + 1 :]
        else:
            return None
    except getopt.GetoptError:
        return None
    return replace(call, words=tuple(rest))


def _by_env(call: Call, words: list[str]) -> Call:
    options, rest = getopt.getopt(words, "iu:C:", ["ignore-environment", "unset=", "chdir="])
    env, cwd = dict(call.env), call.cwd
    if rest[:1] == ["-"]:
        options.append(("-i", rest.pop(0)))
    for option, value in options:
        if option in ("-i", "--ignore-environment"):
            env = dict.fromkeys(os.environ)
        elif option in ("-u", "--unset"):
            env[value] = None
        else:
            cwd = call.cwd / value
    while rest and "=" in rest[0]:
        name, _, value = rest.pop(0).partition("=")
        env[name] = value
    return replace(call, words=tuple(rest), cwd=cwd, env=tuple(env.items()))
