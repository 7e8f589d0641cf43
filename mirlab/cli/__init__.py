"""The `mirlab` command. Each module beside this one holds the commands of one job."""

from __future__ import annotations

import os
import shutil
import signal
import sys
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import click

from mirlab import hunt
from mirlab.cli import comparing, installing, running, showing
from mirlab.diffing import Diff
from mirlab.diffing.texts import diff as diff_of
from mirlab.errors import MirlabError, suggest
from mirlab.explain.compare import compare as compare_of
from mirlab.history import History, Step, Trace
from mirlab.mir import counted
from mirlab.mir.reader import read_mir
from mirlab.runtime import files
from mirlab.surveying import open_input
from mirlab.toolchain import assertions, locate
from mirlab.toolchain.tools import DEFAULT_VERSION
from mirlab.trace_flags import Tracing, given, parsed, trace_options


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.secho(
                    f"Warning: {message}", fg="yellow", err=True
                )
                return super().invoke(ctx)
        except MirlabError as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=_Group)
@click.version_option(package_name="mirlab")
def main() -> None:
    """See what LLVM's backend did to a function, pass by pass, and why."""
    # Unwinding is what ends the tools that are running, and removes a partial file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


for _command in (
    installing.install, installing.doctor, installing.lab,
    showing.passes, showing.diff, showing.why, showing.report, showing.table,
    comparing.compare,
    running.bisect,
):  # fmt: skip
    main.add_command(_command)
