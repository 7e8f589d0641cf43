"""Aligning two sequences."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, TypeVar

T = TypeVar("T")
Pair = tuple[int, int]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> dict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def in_order(pairs: Sequence[Pair], weight: Callable[[Pair], int] | None = None) -> list[Pair]:
    """The longest or heaviest run of pairs, given sorted by their first half, whose second halves rise too."""
    if (given := [value for _, value in pairs]) == sorted(set(given)):
        return list(pairs)
    # The best runs so far, which rise both in their last value and in their weight.
    values: list[int] = []
    runs: list[tuple[int, Any]] = []
    for pair in pairs:
        at = end = bisect_left(values, pair[1])
        total, previous = runs[at - 1] if at else (0, None)
        total += weight(pair) if weight else 1
        while end < len(runs) and runs[end][0] <= total:
            end += 1
        values[at:end], runs[at:end] = [pair[1]], [(total, (pair, previous))]
    found, link = [], runs[-1][1]
    while link:
        found.append(link[0])
        link = link[1]
    return found[::-1]


def links(forward: Sequence[int], left: range, right: range) -> list[Pair]:
    """The links that lead from one stretch into another."""
    low, high = right.start, right.stop
    return [p for p in enumerate(forward[left.start : left.stop], left.start) if low <= p[1] < high]


def gaps(pairs: Iterable[Pair], left: range, right: range) -> Iterator[tuple[range, range]]:
    """What lies on both sides between each two pairs that are in order, wherever anything does."""
    i, j = left.start, right.start
    for a, b in [*pairs, (left.stop, right.stop)]:
        if a > i or b > j:
            yield range(i, a), range(j, b)
        i, j = a + 1, b + 1


def interleaved(pairs: Sequence[Pair], left: range, right: range) -> list[Pair]:
    """The pairs, with what lies between them set against -1: first what is on the left, then the right."""
    rows = [((a, b, 1), (a, b)) for a, b in pairs]
    for xs, ys in gaps(pairs, left, right):
        rows += [((xs.start, ys.start, 0), row) for row in [*((x, -1) for x in xs), *((-1, y) for y in ys)]]
    return [row for _, row in sorted(rows, key=lambda each: each[0])]


def common(left: Sequence[Hashable], right: Sequence[Hashable]) -> list[Pair]:
    """Indexes of equal items, in order."""
    if left == right:
        return [(index, index) for index in range(len(left))]
    if set(left).isdisjoint(right):
        return []
    if len(left) * len(right) > 250_000:
        # difflib is quadratic on repetitive code; pairing repeats in turn is not.
        queues = {key: iter(places) for key, places in grouped(range(len(right)), right.__getitem__).items()}
        pairs = [(i, next(queues[key], -1)) for i, key in enumerate(left) if key in queues]
        return in_order([pair for pair in pairs if pair[1] >= 0])
    runs = SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
    return [(a + k, b + k) for a, b, size in runs for k in range(size)]


def common_by_keys(
    keys: Iterable[tuple[Sequence[Hashable], Sequence[Hashable]]], left: range, right: range
) -> list[Pair]:
    """Pairs by the first key of each side's items, then in the gaps that this leaves by the next, and so on."""
    pairs: list[Pair] = []
    for a, b in keys:
        for xs, ys in list(gaps(sorted(pairs), left, right)):
            pairs += [(xs[i], ys[j]) for i, j in common(a[xs.start : xs.stop], b[ys.start : ys.stop])]
    return sorted(pairs)


def best_alignment(
    left: Sequence[int], right: Sequence[int], score: Callable[[int, int], float]
) -> list[Pair]:
    """The pairs, in order, with the highest total score. A score of zero forbids a pair.

    Long sequences are compared only in a band around the diagonal.
    """
    band = max(12, 4000 // len(left))
    reach: list[tuple[float, object]] = [(0.0, None)] * (len(right) + 1)
    filled = 0
    for row, a in enumerate(left):
        middle = row * len(right) // len(left)
        low, high = max(0, middle - band), min(len(right), middle + band + 1)
        reach[filled + 1 : high + 1] = [reach[filled]] * (high - filled)
        filled = high
        diagonal = reach[low]
        for column in range(low, high):
            above = reach[column + 1]
            best = above if above[0] >= reach[column][0] else reach[column]
            gain = score(a, right[column])
            if gain and diagonal[0] + gain > best[0]:
                best = (diagonal[0] + gain, (a, right[column], diagonal[1]))
            diagonal, reach[column + 1] = above, best
    pairs, link = [], reach[filled][1]
    while isinstance(link, tuple):
        pairs.append((link[0], link[1]))
        link = link[2]
    return pairs[::-1]
