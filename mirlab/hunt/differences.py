"""Whether what two builds did differs in a way that no correct compiler could cause."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from mirlab.running.emulator.outcomes import Outcome, Stored

_TOKEN = re.compile(rb"\s+|[-+]?[\w.]+(?:(?<=\d[eEpP])[-+]\d+)?|.", re.S)
_UNIT_OF_TIME = re.compile(rb"[\d.]*\s*([mun]?s|m?secs?|(milli|micro|nano)?seconds?|cycles|ticks)\b")
_UNSTABLE = "what also differs between builds at -O0, as addresses and uninitialized bytes do"
_ROUNDING = "rounding, which this program leaves to the compiler"
_NANS = "the sign and payload of a NaN"
_FLOAT_EPSILON = 2**-23


class Difference(NamedTuple):
    at: int
    is_wrong: bool | None
    """None if it may be either."""
    why: str = ""
    """What it is, unless it is wrong."""


def worst(differences: Iterator[Difference]) -> Difference | None:
    found = None
    for each in differences:
        if each.is_wrong:
            return each
        if found is None or (each.is_wrong is None and found.is_wrong is not None):
            found = each
    return found


@dataclass(frozen=True)
class Latitude:
    """What the program's IR leaves open."""

    has_floats: bool
    may_round: bool
    reads_clock: bool

    def excuse(self, a: float, b: float, tolerance: float) -> str:
        if math.isnan(a) and math.isnan(b):
            return _NANS
        return _ROUNDING if self.may_round and math.isclose(a, b, rel_tol=tolerance) else ""


def in_memory(
    number: int, got: Outcome, wanted: Outcome, others: Callable[[], Sequence[Outcome]], latitude: Latitude
) -> Iterator[Difference]:
    """Of one argument's buffer, or for 0 the result. `others` are as right as `wanted`, and slow to get."""
    import numpy as np

    ours, theirs = got.stored[number], wanted.stored[number]
    a, b = (np.frombuffer(each.data, np.uint8) for each in (ours, theirs))
    word, done = wanted.machine.word, 0
    for at in map(int, np.flatnonzero(a != b)):
        if at < done:
            continue
        aligned = at - at % word
        # A packed struct may hold an address at any offset.
        starts = [n for n in (aligned, *range(at - word + 1, at + 1)) if 0 <= n <= len(a) - word]
        places = [
            (is_same, n) for n in starts if (is_same := got.is_same_place(number, n, wanted)) is not None
        ]
        is_same, start = max(places, default=(None, at))
        if is_same:
            done = start + word
            continue
        if excused := _as_floats(ours, theirs, at, wanted, latitude):
            yield excused
            continue
        near = slice(aligned, aligned + word)
        versions = [theirs.data, *(each.stored[number].data for each in others())]
        is_known_place = is_same is False and all(o.is_same_place(number, start, wanted) for o in others())
        if is_known_place or len({data[near] for data in versions}) == 1:
            yield Difference(at, True)
        elif len({data[at] for data in versions}) == 1:
            yield Difference(at, None, f"beside {_UNSTABLE}")
        else:
            is_all_unstable = number == 0 and all(len(set(each)) > 1 for each in zip(*versions, strict=True))
            yield Difference(at, None if is_all_unstable else False, _UNSTABLE)


def _as_floats(
    ours: Stored, theirs: Stored, at: int, wanted: Outcome, latitude: Latitude
) -> Difference | None:
    """Bytes of no known type are only suspected of being floats: -1 and -2 are NaNs too."""
    import numpy as np

    sizes = (8, 4) if latitude.has_floats else ()
    for size in sizes if theirs.float_size is None else filter(None, [theirs.float_size]):
        start = at - at % size
        if start + size > len(theirs.data):
            continue
        kind = np.dtype(f"f{size}").newbyteorder(wanted.machine.order)
        a, b = (float(np.frombuffer(each.data, kind, 1, start)[0]) for each in (ours, theirs))
        why = latitude.excuse(a, b, math.sqrt(np.finfo(kind).eps))
        if why and theirs.float_size:
            return Difference(at, False, why)
        # An integer that is not huge looks like a tiny float.
        if why and not abs(b) < np.finfo(kind).tiny:
            return Difference(at, None, f"perhaps only {why}")
    return None


def in_output(got: bytes, wanted: bytes, others: Sequence[bytes], latitude: Latitude) -> Iterator[Difference]:
    """Word by word. Each is `at` an offset in `wanted`."""
    if got == wanted:
        return
    ours, theirs, *rest = ([*_TOKEN.findall(each), b""] for each in (got, wanted, *others))
    is_aligned = len({len(each) for each in (ours, theirs, *rest)}) == 1
    at = 0
    for n, (a, b) in enumerate(zip(ours, theirs, strict=False)):
        is_unstable = any(each[n] != b for each in rest)
        if is_unstable and not is_aligned:
            yield Difference(at, None, _UNSTABLE)
            return
        if a != b:
            is_time = latitude.reads_clock and _UNIT_OF_TIME.match(wanted, at)
            why = _UNSTABLE if is_unstable else "a time" if is_time else _as_numbers(a, b, latitude)
            is_all = is_unstable and wanted.strip() == b
            yield Difference(at, None if is_all else not why, why)
        at += len(b)


def _as_numbers(a: bytes, b: bytes, latitude: Latitude) -> str:
    if not all(re.fullmatch(rb"(?i)[-+]?(nan|\d*\.\d+(e[-+]?\d+)?|\d+e[-+]\d+|0)", each) for each in (a, b)):
        return ""
    return latitude.excuse(float(a), float(b), math.sqrt(_FLOAT_EPSILON))
