"""`trace`'s options as flags, shared by the command line and the `%%mirlab` magic."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = (
    click.option("--build", help="A compile_commands.json, or its folder, which says how INPUT is compiled."),
    click.option("--command", help="A compiler's command line in one quoted string. Or give it after --."),
    click.option("--cwd", help="The folder that the command runs in."),
    click.option(
        "--run-line", type=int, help="Which llc RUN line of a lit test to follow; 0 for none. [default: 1]"
    ),
    click.option("--lang", help="c, c++, cl, cuda, hip, rust, ll, bc or mir. By default the input tells."),
    click.option("--target", help="A triple or an architecture, such as s390x."),
    click.option("--cpu", help="As llc's -mcpu."),
    click.option("--features", help="As llc's -mattr."),
    click.option("--opt", "-O", help="0 to 3. [default: 2]"),
    click.option("--global-isel/--no-global-isel", default=None, help="Select with GlobalISel."),
    click.option("--passes", multiple=True, help="Run only these passes, on .mir input."),
    click.option("--disable", multiple=True, help="Skip these optional passes."),
    click.option("--verify/--no-verify", default=None, help="Run LLVM's verifier between passes."),
    click.option("--llvm", help="A major version, an llc, a clang or a build folder."),
    click.option("--llc-args", help="More flags for the backend, in one quoted string."),
    click.option("--clang-args", help="More flags for clang, in one quoted string."),
    click.option("--timeout", type=float, help="Seconds allowed for each run of a tool."),
)


class Tracing(click.Command):
    """Takes a compiler's command line after `--`. One word there is still a file, which may start with a dash."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        line = args[at + 1 :]
        is_command = len(line) > 1 or (len(line) == 1 and " -" in line[0])
        try:
            rest = super().parse_args(ctx, args[:at] if is_command else list(args))
        except click.NoSuchOption as error:
            if error.possibilities and error.option_name.startswith("--"):
                raise
            word = next((word for word in args if word.startswith(error.option_name)), error.option_name)
            raise click.UsageError(
                f"No such option: {word}. If it is for clang, write --clang-args={shlex.quote(word)}; "
                "the backend's flags go in --llc-args. --help lists the options.",
                ctx,
            ) from None
        if is_command:
            ctx.params["command"] = line if len(line) > 1 else line[0]
        return rest


def trace_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set, so that the rest keep `trace`'s own defaults."""
    return {name: value for name, value in values.items() if value is not None and value != ()}


def parsed(text: str) -> dict[str, Any]:
    """The options in one quoted string."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise click.UsageError(f"cannot read the options {text!r}: {error}") from None
    return given(click.command()(trace_options(lambda **_: None)).make_context("", words).params)
