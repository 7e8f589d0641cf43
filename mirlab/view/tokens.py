"""An instruction cut into the pieces that are coloured, marked and hidden separately."""

from __future__ import annotations

import re
from functools import lru_cache

from mirlab.diffing import LIVENESS_FLAGS, common
from mirlab.mir import BlockRef, Immediate, Instruction, Operand, Register, RegMask
from mirlab.mir.code import result_count

# A token is its kind's letter followed by its text. code.css and code.js know the same letters.
PLAIN, OPCODE, VREG, PHYSICAL, CLASS, FLAG, LIVENESS, NUMBER, BLOCK, SYMBOL, MEMORY, DEBUG, MASK = (
    "_ovpcflnbsmdk"
)
Tokens = tuple[str, ...]


def _register(r: Register, is_result: bool) -> list[str]:
    pieces = []
    if r.is_implicit:
        pieces.append(FLAG + ("implicit-def " if r.is_def else "implicit "))
    elif r.is_def and not is_result:
        pieces.append(FLAG + "def ")
    pieces += [(LIVENESS if flag in LIVENESS_FLAGS else FLAG) + flag + " " for flag in r.flags]
    pieces.append((VREG if r.is_virtual else PHYSICAL if r.is_physical else FLAG) + r.name)
    if r.subreg:
        pieces.append(f"{CLASS}.{r.subreg}")
    # Dumps repeat the class on each use. As in .mir files, it is shown only where the vreg is defined.
    if r.is_def and (r.constraint or r.type):
        pieces.append(
            CLASS + (f":{r.constraint}" if r.constraint else "") + (f"({r.type})" if r.type else "")
        )
    if r.tied_to is not None:
        pieces.append(f"{LIVENESS}(tied-def {r.tied_to})")
    return pieces


@lru_cache(maxsize=1 << 14)
def _operand(operand: Operand, is_result: bool) -> list[str]:
    if isinstance(operand, Register):
        return _register(operand, is_result)
    if isinstance(operand, RegMask) and operand.text.startswith("<"):
        return [f"{MASK}<regmask: {len(operand.listed) + operand.unlisted} preserved>"]
    kind = NUMBER if isinstance(operand, Immediate) else BLOCK if isinstance(operand, BlockRef) else SYMBOL
    return [kind + str(operand)]


@lru_cache(maxsize=1 << 16)
def tokens(instruction: Instruction) -> Tokens:
    results = result_count(instruction.operands)
    pieces = []
    for index, operand in enumerate(instruction.operands[:results]):
        pieces += [*_operand(operand, True), PLAIN + (", " if index + 1 < results else " = ")]
    pieces += [*(f"{FLAG}{flag} " for flag in instruction.flags), OPCODE + instruction.opcode]
    separator = " "
    for operand in instruction.operands[results:]:
        pieces += [PLAIN + separator, *_operand(operand, False)]
        separator = ", "
    for attachment in instruction.attachments:
        pieces.append((DEBUG if attachment.startswith("debug-") else FLAG) + separator + attachment)
    if instruction.memory:
        pieces.append(f"{MEMORY} :: {', '.join(map(str, instruction.memory))}")
    return tuple(pieces)


def without(pieces: Tokens, kinds: str) -> Tokens:
    return tuple([piece for piece in pieces if piece[0] not in kinds])


def _by_operand(pieces: Tokens) -> tuple[int, dict[tuple[int, str], int]]:
    """How many separators there are, and each other token's index, by the separators before it and its text."""
    separators, indexes = 0, {}
    for index, piece in enumerate(pieces):
        if piece[0] == PLAIN:
            separators += 1
        else:
            indexes[separators, piece] = index
    return separators, indexes


def differences(old: Tokens, new: Tokens) -> tuple[list[int], list[int]]:
    """On each side, the indexes of the tokens that the other lacks."""
    (old_count, left), (new_count, right) = _by_operand(old), _by_operand(new)
    if old_count != new_count:
        # Operands came or went, so the rest are paired by a search, which takes several times as long.
        left_keys, right_keys = list(left), list(right)
        for a, b in common([piece for _, piece in left], [piece for _, piece in right]):
            del left[left_keys[a]], right[right_keys[b]]
        return list(left.values()), list(right.values())
    return [n for key, n in left.items() if key not in right], [
        n for key, n in right.items() if key not in left
    ]


@lru_cache(maxsize=1 << 12)
def wrapped(pieces: Tokens, columns: int) -> list[Tokens]:
    """Lines of at most `columns` characters, broken at spaces where there are any."""
    if sum(map(len, pieces)) - len(pieces) <= columns:
        return [pieces]
    words: list[list[str]] = [[]]
    parts = re.compile(rf"[^ ]{{1,{columns - 8}}} ?| ").findall
    for piece in pieces:
        for part in parts(piece, 1):
            words[-1].append(piece[0] + part)
            if part.endswith(" ") or len(part) >= columns - 8:
                words.append([])
    lines: list[list[str]] = [[]]
    used = 0
    for word in words:
        length = sum(map(len, word)) - len(word)
        if used + length > columns and used > 4:
            lines.append([PLAIN + "    "])
            used = 4
        lines[-1] += word
        used += length
    return [tuple(line) for line in lines]
