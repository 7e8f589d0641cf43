"""Two functions from different compiles, line against line."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from mirlab.diffing import Pair, equivalence, in_order, interleaved
from mirlab.diffing.equivalence import ComparedLine, Ignored
from mirlab.mir import MachineFunction

_REGMASK = re.compile(r"<regmask [^>]*>")


@dataclass(frozen=True, slots=True)
class Row:
    """One line. A side is empty where it has nothing to show."""

    a: str
    b: str
    differs: bool
    is_heading: bool = False
    positions: Pair = (-1, -1)

    @property
    def brief(self) -> tuple[str, str]:
        """Both sides, without the long list of a regmask unless that is what differs."""
        a, b = self.a, self.b
        if self.differs and len({*_REGMASK.findall(a + b)}) > 1:
            return a, b
        return _REGMASK.sub("<regmask>", a), _REGMASK.sub("<regmask>", b)


class SideBySide:
    """In the layout of `a`, with the blocks that only `b` has at the end."""

    def __init__(self, a: MachineFunction, b: MachineFunction, ignore: Ignored = frozenset()) -> None:
        self._a, self._b, self._ignore = a, b, ignore
        alignment = equivalence.align_compiles(a, b, ignore)
        self._in_place = set(in_order(sorted(alignment.blocks.items())))
        self.renamed = {f"%bb.{old}": f"%bb.{new}" for old, new in alignment.numbers.items()}
        """The vregs and blocks of `a`, as `b` numbers them."""
        pairs = sorted(alignment.block_pairs(), key=lambda pair: (pair.before < 0, pair.before, pair.after))
        left, right = equivalence.lines(a, ignore), equivalence.lines(b, ignore)
        blocks = {pair: [(left.get(x), right.get(y)) for x, y in alignment.rows(pair)] for pair in pairs}
        self._learn_names([row for rows in blocks.values() for row in rows])
        self.rows: list[Row] = []
        for (i, j, _), rows in blocks.items():
            self.rows += [self._heading(i, j), *(self._row(x, y) for x, y in rows if x or y)]
        old, new = equivalence.data(a, ignore), equivalence.data(b, ignore)
        order = interleaved(equivalence.paired_lines(old, new), range(len(old)), range(len(new)))
        sides = [(old[i] if i >= 0 else None, new[j] if j >= 0 else None) for i, j in order]
        data = [Row(x.text if x else "", y.text if y else "", self._differ(x, y)) for x, y in sides]
        if any(row.differs for row in data):
            self.rows += [Row("frame and constants:", "frame and constants:", False, True), *data]

    def _learn_names(self, pairs: list[tuple[ComparedLine | None, ComparedLine | None]]) -> None:
        taken = set(self.renamed.values())
        for exact in (True, False):
            for x, y in pairs:
                if x and y and (x.template == y.template if exact else x.opcode == y.opcode):
                    for old, new in zip(x.names, y.names, strict=False):
                        if old not in self.renamed and new not in taken:
                            self.renamed[old] = new
                            taken.add(new)

    def _differ(self, x: ComparedLine | None, y: ComparedLine | None) -> bool:
        if not x or not y or x.mask != y.mask:
            return True
        return x.template != y.template or tuple(map(self.renamed.get, x.names)) != y.names

    def _heading(self, i: int, j: int) -> Row:
        if min(i, j) < 0:
            label = f"{(self._a.blocks[i] if j < 0 else self._b.blocks[j]).label}:"
            return Row(label if j < 0 else "", label if i < 0 else "", True, True)
        x, y = self._a.blocks[i], self._b.blocks[j]
        edges = [[f"%bb.{n}" for n in block.successors] for block in (x, y)]
        remarks = ["" if (i, j) in self._in_place else f" ; {index + 1} in the layout" for index in (i, j)]
        if set(map(self.renamed.get, edges[0])) != set(edges[1]):
            remarks = [f" ; successors {' '.join(each) or 'none'}" for each in edges]
        aligned = [equivalence.alignment(block, self._ignore) for block in (x, y)]
        labels = [
            f"{block.label} ({own})" if own else block.label
            for block, own in zip((x, y), aligned, strict=True)
        ]
        differs = any(remarks) or aligned[0] != aligned[1]
        return Row(f"{labels[0]}:{remarks[0]}", f"{labels[1]}:{remarks[1]}", differs, True)

    def _row(self, x: ComparedLine | None, y: ComparedLine | None) -> Row:
        with_memory = x and y and x.opcode == y.opcode and x.accesses != y.accesses

        def shown(function: MachineFunction, line: ComparedLine | None) -> str:
            each = line and function.instructions[line.position]
            return (
                replace(each, memory=each.memory if with_memory else (), attachments=()).text if each else ""
            )

        positions = x.position if x else -1, y.position if y else -1
        return Row(shown(self._a, x), shown(self._b, y), self._differ(x, y), False, positions)
