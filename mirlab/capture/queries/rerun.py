"""The same function from the same input, compiled again with a change."""

from __future__ import annotations

from dataclasses import replace

from mirlab.capture.captured import Captured
from mirlab.capture.capturing import capture
from mirlab.compile import flags, options
from mirlab.compile.checks import check
from mirlab.compile.description import Compile
from mirlab.compile.pipeline import Pipeline
from mirlab.history import History, Words, catalog


def answer(captured: Captured, llc_args: Words, disable: Words, stop_after: str | None) -> History:
    runner, function = captured.runner, captured.function
    isolate = captured.isolated and runner.can_isolate(function)
    again = runner.varied(changed(captured.compile, llc_args, disable, stop_after))
    return capture(again, function, isolate=isolate).history()


def changed(compile_: Compile, llc_args: Words, disable: Words, stop_after: str | None) -> Compile:
    old, more = compile_.options, flags.joined(options.arguments(llc_args), compile_.tool)
    if stop_after and flags.early_ends(compile_.all_flags):
        Pipeline(compile_.engine, [*compile_.own_flags, *more]).expect(stop_after, None)
    elif stop_after:
        more.append(f"-stop-after={stop_after}")
    kept = flags.without(old.llc_args, {flags.name_of(flag) for flag in more} - {"mattr", *flags.LOADS})
    skipped = dict.fromkeys([*old.disable, *map(catalog.canonical, options.names(disable))])
    result = compile_.changed(replace(old, llc_args=(*kept, *more), disable=tuple(skipped)))
    check(result)
    return result
