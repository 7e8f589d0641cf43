"""Each opcode's assembly form, found by watching what LLVM prints as one operand at a time changes.

In a form, `{2}` is operand 2, `{2*8}` is eight times it, and `{2?}` is something that it encodes.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

USUAL, OTHER = 4, 12
"""What facts.cpp gives every immediate, and what it tries first in its place. It tries 0 last."""
_WORD = re.compile(r"((?:%|(?<!\w)-)?\w+)")
_NUMBER = re.compile(r"-?(0|[1-9]\d*|0x[\da-f]+)")
_ENCODED = re.compile(r"(.*)_(gfx\d\w*|vi|si|ci)")
"""AMDGPU's MIR holds pseudos, each with a real opcode for every generation."""


def _words(text: str) -> list[str]:
    """Words at the odd indexes, so the mnemonic is at 1, and what parts them at the even ones."""
    return _WORD.split(" ".join(text.split()))


def _shared_ends(sequences: Sequence[Sequence[str]]) -> tuple[int, int]:
    """How many items they all start with, and then how many of the rest they all end with."""

    def start(rows: Sequence[Sequence[str]]) -> int:
        return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*rows, strict=False))))

    head = start(sequences)
    return head, start([each[head:][::-1] for each in sequences])


def _changed(usual: list[str], other: list[str]) -> set[int]:
    if len(usual) == len(other):
        return {n for n, word in enumerate(other) if word != usual[n]}
    head, tail = _shared_ends([usual, other])
    return {n for n in range(head, len(usual) - tail) if n % 2}


def _immediate(index: int, usual: str, other: str) -> str:
    if not _NUMBER.fullmatch(usual):
        return f"{{{index}}}"
    scale = int(usual, 0) // USUAL
    if not _NUMBER.fullmatch(other) or (int(usual, 0), int(other, 0)) != (USUAL * scale, OTHER * scale):
        return f"{{{index}?}}"
    return f"{{{index}*{scale}}}" if scale > 1 else f"{{{index}}}"


def _in_mnemonic(index: int, mnemonics: list[str]) -> str:
    (head, tail), usual = _shared_ends(mnemonics), mnemonics[0]
    return f"{usual[:head]}{{{index}}}{usual[len(usual) - tail :]}"


def template(opcode: dict) -> str | None:
    """None where an operand changes more than its own place, as when it chooses among aliases."""
    usual = _words(opcode["probes"][0][0] if opcode["probes"] else "")
    if len(usual) < 2 or usual[0].strip(" {"):
        return None
    form = list(usual)
    for index, texts in enumerate(opcode["probes"][1:]):
        # Zero is a last resort, since printers leave out a zero offset.
        others = [words for text in texts if text and (words := _words(text)) != usual]
        others = others[:-1] if len(others) > 1 and texts[-1] and _words(texts[-1]) != usual else others
        if not others:
            continue
        changed = _changed(usual, others[0])
        if 1 not in changed:
            changed = changed.union(*(_changed(usual, each) for each in others if each[1] == usual[1]))
        if any(form[n] != usual[n] or n % 2 == 0 for n in changed) or (1 in changed and len(changed) > 1):
            return None
        is_register = opcode["classes"][index] >= 0
        if changed == {1} and not is_register:  # BPF and Hexagon start with the result, as in `r1 = r2`.
            form[1] = _in_mnemonic(index, [each[1] for each in (usual, *others) if each[2:] == usual[2:]])
        elif is_register or opcode["kinds"][index] == "target":
            sigil = r"(#|\.\+|\$)$" if is_register else r"(#|\.\+)$"
            for n in changed:
                form[n - 1 : n + 1] = re.sub(sigil, "", usual[n - 1]), f"{{{index}}}"
        elif len(changed) == 1 and len(others[0]) == len(usual):
            (n,) = changed
            form[n] = _immediate(index, usual[n], others[0][n])
        elif changed:
            first, last = min(changed), max(changed) + 1
            if form[first:last] != usual[first:last]:
                return None
            form[first:last] = [f"{{{index}?}}", *[""] * (last - first - 1)]
    return re.sub(r"[a-z]+\[(\{\d+\}):\1\]", r"\1", "".join(form))


def templates(opcodes: dict[str, dict]) -> dict[str, str]:
    forms = {}
    for name, opcode in opcodes.items():
        real = _ENCODED.fullmatch(name)
        pseudo = real[1] if real and real[1] in opcodes else None
        is_like = (
            pseudo and opcodes[pseudo]["classes"] == opcode["classes"] and name.endswith(("_vi", "_gfx9"))
        )
        if (not pseudo or is_like) and (form := template(opcode)):
            forms[pseudo or name] = form
    return forms
