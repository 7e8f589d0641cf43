"""Reading .mir files."""

from __future__ import annotations

import json
import re
import textwrap
from contextlib import suppress
from typing import Any

from mirlab import files, triples
from mirlab.errors import MirlabError, ParseError
from mirlab.mir import old_dialect
from mirlab.mir.body import BodyReader
from mirlab.mir.documents import Section, Source, outline, without_prose
from mirlab.mir.model import MachineFunction, Module, VirtualRegister
from mirlab.mir.pastes import PasteReader, read_paste
from mirlab.mir.printer import PROPERTY_KEYS, quoted
from mirlab.mir.sifting import is_annotated
from mirlab.mir.wrapping import unwrapped

_BODY = re.compile(r"^body[ \t]*:|^[ \t]*body[ \t]*:[ \t]*\|", re.M)
_HEAD = re.compile(r"^[ \t]*(?:name[ \t]*:[ \t]|--- *\||---\s*\n\w+[ \t]*:)", re.M)
_BLOCKS = re.compile(r"^[ \t]*(?:\d+B\s+)?(?:bb\.\d|BB#\d|# Machine code)", re.M)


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
        # What llc would read is left as it is.
        with suppress(ParseError):
            return _read_documents(text, file, target)
    plain = unwrapped(text)
    if is_document(plain):
        return _read_documents(without_prose(plain), file, target)
    functions: dict[str, MachineFunction] = {}
    for function in read_paste(plain, file, target):
        if functions.setdefault(function.name, function) != function:
            raise MirlabError(
                f"{file} holds several dumps of {function.name}; open it with mirlab.read_log or mirlab.parse_log"
            )
    if not functions and (first := re.search(r"(?m)^[ \t]*(?!---|\.\.\.)[^\s#]", plain)):
        message = (
            "there is no MIR here: expected a .mir document, a dump, a block like 'bb.0:' or an instruction"
        )
        raise Source(file, plain.split("\n")).error(message, plain.count("\n", 0, first.start()))
    return Module(functions)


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
