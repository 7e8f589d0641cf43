"""Rich display. The model knows nothing of HTML, so its formatters are registered from here."""

from __future__ import annotations

import sys
from typing import Any

from mirlab.dag import Dag, DagDiff, Dags
from mirlab.explain.compare import Comparison
from mirlab.history import History, Trace
from mirlab.view import dag_diagram, listings
from mirlab.view.comparison import comparison_html


def _explore(subject: Trace | History) -> None:
    from mirlab.view.explorer import Explorer

    if isinstance(subject, Trace) and not subject:
        print(repr(subject))
    else:
        Explorer(subject)._ipython_display_(repr(subject))


def _frame_html(frame: Any) -> str | None:
    """The columns themselves keep their order, which programs may rely on."""
    tables = sys.modules.get("mirlab.tables.frames")
    html: str | None = (tables.useful_first(frame) if tables else frame)._repr_html_()
    return html


def register(shell: Any) -> None:
    html = shell.display_formatter.formatters["text/html"]
    for shown, listing in listings.LISTINGS.items():
        html.for_type(shown, lambda item, listing=listing: listings.page(listing(item)))
    html.for_type(Comparison, comparison_html)
    html.for_type(Dag, dag_diagram.dag_html)
    html.for_type(DagDiff, dag_diagram.diff_html)
    html.for_type(Dags, dag_diagram.dags_html)
    for module in ("pandas", "pandas.core.frame"):  # By name, since importing pandas takes a while.
        html.for_type_by_name(module, "DataFrame", _frame_html)
    if hasattr(shell, "kernel"):
        for kind in (Trace, History):
            shell.display_formatter.ipython_display_formatter.for_type(kind, _explore)
    # IPython would otherwise print every field of a dataclass, and every item of a mapping.
    for each in (*listings.LISTINGS, Trace, History, Dag, DagDiff):
        shell.display_formatter.formatters["text/plain"].for_type(
            each, lambda item, out, _: out.text(repr(item))
        )
