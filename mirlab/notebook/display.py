"""Rich display. The model knows nothing of HTML, so its formatters are registered from here."""

from __future__ import annotations

from typing import Any

from mirlab.analysis.verify import Finding
from mirlab.diff.result import Diff
from mirlab.explain.compare import Comparison
from mirlab.history.history import Failure, History, Step
from mirlab.history.trace import Trace
from mirlab.mir.model import Block, Instruction, MachineFunction, Module
from mirlab.view import listings
from mirlab.view.comparison import comparison_html


def _explore(subject: Trace | History) -> None:
    from mirlab.view.explorer import Explorer

    if isinstance(subject, Trace) and not subject:
        print(repr(subject))
    else:
        Explorer(subject)._ipython_display_(repr(subject))


def register(shell: Any) -> None:
    html = shell.display_formatter.formatters["text/html"]
    html.for_type(Instruction, listings.instruction)
    html.for_type(Block, listings.block)
    html.for_type(MachineFunction, listings.function)
    html.for_type(Module, listings.module)
    html.for_type(Diff, listings.diff)
    html.for_type(Step, listings.step)
    html.for_type(Failure, listings.failure)
    html.for_type(Finding, lambda finding: listings.findings([finding]))
    html.for_type(Comparison, comparison_html)
    if hasattr(shell, "kernel"):
        for kind in (Trace, History):
            shell.display_formatter.ipython_display_formatter.for_type(kind, _explore)
    # IPython would otherwise print every field of a dataclass, and every item of a mapping.
    for each in (Instruction, Block, MachineFunction, Module, Failure, Finding, Trace, History):
        shell.display_formatter.formatters["text/plain"].for_type(
            each, lambda item, out, _: out.text(repr(item))
        )
