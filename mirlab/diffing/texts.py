"""`diff`: two functions that no pass connects."""

from __future__ import annotations

from dataclasses import replace

from mirlab.diffing.result import Diff
from mirlab.errors import MirlabError, warn
from mirlab.mir import MachineFunction, Module, listed
from mirlab.mir.paste.filecheck import find_checks
from mirlab.mir.reader import parse_mir

Side = MachineFunction | Module | str


def _module(side: Side, target: str | None) -> Module:
    if isinstance(side, MachineFunction):
        return Module({side.name: side})
    if not isinstance(side, Module | str):
        raise MirlabError(
            f"diff takes a function, such as step.after, or the text of one, not {type(side).__name__}"
        )
    module = parse_mir(side, target=target) if isinstance(side, str) else side
    if not module:
        raise MirlabError("one side of the diff holds no function")
    return module


def _halves(both: Module) -> tuple[Module, Module]:
    if len(both) != 2:
        raise MirlabError(
            f"diff of one text needs a before and an after in it, but it holds {', '.join(map(repr, both))}. "
            "Pass two texts, or two of the functions that parse_mir gives."
        )
    before, after = (Module({name: function}) for name, function in both.items())
    return before, after


def _expectations(side: Side | None) -> list[list[tuple[str, str]]]:
    return [each.expected for each in find_checks(side.split("\n"))] if isinstance(side, str) else []


def diff(a: Side, b: Side | None = None, *, target: str | None = None) -> Diff:
    """What changed from one function to another. Each may be text, as `parse_mir` reads it for `target`.

    Without `b`, `a` holds both: it is a patch, or has a before and an after.

    Examples:
        >>> print(mirlab.diff(before_text, after_text))
    """
    left, right = _halves(_module(a, target)) if b is None else (_module(a, target), _module(b, target))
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
    change = Diff(before, after, addresses=False)
    old, new = _expectations(a), _expectations(b)
    if old and new and old != new and not change:
        warn(
            "the CHECK lines differ, but beside instructions they are comments; pass them alone to compare them"
        )
    return change
