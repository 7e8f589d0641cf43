"""A target's register classes, each to the right of those that contain it."""

from __future__ import annotations

from itertools import accumulate

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from mirlab.errors import MirlabError, NotFoundError, suggest
from mirlab.plots.figures import BLUE, GREY, figure, literal
from mirlab.target.facts import Facts, RegisterClass, facts_for, no_facts_message
from mirlab.target.hierarchy import direct_superclasses, is_synthesized

_MOST_CLASSES = 90
# In inches, as are the axes. The font is monospaced, so a label's width is known before it is drawn.
_ROW, _GAP, _CHARACTER, _LEAST_WIDTH = 0.27, 0.38, 0.0675, 7.5
_FONT = {"family": "monospace", "size": 8}

Places = dict[str, tuple[float, float]]


def class_hierarchy(
    target: str, *, around: str | None = None, size: int | None = None, synthesized: bool = False
) -> Figure:
    """The subclass relation. A large target shows its narrowest classes, and the title says what is left out.

    Args:
        target: A triple or an architecture.
        around: Show only this class, its superclasses and its subclasses.
        size: Show only classes of this many bits.
        synthesized: Also show the classes that TableGen derives, such as `gr64_with_sub_8bit`.
    """
    facts = facts_for(target) if isinstance(target, str) else None
    if not facts:
        raise NotFoundError(no_facts_message(target))
    wanted = _chosen(facts, around, size, synthesized)
    shown = {c.name: c for c in _narrowest(wanted)}
    supers = direct_superclasses(facts, shown)
    labels = {name: f"{name} {len(c.members)}×{c.bits}" for name, c in shown.items()}
    places = _layout(supers, labels)
    width = max(_LEAST_WIDTH, *(x + _width(labels[name]) for name, (x, _) in places.items()))
    height = max(y for _, y in places.values()) + _ROW
    result = figure(width + 0.3, height + 0.9)
    result.set_layout_engine("none")
    axes = result.add_axes((0, 0, 1, 1), xlim=(-0.15, width + 0.15), ylim=(height, -0.9))
    axes.set_axis_off()
    for name, (x, y) in places.items():
        for above in supers[name]:
            _edge(axes, (places[above][0] + _width(labels[above]), places[above][1]), (x, y))
        _box(axes, x, y, labels[name], shown[name], name == around)
    title = f"{target} in LLVM {facts.llvm}: {len(shown)} of {len(facts.classes)} register classes"
    key = "Registers × bits. Subclasses lie to the right. Dashed: not allocatable."
    if len(shown) < len(wanted):
        key += f"\n{len(wanted) - len(shown)} more do not fit; choose with size= or around=."
    axes.text(0, -0.8, literal(title), size=11, va="top")
    axes.text(0, -0.57, key, size=8.5, color=GREY, va="top")
    return result


def _chosen(facts: Facts, around: str | None, size: int | None, synthesized: bool) -> list[RegisterClass]:
    if around is not None and around not in facts.classes:
        raise NotFoundError(f"no register class is named {around!r}. {suggest(around, facts.classes)}")
    related = [
        c
        for c in facts.classes.values()
        if (synthesized or c.name == around or not is_synthesized(c.name))
        and (around is None or facts.is_subclass(c.name, around) or facts.is_subclass(around, c.name))
    ]
    chosen = [c for c in related if size in (None, c.bits)]
    if not chosen:
        sizes = ", ".join(map(str, sorted({c.bits for c in related})))
        raise MirlabError(f"none of these classes has {size!r} bits. Their sizes are {sizes}.")
    return chosen


def _narrowest(classes: list[RegisterClass]) -> list[RegisterClass]:
    """Cut between two sizes where possible, so that no family is shown in part."""
    ordered = sorted(classes, key=lambda c: c.bits)
    if len(ordered) <= _MOST_CLASSES:
        return ordered
    return [c for c in ordered if c.bits < ordered[_MOST_CLASSES].bits] or ordered[:_MOST_CLASSES]


def _width(label: str) -> float:
    return _CHARACTER * len(label) + 0.08


def _layout(supers: dict[str, list[str]], labels: dict[str, str]) -> Places:
    """Each class shares a row with its first subclass. Classes with no relatives fill rows at the bottom."""
    depth: dict[str, int] = {}
    children: dict[str, list[str]] = {name: [] for name in supers}
    for name, above in supers.items():
        depth[name] = max((depth[each] + 1 for each in above), default=0)
        if above:
            children[max(above, key=depth.__getitem__)].append(name)
    related = {each for name, above in supers.items() if above for each in (name, *above)}
    widths = [0.0] * (max(depth.values()) + 1)
    for name in related:
        widths[depth[name]] = max(widths[depth[name]], _width(labels[name]) + _GAP)
    columns = [0.0, *accumulate(widths)]
    places: Places = {}

    def place(name: str, y: float) -> float:
        places[name] = columns[depth[name]], y
        for child in children[name]:
            y = place(child, y)
        return y if children[name] else y + _ROW

    x = y = 0.0
    for name in labels:
        if name in related and not supers[name]:
            y = place(name, y) + _ROW / 4
    for name in labels:
        if name not in related:
            if x and x + _width(labels[name]) > max(_LEAST_WIDTH, columns[-1] - _GAP):
                x, y = 0.0, y + _ROW
            places[name] = x, y
            x += _width(labels[name]) + 0.12
    return places


def _edge(axes: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    bend = min(_GAP * 2, (end[0] - start[0]) * 0.6)
    points = [start, (start[0] + bend, start[1]), (end[0] - bend, end[1]), end]
    curve = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
    axes.add_patch(PathPatch(curve, fill=False, edgecolor=GREY, linewidth=0.8))


def _box(axes: Axes, x: float, y: float, label: str, c: RegisterClass, marked: bool) -> None:
    style = (
        {"facecolor": "#e8f0fc", "edgecolor": BLUE}
        if c.allocatable
        else {"facecolor": "white", "edgecolor": GREY, "linestyle": "--"}
    )
    box = {"boxstyle": "round,pad=0.3", "linewidth": 2 if marked else 0.8, **style}
    axes.text(x + 0.04, y, literal(label), fontdict=_FONT, va="center", bbox=box)
