"""`diff`: two functions that no pass connects."""

from __future__ import annotations

from dataclasses import replace

from mirlab.diffing.result import Diff
from mirlab.errors import MirlabError
from mirlab.mir import MachineFunction, Module, listed
from mirlab.mir.reader import parse_mir

Side = MachineFunction | Module | str


def _module(side: Side) -> Module:
    if isinstance(side, MachineFunction):
        return Module({side.name: side})
    if not isinstance(side, Module | str):
        raise MirlabError(
            f"diff takes a function, such as step.after, or the text of one, not {type(side).__name__}"
        )
    module = parse_mir(side) if isinstance(side, str) else side
    if not module:
        raise MirlabError("one side of the diff holds no function")
    return module


def diff(a: Side, b: Side) -> Diff:
    """What changed from one function to another. Each may be text, as `parse_mir` reads it.

    Example:
        >>> print(mirlab.diff(before_text, after_text))
    """
    left, right = _module(a), _module(b)
    shared = [name for name in left if name in right]
    if len(shared) == 1:
        left, right = (Module({shared[0]: side[shared[0]]}) for side in (left, right))
    if len(left) > 1 or len(right) > 1:
        raise MirlabError(
            f"diff takes one function from each side, and these hold {listed(left)} and {listed(right)}"
        )
    (before,), (after,) = left.values(), right.values()
    # Text with no first lines does not say what the frame is.
    if not all(each.preamble or each.header for each in (before, after)):
        before, after = (replace(each, preamble=(), header=()) for each in (before, after))
    return Diff(before, after, addresses=False)
