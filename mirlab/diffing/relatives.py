"""The links that an alignment cannot hold, because they are not one to one: merges and duplicates.

All are inferred. Looking alike is never enough: data flow or control flow must lead from one to the other.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property

from mirlab.analysis.graph import graph
from mirlab.analysis.vregs import definitions, vregs
from mirlab.diffing.alignment import Alignment
from mirlab.diffing.forms import form
from mirlab.diffing.sequences import Pair, grouped
from mirlab.mir import Instruction, MachineFunction, MemoryOperand
from mirlab.runtime.memo import memoized

_CSE_PASSES = ("machine-cse", "early-machinelicm")
_FARTHEST = 64
"""How many blocks or copies one search may pass through, which keeps the whole linear."""


def _virtual_result(instruction: Instruction) -> str | None:
    result = form(instruction).result
    return result if result and result[0] == "%" else None


def _inputs(instruction: Instruction) -> list[str]:
    return [r.name for r in instruction.uses if not r.is_implicit]


class _Side:
    """One snapshot of a step, and its links to the other."""

    def __init__(self, function: MachineFunction, links: Sequence[int], numbers: dict[int, int]) -> None:
        self.function, self.links, self.numbers = function, links, numbers
        self.instructions = function.instructions
        self.unlinked = [p for p, q in enumerate(links) if q < 0 and not self.instructions[p].is_debug]

    def block(self, position: int) -> int:
        return self.function.block_at(position).number

    def key(self, position: int) -> Hashable:
        """What a duplicate shares with its original. In SSA form it has vregs of its own."""
        instruction = self.instructions[position]
        renamed = any(r.is_virtual for r in instruction.registers)
        return form(instruction).shape if renamed else form(instruction).core

    @memoized
    def body(self, block: int) -> list[int]:
        """The block without the branches, phis and vreg copies that joining blocks adds and drops."""
        return [p for p in self.function.span_of[block] if self._is_payload(self.instructions[p])]

    @staticmethod
    def _is_payload(i: Instruction) -> bool:
        glue = i.is_copy and i.registers[0].is_virtual and i.registers[1].is_virtual
        return not (glue or i.is_debug or i.is_phi or form(i).is_branch)

    def entered_from(self, block: int, other: _Side) -> list[int]:
        """The blocks of `other` where the code at the end of this block could be."""
        found: list[int] = []
        pending = [block]
        for number in pending:
            if number in self.numbers:
                found += graph(other.function).successors[self.numbers[number]]
            elif len(pending) < _FARTHEST:
                pending += [p for p in graph(self.function).predecessors[number] if p not in pending]
        return list(dict.fromkeys(found))

    def run_of(self, keys: list[Hashable], starts: list[int]) -> list[int]:
        """Where `keys` run from the top of one of these blocks and on. Empty unless there is one place."""
        whole: list[tuple[int, ...]] = []
        partial: list[tuple[int, ...]] = []
        pending: list[tuple[int, list[int]]] = [(start, []) for start in starts]
        for block, found in pending:
            body = self.body(block)
            taken = body[: len(keys) - len(found)]
            if any(self.key(p) != keys[len(found) + n] for n, p in enumerate(taken)):
                continue
            if len(found) + len(taken) == len(keys):
                (whole if taken == body else partial).append(tuple(found + taken))
            elif len(pending) < len(starts) + _FARTHEST:
                pending += [(s, found + taken) for s in graph(self.function).successors[block]]
        runs = set(whole or partial)
        return list(runs.pop()) if len(runs) == 1 else []


def _shared_tails(side: _Side, other: _Side, *, with_vregs: bool) -> Iterator[Pair]:
    """Tail merging, or with the sides swapped tail duplication: a block's end is now reached by a jump."""
    for block in dict.fromkeys(map(side.block, side.unlinked)):
        tail = []
        for position in reversed(side.body(block)):
            if side.links[position] >= 0 and other.block(side.links[position]) == side.numbers.get(block):
                break
            tail.append(position)
        virtual = any(r.is_virtual for p in tail for r in side.instructions[p].registers)
        if tail and (with_vregs or not virtual):
            run = other.run_of([side.key(p) for p in reversed(tail)], side.entered_from(block, other))
            yield from ((p, q) for p, q in zip(reversed(tail), run, strict=False) if side.links[p] < 0)


class Relatives:
    """`merged` leads from erased instructions to those that took over, and `duplicated` from new ones to their
    originals. A pair that is in both, such as a phi and the copy that takes over its result, is a replacement.
    """

    def __init__(self, alignment: Alignment, pass_name: str) -> None:
        self._pass_name = pass_name
        self._old = _Side(alignment.before, alignment.forward, alignment.numbers)
        self._new = _Side(alignment.after, alignment.backward, {b: a for a, b in alignment.numbers.items()})
        self._changed = list(alignment.changes)

    @cached_property
    def absorbed(self) -> dict[Hashable, list[int]]:
        """`merged`, the other way."""
        return dict(grouped(self.merged, self.merged.__getitem__))

    @cached_property
    def twins(self) -> dict[Hashable, list[int]]:
        """`duplicated`, the other way."""
        return dict(grouped(self.duplicated, self.duplicated.__getitem__))

    def copied_values(self, a: int) -> list[int]:
        """When a copy goes and its users stay, its vreg lives on in whatever defined its source."""
        old, forward = self._old.instructions, self._old.links
        result = form(old[a]).result or ""
        if not old[a].is_copy or not (result in self.renamed or definitions(self._new.function, result)):
            return []
        heirs, pending = [], [a]
        for position in pending:
            if forward[position] >= 0:
                heirs.append(forward[position])
            elif old[position].is_copy:
                sources = definitions(self._old.function, old[position].registers[1].name)
                pending += [source for source in sources if source not in pending]
        return heirs

    @cached_property
    def renamed(self) -> dict[str, set[str]]:
        """For each vreg, the other registers that now stand where it stood."""
        renamed: dict[str, set[str]] = defaultdict(set)
        for a in self._changed:
            for old, new in self._renames(a, self._old.links[a]):
                renamed[old].add(new)
        return dict(renamed)

    def _renames(self, a: int, b: int) -> Iterator[tuple[str, str]]:
        old, new = self._old.instructions[a], self._new.instructions[b]
        was, now = [r.name for r in old.registers], [r.name for r in new.registers]
        if form(old).shape == form(new).shape and sorted(was) != sorted(now):
            yield from ((x, y) for x, y in zip(was, now, strict=False) if x != y and x[0] == "%")

    @cached_property
    def merged(self) -> dict[int, int]:
        if not self._old.unlinked:
            return {}
        merged = dict([*self._folded(), *self._lowered_phis])
        merged |= _shared_tails(self._old, self._new, with_vregs=False)
        if self._pass_name == "machine-cse":
            merged |= self._dominated_repeats()
        return merged | self._replaced_values()

    @cached_property
    def duplicated(self) -> dict[int, int]:
        if not self._new.unlinked or not self._old.instructions:
            return {}
        phis = [(b, a) for a, b in self._lowered_phis]
        # Before allocation only SSA code has its tails duplicated, and none has them merged.
        tails = _shared_tails(self._new, self._old, with_vregs="IsSSA" in self._new.function.properties)
        return dict([*tails, *self._recomputed(), *phis])

    @cached_property
    def _lowered_phis(self) -> list[Pair]:
        """A phi, and the new instruction at the top of its block that defines its result."""
        old, new = self._old, self._new
        return [
            (a, b)
            for a in old.unlinked
            if old.instructions[a].is_phi
            for b in definitions(new.function, _virtual_result(old.instructions[a]))
            if new.links[b] < 0 and new.block(b) == old.numbers.get(old.block(a))
        ]

    def _replaced_values(self) -> dict[int, int]:
        """The users of an erased instruction now read the result of one like it."""
        old, new = self._old, self._new
        erased = {
            result: a
            for a in old.unlinked
            if not old.instructions[a].is_copy and (result := _virtual_result(old.instructions[a]))
        }
        pending = [(x, next(iter(ys))) for x in erased if len(ys := self.renamed.get(x, ())) == 1]
        merged: dict[int, int] = {}
        for x, y in pending:
            places = definitions(new.function, y) if x in erased and erased[x] not in merged else []
            if len(places) == 1 and self._repeats(erased[x], places[0]):
                merged[erased[x]] = places[0]
                # An instruction whose only user was merged too shows its replacement through that user.
                pending += self._renames(erased[x], places[0])
        return merged

    def _repeats(self, a: int, b: int) -> bool:
        """The CSE passes look through copies and other merges, so their inputs need not be spelled alike."""
        if self._old.key(a) != self._new.key(b):
            return False
        inputs = set(_inputs(self._new.instructions[b]))
        return self._pass_name in _CSE_PASSES or all(
            name in inputs or not inputs.isdisjoint(self.renamed.get(name, ()))
            for name in _inputs(self._old.instructions[a])
        )

    def _dominated_repeats(self) -> Iterator[Pair]:
        """A compare's result may have no user to follow, but machine-cse erases only repeats."""
        old, new = self._old, self._new
        erased = [a for a in old.unlinked if not old.instructions[a].is_copy]
        opcodes = {old.instructions[a].opcode for a in erased}
        survivors = grouped(
            (a for a, b in enumerate(old.links) if b >= 0 and old.instructions[a].opcode in opcodes),
            lambda a: (form(old.instructions[a]).shape, *_inputs(old.instructions[a])),
        )
        for a in erased:
            earlier = [
                p
                for p in survivors.get((form(old.instructions[a]).shape, *_inputs(old.instructions[a])), ())
                if (p < a if old.block(p) == old.block(a) else self._dominates(p, a))
                and new.block(old.links[p]) == old.numbers.get(old.block(p))
            ]
            if len(earlier) == 1:
                yield a, old.links[earlier[0]]

    def _dominates(self, a: int, b: int) -> bool:
        return graph(self._old.function).dominates(self._old.block(a), self._old.block(b))

    def _folded(self) -> Iterator[Pair]:
        """Another instruction changed its opcode and took over the erased one's work."""
        for a in self._old.unlinked if self._reshaped else ():
            if not self._old.instructions[a].is_copy:
                for search in (self._with_its_access, self._users_with_its_inputs, self._consumed_inputs):
                    if len(hosts := set(search(a))) == 1:
                        yield a, hosts.pop()
                        break

    @cached_property
    def _reshaped(self) -> dict[int, int]:
        old, new, links = self._old.instructions, self._new.instructions, self._old.links
        return {a: links[a] for a in self._changed if old[a].opcode != new[links[a]].opcode}

    @cached_property
    def _gained_accesses(self) -> dict[Hashable, list[tuple[int, MemoryOperand]]]:
        gained = (
            (b, access)
            for a, b in self._reshaped.items()
            for access in self._new.instructions[b].memory
            if access not in self._old.instructions[a].memory
        )
        return grouped(gained, lambda each: (self._new.block(each[0]), each[1]))

    def _with_its_access(self, a: int) -> Iterator[int]:
        home = self._old.numbers.get(self._old.block(a))
        for access in self._old.instructions[a].memory:
            yield from (b for b, _ in self._gained_accesses.get((home, access), ()))

    def _users_with_its_inputs(self, a: int) -> Iterator[int]:
        erased = self._old.instructions[a]
        needed = {name for name in _inputs(erased) if name[0] == "%"}
        if needed and (result := _virtual_result(erased)):
            for user in vregs(self._old.function)[result].uses:
                b = self._reshaped.get(user)
                if b is not None and needed <= set(_inputs(self._new.instructions[b])):
                    yield b

    def _consumed_inputs(self, a: int) -> Iterator[int]:
        """A load can become the compare that was its only user."""
        for name in _inputs(self._old.instructions[a]):
            places = definitions(self._old.function, name)
            if len(places) == 1 and places[0] in self._reshaped:
                load, b = self._old.instructions[places[0]], self._reshaped[places[0]]
                consumed = load.memory and name not in self._new.function.vregs
                if consumed and set(vregs(self._old.function)[name].uses) == {a}:
                    yield b

    def _recomputed(self) -> Iterator[Pair]:
        """Rematerialization: a new instruction gives its users the value that one like it used to give."""
        old, new = self._old, self._new
        formerly = grouped(((x, y) for x, ys in self.renamed.items() for y in ys), lambda pair: pair[1])
        for b in new.unlinked:
            instruction = new.instructions[b]
            result = _virtual_result(instruction)
            if result and not instruction.is_copy and not instruction.is_phi:
                names = [result, *(x for x, _ in formerly.get(result, ()))]
                originals = {
                    a
                    for a in self._sources(names)
                    if old.key(a) == new.key(b) and _inputs(old.instructions[a]) == _inputs(instruction)
                }
                if len(originals) == 1:
                    yield b, originals.pop()

    def _sources(self, names: list[str]) -> Iterator[int]:
        """What computed these vregs before the step, looking through copies."""
        for name in names:
            for a in definitions(self._old.function, name)[:_FARTHEST]:
                instruction = self._old.instructions[a]
                if not instruction.is_copy:
                    yield a
                elif len(names) < _FARTHEST and instruction.registers[1].name not in names:
                    names.append(instruction.registers[1].name)
