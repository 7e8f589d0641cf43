"""The backend's work as pandas DataFrames. docs/tables.md describes every column."""

from mirlab.tables.basic import blocks, instructions, passes, vregs

__all__ = [
    "blocks",
    "instructions",
    "passes",
    "vregs",
]
