"""A target's register classes, each to the right of those that contain it."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from mirlab.diffing import grouped
from mirlab.errors import MirlabError, NotFoundError, suggest
from mirlab.plots.figures import BLUE, GREY, figure, literal
from mirlab.target.backends import backend_for
from mirlab.target.facts import (
    Facts,
    RegisterClass,
    direct_superclasses,
    facts_for,
    is_synthesized,
    no_facts_message,
)

_MOST_CLASSES = 90
# In inches, as are the axes. The font is monospaced, so a label's width is known before it is drawn.
_ROW, _GAP, _CHARACTER, _LEAST_WIDTH = 0.31, 0.3, 0.0675, 7.5
_FONT = {"family": "monospace", "size": 8}


class _Place(NamedTuple):
    x: float
    y: float
    next_column: float = 0.0


def class_hierarchy(
    target: str, *, around: str | None = None, size: int | None = None, synthesized: bool = False
) -> Figure:
    """Draw which of a target's register classes are subclasses of which.

    For a large target only the narrowest classes are drawn, and the title says what is left out.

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
    shown = _narrowest(wanted)
    boxes = _merged(shown)
    supers = direct_superclasses(facts, boxes)
    labels = {
        name: f"{'/'.join(c.name for c in same)} {len(same[0].members)}×{same[0].bits}"
        for name, same in boxes.items()
    }
    places = _layout(supers, labels)
    width = max(_LEAST_WIDTH, *(place.x + _width(labels[name]) for name, place in places.items()))
    height = max(place.y for place in places.values()) + _ROW
    result = figure(width + 0.3, height + 0.9)
    result.set_layout_engine("none")
    axes = result.add_axes((0, 0, 1, 1), xlim=(-0.15, width + 0.15), ylim=(height, -0.9))
    axes.set_axis_off()
    for name, place in places.items():
        for above in supers[name]:
            _edge(axes, places[above], _width(labels[above]), place)
        _box(axes, place, labels[name], boxes[name][0], any(c.name == around for c in boxes[name]))
    title = f"{target} in LLVM {facts.llvm}: {len(shown)} of {len(facts.classes)} register classes"
    key = "Registers × bits. Subclasses lie to the right. Dashed: not allocatable."
    if not backend_for(target).allocates_registers:
        key += "\nThis target has no physical registers to allocate, so those counted are only stand-ins."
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


def _merged(classes: list[RegisterClass]) -> dict[str, list[RegisterClass]]:
    """Classes that differ only in the types they hold share a box."""
    groups = grouped(
        classes, lambda c: (frozenset(c.members), c.bits, c.allocatable, c.subclasses | {c.name})
    )
    return {same[0].name: same for same in groups.values()}


def _width(label: str) -> float:
    return _CHARACTER * len(label) + 0.08


def _families(supers: dict[str, list[str]]) -> list[list[str]]:
    """The connected groups, each in the order given."""
    family = {name: {name} for name in supers}
    for name, above in supers.items():
        joined = family[name].union(*(family[each] for each in above))
        family.update(dict.fromkeys(joined, joined))
    return list(grouped(supers, lambda name: id(family[name])).values())


def _layout(supers: dict[str, list[str]], labels: dict[str, str]) -> dict[str, _Place]:
    """Families one below the other. Classes with no relatives fill rows at the bottom."""
    places: dict[str, _Place] = {}
    families = _families(supers)
    x = y = 0.0
    for family in families:
        if len(family) > 1:
            places |= _tree({name: supers[name] for name in family}, labels, y)
            y = max(places[name].y for name in family) + 1.5 * _ROW
    for name in [family[0] for family in families if len(family) == 1]:
        if x and x + _width(labels[name]) > _LEAST_WIDTH:
            x, y = 0.0, y + _ROW
        places[name] = _Place(x, y)
        x += _width(labels[name]) + 0.12
    return places


def _tree(supers: dict[str, list[str]], labels: dict[str, str], top: float) -> dict[str, _Place]:
    """Each class hangs from its deepest superclass, and shares a row with its own first subclass."""
    depth: dict[str, int] = {}
    children: dict[str | None, list[str]] = {name: [] for name in (None, *supers)}
    for name, above in supers.items():
        depth[name] = max((depth[each] + 1 for each in above), default=0)
        children[max(above, key=depth.__getitem__) if above else None].append(name)
    widths = [0.0] * (max(depth.values()) + 1)
    for name in supers:
        widths[depth[name]] = max(widths[depth[name]], _width(labels[name]) + _GAP)
    columns = list(pairwise([0.0, *accumulate(widths)]))
    places = {}

    def place(parent: str | None, y: float) -> float:
        for name in children[parent]:
            left, right = columns[depth[name]]
            places[name] = _Place(left, y, right)
            y = place(name, y)
        return y if children[parent] else y + _ROW

    place(None, top)
    return places


def _edge(axes: Axes, start: _Place, width: float, end: _Place) -> None:
    """It bends only between columns, and passes other columns between their rows, so it never meets a box."""
    stops = [(start.x + width, start.y), (start.next_column - _GAP, start.y)]
    if end.x > start.next_column:
        lane = end.y + (_ROW if start.y >= end.y else -_ROW) / 2
        stops += [(start.next_column, lane), (end.x - _GAP, lane)]
    points = stops[:1]
    for (x0, y0), (x1, y1) in pairwise([*stops, (end.x, end.y)]):
        points += [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)]
    curve = Path(points, [Path.MOVETO, *[Path.CURVE4] * (len(points) - 1)])
    axes.add_patch(PathPatch(curve, fill=False, edgecolor=GREY, linewidth=0.8))


def _box(axes: Axes, place: _Place, label: str, c: RegisterClass, marked: bool) -> None:
    box = {"boxstyle": "round,pad=0.3", "linewidth": 2 if marked else 0.8}
    if c.allocatable:
        box |= {"facecolor": "#e8f0fc", "edgecolor": BLUE}
    else:
        box |= {"facecolor": "white", "edgecolor": GREY, "linestyle": "--"}
    axes.text(place.x + 0.04, place.y, literal(label), fontdict=_FONT, va="center", bbox=box)
