"""The stack frame, to scale."""

from __future__ import annotations

from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator

from mirlab.errors import MirlabError
from mirlab.explain import frame as explained
from mirlab.history import History, PassKey, Step
from mirlab.mir import counted
from mirlab.mir.symbols import brief
from mirlab.plots.figures import BLUE, GREEN, GREY, ORANGE, RED, figure, literal

_COLOURS = {"local": BLUE, "spill": RED, "saved-register": GREEN, "argument": ORANGE}
_MOST_LABELS, _LONGEST_LABEL = 60, 48


def _label(each: explained.StackObject) -> str:
    holds = each.holds or each.object
    holds = holds if len(holds) <= _LONGEST_LABEL else f"{holds[:_LONGEST_LABEL]}…"
    merged = f", {each.merged + 1} merged" if each.merged else ""
    return f"{holds}   ({each.kind.replace('-', ' ')}, {counted(each.size or 0, 'byte')}{merged})"


def frame(subject: History | Step, step: PassKey | None = None) -> Figure:
    """Draw the objects on the stack at their offsets, with the padding between them.

    Args:
        subject: A history, or a step, which stands for the function after it.
        step: The index or name of the pass after which to look at a history's frame. By default it is the last pass.
    """
    if not isinstance(subject, History | Step):
        raise MirlabError(
            f"this plot needs a step or a history, such as run['f'], not {type(subject).__name__}"
        )
    every = list(explained.frame(subject, step))
    placed = [(each.offset, each.size, each) for each in every if each.offset is not None and each.size]
    if any(each.offset is None and each.kind in ("local", "spill") for each in every) and not any(
        each.object.startswith("%stack") for _, _, each in placed
    ):
        raise MirlabError(
            "the frame is not laid out until prologepilog. tables.frame lists its objects so far"
        )
    largest = sorted(range(len(placed)), key=lambda n: -placed[n][1])[:_MOST_LABELS]
    labelled = [placed[n] for n in sorted(largest)]
    result = figure(7.5, max(2.6, 1.5 + 0.2 * len(labelled)))
    axes = result.subplots()
    low = min([0, *(offset for offset, _, _ in placed)])
    high = max([0, *(offset + size for offset, size, _ in placed)]) + (not placed)
    key = {}
    for offset, size, each in placed:
        colour, hatch = _COLOURS.get(each.kind, GREY), "xx" if each.merged else None
        outline = 0 if size < (high - low) / 150 else 0.8  # It would hide a thin bar.
        axes.bar(0, size, 1, offset, align="edge", color=colour, hatch=hatch, edgecolor="white", lw=outline)
        key[each.kind] = Patch(color=colour, label=each.kind.replace("-", " "))
        if each.merged:
            key["merged"] = Patch(facecolor=GREY, edgecolor="white", hatch="xxx", label="merged")
        if each.padding:
            look: dict[str, Any] = {"facecolor": "white", "edgecolor": GREY, "hatch": "////", "lw": 0}
            axes.bar(0, each.padding, 1, offset + size, align="edge", **look)
            key["padding"] = Patch(label="padding", **look)
    for row, (offset, size, each) in enumerate(labelled):
        height = high - (row + 0.5) * (high - low) / len(labelled)
        axes.plot([1, 1.7], [offset + size / 2, height], color=_COLOURS.get(each.kind, GREY), lw=0.7)
        axes.text(1.75, height, literal(_label(each)), va="center", fontsize=8.5)
    if not placed:
        axes.text(0.5, 0.5, "Nothing is on the stack.", ha="center", transform=axes.transAxes)
    axes.set(xlim=(0, 6.5), ylim=(low, high), xticks=[], ylabel="bytes from the stack pointer on entry")
    axes.yaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 4, 8]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:+.0f}" if value else "SP"))
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    notes = [f"the {len(labelled)} largest are named"] if len(labelled) < len(placed) else []
    if len(placed) < len(every):
        notes.append(f"{len(every) - len(placed)} more of no fixed size or place")
    name = subject.name if isinstance(subject, History) else subject.after.name
    result.suptitle(literal("; ".join([f"Stack frame of {brief(name)[:50]}", *notes])), x=0.01, ha="left")
    result.legend(handles=list(key.values()), loc="outside lower center", ncols=7, frameon=False, fontsize=9)
    return result
