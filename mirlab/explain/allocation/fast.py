"""The fast allocator, which gives a vreg one stack slot but may move it from register to register."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence

from mirlab.analysis.liveness import covers, liveness
from mirlab.explain.allocation.rewriting import ERASED, Mention, Rewriting, pairings
from mirlab.explain.allocation.slots import Access
from mirlab.mir import MachineFunction, Register
from mirlab.runtime.memo import memoized


def _mentions(function: MachineFunction, span: range) -> Iterator[tuple[Mention, Register]]:
    """The vreg operands in the order they take effect."""
    for position in span:
        instruction = function.instructions[position]
        operands = [
            (k, o) for k, o in enumerate(instruction.operands) if type(o) is Register and o.is_virtual
        ]
        for index, operand in () if instruction.is_debug else sorted(operands, key=lambda o: o[1].is_def):
            yield (position, index), operand


@memoized
def leaving_their_block(function: MachineFunction) -> set[str]:
    """The vregs that are read in a block before that block writes them."""
    found = set()
    for span in function.spans:
        written = set()
        for _, operand in _mentions(function, span):
            if operand.reads and operand.name not in written:
                found.add(operand.name)
            written.add(operand.name)
    return found


class FastRewriting(Rewriting):
    def __init__(self, before: MachineFunction, after: MachineFunction, accesses: Sequence[Access]) -> None:
        self._accesses = accesses
        self._earlier: dict[Mention, Mention] = {}
        """For an operand that reads a vreg, the last one in its block to name it."""
        self._in_block: dict[int, list[tuple[Mention, Register]]] = {}
        for block, span in zip(before.blocks, before.spans, strict=True):
            self._in_block[block.number] = list(_mentions(before, span))
            last: dict[str, Mention] = {}
            for mention, operand in self._in_block[block.number]:
                if operand.reads and operand.name in last:
                    self._earlier[mention] = last[operand.name]
                last[operand.name] = mention
        self._later = {earlier: mention for mention, earlier in self._earlier.items()}
        super().__init__(before, after, (access.position for access in accesses))
        self._holders: dict[str, set[str]] = {}
        """For each slot, the vregs that it may hold."""
        self.owners: dict[str, str] = {}
        known = -1
        while accesses and known < (known := len(self.written) + len(self.owners)):
            for access in accesses:
                if access.slot not in self.owners:
                    self._narrow(access.slot, self._in_register(access))
            self._follow_definitions()
            self._choose_owners()
            self._follow_reloads()
            self.settle()

    def _overlap(self, a: str, b: str) -> bool:
        return self.facts.overlap(a, b) if self.facts else a == b

    def _loaded_between(self, first: Mention, second: Mention) -> list[str]:
        between = range(self.bounds[first[0]][0] + 1, self.bounds[second[0]][1])
        return [r.name for p in between if p in self.inserted for r in self.after.instructions[p].defs]

    def _implied(self, mention: Mention) -> str | None:
        """A value stays in its register from one operand to the next, unless it is reloaded on the way."""
        operand = self.operand(mention)
        later = self._later.get(mention)
        if (
            later
            and (register := self.whole(later))
            and not any(self._overlap(register, loaded) for loaded in self._loaded_between(mention, later))
        ):
            return self._part(register, operand)
        if (earlier := self._earlier.get(mention)) and not self._loaded_between(earlier, mention):
            return self._part(self.whole(earlier), operand)
        return None

    def _bounds_of(self, mention: Mention) -> tuple[int, int]:
        """Nowhere, in a block whose instructions could not be paired."""
        return self.bounds.get(mention[0], (-2, -2))

    def _carried(self, access: Access) -> str:
        registers = self.after.instructions[access.position].registers
        return next((r.name for r in registers if r.is_physical), "")

    def _narrow(self, slot: str, vregs: set[str]) -> None:
        if vregs:
            self._holders[slot] = self._holders.get(slot, vregs) & vregs

    def _in_register(self, access: Access) -> set[str]:
        """The vregs that may be in the register between this access and the nearest write to it."""
        instructions, block = self.after.instructions, self.after.block_at(access.position).number
        is_spill, register, span = access.kind == "spill", self._carried(access), self.after.span_of[block]
        above, below = range(span.start, access.position), range(access.position + 1, span.stop)
        onward = above[::-1] if is_spill else below
        writes = (p for p in onward if any(self._overlap(r.name, register) for r in instructions[p].defs))
        first, last = sorted((access.position, next(writes, onward.stop)))
        found, written = set(), set()
        mentions = self._in_block.get(block, [])
        start = bisect_left(mentions, first, key=lambda each: self._bounds_of(each[0])[1])
        stop = bisect_right(mentions, last, key=lambda each: self._bounds_of(each[0])[0])
        for mention, operand in mentions[start:stop]:
            low, high = self._bounds_of(mention)
            within = first <= low <= last if low == high else low < last and high > first
            if within and self._overlap(self.expected(mention) or register, register):
                if operand.is_def if is_spill else operand.reads and operand.name not in written:
                    found.add(operand.name)
                if operand.is_def and low >= first:
                    written.add(operand.name)
        return found

    def _follow_definitions(self) -> None:
        """Each spill directly follows the definition that it saves, even if that was an erased copy.

        Before LLVM 12 spills waited for the end of the block. Dumps give sizes as types from 13 on.
        """
        by_block = defaultdict(list)
        for access in self._accesses:
            memory = self.after.instructions[access.position].memory
            if access.kind == "spill" and memory and not memory[0].size.isdigit():
                by_block[self.after.block_at(access.position).number].append(access)
        for block, spills in by_block.items():
            defs = [(mention, o.name) for mention, o in self._in_block.get(block, ()) if o.is_def]
            last = {name: mention for mention, name in defs}
            items = []
            for mention, name in defs:
                is_optional = last[name] != mention or not self._is_live_out(name, block)
                items.append((is_optional, set(self._saving(mention, spills))))
            saved = defaultdict(set)
            for (mention, name), possible in zip(defs, pairings(items, len(spills)), strict=True):
                for j in possible - {ERASED}:
                    saved[j].add(name)
                    if len(possible) == 1 and not self.operand(mention).subreg:
                        self.learn(mention, self._carried(spills[j]))
            for j, names in saved.items():
                self._narrow(spills[j].slot, names)

    def _is_live_out(self, vreg: str, block: int) -> bool:
        segments = liveness(self.before).vregs.get(vreg, [])
        return vreg in leaving_their_block(self.before) and covers(
            segments, 2 * self.before.span_of[block].stop - 1
        )

    def _saving(self, definition: Mention, spills: list[Access]) -> Iterator[int]:
        """The indexes of the spills that come soon enough, and store the right register, to save it."""
        name, expected = self.operand(definition).name, self.expected(definition)
        code = self.after.instructions
        low, end = self._bounds_of(definition)
        while end + 1 in self.inserted or (0 <= end < len(code) - 1 and code[end + 1].is_debug):
            end += 1
        start, stop = (bisect_right(spills, p, key=lambda spill: spill.position) for p in (low, end))
        for j in range(start, stop):
            fits = not expected or self._overlap(expected, self._carried(spills[j]))
            if fits and name in self._holders.get(spills[j].slot, (name,)):
                yield j

    def _choose_owners(self) -> None:
        """A vreg has one slot at most, and one that leaves its block has one for certain."""
        count = -1
        while count < (count := len(self.owners)):
            taken = set(self.owners.values())
            unowned = {
                slot: names - taken for slot, names in self._holders.items() if slot not in self.owners
            }
            homes = defaultdict(list)
            for slot, names in unowned.items():
                for name in names & leaving_their_block(self.before):
                    homes[name].append(slot)
            self.owners |= {slots[0]: name for name, slots in homes.items() if len(slots) == 1}
            self.owners |= {slot: min(names) for slot, names in unowned.items() if len(names) == 1}
        self._holders |= {slot: {name} for slot, name in self.owners.items()}

    def _follow_reloads(self) -> None:
        """A vreg that comes into a block, and is reloaded there once, is first read from that register."""
        reloads = defaultdict(list)
        for access in self._accesses:
            if access.kind == "reload" and access.slot in self.owners:
                reloads[self.after.block_at(access.position).number, self.owners[access.slot]].append(access)
        for block, mentions in self._in_block.items():
            for mention, operand in mentions:
                found = reloads.get((block, operand.name), [])
                if len(found) == 1 and operand.reads and mention not in self._earlier:
                    self.learn(mention, self._part(self._carried(found[0]), operand) or "")

    def suspects(self, slot: str) -> set[str]:
        """The vregs that a slot may hold."""
        return self._holders.get(slot, set())

    def all_registers(self) -> dict[str, list[str]]:
        """Each vreg's registers, in the order that the function names them."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for mentions in self._in_block.values():
            for mention, operand in mentions:
                if register := self.whole(mention):
                    found[operand.name][register] = None
        return {name: list(each) for name, each in found.items()}
