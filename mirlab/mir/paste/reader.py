"""Functions from MIR as people paste it. The text is put in order here, and the readers of dumps and bodies read it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from mirlab.errors import ParseError, warn
from mirlab.mir.body import BodyReader
from mirlab.mir.code import UNLABELLED, Block
from mirlab.mir.documents import Source
from mirlab.mir.dump import TITLE, DumpReader
from mirlab.mir.fallthrough import ends_flow, infer_successors
from mirlab.mir.legacy import dialect as old_dialect
from mirlab.mir.legacy.dumps import BUNDLED
from mirlab.mir.model import MachineFunction
from mirlab.mir.operands import BlockRef
from mirlab.mir.paste.classify import CODE, SLOT_INDEX, ClassifiedLine, Kind, classify_lines
from mirlab.mir.paste.verifier_errors import quoted_code, verifier_errors

_BOUNDARY = re.compile(
    r"^(?:# Machine code for function |(?:# )?\*\*\* IR Dump |(# End machine code.*))", re.M
)
_END = re.compile(r"^# End machine code for function (.*?)\.?\s*$", re.M)
_TITLE_START = re.compile(r"# Machine code for function .*?:(?= )(?: [A-Z]\w+,)*(?: [A-Z]\w+\b)?")
_OF_A_DUMP = re.compile(r"; *predecessors:|%bb\.\d+\([\d.]+%\)|<regmask|according to CFG|BB#\d|%vreg\d+<")
UNNAMED = "f"
_NOT_READ = "this line looks like an instruction, but was not read as one"


class PasteReader(DumpReader):
    """Reads one function, which may lack its first and last lines, and much else."""

    def __init__(
        self, file: str, target: str | None, name: str = UNNAMED, *, is_all_code: bool = False
    ) -> None:
        super().__init__(file, target)
        self._name, self._is_all_code = name, is_all_code

    def read(self, text: str, first_line: int = 1) -> MachineFunction:
        raw = text.split("\n")
        lines = classify_lines(text, self.target, is_all_code=self._is_all_code)
        if not any(line.kind in CODE for line in lines):
            lines = classify_lines(quoted_code(text), self.target) or lines
        for line in lines:
            if line.warning or line.kind is Kind.UNREAD:
                warn(f"{self.file}:{first_line + line.row}: {line.warning or _NOT_READ}: {line.text[:120]}")
        title = raw[0] if raw[0].startswith("# Machine") else None
        if title and not TITLE.match(title) and (unremarked := _TITLE_START.match(title)):
            title = unremarked[0]
        ordered = _in_order(lines, title)
        try:
            is_dump = title or _OF_A_DUMP.search(text) or any(map(SLOT_INDEX.match, raw))
            function = self._dump(ordered, title) if is_dump else self._body(ordered)
        except ParseError as error:
            row, read = ordered[error.line - 1]
            # The column is counted again in the line as it was given.
            start = max(0, raw[row].find("".join(read.split()[:1]))) - (len(read) - len(read.lstrip()))
            column = max(1, min(error.column + start, len(raw[row]) + 1))
            raise ParseError(error.message, self.file, first_line + row, column, raw[row]) from None
        slots = [
            SLOT_INDEX.match(raw[line.row])
            for line in lines
            if line.kind is Kind.INSTRUCTION and line.text != "}"
        ]
        if any(slots) and len(slots) == len(function.instructions):
            function = replace(function, slots=tuple(int(slot[1]) if slot else -1 for slot in slots))
        end = _END.search(text)
        if not title:
            named = end or re.search(r"^- function: +(.*\S)", text, re.M)
            function = replace(
                function, name=named[1] if named else self._name, properties=frozenset({"TracksLiveness"})
            )
        return _with_surroundings(function, lines, has_start=bool(title), has_end=bool(end) or not is_dump)

    def _dump(self, ordered: list[tuple[int, str]], title: str | None) -> MachineFunction:
        texts = [text for _, text in ordered]
        function = super().read("\n".join([title or "# Machine code for function f:", *texts[1:]]))
        labels, seen = (at for at, text in enumerate(texts) if text.startswith("bb.")), set()
        for at, block in zip(labels, function.blocks, strict=True):
            if block.number in seen and block.number >= 0:
                raise ParseError(f"bb.{block.number} is defined twice", self.file, at + 1, 1, "")
            seen.add(block.number)
        return function

    def _body(self, ordered: list[tuple[int, str]]) -> MachineFunction:
        texts = ["" if text.lstrip().startswith(("#", ";")) else text for _, text in ordered]
        start = next((at for at, text in enumerate(texts) if text.startswith("bb.")), len(texts))
        reader = BodyReader(Source(self.file, texts), self.target, (), is_whole=False)
        body = "\n".join(texts[start:])
        blocks = reader.read(old_dialect.modernize(body) if old_dialect.is_old(body) else body, start)
        return MachineFunction(UNNAMED, blocks, target=self.target)


def _in_order(lines: list[ClassifiedLine], title: str | None) -> list[tuple[int, str]]:
    """Each line as llc would print it, with the row that it came from. The first stands for the title."""
    ordered, in_block, in_old_bundle = [(0, title or "#")], False, False
    for line in lines:
        is_bundled = line.text.startswith(BUNDLED)
        if line.kind in CODE and is_bundled != in_old_bundle:
            row, text = ordered.pop() if is_bundled else (line.row, "")
            ordered.append((row, f"{text.partition(';')[0].rstrip()} {{" if is_bundled else "  }"))
            in_old_bundle = is_bundled
        if line.kind in (Kind.LIST, Kind.INSTRUCTION) and not in_block:
            taken = {int(n) for each in lines for n in re.findall(r"bb\.(\d{1,9})", each.text)}
            ordered.append((line.row, f"bb.{next(n for n in count() if n not in taken)}.{UNLABELLED}:"))
        if line.kind in CODE:
            indent = "" if line.kind is Kind.LABEL else "  "
            ordered.append((line.row, indent + line.text.removeprefix(BUNDLED)))
            in_block = True
        elif line.kind is Kind.PREAMBLE and not in_block:
            indent = "  " if line.text.startswith(("fi#", "cp#")) else ""
            ordered.append((line.row, indent + line.text))
    return ordered


def _with_surroundings(
    function: MachineFunction, lines: list[ClassifiedLine], has_start: bool, has_end: bool
) -> MachineFunction:
    """With what the text shows of the rest of the function."""
    blocks = list(function.blocks)
    if not blocks:
        return function
    interrupted = list(_interrupted(blocks, lines))
    for at in interrupted:
        if blocks[at].successors_inferred:
            branches = infer_successors(blocks[at].instructions, None, function.target)
            blocks[at] = replace(blocks[at], successors=branches)
    if is_cut := blocks[0].name == UNLABELLED:
        successors = blocks[0].successors or infer_successors(blocks[0].instructions, None, function.target)
        is_inferred = blocks[0].successors_inferred or not blocks[0].successors
        blocks[0] = replace(blocks[0], successors=successors, successors_inferred=is_inferred)
    absent: dict[int, list[int]] = {n: [] for block in blocks for n in block.successors}
    for successor, number in _predecessors(blocks, lines):
        absent.setdefault(number, []).append(successor)
    for block in blocks:
        absent.pop(block.number, None)
    last = blocks[-1]
    is_fragment = (
        is_cut
        or bool(absent or interrupted)
        or any(line.kind is Kind.GAP for line in lines)
        or (not has_start and blocks[0].number > 1)
        or not (has_end or ends_flow(last.instructions, function.target))
    )
    stubs = tuple(Block(n, successors=tuple(dict.fromkeys(into))) for n, into in sorted(absent.items()))
    return replace(function, blocks=tuple(blocks), is_fragment=is_fragment, missing=stubs)


def _interrupted(blocks: list[Block], lines: list[ClassifiedLine]) -> Iterator[int]:
    """The blocks that are not known to run on into the next, since a gap may hide a branch or another block."""
    at, has_gap, ends_in_gap = 0 if blocks[0].name == UNLABELLED else -1, False, False
    for line in lines:
        if line.kind is Kind.LABEL:
            is_inner = 0 <= at < len(blocks) - 1
            if is_inner and (ends_in_gap or (has_gap and blocks[at + 1].number != blocks[at].number + 1)):
                yield at
            at, has_gap = at + 1, False
        is_gap = line.kind is Kind.GAP or line.text.startswith(("```", "~~~"))
        if is_gap or line.kind in CODE:
            ends_in_gap = is_gap
            has_gap |= ends_in_gap


def _predecessors(blocks: list[Block], lines: list[ClassifiedLine]) -> Iterator[tuple[int, int]]:
    """Each block with a predecessor that its comment or one of its phis names."""
    here = blocks[0].number
    for line in lines:
        if line.kind is Kind.LABEL:
            here = int(re.findall(r"-?\d+", line.text)[0])
        elif line.kind is Kind.LIST and line.text.startswith(";"):
            yield from ((here, int(n)) for n in re.findall(r"%bb\.(\d{1,9})", line.text))
    for block in blocks:
        for phi in (i for i in block.instructions if i.is_phi):
            yield from ((block.number, o.number) for o in phi.operands if type(o) is BlockRef)


def _cut_at_dumps(text: str) -> Iterator[tuple[int, str]]:
    """The text cut at each first and last line of a dump, with the number of the line that each part starts on."""
    start, line = 0, 1
    cuts = [found.end() if found[1] else found.start() for found in _BOUNDARY.finditer(text)]
    for cut in [*cuts, len(text)]:
        yield line, text[start:cut]
        start, line = cut, line + text.count("\n", start, cut)


def read_paste(text: str, file: str, target: str | None) -> Iterator[MachineFunction]:
    """Each function in turn. The same one may come several times."""
    has_dumps = "# Machine code for function " in text or "# End machine code" in text
    for line, part in _cut_at_dumps(text):
        is_dump = part.startswith("# Machine code") or _END.search(part)
        if has_dumps and not is_dump:
            if outside := next(
                (each for each in classify_lines(part, target) if each.kind is Kind.INSTRUCTION), None
            ):
                warn(f"{file}:{line + outside.row}: this instruction is in no function, so it was left out")
        elif (function := PasteReader(file, target).read(part, line)).blocks or is_dump:
            yield replace(function, objections=verifier_errors(text, function))
