"""The `mirlab` command. Each module beside this one holds the commands of one job."""

from __future__ import annotations

import logging
import signal
import sys
import warnings
from typing import Any

import click

from mirlab.cli import comparing, installing, reducing, running, showing
from mirlab.errors import COMPILER_LOG, MirlabError


class _Once(logging.Filter):
    """A command may compile one source several times."""

    def __init__(self) -> None:
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        is_new = record.getMessage() not in self._seen
        self._seen.add(record.getMessage())
        return is_new


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        COMPILER_LOG.addFilter(once := _Once())
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.secho(
                    f"Warning: {message}", fg="yellow", err=True
                )
                return super().invoke(ctx)
        except MirlabError as error:
            raise click.ClickException(str(error)) from None
        finally:
            COMPILER_LOG.removeFilter(once)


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
    running.bisect, reducing.reduce,
):  # fmt: skip
    main.add_command(_command)
