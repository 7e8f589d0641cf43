"""Write a machine pass in Python. Edits are made to a working copy, and never alter a snapshot."""

from mirlab.edit import passes
from mirlab.edit.builder import Builder
from mirlab.edit.cse_builder import CSEBuilder
from mirlab.edit.editor import Editor
from mirlab.edit.handles import EditableBlock, EditableInstruction
from mirlab.edit.implicit import copy_implicit_ops, union_implicit_ops
from mirlab.edit.renaming import name_vregs, rename_vreg
from mirlab.edit.running import PassError, run_pass

__all__ = [
    "Builder",
    "CSEBuilder",
    "EditableBlock",
    "EditableInstruction",
    "Editor",
    "PassError",
    "copy_implicit_ops",
    "name_vregs",
    "passes",
    "rename_vreg",
    "run_pass",
    "union_implicit_ops",
]
