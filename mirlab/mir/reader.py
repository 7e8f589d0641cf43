"""Reading .mir files."""

from __future__ import annotations

import json
import re
import textwrap
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from mirlab.errors import MirlabError, ParseError
from mirlab.mir import triples
from mirlab.mir.body import BodyReader
from mirlab.mir.code import VirtualRegister
from mirlab.mir.documents import Section, Source, outline, without_prose
from mirlab.mir.legacy import dialect as old_dialect
from mirlab.mir.model import PROPERTY_KEYS, MachineFunction, Module, quoted
from mirlab.mir.paste.classify import is_annotated
from mirlab.mir.paste.cleaning import cleaned
from mirlab.mir.paste.filecheck import Checks, find_checks, read_checks
from mirlab.mir.paste.reader import UNNAMED, PasteReader, read_paste
from mirlab.mir.paste.versions import SIDES, Version, versions
from mirlab.runtime import files

_BODY = re.compile(r"^body[ \t]*:|^[ \t]*body[ \t]*:[ \t]*\|", re.M)
_HEAD = re.compile(r"^[ \t]*(?:name[ \t]*:[ \t]|--- *\||---\s*\n\w+[ \t]*:)", re.M)
_PLAIN_BLOCKS = re.compile(r"\s*+bb\.[^\r\n]*+(?:\n(?:bb\.[^\r\n]*+| [^\r\n]*+)?)*+")
_BLOCKS = re.compile(r"^[ \t]*(?:\d+B\s+)?(?:bb\.\d|BB#\d|# Machine code)", re.M)


class Reading(NamedTuple):
    """A function from a text that holds several versions, and what tells it from the others."""

    function: MachineFunction
    tags: list[str]
    side: str

    def name(self, *, with_side: bool) -> str:
        """Such as `sum (GFX9, after)`, or just `after` for a function with no name."""
        tags = ", ".join([*self.tags, self.side] if with_side and self.side else self.tags)
        if tags and self.function.name != UNNAMED:
            return f"{self.function.name} ({tags})"
        return tags or self.function.name


def read_mir(path: files.PathLike, *, target: str | None = None) -> Module:
    """Read a .mir file. `target` defaults to the triple in its IR or its RUN line."""
    return read_text(files.decode(files.read_bytes(path)), str(path), target)


def parse_mir(text: str, *, target: str | None = None) -> Module:
    """Read MIR as it was pasted: a .mir file's text, a dump, or a piece of either. A nameless function is called `f`."""
    if not isinstance(text, str):
        raise MirlabError(f"parse_mir takes text, not {type(text).__name__}; read_mir takes a path")
    return read_text(text, "<mir>", target)


def is_document(text: str) -> bool:
    """Whether it has the YAML of a .mir file, which llc needs."""
    return bool(_HEAD.search(text) and (_BODY.search(text) or not _BLOCKS.search(text)))


def read_text(text: str, file: str, target: str | None) -> Module:
    text = re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
    target = triples.stated(target) if target else triples.declared_in(text)
    if is_document(text):
        # What llc would read is left as it is, unless it is the top of a test that stops after its CHECK lines.
        with suppress(ParseError):
            module = _read_documents(text, file, target)
            is_whole = "\n..." in text or any(each.instructions for each in module.values())
            if is_whole or not find_checks(text.split("\n")):
                return module
    plain = cleaned(text)
    found = versions(plain, target)
    if found != [Version(plain)]:
        functions = _named(read_versions(found, file, target))
    elif is_document(plain):
        return _read_documents(without_prose(plain), file, target)
    else:
        functions = _pasted(plain, file, target)
    if not functions and (first := re.search(r"(?m)^[ \t]*(?!---|\.\.\.)[^\s#]", plain)):
        message = (
            "there is no MIR here: expected a .mir document, a dump, a block like 'bb.0:' or an instruction"
        )
        raise Source(file, plain.split("\n")).error(message, plain.count("\n", 0, first.start()))
    return Module(functions)


def read_for_llc(text: str, file: str, target: str | None) -> Module:
    """Blocks that read as they stand keep every line, since llc knows its own opcodes better than any facts do."""
    if _PLAIN_BLOCKS.fullmatch(text) and not is_annotated(text):
        with suppress(ParseError):
            blocks = BodyReader(Source(file, text.split("\n")), target, ()).read(text, 0)
            if not old_dialect.is_old(text) and any(block.instructions for block in blocks):
                return Module(
                    {UNNAMED: MachineFunction(UNNAMED, blocks, frozenset({"TracksLiveness"}), target)}
                )
    return read_text(text, file, target)


def _pasted(text: str, file: str, target: str | None) -> dict[str, MachineFunction]:
    functions: dict[str, MachineFunction] = {}
    found = list(read_paste(text, file, target))
    if len(found) == 2 and found[0].name == found[1].name and found[0] != found[1]:
        return _named([Reading(function, [], side) for function, side in zip(found, SIDES, strict=True)])
    for function in found:
        if functions.setdefault(function.name, function) != function:
            raise MirlabError(
                f"{file} holds several dumps of {function.name}; open it with mirlab.read_log or mirlab.parse_log"
            )
    return functions


def read_versions(found: list[Version], file: str, target: str | None) -> list[Reading]:
    """Each function of each version. Its name has the prefix and the hunk, where there are several."""
    prefixes = [each.content.prefix if isinstance(each.content, Checks) else "input" for each in found]
    has_prefixes = len(set(prefixes)) > 1 and len({each.side for each in found}) < len(found)
    has_hunks = len({each.hunk for each in found}) > 1
    readings: list[Reading] = []
    seen: Counter[tuple[str, ...]] = Counter()
    for version, prefix in zip(found, prefixes, strict=True):
        tags = [prefix] if has_prefixes else []
        if has_hunks:
            tags.append(f"hunk {version.hunk}")
        for function in _read_version(version, file, target):
            seen[key := (function.name, version.side, *tags)] += 1
            readings.append(
                Reading(function, [*tags, f"#{seen[key]}"] if seen[key] > 1 else tags, version.side)
            )
    return readings


def _read_version(version: Version, file: str, target: str | None) -> list[MachineFunction]:
    if isinstance(version.content, Checks):
        return [read_checks(version.content, file, target, version.first_line)]
    text = "\n" * (version.first_line - 1) + version.content
    if version.hunk:
        # A hunk starts and stops anywhere, so it is no whole document even if it has a `name:` line.
        functions = _pasted(text, file, target).values()
        return [replace(each, name=version.name or each.name, is_fragment=True) for each in functions]
    if is_document(text):
        return list(_read_documents(without_prose(text), file, target).values())
    return list(_pasted(text, file, target).values())


def _named(readings: list[Reading]) -> dict[str, MachineFunction]:
    functions = (replace(each.function, name=each.name(with_side=True)) for each in readings)
    return {function.name: function for function in functions}


def _read_documents(text: str, file: str, target: str | None) -> Module:
    source = Source(file, (textwrap.dedent(text) if text.startswith((" ", "\n ")) else text).split("\n"))
    ir, documents = outline(source)
    old = old_dialect.is_old("\n".join(d["body"].text for d in documents if "body" in d))
    functions: dict[str, MachineFunction] = {}
    for sections in documents:
        function = _function(sections, source, target, old)
        if function.name in functions:
            raise source.error(f"the function {function.name} is defined twice", sections["name"].start)
        functions[function.name] = function
    return Module(functions, ir)


def _function(sections: dict[str, Section], source: Source, target: str | None, old: bool) -> MachineFunction:
    start = next(iter(sections.values())).start
    name = sections["name"].value() if "name" in sections else None
    if not isinstance(name, str):
        raise source.error("this function has no 'name:'", start)
    declared = _declared(sections["registers"]) if "registers" in sections else ()
    pasted = MachineFunction(name)
    if body := sections.get("body"):
        if not body.is_block_scalar and body.value():
            raise source.error("expected '|' after 'body:'", body.start, len("body:"))
        text = "\n".join(body.lines[1:])
        text = old_dialect.modernize(text) if old else text
        if is_annotated(text):
            pasted = PasteReader(source.file, target).read(text, body.start + 2)
        else:
            pasted = MachineFunction(name, BodyReader(source, target, declared).read(text, body.start + 1))
    modelled = {"name", "registers", "body", *PROPERTY_KEYS}
    header = [section.text for key, section in sections.items() if key not in modelled]
    properties = [word for key, word in PROPERTY_KEYS.items() if key in sections and _is_true(sections[key])]
    return MachineFunction(
        name,
        pasted.blocks,
        frozenset(properties),
        target,
        declared,
        tuple(map(old_dialect.modernize_header, header) if old else header),
        is_fragment=pasted.is_fragment,
        missing=pasted.missing,
    )


def _is_true(section: Section) -> bool:
    value = str(section.value()).lower()
    if value not in ("true", "yes", "y", "on", "false", "no", "n", "off"):
        raise section.source.error("expected true or false", section.start, section.lines[0].index(":") + 1)
    return value in ("true", "yes", "y", "on")


def _declared(section: Section) -> tuple[VirtualRegister, ...]:
    rows = section.value() or []
    starts = [row for row, line in enumerate(section.lines, section.start) if line.lstrip().startswith("-")]
    declared: dict[str, VirtualRegister] = {}
    listed: list[Any] = rows if isinstance(rows, list) else [None]
    for index, row in enumerate(listed):
        if problem := _row_problem(row, declared):
            raise section.source.error(problem, starts[index] if index < len(starts) else section.start)
        name = f"%{int(row['id'])}"
        extras = [
            (key, quoted(value) if isinstance(value, str) else json.dumps(value))
            for key, value in row.items()
            if key not in ("id", "class")
        ]
        declared[name] = VirtualRegister(name, row["class"], extras=tuple(extras))
    return tuple(declared.values())


def _row_problem(row: object, earlier: dict[str, VirtualRegister]) -> str | None:
    if not isinstance(row, dict) or "id" not in row or not isinstance(row.get("class"), str):
        return "expected a row like '- { id: 0, class: gr32 }'"
    if not re.fullmatch(r"[0-9]{1,10}", str(row["id"])):
        return f"the id must be a number, not {row['id']!r}: named vregs take their class in the body"
    if unknown := row.keys() - {"id", "class", "preferred-register", "flags", "split-from", "assigned-phys"}:
        return f"unknown key '{min(unknown)}' in 'registers:'"
    return f"%{row['id']} is declared twice" if f"%{int(row['id'])}" in earlier else None
