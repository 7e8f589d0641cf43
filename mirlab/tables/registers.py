"""Register allocation: where each vreg went, and what was spilled."""

from __future__ import annotations

import pandas as pd

from mirlab.explain.allocation import assignments as assigned
from mirlab.explain.allocation import spills as spilled
from mirlab.history.history import History
from mirlab.tables.frames import BOOL, INT, LINK, OBJECT, OPTIONAL_INT, TEXT, Histories, Rows, of_histories


def assignments(history: Histories) -> pd.DataFrame:
    """One row for each vreg that reached allocation, and for each piece that the allocator cut from one."""

    def rows(history: History) -> Rows:
        for a in assigned.assignments(history):
            family = a.origin, list(a.pieces), list(a.physregs)
            yield (
                a.vreg,
                a.reg_class,
                a.physreg,
                a.stack_slot,
                a.outcome,
                *family,
                a.step.index,
                a.position,
                a.side,
            )

    columns = dict.fromkeys(("vreg", "reg_class", "physreg", "stack_slot", "outcome", "origin"), TEXT)
    return of_histories(history, columns | {"pieces": OBJECT, "physregs": OBJECT} | LINK, rows)


def spills(history: Histories) -> pd.DataFrame:
    """One row for each spill and each reload, with the place where its vreg is most short of registers."""

    def rows(history: History) -> Rows:
        for s in spilled.spills(history):
            cause, squeeze = s.cause, s.cause.squeeze
            access = s.vreg, s.kind, s.folded, s.block, s.loop_depth, s.stack_slot, cause.reason
            shortage = (
                (squeeze.pressure, squeeze.limit, squeeze.pressure_set, squeeze.position)
                if squeeze
                else (None,) * 4
            )
            words = cause.detail, s.step.after.instructions[s.position].text
            yield (
                *access,
                *shortage,
                list(cause.live),
                list(cause.calls),
                *words,
                s.step.index,
                s.position,
                "after",
            )

    columns = {
        "vreg": TEXT,
        "kind": TEXT,
        "folded": BOOL,
        "block": INT,
        "loop_depth": INT,
        "stack_slot": TEXT,
    }
    columns |= {"reason": TEXT, "pressure": OPTIONAL_INT, "limit": OPTIONAL_INT, "pressure_set": TEXT}
    columns |= {
        "squeezed_at": OPTIONAL_INT,
        "live": OBJECT,
        "calls": OBJECT,
        "detail": TEXT,
        "instruction": TEXT,
    }
    return of_histories(history, columns | LINK, rows)
