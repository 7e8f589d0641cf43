"""`cfg`: a function's control-flow graph as a picture."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from html import escape
from typing import NamedTuple

from mirlab.analysis.frequency import frequencies
from mirlab.analysis.graph import graph
from mirlab.diffing import Diff
from mirlab.errors import MirlabError
from mirlab.history import Step
from mirlab.mir import Block, MachineFunction, Module, counted
from mirlab.runtime import collector
from mirlab.toolchain.drawing import Drawing
from mirlab.view import bundle, labels, layout, tokens
from mirlab.view.layout import HEADER, LINE, PADDING

Heat = bool | Mapping[int, float]
_SEVERITY_FILLS = {"error": "removed-fill", "warning": "loop-fill"}
_MARGIN = 14


class _CodeLine(NamedTuple):
    sign: str
    fill: str
    tooltip: str
    tokens: tokens.Tokens


class _Box(NamedTuple):
    """All that is drawn of a block, in SVG or by dot."""

    block: Block
    note: str
    header_fill: str
    lines: list[_CodeLine]


def _xml(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return escape(re.sub(r"[\x00-\x1f]", "\ufffd", text))


@lru_cache(maxsize=1 << 13)
def _span(token: str) -> str:
    text, colour = _xml(token[1:]), bundle.colours().get(token[0])
    return f'<tspan fill="{colour}">{text}</tspan>' if colour else text


def dot_label(text: str) -> str:
    """Text for one of dot's HTML-like labels, which expand `\\N` and its kin too."""
    return _xml(text).replace("\\", "\\\\")


def _heat_colour(heat: float) -> str:
    cold, hot = (bytes.fromhex(bundle.colours()[name][1:]) for name in ("panel", "hot"))
    return "#" + bytes(round(a + (b - a) * heat * 0.7) for a, b in zip(cold, hot, strict=True)).hex()


def _svg_box(box: _Box, is_stub: bool, x: float, y: float, width: float, height: float) -> str:
    parts = [
        f'<g transform="translate({x} {y})"><rect width="{width}" height="{height}" fill="white"/>'
        f'<rect width="{width}" height="{HEADER - 2}" fill="{box.header_fill}"/>'
        f'<text x="{PADDING}" y="14" font-weight="bold">{_xml(layout.title(box.block))}</text>'
        f'<text x="{width - PADDING}" y="14" text-anchor="end" font-size="10">{box.note}</text>'
    ]
    for row, (sign, fill, tooltip, line) in enumerate(box.lines):
        top = HEADER + 2 + row * LINE
        if fill:
            parts.append(f'<rect y="{top}" width="{width}" height="{LINE}" fill="{fill}"/>')
        text = "".join(map(_span, line))
        hint = f"<title>{_xml(tooltip)}</title>" if tooltip else ""
        parts.append(f'<text x="{PADDING}" y="{top + 13}" xml:space="preserve">{hint}{sign} {text}</text>')
    stroke = f'stroke="{bundle.colours()["faint"]}"' + (' stroke-dasharray="4 3"' if is_stub else "")
    return "".join([*parts, f'<rect width="{width}" height="{height}" fill="none" {stroke}/></g>'])


class Diagram(Drawing):
    """A drawing of a control-flow graph, as `cfg` returns it. It shows itself in a notebook."""

    @collector.paused()
    def __init__(
        self, function: MachineFunction, diff: Diff | None, around: int | None, heat: Heat = False
    ) -> None:
        self._function, self._pairs = function.with_stubs, None if diff is None else diff.alignment
        self._problems = labels.problems(function)
        self._present = len(function.blocks)
        blocks, depths = self._function.blocks, graph(self._function).loop_depth
        numbers = [block.number for block in blocks]
        if around is not None and around not in numbers:
            raise MirlabError(f"{function.name} has no block bb.{around}")
        changed = (i for i, span in enumerate(self._function.spans) if any(map(self._change, span)))
        centre = next(changed, 0) if around is None else numbers.index(around)

        notes = labels.box_notes(function)
        fills = [bundle.colours()["loop-fill" if depths[number] else "block-fill"] for number in numbers]
        if runs := frequencies(function) if heat is True else heat:
            for index, (words, level) in enumerate(labels.heats(function, runs)):
                notes[index], fills[index] = words, _heat_colour(level)
        for index, change in labels.box_changes(self._pairs).items() if self._pairs else ():
            notes[index] = f"{notes[index]} · {change}" if notes[index] else change
        self._boxes = {
            index: _Box(blocks[index], notes[index], fills[index], list(self._lines(index)))
            for index in sorted(layout.neighbourhood(self._function, centre))
        }
        self._layout = layout.lay_out(self._function, {i: layout.box_size(blocks[i]) for i in self._boxes})

    def _change(self, position: int) -> str:
        return self._pairs.change_at(position) if self._pairs else ""

    def _lines(self, index: int) -> Iterator[_CodeLine]:
        for position in self._function.spans[index]:
            instruction, change = self._function.instructions[position], self._change(position)
            if not instruction.is_debug:
                severity, message = self._problems.get(position, ("", ""))
                sign = "!" if severity else labels.SIGNS[change]
                fill = bundle.colours().get(_SEVERITY_FILLS.get(severity, f"{change}-fill"), "")
                pieces = tokens.without(tokens.tokens(instruction), tokens.DEBUG)
                for line in tokens.wrapped(pieces, layout.COLUMNS):
                    yield _CodeLine(sign, fill, message, line)
                    sign = " "

    @cached_property
    def dot(self) -> str:
        """Graphviz source with the instructions as labels."""
        import graphviz

        source = graphviz.Digraph(node_attr={"shape": "plain", "fontname": "monospace", "fontsize": "11"})
        for block, note, header_fill, lines in self._boxes.values():
            cells = [(header_fill, f"{block.label}  {note}")]
            cells += [(fill, f"{sign} {''.join(t[1:] for t in line)}") for sign, fill, _, line in lines]
            rows = "".join(
                f'<tr><td align="left" bgcolor="{c or "white"}">{dot_label(t)}</td></tr>' for c, t in cells
            )
            source.node(
                f"bb{block.number}", f'<<table border="1" cellborder="0" cellspacing="0">{rows}</table>>'
            )
        for edge in sorted(self._layout.edges):
            start, end = self._boxes[edge.source].block, self._boxes[edge.target].block
            label = labels.probabilities(start).get(end.number)
            source.edge(
                f"bb{start.number}", f"bb{end.number}", label, style="dashed" if edge.is_back else None
            )
        return str(source.source)

    @cached_property
    @collector.paused()
    def svg(self) -> str:
        """The drawing, as the text of an SVG file."""
        placed, boxes, total = self._layout, self._boxes, len(self._function.blocks)
        ink, muted, back_edge = (bundle.colours()[name] for name in ("ink", "muted", "back-edge"))
        width, height = max(placed.width, 260) + 2 * _MARGIN + 30, placed.height + 2 * _MARGIN + LINE
        part = f", {len(boxes)} of {total:,} blocks" if len(boxes) < total else ""
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
            f' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="12" fill="{ink}">',
            '<marker id="mirlab-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7"'
            f' orient="auto"><path d="M0 0L8 4L0 8z" fill="{muted}"/></marker>',
            f'<rect width="100%" height="100%" fill="white"/><text x="{_MARGIN}" y="{LINE}" fill="{muted}">'
            f'{_xml(self._function.name)}{part}</text><g transform="translate({_MARGIN} {_MARGIN + LINE})">',
        ]
        for source, target, is_back, (x, y), _, path in placed.edges:
            stroke = f'stroke="{back_edge}" stroke-dasharray="6 3"' if is_back else f'stroke="{muted}"'
            parts.append(
                f'<path d="{path}" fill="none" {stroke} stroke-width="1.3" marker-end="url(#mirlab-arrow)"/>'
            )
            if label := labels.edge_labels(boxes[source].block).get(boxes[target].block.number):
                parts.append(f'<text x="{x + 3}" y="{y + 11}" font-size="10" fill="{muted}">{label}</text>')
        parts += [_svg_box(boxes[i], i >= self._present, *place) for i, place in placed.boxes.items()]
        return "\n".join([*parts, "</g></svg>"])

    def __repr__(self) -> str:
        return f"<Diagram of {self._function.name[:80]}: {counted(self._present, 'block')}>"


def cfg(
    function_or_step: MachineFunction | Step | Diff, *, around: int | None = None, heat: Heat = False
) -> Diagram:
    """Draw the control-flow graph of a function.

    Args:
        function_or_step: A function, a step or a `Diff`. The last two draw the function afterwards, coloured by what
            changed.
        around: The number of a block, to draw only its neighbourhood. A function of more than 400 blocks is always
            drawn so, by default around the first block that changed.
        heat: True colours the blocks by how often each runs in a call, going by the branch probabilities. You can also
            pass counts by block number, such as `Call.blocks`.
    """
    if not isinstance(heat, bool | Mapping):
        raise MirlabError(f"heat takes True or counts by block number, not {type(heat).__name__}")
    subject: object = function_or_step
    if isinstance(subject, Module) and len(subject) == 1:
        subject = next(iter(subject.values()))
    if isinstance(subject, Step):
        return Diagram(subject.after, subject.diff, around, heat)
    if isinstance(subject, Diff):
        return Diagram(subject.after, subject, around, heat)
    if not isinstance(subject, MachineFunction):
        raise MirlabError(
            f"cfg needs a function, a diff or a step, such as history[-1], not {type(subject).__name__}"
        )
    return Diagram(subject, None, around, heat)
