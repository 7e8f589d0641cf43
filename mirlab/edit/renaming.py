"""Functions with other names for their vregs."""

from __future__ import annotations

from collections import Counter

from mirlab.edit import names
from mirlab.edit.editor import Editor
from mirlab.edit.handles import Value
from mirlab.history import Step
from mirlab.mir import MachineFunction


def rename_vreg(function: MachineFunction | Step, old: Value, new: str) -> MachineFunction:
    """Return a copy of a function in which one vreg has another name.

    Args:
        function: The function, or a step, which stands for the function after it.
        old: The vreg to rename, such as `"%3"`.
        new: Its new name. Names are case-sensitive and must be unique. A name that llc would reject or misread is
            refused.
    """
    editor = Editor(function)
    editor.rename_vreg(old, new)
    return editor.finish()


def name_vregs(function: MachineFunction | Step | Editor) -> MachineFunction:
    """Name each numbered vreg after its argument register, the IR value it loads, or its opcode, and return the result.

    Args:
        function: The function, or a step, which stands for the function after it. An `Editor` is changed in place, so
            `name_vregs` also serves as a pass.
    """
    editor = function if isinstance(function, Editor) else Editor(function)
    used: Counter[str] = Counter()
    for block in editor.blocks:
        incoming = {r.partition(":")[0] for r in block.live_ins} if block is editor.blocks[0] else set()
        for item in block:
            stem = names.stem(item.value, item.is_copy and item.registers[1].name in incoming)
            for old in dict.fromkeys(r.name for r in item.defs if r.is_virtual and r.name[1:].isdigit()):
                name = stem
                while f"%{name}" in editor.vregs:
                    used[stem] += 1
                    name = f"{stem}_{used[stem] + 1}"
                editor.rename_vreg(old, name)
            incoming -= {r.name for r in item.defs}
    return editor.finish()
