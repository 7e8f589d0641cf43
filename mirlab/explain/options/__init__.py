"""Which of LLVM's options would change this code, found by trying them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from mirlab.capture import assembly
from mirlab.capture.captured import Captured
from mirlab.capture.queries.trials import Trials
from mirlab.errors import MirlabError, warn
from mirlab.explain.compare import Comparison
from mirlab.explain.costs.spill_code import spill_code
from mirlab.explain.options.difference import first_ir_difference
from mirlab.explain.options.search import Search
from mirlab.explain.options.settings import Setting, settings
from mirlab.history import History, Step
from mirlab.runtime import parallel
from mirlab.runtime.progress import Meter


@dataclass(slots=True)
class Option:
    option: str
    """The flag with the value that was tried, as llc takes it."""
    current: str | None
    """For a numeric option, its value in this compile. It is missing for other options, and if LLVM does not report it."""
    pass_name: str
    """The pass after which the code first differs. It may be an IR pass, or `optimizer` if the backend's input already
    differs."""
    step: int | None
    """The index of that pass in the history. It is missing for an IR pass, and for a pass that only the option adds."""
    instructions: int
    """The change in the number of instructions in the assembly, or in the last MIR if the compile stops early. A
    negative number means that the option saves instructions."""
    bytes: int | None
    """The change in the function's size in the object file. It is missing if the size cannot be told."""
    spills: int | None
    """The change in the number of spills in the final code. It is missing if mirlab cannot follow the spill code."""
    reloads: int | None
    """The change in the number of reloads in the final code. It is missing wherever `spills` is."""
    description: str
    """The option's description in `-help-hidden`."""


class _Figures(NamedTuple):
    instructions: int
    bytes: int | None
    spills: int | None
    reloads: int | None


def options(subject: History | Step) -> list[Option]:
    """One row for each option of LLVM's that changes this code, with its effect. It takes hundreds of compiles.

    Args:
        subject: A history from `mirlab.trace`, or one of its steps, to get only the options that first change the code
            in that step. A `Trace` covers all of its functions.
    """
    step = subject if isinstance(subject, Step) else None
    history = step.history if step else subject
    if isinstance(history, History) and not history:
        return []
    if not isinstance(history, History) or not history.origin:
        raise MirlabError(
            "options compiles again, so it needs a history from mirlab.trace: a log has no program"
        )
    if history.failure:
        warn(f"There is no code for options to change, since {history.failure.headline}.")
        return []
    with history.origin.ask("trials", step.name if step else None) as trials, Meter(None, "compile") as meter:
        assert isinstance(trials, Trials)
        tool, target = history.origin.compile.tool, history.origin.compile.program.target
        every = settings(tool, target, *parallel.map(trials.printed, ["-help-hidden", "-print-all-options"]))
        if not every:
            raise MirlabError(f"{tool} lists no options under -help-hidden")

        def code(flags: Sequence[str]) -> str | None:
            meter.count()
            return trials.code(flags)

        row = partial(_row, trials, history, step, _figures(history))
        search = Search(
            code, trials.unchanged, row, _likelihood(history), lambda each: trials.needs_module(each.flag)
        )
        rows = search.rows(every)
    order = [*dict.fromkeys(each.name for each in history)]
    return sorted(rows, key=lambda r: (order.index(r.pass_name) if r.pass_name in order else -1, r.option))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9]{3,}", text.lower()))


def _likelihood(history: History) -> Callable[[Setting], int]:
    """2 for an option that is named like a pass that changed the code, and 1 for one like any pass that ran."""
    ran = _words(" ".join(f"{step.name} {step.title}" for step in history))
    changed = _words(" ".join(f"{step.name} {step.title}" for step in history if step.changed))
    return lambda setting: sum(bool(_words(setting.name) & words) for words in (ran, changed))


def _figures(history: History) -> _Figures:
    assert isinstance(history.origin, Captured)
    if text := history.origin.record.assembly:
        # Braces mark a VLIW packet.
        count = len(assembly.real_instructions(text))
    else:
        count = sum(not each.is_debug and not each.is_bundle for each in history[-1].after.instructions)
    spilling = spill_code(history)
    kinds = Counter(each.kind for each in spilling or ())
    counts = (None, None) if spilling is None else (kinds["spill"], kinds["reload"])
    return _Figures(count, history.origin.ask("size"), *counts)


def _row(
    trials: Trials, history: History, wanted: Step | None, before: _Figures, setting: Setting
) -> Option | None:
    """The machine code decides, so an option that only changes how assembly is printed gives none."""
    if not (other := trials.history(setting.flag)):
        return None
    comparison = Comparison(history, other)
    if not (first := comparison.first_divergence) or (not wanted and comparison.passes[-1].same):
        return None
    step, name = first.a, first.name
    if comparison.ir_differs and step is history[0] and (ir_pass := first_ir_difference(history, other)):
        step, name = None, ir_pass
    if wanted and step is not wanted:
        return None
    after = _figures(other)
    if before.bytes is not None and after.bytes is None:
        return None  # The assembler refuses this code.
    changes = [None if a is None or b is None else b - a for a, b in zip(before[1:], after[1:], strict=True)]
    size, spills, reloads = changes
    return Option(
        setting.flag,
        setting.current,
        name,
        step.index if step else None,
        after.instructions - before.instructions,
        size,
        spills,
        reloads,
        setting.description,
    )
