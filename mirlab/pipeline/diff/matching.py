"""Which instruction became which, from the strongest evidence to the weakest.

llc recycles an erased instruction's address within the same pass, so an address never decides alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import accumulate

from mirlab.mir.model import Instruction, MachineFunction
from mirlab.pipeline.diff.forms import Form, form
from mirlab.pipeline.diff.sequences import Pair, best_alignment, common, grouped, in_order

Key = Callable[[Instruction, Form], Hashable]


def spans(function: MachineFunction) -> list[range]:
    """The positions in `function.instructions` of each block."""
    ends = list(accumulate(len(block.instructions) for block in function.blocks))
    return [
        range(end - len(block.instructions), end) for end, block in zip(ends, function.blocks, strict=True)
    ]


class Matcher:
    def __init__(self, before: MachineFunction, after: MachineFunction, blocks: dict[int, int]) -> None:
        self.old, self.new = before.instructions, after.instructions
        self.forward = [-1] * len(self.old)
        self.backward = [-1] * len(self.new)
        self.numbers = {before.blocks[a].number: after.blocks[b].number for a, b in blocks.items()}
        self.edited: list[tuple[range, range]] = []
        """The matched blocks whose instructions differ."""
        self.renamed: dict[str, set[str]] = defaultdict(set)
        self.addresses = False
        old_spans, new_spans = spans(before), spans(after)
        for a, b in blocks.items():
            left, right = old_spans[a], new_spans[b]
            if (
                before.blocks[a] is after.blocks[b]
                or before.blocks[a].instructions == after.blocks[b].instructions
            ):
                self.forward[left.start : left.stop] = right
                self.backward[right.start : right.stop] = left
            else:
                self.edited.append((left, right))
        self.was = {a: form(self.old[a]) for a, b in enumerate(self.forward) if b < 0}
        self.now = {b: form(self.new[b]) for b, a in enumerate(self.backward) if a < 0}

    def match(self, addresses: bool) -> None:
        self.addresses = addresses
        if addresses:
            self._anywhere(lambda i, f: i.address and not f.is_branch and (i.address, f.core))
            self._in_gaps(lambda i, f: i.address and not f.is_branch and (i.address, f.shape))
        self._in_gaps(lambda i, f: f.core)
        for left, right in self.edited:
            self._among(left, right, lambda i, f: f.core, unique=False)
        self._anywhere(lambda i, f: not f.is_branch and f.core)
        # Renaming passes change every register. Copies look all alike then, so they wait until the
        # other instructions have shown what each register became.
        self._in_gaps(lambda i, f: not i.is_copy and not i.is_phi and f.shape, whole=True)
        for _ in range(2):
            self._learn_renaming()
            for old, new in list(self._gaps()):
                self._join(best_alignment(old, new, self._likeness))
        self._anywhere(lambda i, f: f.result and f.result[0] == "%" and (f.result, i.opcode))
        self._anywhere(lambda i, f: f.result and f.result[0] == "%" and f.result, self._same_value)
        self._anywhere(lambda i, f: f.core, self._same_targets, unique=False)
        if addresses:
            self._anywhere(lambda i, f: i.address and not f.is_branch and (i.address, f.shape), self._related)
        for left, right in self.edited:
            self._among(left, right, lambda i, f: f.shape, self._related)
            self._among(left, right, lambda i, f: f.is_branch, self._same_targets)

    def _join(self, pairs: Iterable[Pair]) -> None:
        for a, b in pairs:
            self.forward[a], self.backward[b] = b, a

    def kept_in_order(self, left: range, right: range) -> list[Pair]:
        forward = self.forward
        return in_order([(a, forward[a]) for a in left if forward[a] in right])

    def _gaps(self) -> Iterator[tuple[list[int], list[int]]]:
        """The unmatched instructions on both sides between each two that stayed in place."""
        for left, right in self.edited:
            if (
                -1 not in self.forward[left.start : left.stop]
                or -1 not in self.backward[right.start : right.stop]
            ):
                continue
            i, j = left.start, right.start
            for a, b in [*self.kept_in_order(left, right), (left.stop, right.stop)]:
                if a > i and b > j:
                    old = [p for p in range(i, a) if self.forward[p] < 0]
                    new = [p for p in range(j, b) if self.backward[p] < 0]
                    if old and new:
                        yield old, new
                i, j = a + 1, b + 1

    def _in_gaps(self, key: Key, whole: bool = False) -> None:
        """With `whole`, only where the two sides have exactly the same keys, or are too long to weigh."""
        for old, new in list(self._gaps()):
            left = [(a, k) for a in old if (k := key(self.old[a], self.was[a]))]
            right = [(b, k) for b in new if (k := key(self.new[b], self.now[b]))]
            keys = [k for _, k in left], [k for _, k in right]
            if not whole or keys[0] == keys[1] or len(old) > 60:
                self._join((left[i][0], right[j][0]) for i, j in common(*keys))

    def _anywhere(
        self, key: Key, accept: Callable[[int, int], bool] | None = None, unique: bool = True
    ) -> None:
        self._among(self.was, self.now, key, accept, unique)

    def _among(
        self,
        left: Iterable[int],
        right: Iterable[int],
        key: Key,
        accept: Callable[[int, int], bool] | None = None,
        unique: bool = True,
    ) -> None:
        old = [a for a in left if self.forward[a] < 0]
        new = [b for b in right if self.backward[b] < 0] if old else []
        if not new:
            return
        offered = grouped(new, lambda b: key(self.new[b], self.now[b]))
        for value, group in grouped(old, lambda a: key(self.old[a], self.was[a])).items():
            others = offered.get(value) if value else None
            if others and (not unique or len(group) == len(others) == 1):
                self._join(p for p in zip(group, others, strict=False) if not accept or accept(*p))

    def _learn_renaming(self) -> None:
        if not any(self._gaps()):
            return
        for a, old in self.was.items():
            new = self.now.get(self.forward[a])
            if new and old.shape == new.shape and old.tokens != new.tokens:
                for x, y in zip(old.tokens, new.tokens, strict=False):
                    if x != y and x[0] == "%":
                        self.renamed[x].add(y)

    def _overlap(self, a: int, b: int) -> float:
        """The share of operands in common, counting a renamed vreg as itself."""
        old, new = self.was[a], self.now[b]
        if not old.tokens or not new.tokens:
            return 0.0
        renamed = self.renamed
        if old.shape == new.shape and (self.old[a].is_copy or self.old[a].is_phi):
            pairs = zip(old.tokens, new.tokens, strict=False)
            shared = sum(x == y or y in renamed.get(x, ()) for x, y in pairs if x != "%bb")
            return shared / (len(old.tokens) - len(old.targets))
        unused, shared = list(new.tokens), 0
        for token in old.tokens:
            for choice in (token, *renamed.get(token, ())):
                if choice in unused:
                    unused.remove(choice)
                    shared += 1
                    break
        return 2 * shared / (len(old.tokens) + len(new.tokens))

    def _likeness(self, a: int, b: int) -> float:
        old, new, was, now = self.old[a], self.new[b], self.was[a], self.now[b]
        if old.is_debug != new.is_debug or was.is_branch != now.is_branch:
            return 0.0
        overlap = self._overlap(a, b)
        same_address = self.addresses and old.address is not None and old.address == new.address
        same_result = was.result is not None and was.result == now.result
        same_memory = bool(old.memory) and old.memory == new.memory
        if old.opcode == new.opcode:
            if not overlap and (old.is_copy or (was.shape != now.shape and not same_memory)):
                return 0.0
            score = 1.0 + 0.5 * (was.shape == now.shape)
        elif was.is_branch:
            score = 0.5 * (self._same_targets(a, b) or same_address)
            if not score:
                return 0.0
        elif overlap + 0.3 * (same_result + same_memory + same_address) >= 0.6 or not (
            was.tokens or now.tokens
        ):
            score = 0.1
        else:
            return 0.0
        return score + 2 * overlap + 0.3 * (same_result + same_memory + same_address)

    def _related(self, a: int, b: int) -> bool:
        return self._overlap(a, b) > 0.5

    def _same_value(self, a: int, b: int) -> bool:
        """An erased copy's result lives on under its name, but the copy did not become its definition."""
        return not self.old[a].is_copy or self._related(a, b)

    def _same_targets(self, a: int, b: int) -> bool:
        return tuple([self.numbers.get(n) for n in self.was[a].targets]) == self.now[b].targets
