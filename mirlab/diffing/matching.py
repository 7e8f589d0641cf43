"""Which instruction became which, from the strongest evidence to the weakest.

llc recycles an erased instruction's address within the same pass, so an address never decides alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, takewhile
from operator import attrgetter, eq

from mirlab.diffing import weights
from mirlab.diffing.alignment import Alignment
from mirlab.diffing.blocks import References, match_blocks
from mirlab.diffing.forms import Form, form, is_aside, result_of
from mirlab.diffing.sequences import Pair, best_alignment, common, gaps, grouped, in_order, links
from mirlab.mir import Block, Instruction, MachineFunction, Register
from mirlab.mir.model import opcodes_in
from mirlab.runtime.memo import memoized
from mirlab.target.facts import Facts, facts_for

Key = Callable[[Instruction, Form], Hashable]
_Gap = tuple[list[int], list[int]]
_SPELLING, _IDENTITY = attrgetter("text", "in_bundle"), attrgetter("opcode", "address")
_NOTHING = MachineFunction("")
_ASIDE = -2
"""While matching, marks an instruction that is known to have no partner."""
_NARROWINGS = frozenset({"G_TRUNC", "G_FPTRUNC", "G_BITCAST", "G_MERGE_VALUES"})
"""What the legalizer adds to give a retyped instruction's result its old type again."""
_FILLERS = frozenset({"$noreg", "0", "1"})
"""Operands that unrelated instructions have in common, such as the empty parts of an address."""


def align(before: MachineFunction, after: MachineFunction, *, addresses: bool = True) -> Alignment:
    """Two states of one function. `addresses` says that both come from the same run of the compiler."""
    layers = [(_layer(before, aside), _layer(after, aside)) for aside in (False, True)]
    (old, _), (new, _) = layers[0]
    blocks = match_blocks(old.blocks, new.blocks, addresses)
    forward, edited = [-1] * len(before.instructions), set[int]()
    for (old, sources), (new, targets) in layers:
        if sources and targets:
            matcher = _Matcher(old, new, blocks)
            matcher.match(addresses)
            edited.update(matcher.unsettled)
            if old is before and new is after:
                forward = matcher.forward
            else:
                for a, b in zip(sources, matcher.forward, strict=True):
                    forward[a] = targets[b] if b >= 0 else -1
    found = Alignment(before, after, blocks, forward)
    found.edited = sorted(edited) if layers[0][0][0] is before else range(len(before.blocks))
    return found


@memoized
def _asides(function: MachineFunction) -> list[int]:
    if not any(opcode.startswith(("DBG_", "BUNDLE")) for opcode in opcodes_in(function)):
        return []
    return [at for at, i in enumerate(function.instructions) if is_aside(i)]


def _layer(function: MachineFunction, aside: bool) -> tuple[MachineFunction, Sequence[int]]:
    """The real instructions or the others, with their positions. Matched apart, the others cannot sway the real."""
    if not _asides(function):
        return (_NOTHING, ()) if aside else (function, range(len(function.instructions)))
    blocks = (
        replace(b, instructions=tuple(i for i in b.instructions if is_aside(i) == aside))
        for b in function.blocks
    )
    positions = [at for at, i in enumerate(function.instructions) if is_aside(i) == aside]
    return replace(function, blocks=tuple(blocks)), positions


def _same_code(old: Block, new: Block) -> bool:
    x, y = old.instructions, new.instructions
    return len(x) == len(y) and all(map(eq, map(_SPELLING, x), map(_SPELLING, y)))


def _register_names(instruction: Instruction) -> list[str]:
    return [r.name for r in instruction.registers]


def _is_vreg(name: str | None) -> bool:
    return name is not None and name[0] == "%"


def _value(instruction: Instruction) -> str | None:
    """The vreg that an instruction computes, rather than copies."""
    result = None if instruction.opcode in ("COPY", "SUBREG_TO_REG") else result_of(instruction)
    return result if _is_vreg(result) else None


def _is_same(old: Instruction, new: Instruction) -> bool:
    """Of two instructions at one address, whether the second is the first, and not a new one in its memory."""
    if old is new and "%bb." not in old.text:
        return True
    if old.opcode != new.opcode:
        return False
    if (value := _value(old)) and value == _value(new):
        return True
    return form(old).core == form(new).core and not form(old).is_branch


def _opcode_likeness(old: str, new: str) -> float:
    """Targets name an operation's variants alike: CMP32rr and CMP32rm, RET and RET64."""
    old, new = old.removeprefix("G_"), new.removeprefix("G_")
    shared = sum(takewhile(bool, map(eq, old, new)))
    if shared >= weights.CLOSE_STEM or shared == min(len(old), len(new)) > 1:
        return weights.CLOSE_OPCODE
    return weights.DISTANT_OPCODE if shared >= weights.DISTANT_STEM else 0


class _Forms(dict[int, Form]):
    """By position, each worked out when it is first needed. Most instructions are paired without."""

    def __init__(self, instructions: Sequence[Instruction]) -> None:
        self._instructions = instructions

    def __missing__(self, position: int) -> Form:
        found = self[position] = form(self._instructions[position])
        return found


class _Matcher:
    def __init__(self, before: MachineFunction, after: MachineFunction, blocks: dict[int, int]) -> None:
        self.old, self.new = before.instructions, after.instructions
        self.was, self.now = _Forms(self.old), _Forms(self.new)
        self.forward = [-1] * len(self.old)
        self.backward = [-1] * len(self.new)
        self.edited: list[tuple[range, range]] = []
        """The matched blocks whose instructions differ."""
        self.renamed: dict[str, set[str]] = defaultdict(set)
        self.addresses = False
        self._before, self._after, self._blocks = before, after, blocks
        self._open: list[tuple[range, range]] = []
        self._known_gaps: dict[range, tuple[list[int], list[_Gap]]] = {}
        self._aside = False
        old_spans, new_spans = dict(enumerate(before.spans)), dict(enumerate(after.spans))
        for a, b in blocks.items():
            if before.blocks[a] is after.blocks[b] or _same_code(before.blocks[a], after.blocks[b]):
                self._join_all(old_spans.pop(a), new_spans.pop(b))
            else:
                self.edited.append((old_spans[a], new_spans[b]))
        self.unsettled = [index for index, span in old_spans.items() if span]
        """The blocks of `before` whose instructions are not simply those of their partners."""
        self.sources, self.targets = [*chain(*old_spans.values())], [*chain(*new_spans.values())]
        self._unmatched, self._unlearned = (self.sources, self.targets), self.sources

    @cached_property
    def references(self) -> References:
        return References(self._before, self._after, self._blocks)

    def match(self, addresses: bool) -> None:
        if not (self.sources and self.targets):
            return
        self.addresses = addresses
        for left, right in self.edited:
            if self._edited_in_place(left, right):
                self._join_all(left, right)
            else:
                self._open.append((left, right))
        self._set_lowered_phis_aside()
        for stage in (self._by_text, self._by_result, self._by_likeness, self._leftovers):
            if all(self._left_over()):
                stage()
        self.forward = [max(b, -1) for b in self.forward] if self._aside else self.forward

    def _left_over(self) -> tuple[list[int], list[int]]:
        (old, new), forward, backward = self._unmatched, self.forward, self.backward
        self._unmatched = left = [a for a in old if forward[a] == -1], [b for b in new if backward[b] == -1]
        return left

    def _still_open(self) -> list[tuple[range, range]]:
        """The edited blocks that still have something to match on both sides."""
        self._open = [
            (left, right)
            for left, right in self._open
            if -1 in self.forward[left.start : left.stop] and -1 in self.backward[right.start : right.stop]
        ]
        return self._open

    def _edited_in_place(self, left: range, right: range) -> bool:
        """Stack slots can trade numbers, so an instruction may take on the very text of its neighbour."""
        if len(left) != len(right):
            return False
        old, new = self.old[left.start : left.stop], self.new[right.start : right.stop]
        if self.addresses and old[0].address:
            return [*map(_IDENTITY, old)] == [*map(_IDENTITY, new)]
        if any(x.opcode != y.opcode for x, y in zip(old, new, strict=True)):
            return False
        was, now = [self.was[a].core for a in left], [self.now[b].core for b in right]
        return was == now or (
            sorted(was) != sorted(now) and [*map(_register_names, old)] == [*map(_register_names, new)]
        )

    def _set_lowered_phis_aside(self) -> None:
        """Phis have no order and their copies come out reversed, so pairing them would show moves."""
        if "IsSSA" in self._after.properties or "NoPHIs" in self._before.properties:
            return
        phis = {result_of(self.old[a]): a for a in self.sources if self.old[a].is_phi}
        if not phis or not opcodes_in(self._after).isdisjoint(("PHI", "G_PHI")):
            return
        self._aside = True
        for a in phis.values():
            self.forward[a] = _ASIDE
        for b in self._left_over()[1]:
            if result_of(self.new[b]) in phis:
                self.backward[b] = _ASIDE

    def _by_text(self) -> None:
        if self.addresses:
            self._by_address()
        if "IsSSA" in self._before.properties & self._after.properties:
            self._anywhere(lambda i, f: _value(i), self._same_definition)
            self._follow_widening()
        if self.addresses:
            self._in_gaps(lambda i, f: i.address and not f.is_branch and (i.address, f.shape))
        self._in_gaps(lambda i, f: f.core)
        for left, right in self._still_open():
            self._among(left, right, lambda i, f: f.core, unique=False)
        self._anywhere(lambda i, f: not f.is_branch and f.core)
        self._follow_split_blocks()

    def _by_address(self) -> None:
        old, new = self._left_over()
        at = {self.new[b].address: b for b in new}
        at.pop(None, None)
        for a in old:
            if (b := at.pop(self.old[a].address, None)) is not None and _is_same(self.old[a], self.new[b]):
                self.forward[a], self.backward[b] = b, a

    def _follow_widening(self) -> None:
        """A widened instruction gets a new result, which a G_TRUNC narrows into the old one."""
        old, new = self._left_over()
        fresh = {self.now[b].result: b for b in new if _is_vreg(self.now[b].result)}
        for a in old:
            narrowing = fresh.get(self.was[a].result)
            if narrowing is not None and self.new[narrowing].opcode in _NARROWINGS:
                b = fresh.get(self.now[narrowing].tokens[-1])
                if b is not None and self.backward[b] == -1 and self.new[b].opcode == self.old[a].opcode:
                    self._join([(a, b)])

    def _follow_split_blocks(self) -> None:
        """Splitting a block hands its conditional branch to a new one, and may leave another behind."""
        after, kept = self._after, {self._after.blocks[b].number for b in self._blocks.values()}
        added = (after.spans[b] for b, block in enumerate(after.blocks) if block.number not in kept)
        arrived = grouped(
            (b for b in chain(*added) if self.now[b].is_branch),
            lambda b: (self.now[b].core, self.now[b].targets),
        )
        for a in self._left_over()[0] if arrived else ():
            was = self.was[a]
            if was.is_branch and len(self.old[a].operands) > 1:
                places = arrived.get((was.core, tuple(map(self.references.after, was.targets))), ())
                if len(places) == 1 and self.backward[places[0]] == -1:
                    self._join([(a, places[0])])

    def _by_result(self) -> None:
        for left, right in self._still_open():
            self._among(left, right, lambda i, f: _value(i) and (f.result, f.shape))

    def _by_likeness(self) -> None:
        # Renaming passes change every register. Copies look all alike then, so they wait until the
        # other instructions have shown what each register became.
        self._in_gaps(lambda i, f: not i.is_copy and not i.is_phi and f.shape, whole=True)
        for _ in range(2):
            if unmatched := self._gaps():
                self._learn_renaming()
            for old, new in unmatched:
                self._join(best_alignment(old, new, self._likeness))

    def _leftovers(self) -> None:
        self._anywhere(lambda i, f: _is_vreg(f.result) and (f.result, i.opcode), self._same_value)
        self._anywhere(lambda i, f: _is_vreg(f.result) and f.result, self._same_value)
        self._anywhere(lambda i, f: f.core, self._same_targets, unique=False)
        if self.addresses:
            self._anywhere(lambda i, f: i.address and not f.is_branch and (i.address, f.shape), self._related)
        for left, right in self._still_open():
            self._among(left, right, lambda i, f: f.shape, self._related)
            self._among(left, right, lambda i, f: f.is_branch, self._same_targets)

    def _join(self, pairs: Iterable[Pair]) -> None:
        for a, b in pairs:
            self.forward[a], self.backward[b] = b, a

    def _join_all(self, left: range, right: range) -> None:
        self.forward[left.start : left.stop], self.backward[right.start : right.stop] = right, left

    def _gaps(self) -> list[_Gap]:
        """The unmatched instructions on both sides between each two that stayed in place."""
        found = []
        for left, right in self._still_open():
            state = self.forward[left.start : left.stop] + self.backward[right.start : right.stop]
            if left not in self._known_gaps or self._known_gaps[left][0] != state:
                self._known_gaps[left] = state, list(self._gaps_in(left, right))
            found += self._known_gaps[left][1]
        return found

    def _gaps_in(self, left: range, right: range) -> Iterator[_Gap]:
        for before, after in gaps(in_order(links(self.forward, left, right)), left, right):
            old = [p for p in before if self.forward[p] == -1] if after else []
            if new := old and [p for p in after if self.backward[p] == -1]:
                yield old, new

    def _in_gaps(self, key: Key, whole: bool = False) -> None:
        """With `whole`, only where the two sides have exactly the same keys, or are too long to weigh."""
        for old, new in self._gaps():
            left = [(a, k) for a in old if (k := key(self.old[a], self.was[a]))]
            right = [(b, k) for b in new if (k := key(self.new[b], self.now[b]))]
            keys = [k for _, k in left], [k for _, k in right]
            if not whole or keys[0] == keys[1] or len(old) > weights.LONGEST_WEIGHED_GAP:
                self._join((left[i][0], right[j][0]) for i, j in common(*keys))

    def _anywhere(
        self, key: Key, accept: Callable[[int, int], bool] | None = None, unique: bool = True
    ) -> None:
        self._among(*self._left_over(), key, accept, unique)

    def _among(
        self,
        left: Iterable[int],
        right: Iterable[int],
        key: Key,
        accept: Callable[[int, int], bool] | None = None,
        unique: bool = True,
    ) -> None:
        old = [a for a in left if self.forward[a] == -1]
        new = [b for b in right if self.backward[b] == -1] if old else []
        offered = grouped(new, lambda b: key(self.new[b], self.now[b]))
        for value, group in grouped(old if new else (), lambda a: key(self.old[a], self.was[a])).items():
            if value and value in offered and (not unique or len(group) == len(offered[value]) == 1):
                self._join(p for p in zip(group, offered[value], strict=False) if not accept or accept(*p))

    def _learn_renaming(self) -> None:
        unlearned, self._unlearned = self._unlearned, [a for a in self._unlearned if self.forward[a] == -1]
        for a in unlearned:
            if (b := self.forward[a]) < 0 or self.old[a] is self.new[b] or "%" not in self.old[a].text:
                continue
            old, new = self.was[a], self.now[b]
            if old.shape == new.shape and old.tokens != new.tokens:
                for x, y in zip(old.tokens, new.tokens, strict=False):
                    if x != y and x[0] == "%":
                        self.renamed[x].add(y)

    def _overlap(self, a: int, b: int) -> float:
        """The share of operands in common, counting a renamed vreg as itself."""
        old, new = self.was[a], self.now[b]
        if not old.tokens or not new.tokens:
            return 0.0
        renamed = self.renamed
        if self.old[a].is_copy and self.new[b].is_copy:
            ends = zip(self.old[a].registers[:2], self.new[b].registers, strict=False)
            return sum(self._became(x, y.name) for x, y in ends) / 2
        if old.shape == new.shape and self.old[a].is_phi:
            pairs = zip(old.tokens, new.tokens, strict=False)
            shared = sum(x == y or y in renamed.get(x, ()) for x, y in pairs if x != "%bb")
            return shared / (len(old.tokens) - len(old.targets))
        tokens, unused, shared = old.tokens, list(new.tokens), 0
        if self.old[a].opcode != self.new[b].opcode:
            tokens = tuple([t for t in tokens if t not in _FILLERS])
            unused = [t for t in unused if t not in _FILLERS]
        count = len(tokens) + len(unused)
        for token in tokens:
            for choice in (token, *renamed.get(token, ())):
                if choice in unused:
                    unused.remove(choice)
                    shared += 1
                    break
        return 2 * shared / max(1, count)

    def _became(self, register: Register, name: str) -> bool:
        known = self.renamed.get(register.name, ())
        if name == register.name or name in known:
            return True
        facts = self._facts if register.subreg and name[0] == "$" else None
        return bool(facts and any(facts.subregisters(r).get(register.subreg or "") == name for r in known))

    def _likeness(self, a: int, b: int) -> float:
        """Zero where the two cannot be the same instruction."""
        old, new, was, now = self.old[a], self.new[b], self.was[a], self.now[b]
        if old.is_debug != new.is_debug or was.is_branch != now.is_branch:
            return 0.0
        overlap = self._overlap(a, b)
        same_address = self.addresses and old.address is not None and old.address == new.address
        same_result = self._same_result(was.result, now.result)
        same_memory = bool(old.memory) and old.memory == new.memory
        hints = weights.HINT * (same_result + same_memory + same_address)
        score = weights.OPERANDS * overlap + hints
        if old.opcode == new.opcode:
            possible = overlap or (not old.is_copy and (was.shape == now.shape or same_memory))
            kind = weights.SAME_OPCODE + (weights.SAME_SHAPE if was.shape == now.shape else 0)
            return kind + score if possible else 0.0
        if was.is_branch:
            # Inverting a branch changes its opcode and its target, but not what it tests.
            inverted = bool(old.registers) and was.tokens == now.tokens and len(was.tokens) > 1
            possible = inverted or same_address or self._same_targets(a, b)
            return weights.BRANCH + score if possible else 0.0
        if _is_vreg(was.result) and _is_vreg(now.result) and not same_result:
            # It gives another value, so only a variant of the same operation on the same inputs will do.
            possible = not (old.is_copy or new.is_copy) and overlap + hints >= weights.ENOUGH_TO_CONVERT
            return weights.CONVERSION + score if possible else 0.0
        return self._conversion(a, b, overlap, hints)

    def _conversion(self, a: int, b: int, overlap: float, hints: float) -> float:
        """The likeness of two instructions with different opcodes."""
        old, new, was, now = self.old[a], self.new[b], self.was[a], self.now[b]
        akin = _opcode_likeness(old.opcode, new.opcode)
        same_defs = old.defs and [r.name for r in old.defs] == [r.name for r in new.defs]
        if not was.result and not now.result and same_defs:
            # Two compares, one of them perhaps with a spill folded in.
            akin += weights.HINT
        computes = was.result == now.result and bool(_value(old) and _value(new))
        if not computes and overlap + hints + akin < weights.ENOUGH_TO_CONVERT and (was.tokens or now.tokens):
            return 0.0
        if old.is_copy or new.opcode in _NARROWINGS:
            # A constant that is still there, or a widened operation, has the better claim.
            return weights.CONVERSION + overlap + hints
        inserts = old.opcode == "INSERT_SUBREG" and new.is_copy and bool(new.registers[0].subreg)
        kind = weights.CONVERSION + akin + weights.SAME_VALUE * computes + weights.SUBREGISTER_COPY * inserts
        return kind + weights.OPERANDS * overlap + hints

    def _same_result(self, old: str | None, new: str | None) -> bool:
        if old is None or new is None:
            return False
        if old[0] == new[0] == "$" and (facts := self._facts):
            return facts.overlap(old, new)
        return old == new or new in self.renamed.get(old, ())

    @cached_property
    def _facts(self) -> Facts | None:
        return facts_for(self._before.target)

    def _same_definition(self, a: int, b: int) -> bool:
        """The legalizer widens an instruction in place and leaves its old result to a new G_TRUNC."""
        return self.old[a].opcode == self.new[b].opcode or not self.new[b].opcode.startswith("G_")

    def _related(self, a: int, b: int) -> bool:
        return self._overlap(a, b) > weights.RELATED

    def _same_value(self, a: int, b: int) -> bool:
        """An erased copy's result lives on under its name, but the copy did not become its definition."""
        return not self.old[a].is_copy or self._related(a, b)

    def _same_targets(self, a: int, b: int) -> bool:
        return tuple(map(self.references.after, self.was[a].targets)) == self.now[b].targets
