"""Turning one compile into the other, one stage at a time.

The guest's IR goes through the host's backend, and then the guest's front end feeds the host's optimizer too. Each
swap leaves two compiles that differ in one stage alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from mirlab.explain.compare.measures import Sides, same_result, stages_of
from mirlab.history import History, catalog
from mirlab.runtime import progress


class Swap(NamedTuple):
    stage: str | None
    """None for the front end and the optimizer together, where they cannot be run apart."""
    sides: Sides
    """With `a`'s stage, and with `b`'s."""
    without: Callable[[Sequence[str]], Sides | None] = lambda _: None
    """The same two with these passes of the stage skipped. None if either cannot skip them."""


def _both(a: History | None, b: History | None) -> Sides | None:
    return (a, b) if a and b else None


def _skipping(history: History, names: Sequence[str]) -> History | None:
    ran = [step for step in (*history, *history.ir_steps) if step.name in names]
    # An allocator's picks do not show in its dump.
    if not any(step.changed or step.name in catalog.ALLOCATORS for step in ran):
        return history
    stages = stages_of(history)
    return stages.compiled(stages.backend_input, history.name, [*dict.fromkeys(step.name for step in ran)])


def backend_swap(a: History, b: History) -> Swap:
    """For two compiles of the same IR."""

    def without(names: Sequence[str]) -> Sides | None:
        first = _skipping(a, names)
        return _both(first, first and _skipping(b, names))

    return Swap("backend", (a, b), without if a.origin and b.origin else lambda _: None)


def _is_compiled_source(history: History) -> bool:
    assert history.origin
    return history.origin.compile.program.given.language not in ("ll", "ir", "bc", "mir")


def _settles(guest: History, host: History) -> bool:
    """Whether the CPU in the guest's IR is a choice of the user's, and not something that a release or a source added."""
    assert guest.origin and host.origin
    x, y = guest.origin.compile, host.origin.compile
    if (
        not _is_compiled_source(guest)
        or x.program.given.data != y.program.given.data
        or guest.name != host.name
    ):
        return False
    return x.tool.major == y.tool.major or x.options.target_flags != y.options.target_flags


def _swaps(guest: History, host: History, is_flipped: bool) -> list[Swap] | None:
    theirs, ours, name = stages_of(guest), stages_of(host), guest.name

    def ordered(x: History, y: History) -> Sides:
        return (y, x) if is_flipped else (x, y)

    def settled(ir: str) -> str:
        return ours.settled(ir, name) if _settles(guest, host) else ir

    def compiled(ir: str | None) -> History | None:
        progress.tick()
        return ours.compiled(settled(ir), name) if ir else None

    is_same_input = theirs.backend_input == ours.backend_input and name == host.name
    if not (crossed := host if is_same_input else compiled(theirs.backend_input)):
        return None
    found = [backend_swap(*ordered(guest, crossed))]
    if same_result(crossed, host):
        return found
    if not _is_compiled_source(guest) or not _is_compiled_source(host):
        return [Swap("input", ordered(crossed, host)), *found]
    source, own = theirs.front_end_output, ours.front_end_output
    middle = None
    if source and own:
        is_same_source = settled(source) == own and name == host.name
        middle = host if is_same_source else compiled(ours.optimized(settled(source)))
        if middle and not same_result(middle, host):
            # Optimizing IR that was written out and read back has to give the host's own code.
            control = (ir := ours.optimized(own)) and ours.compiled(ir, host.name)
            middle = middle if control and same_result(control, host) else None
    if not source or not middle:
        return [Swap(None, ordered(crossed, host)), *found]

    @cache
    def can_skip() -> bool:
        """Where opt has to stand in for clang, it must give clang's code when it skips nothing."""
        for stages, ir, usual in ((theirs, source, crossed), (ours, settled(source), middle)):
            if stages.skips_with_opt:
                again = compiled(stages.optimized(ir, ["no-pass"]))
                if not again or not same_result(again, usual):
                    return False
        return True

    def without(names: Sequence[str]) -> Sides | None:
        first = compiled(theirs.optimized(source, names)) if can_skip() else None
        sides = _both(first, first and compiled(ours.optimized(settled(source), names)))
        return sides and ordered(*sides)

    front_end = Swap("frontend", ordered(middle, host))
    return [front_end, Swap("optimizer", ordered(crossed, middle), without), *found]


def swaps(a: History, b: History) -> list[Swap] | None:
    """In the order of the stages. None if neither side can compile the other's IR."""
    if not a.origin or not b.origin:
        return None
    x, y = a.origin.compile, b.origin.compile
    if x.program.module is not None or y.program.module is not None:
        is_same_input = x.program.data == y.program.data and a.name == b.name
        return [backend_swap(a, b)] if is_same_input else None
    # An LLVM reads the IR of older ones, so the newer is tried as the host first.
    if x.tool.version > y.tool.version:
        return _swaps(b, a, is_flipped=True) or _swaps(a, b, is_flipped=False)
    return _swaps(a, b, is_flipped=False) or _swaps(b, a, is_flipped=True)
