"""`trace`'s options as flags, shared by the command line and the `%%mirlab` magic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = (
    click.option("--lang", help="c, c++, ll, bc or mir. By default the input tells."),
    click.option("--target", help="A triple or an architecture, such as s390x."),
    click.option("--cpu", help="As llc's -mcpu."),
    click.option("--features", help="As llc's -mattr."),
    click.option("--opt", "-O", help="0 to 3. [default: 2]"),
    click.option("--global-isel", is_flag=True, help="Select with GlobalISel."),
    click.option("--passes", multiple=True, help="Run only these passes, on .mir input."),
    click.option("--disable", multiple=True, help="Skip these optional passes."),
    click.option("--verify", is_flag=True, help="Run llc's verifier between passes."),
    click.option("--llvm", help="A major version, an llc or a build folder."),
    click.option("--llc-args", help="More arguments for llc, in one quoted string."),
    click.option("--clang-args", help="More arguments for clang, in one quoted string."),
    click.option("--timeout", type=float, help="Seconds allowed for each run of a tool."),
)


def trace_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the rest keep `trace`'s own defaults."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and value is not False and value != ()
    }
