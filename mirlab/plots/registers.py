"""Live ranges and register pressure along a function."""

from __future__ import annotations

from collections.abc import Iterable
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mirlab.analysis.graph import graph
from mirlab.analysis.liveness import Segment, liveness, physical_segments
from mirlab.analysis.registers import why_no_registers
from mirlab.analysis.vregs import vregs
from mirlab.explain.allocation.assignments import Assignment, assignments
from mirlab.explain.allocation.pressure import Subject, measured, picked, state_of
from mirlab.history import History
from mirlab.mir import MachineFunction, RegMask
from mirlab.plots.figures import BLUE, GREEN, GREY, ORANGE, RED, figure, literal

_MOST_ROWS, _MOST_LABELS = 48, 48


def _is_small(function: MachineFunction) -> bool:
    return len(function.instructions) <= _MOST_LABELS


def _width(function: MachineFunction) -> float:
    return min(13, max(6.5, 2.5 + 0.24 * len(function.instructions)))


def _backdrop(axes: Axes, function: MachineFunction) -> list[Patch | Line2D]:
    """Loops as shading and calls as marks along the top. Gives their entries for the legend."""
    depth, key = graph(function).loop_depth, list[Patch | Line2D]()
    blocks = [(block, span) for block, span in zip(function.blocks, function.spans, strict=True) if span]
    across = axes.get_xaxis_transform()
    for level in range(1, max(depth.values(), default=0) + 1):
        bars = [(span.start - 0.5, len(span)) for block, span in blocks if depth[block.number] >= level]
        axes.broken_barh(bars, (0, 1), transform=across, color=GREY, alpha=0.11, lw=0, antialiased=False)
        key = [Patch(color=GREY, alpha=0.2, lw=0, label="loop")]
    calls = [p for p, i in enumerate(function.instructions) if any(type(o) is RegMask for o in i.operands)]
    if calls:
        key += axes.plot(
            calls, [1] * len(calls), "v", color="black", ms=4, transform=across, clip_on=False, label="call"
        )
    for block, span in blocks if _is_small(function) else ():
        axes.axvline(span.start - 0.5, color=GREY, lw=0.6, alpha=0.6)
        name = f"bb.{block.number}" if len(span) > 1 else str(block.number)
        axes.text(span.start - 0.4, 1.02, name, transform=across, fontsize=8, color=GREY, va="bottom")
    axes.set_xlim(-0.5, max(1, len(function.instructions)) - 0.5)
    axes.spines[["top", "right"]].set_visible(False)
    return key


def _label_positions(axes: Axes, function: MachineFunction) -> None:
    if _is_small(function):
        opcodes = [literal(instruction.opcode[:18]) for instruction in function.instructions]
        axes.set_xticks(
            range(len(opcodes)), opcodes, rotation=60, ha="right", rotation_mode="anchor", fontsize=8
        )
    else:
        axes.set_xlabel("instruction, in layout order")


def _finish(result: Figure, title: str, key: Iterable[Patch | Line2D]) -> Figure:
    result.suptitle(literal(title), x=0.01, ha="left")
    if handles := list({handle.get_label(): handle for handle in key}.values()):
        result.legend(
            handles=handles,
            loc="outside lower center",
            ncols=len(handles),
            frameon=False,
            fontsize=9,
            columnspacing=1,
        )
    return result


def _longest(ranges: dict[str, list[Segment]]) -> list[str]:
    by_length = sorted(ranges, key=lambda name: sum(first - last - 1 for first, last in ranges[name]))
    kept = set(by_length[:_MOST_ROWS])
    return [name for name in ranges if name in kept]


def _look(name: str, fate: Assignment | None) -> tuple[str, str, str]:
    """A row's label, its colour, and what the legend calls it."""
    if not name.startswith("%"):
        return name, GREEN, "physical register"
    if fate and fate.stack_slot:
        return f"{name} → {fate.stack_slot}", RED, "spilled"
    if fate and fate.pieces:
        return f"{name} → split", ORANGE, "split"
    return f"{name} → {fate.physreg}" if fate and fate.physreg else name, BLUE, "vreg"


def live_ranges(subject: Subject, registers: str | Iterable[str] | None = None) -> Figure:
    """Draw a row for each register, with a bar wherever the register is live.

    Args:
        subject: A function, or a step, which stands for the function after it. A history stands for the function that
            the register allocator received, and also shows what became of each vreg.
        registers: The names of the registers to draw. By default all are drawn, or those that live longest if there are
            many.
    """
    function, title = state_of(subject)
    ranges = liveness(function).vregs | physical_segments(function)
    names = _longest(ranges) if registers is None else picked(registers, ranges, f"live in {title}")
    fates = {a.vreg: a for a in assignments(subject)} if isinstance(subject, History) else {}
    result = figure(_width(function), 2.3 + 0.18 * max(len(names), 4))
    axes = result.subplots()
    key, labels = _backdrop(axes, function), []
    for row, name in enumerate(names):
        label, colour, kind = _look(name, fates.get(name))
        # A value ends at the middle of the instruction that last reads it, leaving room for the result.
        bars = [((first - 1) / 2, (last - first + 1) / 2) for first, last in ranges[name]]
        axes.broken_barh(bars, (row - 0.3, 0.6), color=colour, lw=0)
        key.append(Patch(color=colour, label=kind))
        labels.append(literal(label))
    if _is_small(function):
        key += _mark_operands(axes, function, names)
    axes.set_yticks(range(len(names)), labels, fontsize=8)
    axes.set_ylim(max(len(names), 1) - 0.3, -0.9)
    _label_positions(axes, function)
    if registers is None and len(names) < len(ranges):
        title += f": the {len(names)} longest of {len(ranges):,}"
    if why := why_no_registers(function.target):
        axes.set_title(fill(why, 90), loc="left", fontsize=8.5, color=GREY, pad=16)
    return _finish(result, f"Live ranges in {title}", key)


def _mark_operands(axes: Axes, function: MachineFunction, names: list[str]) -> list[Line2D]:
    rows = [(row, info) for row, name in enumerate(names) if (info := vregs(function).get(name))]
    written = [(position, row) for row, info in rows for position in info.defs]
    read = [(position, row) for row, info in rows for position in info.uses]
    key = []
    for label, face, points in (("read", "white", read), ("written", "black", written)):
        if points:
            xs, ys = zip(*points, strict=True)
            key += axes.plot(xs, ys, "o", color="black", mfc=face, ms=4, mew=0.8, label=label)
    return key


def pressure(subject: Subject, sets: str | Iterable[str] | None = None) -> Figure:
    """Plot the number of registers needed at each instruction against the number available.

    Args:
        subject: A function, or a step, which stands for the function after it. A history stands for the function that
            the register allocator received.
        sets: The names of the pressure sets to plot. By default they are those that `tables.pressure` chooses.
    """
    (function, file, every), (_, title) = measured(subject, sets), state_of(subject)
    names = list(every)
    result = figure(_width(function), 1.7 + 1.7 * max(1, len(names)))
    panels = result.subplots(max(1, len(names)), sharex=True, squeeze=False)[:, 0]
    key = [handle for axes in panels for handle in _backdrop(axes, function)]
    for axes, name in zip(panels, names, strict=False):
        values, limit, peak = every[name].values, every[name].limit, every[name].peak
        edges = [position - 0.5 for position in range(len(values) + 1)]
        key.append(axes.stairs([min(v, limit) for v in values], edges, fill=True, color=BLUE, label="needed"))
        if peak > limit:
            over = [max(v, limit) for v in values]
            key.append(axes.stairs(over, edges, baseline=limit, fill=True, color=RED, label="over the limit"))
        key.append(axes.axhline(limit, color="black", ls="--", lw=1, label="limit"))
        axes.set_ylabel(literal(f"{file.described(name, function.target)}s\n{name}: peak {peak} of {limit}"))
        axes.set_ylim(0, 1.12 * max(peak, limit))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if not names:
        why = why_no_registers(function.target) or "No live value has a register class."
        panels[0].text(0.5, 0.5, fill(why, 60), ha="center", va="center", transform=panels[0].transAxes)
        panels[0].set_yticks([])
    _label_positions(panels[-1], function)
    return _finish(result, f"Register pressure in {title}", key)
