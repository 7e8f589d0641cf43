"""`cfg`: a function's control-flow graph as a picture."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from html import escape
from pathlib import Path

from mirlab import collector, files
from mirlab.analysis.frequency import frequencies
from mirlab.analysis.graph import graph
from mirlab.diffing import Diff
from mirlab.errors import MirlabError, ToolError
from mirlab.history import Step
from mirlab.mir import MachineFunction, Module, counted
from mirlab.toolchain import process
from mirlab.toolchain.locate import find_dot
from mirlab.view import layout, marks, tokens
from mirlab.view.layout import HEADER, LINE, PADDING

_FILLS = {
    "added": "#d9f5e0",
    "modified": "#fff1c2",
    "moved": "#e6e0ff",
    "error": "#ffd5d5",
    "warning": "#ffe3c2",
}
_INKS = {"o": "#0b4fb3", "v": "#a1370d", "p": "#0a6e5c", "c": "#7a3fb0", "n": "#8a5a00", "b": "#0b6a9e"}
_INKS |= dict.fromkeys("flmk", "#667080")
Heat = bool | Mapping[int, float]
_COLD, _HOT = (245, 246, 248), (246, 130, 94)
_MARGIN = 14
_MOST_CHANCES = 4
"""Under a switch, more labels would overlap. cfg.js uses the same."""


def _printable(text: str) -> str:
    """XML cannot hold control characters, even escaped."""
    return re.sub(r"[\x00-\x1f]", "\ufffd", text)


def _xml(text: str) -> str:
    return escape(_printable(text))


@lru_cache(maxsize=1 << 13)
def _span(token: str) -> str:
    text = _xml(token[1:])
    return f'<tspan fill="{_INKS[token[0]]}">{text}</tspan>' if token[0] in _INKS else text


def _label(text: str) -> str:
    """Text for one of dot's HTML-like labels, which expand `\\N` and its kin too."""
    return _xml(text).replace("\\", "\\\\")


class Diagram:
    """Has `.svg`, `.dot` and `.save(path)`, and shows itself in a notebook."""

    @collector.paused()
    def __init__(
        self, function: MachineFunction, diff: Diff | None, around: int | None, heat: Heat = False
    ) -> None:
        runs = frequencies(function) if heat is True else heat
        self._heats = marks.heats(function.with_stubs, runs) if runs else []
        self._function, self._pairs = function.with_stubs, None if diff is None else diff.alignment
        self._origins = {b: a for a, b in self._pairs.blocks.items()} if self._pairs else {}
        self._problems = marks.problems(function)
        self._present = len(function.blocks)
        numbers = [block.number for block in self._function.blocks]
        if around is not None and around not in numbers:
            raise MirlabError(f"{function.name} has no block bb.{around}")
        changed = (i for i, span in enumerate(self._function.spans) if any(map(self._change, span)))
        centre = next(changed, 0) if around is None else numbers.index(around)
        self._shown = layout.neighbourhood(self._function, centre)

    def _change(self, position: int) -> str:
        return self._pairs.change_at(position) if self._pairs else ""

    def _rows(self, index: int) -> Iterator[tuple[str, str, str, tokens.Tokens]]:
        """Each line of a block: its sign, fill, tooltip and tokens."""
        for position in self._function.spans[index]:
            instruction = self._function.instructions[position]
            if not instruction.is_debug:
                severity, message = self._problems.get(position, ("", ""))
                sign = "!" if severity else marks.SIGNS[self._change(position)]
                for line in tokens.wrapped(
                    tokens.without(tokens.tokens(instruction), tokens.DEBUG), layout.COLUMNS
                ):
                    yield sign, _FILLS.get(severity or self._change(position), ""), message, line
                    sign = " "

    def _remark(self, index: int) -> str:
        if index >= self._present:
            return "not shown"
        block = self._function.blocks[index]
        depth = graph(self._function).loop_depth[block.number]
        remarks = [self._heats[index][0]] if self._heats else [f"loop {depth}"] if depth else []
        if self._pairs and self._pairs.before.blocks:
            origin = self._origins.get(index)
            gone = origin is not None and sum(
                self._pairs.forward[p] < 0 for p in self._pairs.before.spans[origin]
            )
            remarks += ["new"] if origin is None else [f"−{gone}"] if gone else []
        return " · ".join(remarks)

    def _header(self, index: int) -> str:
        """The colour of a block's first line."""
        if self._heats:
            mixed = (
                cold + (hot - cold) * self._heats[index][1] for cold, hot in zip(_COLD, _HOT, strict=True)
            )
            return f"#{bytes(map(round, mixed)).hex()}"
        return (
            "#fbe9d9" if graph(self._function).loop_depth[self._function.blocks[index].number] else "#e8ecf2"
        )

    def _probability(self, source: int, target: int) -> str:
        block = self._function.blocks[source]
        chance = block.probabilities[block.successors.index(self._function.blocks[target].number)]
        return f"{chance:.0%}" if chance is not None and len(block.successors) > 1 else ""

    @cached_property
    def dot(self) -> str:
        """Graphviz source with the instructions as labels."""
        import graphviz

        source = graphviz.Digraph(node_attr={"shape": "plain", "fontname": "monospace", "fontsize": "11"})
        edges, blocks = graph(self._function), self._function.blocks
        index = {block.number: i for i, block in enumerate(blocks) if i in self._shown}
        for number, i in index.items():
            cells = [(self._header(i), f"{blocks[i].label}  {self._remark(i)}")]
            cells += [
                (fill, f"{sign} {''.join(t[1:] for t in line)}") for sign, fill, _, line in self._rows(i)
            ]
            rows = "".join(
                f'<tr><td align="left" bgcolor="{c or "white"}">{_label(t)}</td></tr>' for c, t in cells
            )
            source.node(f"bb{number}", f'<<table border="1" cellborder="0" cellspacing="0">{rows}</table>>')
            for target in (n for n in edges.successors[number] if n in index):
                style = "dashed" if edges.dominates(target, number) else None
                source.edge(
                    f"bb{number}", f"bb{target}", self._probability(i, index[target]) or None, style=style
                )
        return str(source.source)

    @cached_property
    @collector.paused()
    def svg(self) -> str:
        """The drawing, as the text of an SVG file."""
        blocks = self._function.blocks
        placed = layout.lay_out(self._function, {i: layout.box_size(blocks[i]) for i in sorted(self._shown)})
        width, height = max(placed.width, 260) + 2 * _MARGIN + 30, placed.height + 2 * _MARGIN + LINE
        part = f", {len(self._shown)} of {len(blocks):,} blocks" if len(self._shown) < len(blocks) else ""
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
            ' font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="12" fill="#1f2530">',
            '<marker id="mirlab-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7"'
            ' orient="auto"><path d="M0 0L8 4L0 8z" fill="#667080"/></marker>',
            f'<rect width="100%" height="100%" fill="white"/><text x="{_MARGIN}" y="{LINE}" fill="#667080">'
            f'{_xml(self._function.name)}{part}</text><g transform="translate({_MARGIN} {_MARGIN + LINE})">',
        ]
        for source, target, back, (x, y), _, path in placed.edges:
            stroke = 'stroke="#b3541e" stroke-dasharray="6 3"' if back else 'stroke="#667080"'
            parts.append(
                f'<path d="{path}" fill="none" {stroke} stroke-width="1.3" marker-end="url(#mirlab-arrow)"/>'
            )
            if (chance := self._probability(source, target)) and len(
                blocks[source].successors
            ) <= _MOST_CHANCES:
                parts.append(f'<text x="{x + 3}" y="{y + 11}" font-size="10" fill="#667080">{chance}</text>')
        parts += [self._box(index, *box) for index, box in placed.boxes.items()]
        return "\n".join([*parts, "</g></svg>"])

    def _box(self, index: int, x: float, y: float, width: float, height: float) -> str:
        block = self._function.blocks[index]
        parts = [
            f'<g transform="translate({x} {y})"><rect width="{width}" height="{height}" fill="white"/>'
            f'<rect width="{width}" height="{HEADER - 2}" fill="{self._header(index)}"/>'
            f'<text x="{PADDING}" y="14" font-weight="bold">{_xml(layout.title(block))}</text>'
            f'<text x="{width - PADDING}" y="14" text-anchor="end" font-size="10">{self._remark(index)}</text>'
        ]
        for row, (sign, fill, tooltip, line) in enumerate(self._rows(index)):
            top = HEADER + 2 + row * LINE
            if fill:
                parts.append(f'<rect y="{top}" width="{width}" height="{LINE}" fill="{fill}"/>')
            text = "".join(map(_span, line))
            hint = f"<title>{_xml(tooltip)}</title>" if tooltip else ""
            parts.append(
                f'<text x="{PADDING}" y="{top + 13}" xml:space="preserve">{hint}{sign} {text}</text>'
            )
        stroke = 'stroke="#9aa4b2"' + ' stroke-dasharray="4 3"' * (index >= self._present)
        return "".join([*parts, f'<rect width="{width}" height="{height}" fill="none" {stroke}/></g>'])

    def save(self, path: files.PathLike) -> None:
        """Write .svg, .dot, .png or .pdf, by the extension."""
        kind = Path(path).suffix.lower()
        if kind in (".svg", ".dot", ".gv"):
            data = (self.svg if kind == ".svg" else self.dot).encode()
        elif kind in (".png", ".pdf"):
            result = process.run([find_dot(), f"-T{kind[1:]}"], self.dot.encode())
            if not result.ok:
                raise ToolError(f"dot failed: {result.complaint}")
            data = result.stdout
        else:
            raise MirlabError(f"cannot save a diagram as {Path(path).name}: use .svg, .dot, .png or .pdf")
        with files.replacing(path) as file:
            file.write(data)

    def _repr_html_(self) -> str:
        # A bare SVG output would be shrunk to the cell's width, which leaves a large graph unreadable.
        drawing = f'<div style="width:max-content">{self.svg}</div>'
        return f'<div class="mathjax_ignore" style="overflow:auto;max-height:80vh">{drawing}</div>'

    def __repr__(self) -> str:
        return f"<Diagram of {self._function.name[:80]}: {counted(self._present, 'block')}>"


def cfg(
    function_or_step: MachineFunction | Step | Diff, *, around: int | None = None, heat: Heat = False
) -> Diagram:
    """The control-flow graph. Of a step or a `Diff`, it is the function afterwards, coloured by what changed.

    Above 400 blocks only a neighbourhood is drawn: of block `around`, by default the first changed one.
    `heat=True` colours the blocks by how often each runs in a call, going by the branch probabilities. It also takes
    counts by block number.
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
