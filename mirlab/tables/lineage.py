"""Where an instruction came from, and what became of it."""

from __future__ import annotations

import pandas as pd

from mirlab.errors import MirlabError
from mirlab.explain import lineage as explain
from mirlab.history.history import History
from mirlab.mir.model import Instruction
from mirlab.tables.frames import INT, LINK, TEXT, frame

_COLUMNS = dict.fromkeys(("pass_name", "event", "text", "evidence", "detail"), TEXT)
_COLUMNS |= {"block": INT, "location": TEXT, **LINK}


def lineage(
    history: History, instruction_or_vreg: Instruction | str, *, step: explain.StepChoice = None
) -> pd.DataFrame:
    """One row for each thing a pass did to an instruction, or to those that define a vreg, oldest first.

    Args:
        instruction_or_vreg: An Instruction from any snapshot, its text, or a vreg such as `"%3"`.
        step: Where to look it up: a Step, its number or a pass name. By default, where it first appears.
    """
    if not isinstance(history, History):
        raise MirlabError(f"lineage needs one History, such as run['f'], not {type(history).__name__}")
    rows = []
    for name, event, evidence, detail, place in explain.lineage(history, instruction_or_vreg, step):
        instruction, block = place.instruction(history), place.function(history).block_at(place.position)
        rows.append(
            (name, event, instruction.text, evidence, detail, block.number, instruction.location, *place)
        )
    return frame(_COLUMNS, rows)
