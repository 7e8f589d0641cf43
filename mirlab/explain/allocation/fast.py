"""The fast allocator, which gives a vreg one stack slot but may move it from register to register."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mirlab.explain.allocation.rewriting import Mention, Rewriting
from mirlab.explain.allocation.slots import Access
from mirlab.mir.model import MachineFunction, per_function
from mirlab.mir.operands import Register
from mirlab.pipeline.diff.matching import spans


def _mentions(function: MachineFunction, span: range) -> Iterator[tuple[Mention, Register]]:
    """The vreg operands in the order they take effect."""
    for position in span:
        instruction = function.instructions[position]
        operands = [
            (k, o) for k, o in enumerate(instruction.operands) if type(o) is Register and o.is_virtual
        ]
        for index, operand in () if instruction.is_debug else sorted(operands, key=lambda o: o[1].is_def):
            yield (position, index), operand


@per_function
def leaving_their_block(function: MachineFunction) -> set[str]:
    """The vregs that are read in a block before that block writes them."""
    found = set()
    for span in spans(function):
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
        for block, span in zip(before.blocks, spans(before), strict=True):
            self._in_block[block.number] = list(_mentions(before, span))
            last: dict[str, Mention] = {}
            for mention, operand in self._in_block[block.number]:
                if operand.reads and operand.name in last:
                    self._earlier[mention] = last[operand.name]
                last[operand.name] = mention
        self._later = {earlier: mention for mention, earlier in self._earlier.items()}
        super().__init__(before, after, (access.position for access in accesses))

    def _overlap(self, a: str, b: str) -> bool:
        return self.facts.overlap(a, b) if self.facts else a == b

    def _loaded_between(self, first: Mention, second: Mention) -> list[str]:
        between = range(self.bounds[first[0]][0] + 1, self.bounds[second[0]][1])
        return [r.name for p in between if p in self.inserted for r in self.after.instructions[p].defs]

    def _implied(self, mention: Mention) -> str | None:
        """A value stays in its register from one operand to the next, unless it is reloaded on the way."""
        operand = self.operand(mention)
        if (later := self._later.get(mention)) and (register := self.whole(later)):
            if not any(self._overlap(register, loaded) for loaded in self._loaded_between(mention, later)):
                return self._part(register, operand)
        if (earlier := self._earlier.get(mention)) and not self._loaded_between(earlier, mention):
            return self._part(self.whole(earlier), operand)
        return None

    def _suspects(self, access: Access, span: range) -> set[str]:
        """The vregs that may be in the register between this access and the nearest write to it."""
        instructions = self.after.instructions
        named = [r.name for r in instructions[access.position].registers if r.is_physical]
        if not named:
            return set()
        is_spill, register = access.kind == "spill", named[0]
        onward = (
            range(access.position - 1, span.start - 1, -1)
            if is_spill
            else range(access.position + 1, span.stop)
        )
        writes = (p for p in onward if any(self._overlap(r.name, register) for r in instructions[p].defs))
        first, last = sorted((access.position, next(writes, onward.stop)))
        found, written = set(), set()
        for mention, operand in self._in_block.get(self.after.block_at(access.position).number, ()):
            low, high = self.bounds.get(mention[0], (-2, -2))
            within = first <= low <= last if low == high else low < last and high > first
            if within and self._overlap(self.expected(mention) or register, register):
                if operand.is_def if is_spill else operand.reads and operand.name not in written:
                    found.add(operand.name)
                if operand.is_def and low >= first:
                    written.add(operand.name)
        return found

    def owners(self) -> dict[str, str]:
        """The vreg that each slot holds, where only one fits every spill and reload of it."""
        new_spans = dict(zip((block.number for block in self.after.blocks), spans(self.after), strict=True))
        suspects: dict[str, set[str]] = {}
        for access in self._accesses:
            if found := self._suspects(access, new_spans[self.after.block_at(access.position).number]):
                suspects[access.slot] = suspects.get(access.slot, found) & found
        owners: dict[str, str] = {}
        must_have_one = leaving_their_block(self.before)
        count = -1
        while count < (count := len(owners)):
            taken = set(owners.values())
            open_slots = {slot: names - taken for slot, names in suspects.items() if slot not in owners}
            homes = defaultdict(list)
            for slot, names in open_slots.items():
                for name in names & must_have_one:
                    homes[name].append(slot)
            owners |= {slots[0]: name for name, slots in homes.items() if len(slots) == 1}
            owners |= {slot: names.pop() for slot, names in open_slots.items() if len(names) == 1}
        return owners

    def all_registers(self) -> dict[str, list[str]]:
        """Each vreg's registers, in the order that the function names them."""
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for mentions in self._in_block.values():
            for mention, operand in mentions:
                if register := self.whole(mention):
                    found[operand.name][register] = None
        return {name: list(each) for name, each in found.items()}
