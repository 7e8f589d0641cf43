"""See what LLVM's backend did to a function, pass by pass, and why.

The names below, and those in `mirlab.tables`, `mirlab.plots`, `mirlab.edit` and `mirlab.exercises`, are the
public API.
"""

import sys as _sys
import typing as _typing
from importlib import import_module as _import_module

from mirlab.analysis.verify import Finding, verify
from mirlab.dag import Dag, parse_dags
from mirlab.diffing import Diff
from mirlab.diffing.texts import diff
from mirlab.errors import CallError, MirlabError, MirlabWarning, NotFoundError, ParseError, ToolError
from mirlab.history import Failure, History, Step, Trace
from mirlab.history.calls import Call
from mirlab.history.saved import parse_log, read_log
from mirlab.mir import Block, Instruction, MachineFunction, Module
from mirlab.mir.operands import BlockRef, Immediate, MemoryOperand, Register, RegMask, Verbatim
from mirlab.mir.reader import parse_mir, read_mir
from mirlab.runtime.collector import paused as _paused
from mirlab.tracing import trace
from mirlab.view.dag_diagram import draw_dag
from mirlab.view.diagram import Diagram, cfg

if _typing.TYPE_CHECKING:
    from mirlab import edit, plots, tables
    from mirlab.explain.compare import Comparison, compare
    from mirlab.hunt import Bisection, bisect, reduce
    from mirlab.reviewing import review
    from mirlab.surveying import survey
    from mirlab.view.explorer import Explorer
    from mirlab.view.offline import report

__all__ = [
    "Bisection", "Block", "BlockRef", "Call", "CallError", "Comparison", "Dag", "Diagram", "Diff", "Explorer",
    "Failure", "Finding", "History", "Immediate", "Instruction", "MachineFunction", "MemoryOperand", "MirlabError",
    "MirlabWarning", "Module", "NotFoundError", "ParseError", "RegMask", "Register", "Step", "ToolError", "Trace",
    "Verbatim", "bisect", "cfg", "compare", "diff", "draw_dag", "edit", "explore", "parse_dags", "parse_log",
    "parse_mir", "plots", "read_log", "read_mir", "reduce", "report", "review", "survey", "tables", "trace",
    "verify",
]  # fmt: skip
_IMPORTED_WHEN_USED = {
    "Comparison": "explain.compare", "compare": "explain.compare", "Bisection": "hunt", "bisect": "hunt",
    "reduce": "hunt", "review": "reviewing", "survey": "surveying", "Explorer": "view.explorer",
    "report": "view.offline",
}  # fmt: skip


def explore(
    subject: Trace | History | Step | Module | MachineFunction, *, function: str | None = None
) -> "Explorer":
    """Open the interactive explorer in a notebook. Python can read and set what the resulting `Explorer` shows.

    Args:
        subject: What to explore. A step opens its history at that step.
        function: The name of the function to show first, if the subject has several.
    """
    from mirlab.view.explorer import Explorer

    return Explorer(subject, function)


def load_ipython_extension(shell: object) -> None:
    """Register the rich displays and the cell magics. Importing mirlab in IPython does this already."""
    from mirlab.notebook import display, magics

    display.register(shell)
    magics.register(shell)


def __getattr__(name: str) -> object:
    """pandas, matplotlib, the widgets and our larger parts are imported only when first used."""
    if name in ("tables", "plots", "edit", "exercises"):
        with _paused():
            return _import_module(f"mirlab.{name}")
    if name in _IMPORTED_WHEN_USED:
        return getattr(_import_module(f"mirlab.{_IMPORTED_WHEN_USED[name]}"), name)
    raise AttributeError(f"module 'mirlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "exercises"]


if "IPython" in _sys.modules and (_shell := _sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
