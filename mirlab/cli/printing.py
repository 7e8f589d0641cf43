"""What several commands print."""

from __future__ import annotations

from typing import Any

import click

from mirlab.cli import terminal
from mirlab.diffing import Diff
from mirlab.history import History

_COLOURS = {"+ ": "green", "- ": "red", "< ": "magenta", "> ": "magenta"}


def say(text: str, indent: int = 2, **style: Any) -> None:
    click.secho("\n".join(terminal.wrapped(text, indent)), **style)


def warn_of_failure(history: History) -> bool:
    if history.fallback:
        click.echo(f"GlobalISel fell back to SelectionDAG: {history.fallback}", err=True)
    if history.failure:
        click.secho(str(history.failure), fg="red", err=True)
    return bool(history.failure)


def print_marked(text: str) -> None:
    for line in terminal.wrapped(text):
        click.secho(line, fg=_COLOURS.get(line[:2]))


def print_diff(heading: str, change: Diff | str) -> None:
    """Or, for a step with no change to show, its summary."""
    real = change if isinstance(change, str) else terminal.without_debug(change)
    say(f"{heading}: {real if isinstance(real, str) else real.summary}", bold=True)
    if real and isinstance(real, Diff):
        print_marked(str(real))


def print_frame(frame: Any, form: str | None) -> None:
    from mirlab.tables.frames import useful_first

    if form == "json":
        # pandas would write a view as an object.
        lists = {"live": frame.live.map(list)} if "live" in frame else {}
        click.echo(frame.assign(**lists).to_json(orient="records", indent=1))
    elif form == "csv":
        click.echo(terminal.csv(frame), nl=False)
    else:
        click.echo("\n".join(terminal.table(useful_first(frame))) if len(frame) else "No rows.")
