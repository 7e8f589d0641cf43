"""A target's register classes, and how vregs move between them."""

from __future__ import annotations

import warnings

import pandas as pd

from mirlab.errors import MirlabError, MirlabWarning
from mirlab.explain import classes
from mirlab.tables.frames import BOOL, INT, LINK, OPTIONAL_INT, TEXT, Histories, Rows, frame, of_histories
from mirlab.target.facts import Facts, facts_for, no_facts_message
from mirlab.target.hierarchy import direct_superclasses, is_synthesized


def class_changes(history: Histories) -> pd.DataFrame:
    """One row for each change of a vreg's class, bank or type, with the instruction that demanded it."""
    columns = dict.fromkeys(("vreg", "pass_name", "before", "after", "kind"), TEXT)
    columns |= dict.fromkeys(("members_before", "members_after"), OPTIONAL_INT)
    columns |= dict.fromkeys(("constrained_by", "detail", "evidence"), TEXT)
    return of_histories(history, columns | LINK, classes.class_changes)


def _class_rows(facts: Facts) -> Rows:
    supers = direct_superclasses(facts, facts.classes)
    subs: dict[str, list[str]] = {name: [] for name in supers}
    for name, above in supers.items():
        for each in above:
            subs[each].append(name)
    for c in facts.classes.values():
        lists = map(" ".join, (supers[c.name], subs[c.name], c.pressure_sets, c.members))
        yield c.name, c.bits, len(c.members), c.allocatable, is_synthesized(c.name), *lists, facts.llvm


def register_classes(target: str) -> pd.DataFrame:
    """One row for each register class of a target.

    Empty, with a warning, for an unknown target.
    """
    if not isinstance(target, str | None):
        raise MirlabError(f"register_classes takes a target such as 's390x', not {type(target).__name__}")
    facts = facts_for(target)
    if not facts:
        warnings.warn(no_facts_message(target), MirlabWarning, stacklevel=2)
    columns = {"reg_class": TEXT, "size": INT, "members": INT, "allocatable": BOOL, "synthesized": BOOL}
    columns |= dict.fromkeys(("superclasses", "subclasses", "pressure_sets", "registers", "llvm"), TEXT)
    return frame(columns, _class_rows(facts) if facts else ())
