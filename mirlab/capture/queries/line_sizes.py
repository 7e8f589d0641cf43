"""The bytes that each line of the function's assembly takes in the module's object file."""

from __future__ import annotations

from collections.abc import Iterable

from mirlab.capture import assembly
from mirlab.capture.captured import Captured
from mirlab.capture.machine_code import Piece, body_of, machine_code


def _code(pieces: Iterable[Piece]) -> list[list[str]]:
    return [assembly.instructions(each.text) for each in pieces]


def answer(captured: Captured, text: str) -> list[tuple[Piece, int]] | None:
    """`text` is the history's assembly. None if the object file does not hold that code."""
    symbol = assembly.symbol(captured.function)
    measured, body = machine_code(captured.runner.module).lines(symbol), body_of(text, symbol)
    if not measured or not body or _code(body.pieces) != _code(piece for piece, _ in measured):
        return None
    return [(piece, size) for piece, (_, size) in zip(body.pieces, measured, strict=True)]
