"""See what LLVM's backend did to a function, pass by pass, and why.

The names below, and those in `mirlab.tables`, `mirlab.plots` and `mirlab.edit`, are the public API.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from mirlab.errors import MirlabError, MirlabWarning, ParseError
from mirlab.mir.model import Block, Instruction, MachineFunction, Module
from mirlab.mir.operands import BlockRef, Immediate, MemoryOperand, Register, RegMask, Verbatim
from mirlab.mir.reader import parse_mir, read_mir
from mirlab.pipeline.diff.result import Diff
from mirlab.pipeline.history import Failure, History, Step
from mirlab.pipeline.saved import read_log
from mirlab.pipeline.trace import Trace
from mirlab.tracing import trace

if _TYPE_CHECKING:
    from mirlab import plots, tables

__all__ = [
    "Block",
    "BlockRef",
    "Diff",
    "Failure",
    "History",
    "Immediate",
    "Instruction",
    "MachineFunction",
    "MemoryOperand",
    "MirlabError",
    "MirlabWarning",
    "Module",
    "ParseError",
    "RegMask",
    "Register",
    "Step",
    "Trace",
    "Verbatim",
    "parse_mir",
    "plots",
    "read_log",
    "read_mir",
    "tables",
    "trace",
]


def __getattr__(name: str) -> object:
    """pandas and matplotlib are imported only when their package is first used."""
    if name in ("tables", "plots", "edit"):
        return _import_module(f"mirlab.{name}")
    raise AttributeError(f"module 'mirlab' has no attribute {name!r}")
