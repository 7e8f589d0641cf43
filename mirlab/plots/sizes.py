"""A function's size across its passes."""

from __future__ import annotations

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mirlab import tables
from mirlab.history import History, Trace
from mirlab.plots.figures import BLUE, ORANGE, figure, literal


def pipeline(history: History | Trace) -> Figure:
    """Plot the numbers of instructions and vregs after each pass that changed something.

    Args:
        history: The history of one function, or a `Trace`, whose functions are added up.
    """
    rows = tables.passes(history)
    sums = rows.groupby(["pass_name", "run"], sort=False)[["changed", "instructions", "vregs"]].sum()
    shown = sums[sums.changed > 0] if sums.changed.any() else sums
    result = figure(min(16, max(6.5, 2 + 0.32 * len(shown))), 4.6)
    axes = result.subplots()
    places = range(len(shown))
    axes.plot(places, shown.instructions, "o-", color=BLUE, drawstyle="steps-mid", label="instructions", ms=4)
    axes.plot(places, shown.vregs, "s--", color=ORANGE, drawstyle="steps-mid", label="vregs", ms=4)
    labels = [literal(name if run == 1 else f"{name} ({run})") for name, run in shown.index]
    axes.set_xticks(places, labels, rotation=50, ha="right", rotation_mode="anchor", fontsize=9)
    name = history.name if isinstance(history, History) else "All functions"
    axes.set_title(literal(f"{name[:60]} after each pass that changed it"), loc="left")
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(frameon=False)
    return result
