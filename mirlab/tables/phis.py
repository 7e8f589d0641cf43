"""Each phi, from its creation to the copies that replace it."""

from __future__ import annotations

import pandas as pd

from mirlab.diff.forms import form
from mirlab.explain import phis as explain
from mirlab.explain.links import weakest
from mirlab.history.history import History
from mirlab.tables.frames import INT, LINK, OBJECT, TEXT, Histories, Rows, of_histories

_COLUMNS = {"vreg": TEXT, "opcode": TEXT, "block": INT, "incoming": OBJECT, "predecessors": OBJECT}
_COLUMNS |= dict.fromkeys(("created_by", "type", "legal_type", "retyped_by", "conversions", "bank"), TEXT)
_COLUMNS |= dict.fromkeys(("reg_class", "selected_by", "final_vreg", "outcome", "pass_name"), TEXT)
_COLUMNS |= {"copies": INT, "copies_left": INT, "became": TEXT, "evidence": TEXT, **LINK}


def phis(history: Histories) -> pd.DataFrame:
    """One row for each G_PHI or PHI: its type, bank and class at each stage, and the copies it cost."""

    def rows(history: History) -> Rows:
        for phi in explain.phis(history):
            first = phi.born.instruction(history)
            block = phi.born.function(history).block_at(phi.born.position).number
            left = sum(copy.ending.outcome not in ("coalesced", "erased") for copy in phi.copies)
            became = " ; ".join(copy.born.instruction(history).text for copy in phi.copies)
            claim = weakest(phi.evidence, *(copy.evidence for copy in phi.copies))
            yield (
                *(form(first).result, first.opcode, block, [r.spelling for r in first.uses]),
                *(list(form(first).targets), phi.born.maker(history), phi.first.type if phi.first else None),
                *(phi.legal_type, phi.retyped_by, " ".join(phi.conversions), phi.bank, phi.reg_class),
                *(phi.selected_by, phi.final_vreg, phi.outcome, phi.pass_name),
                *(len(phi.copies), left, became, claim, *phi.last),
            )

    return of_histories(history, _COLUMNS, rows)
