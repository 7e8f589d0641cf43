"""The dumps that `-print-after-all` and its kin write."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mirlab.errors import ParseError
from mirlab.mir import printed, syntax
from mirlab.mir.code import Block, Instruction
from mirlab.mir.model import MachineFunction
from mirlab.runtime import collector

TITLE = re.compile(r"# Machine code for function (.*?):((?: \w+,?)*)\s*$")
_SLOT_INDEX = re.compile(r"\n(?:\d+B\t|\t(?=  ))")
_SLOTS = re.compile(r"\n(?:(\d+)B)?\t  (?!successors:|liveins:|})")
_QUOTED_SOURCE = re.compile(r"\d* *\||[~^ ]+$|\x1b")
_QUOTE_STARTS = frozenset("0123456789|~^\x1b")
_TRAILING_SPACE = re.compile(r"(?<![ \t])[ \t]++\n")
_POINTER = re.compile(r"\b0x[0-9a-f]{6,}\b")
_METADATA_POINTER = re.compile(r"<0x[0-9a-f]+>")


class DumpReader:
    """Reads the dumps of one function, sharing the blocks and instructions that stay the same.

    Within one snapshot no instruction object occurs twice, so an object identifies its place.
    """

    def __init__(self, file: str, target: str | None) -> None:
        self.file, self.target = file, target
        self._blocks: dict[str, Block] = {}
        self._instructions: dict[object, Instruction] = {}

    @collector.paused()
    def read(self, text: str, first_line: int = 1) -> MachineFunction:
        body = _SLOT_INDEX.sub("\n", text) if "\t" in text else text
        if " \n" in body[:400]:
            body = _TRAILING_SPACE.sub("\n", body)
        head, *chunks = body.partition("\n# End machine code for function ")[0].split("\nbb.")
        first, *preamble = head.split("\n")
        title = TITLE.match(first)
        if not title:
            raise ParseError("expected '# Machine code for function'", self.file, first_line, 1, first)
        blocks = []
        for index, chunk in enumerate(chunks):
            block = self._blocks.get(chunk)
            if block is None:
                lines = iter(enumerate(f"bb.{chunk}".split("\n")))
                try:
                    block = self._blocks[chunk] = self._block(lines)
                except syntax.Mistake as mistake:
                    unread = sum(1 for _ in lines)
                    row = len(preamble) + sum(c.count("\n") + 1 for c in chunks[: index + 1]) - unread
                    line = text.split("\n")[row]
                    column = len(line.rstrip()) - len(body.split("\n")[row].rstrip()) + mistake.offset + 1
                    raise ParseError(mistake.message, self.file, first_line + row, column, line) from None
            blocks.append(block)
        slots = [int(slot or -1) for slot in _SLOTS.findall(text)] if len(body) < len(text) else []
        return MachineFunction(
            title[1],
            tuple(blocks),
            frozenset(title[2].replace(",", " ").split()),
            self.target,
            preamble=tuple(_without_pointer(line.rstrip()) for line in preamble if line.strip()),
            slots=tuple(slots) if len(slots) == sum(len(block.instructions) for block in blocks) else (),
        )

    def _block(self, lines: Iterator[tuple[int, str]]) -> Block:
        label = syntax.parse_label(next(lines)[1].rstrip(), dump=True)
        successors: tuple[int, ...] = ()
        weights: tuple[int | None, ...] = ()
        live_ins: tuple[str, ...] = ()
        instructions = []
        known = self._instructions
        seen: dict[str, int] = {}
        in_bundle = False
        for _, line in lines:
            if (instruction := known.get(line)) is not None and instruction.in_bundle == in_bundle:
                instructions.append(instruction)
                continue
            text = line.strip()
            # Unindented lines, and the source a diagnostic quotes, are other output mixed into the log.
            if not text or line[0] not in " \t" or text[0] == ";":
                continue
            if text[0] in _QUOTE_STARTS and _QUOTED_SOURCE.match(text):
                continue
            if text == "}":
                in_bundle = False
            elif text[0] == "s" and text.startswith("successors:"):
                successors, weights = syntax.parse_successors(line)
            elif text[0] == "l" and text.startswith("liveins:"):
                live_ins = syntax.parse_live_ins(line)
            else:
                opens = text[-2:] == " {"
                address, text = _split_address(text[:-2] if opens else text)
                key: object = line
                if address is None or opens:
                    seen[line] = seen.get(line, 0) + 1
                    key = (line, label.number, seen[line], in_bundle)
                if key is line or key not in known:
                    try:
                        known[key] = printed.instruction(text, address, in_bundle)
                    except syntax.Mistake as mistake:
                        indent = len(line) - len(line.lstrip())
                        raise syntax.Mistake(mistake.message, indent + mistake.offset) from None
                instructions.append(known[key])
                in_bundle = in_bundle or opens
        return Block(
            label.number, tuple(instructions), successors, weights, live_ins, label.name, label.attributes
        )


def _split_address(text: str) -> tuple[int | None, str]:
    if "<0x" in text:
        # Unnumbered metadata prints as a pointer, which differs from run to run.
        text = _METADATA_POINTER.sub("<0x>", text)
    rest, mark, digits = text.rpartition(" ; 0x")
    if mark and digits.isalnum():
        try:
            return int(digits, 16), rest
        except ValueError:
            pass
    return None, text


def _without_pointer(line: str) -> str:
    return _POINTER.sub("0x", line) if "cp#" in line and "@" in line else line
