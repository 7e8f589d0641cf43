"""The YAML outline of a .mir file.

LLVM's YAML parser accepts streams that standard ones refuse, so documents and their top-level keys are found
by line, and only the few values that mirlab needs go through a YAML library.
"""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

import yaml

from mirlab.errors import ParseError
from mirlab.runtime import limits

_KEY = re.compile(r"(\w+)[ \t]*:(?=\s|$)")
_BLOCK_SCALAR = re.compile(r"\|[-+0-9]*\s*(?:#.*)?$")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(frozen=True, slots=True)
class Source:
    file: str
    lines: list[str]

    def error(self, message: str, row: int, offset: int = 0) -> ParseError:
        row = min(row, len(self.lines) - 1)
        return ParseError(message, self.file, row + 1, offset + 1, self.lines[row])


@dataclass(slots=True)
class Section:
    """A top-level key and the lines under it."""

    source: Source
    start: int
    lines: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines).rstrip()

    @property
    def is_block_scalar(self) -> bool:
        return bool(_BLOCK_SCALAR.search(self.lines[0]))

    def value(self) -> Any:
        """Scalars stay strings, so `name: on` is not `True`."""
        text = self.text.replace("\t", " ")
        if word := re.fullmatch(r"\w+: +(\w+)", text, re.ASCII):
            return word[1]
        try:
            depth = 0
            for event in yaml.parse(text, _LOADER):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(
                    event, yaml.CollectionEndEvent
                )
                if depth > limits.NESTING or isinstance(event, yaml.AliasEvent):
                    message = f"YAML aliases, and nesting deeper than {limits.NESTING}, are not read"
                    raise self.source.error(message, self.start)
            return next(iter(yaml.load(text, _LOADER).values()))
        except (yaml.YAMLError, UnicodeError) as error:
            mark = getattr(error, "problem_mark", None)
            row, offset = (mark.line, mark.column) if mark else (0, 0)
            problem = getattr(error, "problem", None) or "invalid character"
            raise self.source.error(f"invalid YAML: {problem}", self.start + row, offset) from None


def outline(source: Source) -> tuple[str | None, list[dict[str, Section]]]:
    """The IR, if there is any, and the sections of each function."""
    ir: list[str] | None = None
    in_ir = False
    documents: list[dict[str, Section]] = [{}]
    section: Section | None = None
    margin = 0
    for row, line in enumerate(source.lines):
        if len(line) > limits.LINE_LENGTH:
            raise source.error(
                f"this line is longer than the limit of {limits.LINE_LENGTH:,} characters", row
            )
        content = line.lstrip()
        indent = len(line) - len(content)
        # llc refuses tabs in the YAML that mirlab hands back to it.
        spaced = line[:indent].expandtabs() + content
        if re.match(r"(---|\.\.\.)(\s|$)", line):
            in_ir = line.startswith("---") and bool(_BLOCK_SCALAR.match(line[3:].lstrip()))
            if in_ir and (ir is not None or any(documents)):
                raise source.error("the IR must be the first document", row)
            ir = [] if in_ir else ir
            documents.append({})
            section = None
        elif in_ir and ir is not None and not (ir and re.match(r"name: +\S", line)):
            if not line.startswith("#"):
                ir.append(spaced)
        elif not content or (content[0] == "#" and not (section and indent > margin)):
            if section:
                section.lines.append("")
        elif (key := _KEY.match(content)) and (not section or indent <= margin):
            if key[1] in documents[-1]:
                raise source.error(f"'{key[1]}' appears twice; is a '---' missing?", row, indent)
            margin, in_ir = indent, False
            section = documents[-1][key[1]] = Section(source, row, [content])
        elif section and (indent > margin or not section.is_block_scalar):
            section.lines.append(line if section.is_block_scalar else spaced[min(margin, indent) :])
        else:
            raise source.error("expected a key like 'name:', or an indented line under one", row, indent)
    return None if ir is None else textwrap.dedent("\n".join(ir)), [d for d in documents if d]


def without_prose(text: str) -> str:
    """Pasted documents without the words and fences around them, and with any margin that they lost."""
    lines = text.split("\n")
    start = next(row for row, line in enumerate(lines) if re.match(r"\s*(---(\s|$)|(name|body)\s*:)", line))
    margin = len(lines[start]) - len(lines[start].lstrip())
    in_scalar = is_flat = is_over = False
    for row, line in enumerate(lines):
        line = line[min(margin, len(line) - len(line.lstrip())) :]
        is_key = _KEY.match(line) and not (is_flat and re.match("liveins|successors|define|; ", line))
        if row < start or line.lstrip().startswith(("```", "~~~")):
            line, is_over = "", row > start
        elif re.match(r"---(\s|$)|name:", line) or (is_key and not (in_scalar or is_over)):
            in_scalar, is_over = bool(_BLOCK_SCALAR.search(line)), False
            is_flat = (
                in_scalar and not next((n for n in lines[row + 1 :] if n.strip()), " ")[margin:][:1].isspace()
            )
        elif is_over or line.rstrip() == "...":
            is_over = is_over or not any(
                re.match(r"\s*(bb\.|[%$]\S+ = )", n) for n in lines[row + 1 : row + 3]
            )
            line = "" if is_over else "  ..."
        elif in_scalar and (
            is_flat or (line[:1].strip() and re.match(r"\w+[,:!]?( \w|$)", line) and not line.isupper())
        ):
            line = f"  {line}" if is_flat else ""
        lines[row] = line
    return "\n".join(lines)
