"""Repeated computations, and what LLVM did about each."""

from __future__ import annotations

import pandas as pd

from mirlab.explain.cse import decisions
from mirlab.tables.frames import INT, LINK, TEXT, Histories, of_histories

_TEXTS = ("vreg", "instruction", "duplicate_of", "decision", "reason", "detail", "evidence")
_COLUMNS = {"pass_name": TEXT, "run": INT, **dict.fromkeys(_TEXTS, TEXT), "block": INT, **LINK}


def cse(history: Histories) -> pd.DataFrame:
    """One row for each repeated computation that machine-cse met, or that GlobalISel's builder saved."""
    return of_histories(history, _COLUMNS, decisions)
