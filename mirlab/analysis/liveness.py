"""Where each register holds a value that is still needed.

Instruction `p` has two points: `2p`, where it reads, and `2p + 1`, where it writes. Liveness is solved for
pieces, each a bit of an integer: a group of lanes of a vreg, or one unit of a physical register.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from mirlab.analysis.graph import graph
from mirlab.analysis.registers import register_file
from mirlab.mir import Block, BlockRef, Instruction, MachineFunction, Register, RegMask
from mirlab.runtime.memo import memoized
from mirlab.target.facts import facts_for

Segment = tuple[int, int]
"""First and last, both included."""


@dataclass(frozen=True, slots=True)
class Liveness:
    """Segments of points, in layout order."""

    vregs: dict[str, list[Segment]]
    units: dict[int, list[Segment]]


class _Effect(NamedTuple):
    reads: int = 0
    writes: int = 0
    kills: int = 0
    """The pieces whose old value is gone: those written, those a regmask clobbers, those an `undef` drops."""
    early: int = 0


class _Pieces:
    def __init__(self, function: MachineFunction) -> None:
        self._facts = facts_for(function.target)
        self.owners: list[str | int] = []
        """For each bit, its vreg or its unit."""
        self._bits: dict[tuple[str, str | None], int] = {}
        self._units: dict[int, int] = {}
        mentioned: dict[str, set[str]] = defaultdict(set)
        for instruction in function.instructions:
            for r in () if instruction.is_debug else instruction.registers:
                mentioned[r.name].update([r.subreg] if r.subreg else ())
        allocatable = register_file(function).units
        for name in (*mentioned, *(_live_in(text) for b in function.blocks for text in b.live_ins)):
            if self._facts and not name.startswith("%"):
                units = allocatable.intersection(self._facts.units(name))
                self._units |= {unit: self._new(unit) for unit in units if unit not in self._units}
                self._bits[name, None] = sum(self._units[unit] for unit in units)
        self.physical = sum(self._units.values())
        for name, indexes in mentioned.items():
            if name.startswith("%"):
                self._add_vreg(name, function.vregs[name].constraint, sorted(indexes))

    def _new(self, owner: str | int) -> int:
        self.owners.append(owner)
        return 1 << (len(self.owners) - 1)

    def _add_vreg(self, name: str, reg_class: str | None, indexes: list[str]) -> None:
        """One piece for each group of lanes that the function's subregister indexes can tell apart."""
        facts = self._facts
        if not (indexes and facts and reg_class in facts.classes and all(i in facts.lanes for i in indexes)):
            self._bits[name, None] = self._new(name)
            return
        every = facts.classes[reg_class].lanes
        groups = {tuple(i for i in indexes if facts.lanes[i] >> lane & 1) for lane in _ones(every)}
        if any(not every & ~facts.lanes[i] for i in indexes):
            groups.add(())  # The upper half of a ymm register, for one, has no lane.
        pieces = {group: self._new(name) for group in sorted(groups)}
        self._bits[name, None] = sum(pieces.values())
        for index in indexes:
            self._bits[name, index] = sum(bit for group, bit in pieces.items() if index in group)

    def whole(self, name: str) -> int:
        return self._bits.get((name, None), 0)

    def of(self, r: Register) -> int:
        return self._bits.get((r.name, r.subreg)) or self.whole(r.name)

    @memoized
    def _clobbered(self, mask: RegMask) -> int:
        if not self._facts or (preserved := self._facts.preserved_by(mask)) is None:
            return 0
        kept = {unit for name in preserved for unit in self._facts.units(name)}
        return sum(bit for unit, bit in self._units.items() if unit not in kept)

    def effect(self, instruction: Instruction) -> _Effect:
        # A bundle's header only repeats what its members do.
        if instruction.is_debug or instruction.opcode == "BUNDLE":
            return _Effect()
        reads = writes = kills = early = 0
        lists_clobbers = self._facts and self._facts.lists_clobbers(instruction.opcode)
        for operand in instruction.operands:
            if type(operand) is RegMask:
                kills |= self._clobbered(operand)
            elif type(operand) is Register:
                bits, undef = self.of(operand), "undef" in operand.flags
                if not operand.is_def:
                    reads |= 0 if undef or instruction.is_phi else bits
                    continue
                writes |= 0 if lists_clobbers and "dead" in operand.flags else bits
                kills |= self.whole(operand.name) if undef else bits
                early |= bits if "early-clobber" in operand.flags else 0
                if operand.reads and not self._bits.get((operand.name, operand.subreg)):
                    reads |= bits  # With its lanes unknown, a partial write must keep the whole.
        return _Effect(reads, writes, kills, early)


def _live_in(text: str) -> str:
    return text.partition(":")[0]


def _ones(bits: int) -> Iterator[int]:
    while bits:
        index = bits.bit_length() - 1
        bits ^= 1 << index
        yield index


class _Solver:
    """A piece is live where some path still reads it and some path has written it."""

    def __init__(self, function: MachineFunction) -> None:
        self.function, self.pieces, self.edges = function, _Pieces(function), graph(function)
        reachable = self.edges.reverse_postorder
        self.order = list(dict.fromkeys([*reachable, *self.edges.successors]))
        self.exposed: dict[int, int] = {}
        self.killed: dict[int, int] = {}
        self.left: dict[int, int] = {}
        """What each block writes and does not lose again."""
        self.given: dict[int, int] = {}
        self.phi_reads: dict[int, int] = defaultdict(int)
        written = 0
        for block in function.blocks:
            written |= self._summarize(block)
        if reachable:
            # Hand-written MIR need not define its vregs, or list its live-ins.
            unlisted = 0 if "TracksLiveness" in function.properties else self.pieces.physical
            undefined = [bits for name in function.vregs if not (bits := self.pieces.whole(name)) & written]
            self.given[reachable[0]] |= unlisted | sum(undefined)
        self.needed_on_exit = self._spread(
            self.phi_reads, self.exposed, self.order[::-1], self.edges.predecessors
        )
        self.written_on_entry = self._spread(self.given, self.left, self.order, self.edges.successors)

    def _summarize(self, block: Block) -> int:
        exposed = killed = left = written = given = 0
        for instruction in block.instructions:
            effect = self.pieces.effect(instruction)
            exposed |= effect.reads & ~killed
            killed |= effect.kills
            left = left & ~effect.kills | effect.writes
            written |= effect.writes
            for value, source in pairwise(instruction.operands) if instruction.is_phi else ():
                if type(value) is Register and type(source) is BlockRef and value.reads:
                    self.phi_reads[source.number] |= self.pieces.of(value)
        for text in block.live_ins:
            given |= self.pieces.whole(_live_in(text))
        number = block.number
        self.exposed[number], self.killed[number], self.left[number] = exposed, killed, left
        self.given[number] = given
        return written

    def _spread(
        self, start: dict[int, int], added: dict[int, int], order: list[int], edges: dict[int, list[int]]
    ) -> dict[int, int]:
        """What reaches each block along the edges. A block passes on what it adds, and what it does not kill."""
        reached = {number: start[number] for number in order}
        changed = True
        while changed:
            changed = False
            for number in order:
                passed_on = added[number] | reached[number] & ~self.killed[number]
                for neighbour in edges[number]:
                    if passed_on & ~reached[neighbour]:
                        reached[neighbour] |= passed_on
                        changed = True
        return reached

    def on_entry(self, block: int) -> int:
        """The pieces that are live into a block."""
        needed = self.needed_on_exit[block] & ~self.killed[block] | self.exposed[block]
        return needed & self.written_on_entry[block]

    def points(self) -> Iterator[int]:
        """The live pieces at each point."""
        for block in self.function.blocks:
            effects = [self.pieces.effect(instruction) for instruction in block.instructions]
            needed = [self.needed_on_exit[block.number]]
            for effect in reversed(effects):
                needed.append(needed[-1] & ~effect.kills | effect.reads)
            written = self.written_on_entry[block.number]
            for effect in effects:
                yield needed.pop() & written | effect.early
                written = written & ~effect.kills | effect.writes
                yield needed[-1] & written | effect.writes


def covers(segments: list[Segment], point: int) -> bool:
    index = bisect_left(segments, (point + 1, 0)) - 1
    return index >= 0 and segments[index][1] >= point


def merged(segments: Iterable[Segment]) -> list[Segment]:
    """In order, with those that overlap or touch joined."""
    result: list[Segment] = []
    for first, last in sorted(segments):
        if result and first <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(last, result[-1][1]))
        else:
            result.append((first, last))
    return result


@memoized
def liveness(function: MachineFunction) -> Liveness:
    solver = _Solver(function)
    segments: dict[str | int, list[Segment]] = defaultdict(list)
    began: dict[int, int] = {}
    previous = 0
    for point, live in enumerate(chain(solver.points(), [0])):  # Nothing is live past the end.
        for bit in _ones(live ^ previous):
            if bit in began:
                segments[solver.pieces.owners[bit]].append((began.pop(bit), point - 1))
            else:
                began[bit] = point
        previous = live
    joined = sorted(((owner, merged(each)) for owner, each in segments.items()), key=lambda item: item[1][0])
    return Liveness(
        {owner: each for owner, each in joined if isinstance(owner, str)},
        {owner: each for owner, each in joined if isinstance(owner, int)},
    )


def live_in_vregs(function: MachineFunction) -> dict[int, set[str]]:
    """By block. It is quicker than `liveness`, since it does not look inside the blocks again."""
    solver = _Solver(function)
    owners, virtual = solver.pieces.owners, ~solver.pieces.physical
    return {
        block.number: {str(owners[bit]) for bit in _ones(solver.on_entry(block.number) & virtual)}
        for block in function.blocks
    }


@memoized
def physical_segments(function: MachineFunction) -> dict[str, list[Segment]]:
    """Points by register. Aliases share one entry, under the widest name that the function uses."""
    file, units = register_file(function), liveness(function).units
    names = {r.name for i in function.instructions for r in i.registers if r.is_physical}
    names.update(_live_in(text) for block in function.blocks for text in block.live_ins)
    found = {
        name: merged(segment for unit in own for segment in units.get(unit, ()))
        for name, own in file.widest(names).items()
    }
    return {name: segments for name, segments in found.items() if segments}


@memoized
def live_ranges(function: MachineFunction) -> dict[str, list[Segment]]:
    """Each segment's first and last position: vregs as they begin, then allocatable physical registers."""
    points = liveness(function).vregs | physical_segments(function)
    return {name: [(first // 2, last // 2) for first, last in each] for name, each in points.items()}
