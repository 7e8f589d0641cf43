"""The `body:` of a function in a .mir file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from mirlab.mir import syntax
from mirlab.mir.code import Block, Instruction, VirtualRegister
from mirlab.mir.documents import Source
from mirlab.mir.fallthrough import infer_successors
from mirlab.mir.operands import BlockRef

_COMMENT = re.compile(rf"{syntax.OPAQUE}|;[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_BRACE = re.compile(rf"{syntax.OPAQUE}|\{{\{{.*?\}}\}}|!\{{[^{{}}]*\}}|[{{}}]")


def _blank(found: re.Match[str]) -> str:
    return found[0] if found[0][0] in '"`' else re.sub(r"[^\n]", " ", found[0])


def _statements(line: str) -> Iterator[tuple[int, str]]:
    """A label, a brace and an instruction can share a line."""
    start = 0
    if line.lstrip().startswith("bb."):
        start = syntax.parse_label(line).end
        yield 0, line[:start]
    for brace in _BRACE.finditer(syntax.with_plain_names(line), start):
        if len(brace[0]) == 1:
            yield start, line[start : brace.start()]
            yield brace.start(), brace[0]
            start = brace.end()
    yield start, line[start:]


def _normalized(edges: list[tuple[int, int | None]]) -> list[tuple[int, int | None]]:
    """llc makes each `successors:` list add up to certainty before it reads another."""
    total = sum(weight or 0 for _, weight in edges)
    return [(n, round((1 << 31) * ((w or 0) / total if total else 1 / len(edges)))) for n, w in edges]


@dataclass(slots=True)
class _Draft:
    label: syntax.Label
    instructions: list[Instruction] = field(default_factory=list)
    edges: list[tuple[int, int | None]] | None = None
    live_ins: list[str] = field(default_factory=list)


class BodyReader:
    def __init__(
        self,
        source: Source,
        target: str | None,
        declared: tuple[VirtualRegister, ...],
        *,
        is_whole: bool = True,
    ) -> None:
        self._source, self._target, self._is_whole = source, target, is_whole
        self._drafts: dict[int, _Draft] = {}
        self._constraints = {v.name: v.constraint for v in declared}
        self._references: dict[int, int] = {}
        self._open_bundle: tuple[int, int] | None = None
        self._current: _Draft | None = None

    def read(self, text: str, first_row: int) -> tuple[Block, ...]:
        for row, line in enumerate(_COMMENT.sub(_blank, text).split("\n"), first_row):
            offset = 0
            try:
                for offset, statement in _statements(line):
                    offset += len(statement) - len(statement.lstrip())
                    if statement.strip():
                        self._statement(statement.strip(), row, offset)
            except syntax.Mistake as mistake:
                raise self._source.error(mistake.message, row, offset + mistake.offset) from None
        if self._is_whole:
            self._expect_no_bundle()
        for number, row in self._references.items():
            if number not in self._drafts and self._is_whole:
                offset = max(0, self._source.lines[row].find(f"%bb.{number}"))
                raise self._source.error(f"there is no block bb.{number}", row, offset)
        following = [*list(self._drafts)[1:], None]
        return tuple(map(self._finish, self._drafts.values(), following))

    def _expect_no_bundle(self) -> None:
        if self._open_bundle:
            raise self._source.error("this bundle is never closed", *self._open_bundle)

    def _statement(self, text: str, row: int, offset: int) -> None:
        block = self._current
        if text.startswith("bb."):
            self._expect_no_bundle()
            label = syntax.parse_label(text)
            if label.number in self._drafts:
                raise syntax.Mistake(f"bb.{label.number} is defined twice")
            self._current = self._drafts[label.number] = _Draft(label)
        elif block is None:
            raise syntax.Mistake("expected a block label like 'bb.0:' before the first instruction")
        elif text == "{":
            if self._open_bundle or not block.instructions:
                raise syntax.Mistake(
                    "'{' must follow the first instruction of a bundle, and bundles do not nest"
                )
            self._open_bundle = (row, offset)
        elif text == "}":
            starts_inside = not self._is_whole and len(self._drafts) == 1
            if not self._open_bundle and not starts_inside:
                raise syntax.Mistake("this '}' closes no bundle")
            self._open_bundle = None
        elif listing := re.match(r"(successors|liveins)\s*:", text):
            if block.instructions:
                raise syntax.Mistake(f"'{listing[1]}:' must come before the block's instructions")
            if listing[1] == "liveins":
                block.live_ins += syntax.parse_live_ins(text)
            else:
                numbers, weights = syntax.parse_successors(text)
                block.edges = [*_normalized(block.edges or []), *zip(numbers, weights, strict=True)]
                self._references.update(dict.fromkeys(numbers, row))
        else:
            block.instructions.append(self._instruction(text, row))

    def _instruction(self, text: str, row: int) -> Instruction:
        instruction = syntax.parse_instruction(text)
        for operand in instruction.operands:
            if isinstance(operand, BlockRef):
                self._references.setdefault(operand.number, row)
        for r in instruction.registers:
            if r.constraint and r.is_virtual:
                earlier = self._constraints.setdefault(r.name, r.constraint)
                if earlier != r.constraint:
                    message = f"{r.name} cannot be {r.constraint}: it is already {earlier}"
                    raise syntax.Mistake(message, max(0, text.find(f"{r.spelling}:{r.constraint}")))
        return replace(instruction, in_bundle=bool(self._open_bundle))

    def _finish(self, draft: _Draft, following: int | None) -> Block:
        if draft.edges is None:
            successors = infer_successors(draft.instructions, following, self._target)
        else:
            successors = tuple(number for number, _ in draft.edges)
        return Block(
            draft.label.number,
            tuple(draft.instructions),
            successors,
            tuple(weight for _, weight in draft.edges or ()),
            tuple(draft.live_ins),
            draft.label.name,
            draft.label.attributes,
            successors_inferred=draft.edges is None,
        )
