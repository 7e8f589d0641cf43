"""The backend's work as pandas DataFrames. docs/tables.md describes every column."""

from mirlab.tables.basic import blocks, instructions, passes, vregs
from mirlab.tables.classes import class_changes, register_classes
from mirlab.tables.copies import copies, copy_matrix, mux_expansions
from mirlab.tables.cse import cse
from mirlab.tables.implicit import implicit_operands
from mirlab.tables.lineage import lineage
from mirlab.tables.phis import phis
from mirlab.tables.registers import assignments, spills

__all__ = [
    "assignments",
    "blocks",
    "class_changes",
    "copies",
    "copy_matrix",
    "cse",
    "implicit_operands",
    "instructions",
    "lineage",
    "mux_expansions",
    "passes",
    "phis",
    "register_classes",
    "spills",
    "vregs",
]
