"""Repeated implicit operands."""

from __future__ import annotations

import pandas as pd

from mirlab.explain import implicit as explain
from mirlab.history.history import History
from mirlab.tables.frames import INT, LINK, TEXT, Histories, Rows, of_histories

_COLUMNS = {"instruction": TEXT, "opcode": TEXT, "duplicates": TEXT, "operands": TEXT, "surplus": INT}
_COLUMNS |= {"introduced_by": TEXT, "removed_by": TEXT, "evidence": TEXT, **LINK}


def implicit_operands(history: Histories) -> pd.DataFrame:
    """One row for each instruction that lists an implicit operand twice, with the pass that did it."""

    def rows(history: History) -> Rows:
        for repeat in explain.repeats(history):
            instruction = repeat.place.instruction(history)
            extra = explain.surplus(instruction)
            registers = " ".join(dict.fromkeys(name for name, _ in extra))
            operands = ", ".join(f"implicit{'-def' * is_def} {name}" for name, is_def in extra)
            yield (
                *(instruction.text, instruction.opcode, registers, operands, extra.total()),
                *(repeat.introduced_by, repeat.removed_by, repeat.evidence, *repeat.place),
            )

    return of_histories(history, _COLUMNS, rows)
