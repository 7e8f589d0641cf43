"""The IR of two compiles: whether it is the same, where it is not, and their IR passes side by side."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from mirlab.diffing.ir import IrDiff, IrRow
from mirlab.diffing.sequences import best_alignment, interleaved
from mirlab.explain.compare.spelling import respelled
from mirlab.history.ir_steps import IrStep
from mirlab.mir.ir import NAME, statements

_IGNORABLE = {
    "flags": r"\b(?:nsw|nuw|nusw|exact|disjoint|nneg|samesign|inbounds|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc) ",
    "alignment": r",? align \d+",
}
_LOCAL = re.compile(rf"%({NAME})|^({NAME})(?=:$)")
_POINTER_CAST = re.compile(rf"  %({NAME}) = bitcast ptr %({NAME}) to ptr")


def _compared(ir: str, ignore: Collection[str], named: Collection[str] = ()) -> list[tuple[str, str]]:
    """Each statement of the body as printed, and respelled with all but `named` numbered in order."""
    heading, _, rest = f"\n{ir}".partition("\ndefine ")[2].partition("\n")
    body = statements(rest.partition("\n}")[0])
    arguments = re.findall(rf" %({NAME})(?=[,)])", heading)
    entry = str(sum(map(str.isdigit, arguments)))
    if body and not body[0].is_instruction:
        entry = body.pop(0).result or entry
    numbers = {name: n for n, name in enumerate([*arguments, entry])}
    kept, casts = [], {}
    for each in body:
        text = respelled(each.text) if each.is_instruction else each.text
        for name in _IGNORABLE.keys() & ignore:
            text = re.sub(_IGNORABLE[name], "", text)
        # Only typed pointers needed these.
        if cast := _POINTER_CAST.fullmatch(text):
            casts[cast[1]] = cast[2]
            continue
        kept.append((each.text, text))
        if each.result:
            numbers.setdefault(each.result, len(numbers))
    for name, source in casts.items():
        numbers[name] = numbers.get(source, -1)

    def numbered(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return found[0] if name in named else found[0].replace(name, str(numbers.get(name, name)))

    return [(printed, _LOCAL.sub(numbered, text)) for printed, text in kept]


def essence(ir: str, ignore: Collection[str]) -> list[str]:
    """The words of a function's body, without names, metadata, or the spelling of any one version of LLVM."""
    types: dict[str, int] = {}
    body = "\n".join(text for _, text in _compared(ir, ignore))
    return re.sub(rf"%(?!\d)({NAME})", lambda m: f"%type{types.setdefault(m[1], len(types))}", body).split()


class IrDifference(IrDiff):
    """The bodies of two compiles' IR, as each printed it. Names and spelling are no difference."""

    def __init__(self, before: str, after: str, ignore: Collection[str] = ()) -> None:
        super().__init__(before, after)
        self._ignore = ignore

    @cached_property
    def rows(self) -> list[IrRow]:
        """Every statement of both sides, in order."""
        texts = self.before, self.after
        sides = [_compared(ir, self._ignore) for ir in texts]
        if [text for _, text in sides[0]] != [text for _, text in sides[1]]:
            # The names of blocks pair them better than their places do.
            ours, theirs = (set(re.findall(r"^([^\d\s][\w$.-]*):", ir, re.M)) for ir in texts)
            sides = [_compared(ir, self._ignore, ours & theirs) for ir in texts]
        old, new = ((printed for printed, _ in side) for side in sides)
        rows = IrDiff(*("\n".join(text for _, text in side) for side in sides)).rows
        return [IrRow(row.before and next(old), row.after and next(new), row.differs) for row in rows]


class IrPassDifference(IrDifference):
    """The IR after one pass of each side. Its excerpt leaves out what neither pass wrote, if anything remains."""

    def __init__(self, a: IrStep, b: IrStep) -> None:
        super().__init__(a.after, b.after)
        self._steps = a, b

    def excerpt(self) -> Iterator[IrRow | int]:
        """The rows that differ and that either pass wrote, with their neighbours, and the length of each gap."""
        ours, theirs = ({row.after for row in s.diff.rows if row.differs} - {""} for s in self._steps)
        written = {row for row in self.rows if row.differs and (row.before in ours or row.after in theirs)}
        return self._around(written.__contains__) if written else super().excerpt()


@dataclass(frozen=True, repr=False, eq=False)
class AlignedIrPass:
    """One IR pass of either pipeline, with the run that answers to it in the other, if any does."""

    a: IrStep | None
    b: IrStep | None
    diff: IrDifference
    """The two sides' IR after it."""

    @property
    def steps(self) -> tuple[IrStep | None, IrStep | None]:
        """`a` and `b`."""
        return self.a, self.b

    @property
    def name(self) -> str:
        """As the first pipeline calls it, if it has the pass."""
        return next(filter(None, self.steps)).name

    @property
    def label(self) -> str:
        """Its name on each side, if they differ, with its run."""
        return " / ".join(dict.fromkeys(step.label for step in filter(None, self.steps)))

    @property
    def same(self) -> bool:
        """Whether both sides hold the same IR after it."""
        return not self.diff

    @property
    def changed(self) -> bool:
        """Whether it changed either side."""
        return any(step.changed for step in filter(None, self.steps))

    def __str__(self) -> str:
        """Where the two functions differ, with `-` for the first and `+` for the second."""
        return f"After {self.label}:\n{self.diff}" if self.diff else f"After {self.label} the IR is the same."

    def __repr__(self) -> str:
        return f"<AlignedIrPass {self.label}: {'same' if self.same else 'different'} IR>"


def _likeness(a: IrStep, b: IrStep) -> float:
    """Of repeated runs, those that did work belong together."""
    if a.name != b.name and a.title != b.title:
        return 0
    return (4 if a.before != a.after and b.before != b.after else 1) + (0.01 if a.run == b.run else 0)


def aligned_ir(a: Sequence[IrStep], b: Sequence[IrStep], ignore: Collection[str]) -> Iterator[AlignedIrPass]:
    """Nothing if either side lacks its IR passes, as a log may."""
    if not a or not b:
        return
    whole = range(len(a)), range(len(b))
    diff = IrDifference(a[0].before, b[0].before, ignore)
    for i, j in interleaved(best_alignment(*whole, lambda i, j: _likeness(a[i], b[j])), *whole):
        x, y = a[i] if i >= 0 else None, b[j] if j >= 0 else None
        texts = x.after if x else diff.before, y.after if y else diff.after
        if texts != (diff.before, diff.after):
            diff = IrDifference(*texts, ignore)
        yield AlignedIrPass(x, y, diff)
