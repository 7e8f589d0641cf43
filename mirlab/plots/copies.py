"""How llc copies between each pair of register classes."""

from __future__ import annotations

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from mirlab.errors import MirlabError
from mirlab.history import Words
from mirlab.plots.figures import GREY, figure, literal
from mirlab.tables import copy_matrix as matrix_table
from mirlab.toolchain.locate import Choice

_ONE, _SEVERAL, _IMPOSSIBLE = "#cfe3fb", "#fde0bd", "#f3f4f6"


def copy_matrix(
    target: str | pd.DataFrame = "s390x",
    *,
    cpu: str | None = None,
    features: Words = None,
    classes: Words = None,
    llvm: Choice = None,
) -> Figure:
    """Draw `tables.copy_matrix` as a grid, with a row for each destination and a column for each source.

    Args:
        target: A triple or an architecture, or the DataFrame that `tables.copy_matrix` returned.
        cpu, features, classes, llvm: As for `tables.copy_matrix`. They are not used with a DataFrame.
    """
    if isinstance(target, pd.DataFrame):
        cells, title = target, "What a COPY becomes"
    else:
        cells = matrix_table(target, cpu=cpu, features=features, classes=classes, llvm=llvm)
        title = f"What a COPY becomes on {target}{f', {cpu}' if cpu else ''}"
    if cells.empty or not {"dst", "src", "legal", "lowered_to"} <= set(cells.columns):
        raise MirlabError("there is nothing to draw: this needs rows of tables.copy_matrix")
    rows, columns = list(dict.fromkeys(cells.dst)), list(dict.fromkeys(cells.src))
    longest = max(len(word) for word in " ".join([*cells.lowered_to[cells.legal], *columns]).split())
    result = figure(max(6, 1.2 + (0.2 + 0.075 * longest) * len(columns)), 1.7 + 0.38 * len(rows))
    axes = result.subplots()
    for dst, src, legal, lowered_to in zip(cells.dst, cells.src, cells.legal, cells.lowered_to, strict=True):
        x, y, opcodes = columns.index(src), rows.index(dst), lowered_to.split()
        fill = _IMPOSSIBLE if not legal else _SEVERAL if len(opcodes) > 1 else _ONE
        axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor="white", linewidth=1.5))
        shown = opcodes if len(opcodes) <= 2 else [opcodes[0], f"+{len(opcodes) - 1} more"]
        label = ("\n".join(shown) or "nothing") if legal else "×"
        axes.text(
            x, y, literal(label), ha="center", va="center", fontsize=8, color="black" if legal else GREY
        )
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5), xlabel="from", ylabel="to")
    axes.set_xticks(range(len(columns)), map(literal, columns), fontsize=9)
    axes.set_yticks(range(len(rows)), map(literal, rows), fontsize=9)
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title(literal(title), loc="left")
    keys = {_ONE: "one instruction or none", _SEVERAL: "several", _IMPOSSIBLE: "× impossible"}
    handles = [Patch(facecolor=fill, edgecolor=GREY, label=label) for fill, label in keys.items()]
    result.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False)
    return result
