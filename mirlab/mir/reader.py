"""Reading .mir files."""

from __future__ import annotations

import json
import re
import textwrap
from typing import Any

from mirlab import files, triples
from mirlab.errors import MirlabError
from mirlab.mir import old_dialect
from mirlab.mir.body import BodyReader
from mirlab.mir.documents import Section, Source, outline
from mirlab.mir.dump import DumpReader
from mirlab.mir.model import Block, MachineFunction, Module, VirtualRegister
from mirlab.mir.printer import PROPERTY_KEYS, quoted

_DUMP = re.compile(r"^# Machine code for function .*?(?:^# End machine code for function |\Z)", re.M | re.S)


def read_mir(path: files.PathLike, *, target: str | None = None) -> Module:
    """Read a .mir file. `target` defaults to the triple in its IR or its RUN line."""
    return read_text(files.decode(files.read_bytes(path)), str(path), target)


def parse_mir(text: str, *, target: str | None = None) -> Module:
    """Read a .mir file's text, a pasted dump, or just the blocks of one function, which is then named `f`."""
    if not isinstance(text, str):
        raise MirlabError(f"parse_mir takes text, not {type(text).__name__}; read_mir takes a path")
    return read_text(text, "<mir>", target)


def is_bare_body(text: str) -> bool:
    return bool(re.match(r"(?:[ \t]*(?:[;#][^\n]*)?\r?\n)*+[ \t]*bb\.", text))


def read_text(text: str, file: str, target: str | None) -> Module:
    text = re.sub("\r\n?", "\n", text.removeprefix("\ufeff"))
    target = triples.stated(target) if target else triples.declared_in(text)
    if _DUMP.search(text) and not re.search(r"^body *:", text, re.M):
        return _read_dumps(text, file, target)
    source = Source(file, text.split("\n"))
    if is_bare_body(text):
        body = re.sub(r"(?m)^#.*", "", text)
        blocks = BodyReader(source, target, ()).read(body, 0)
        return Module({"f": MachineFunction("f", blocks, frozenset({"TracksLiveness"}), target)})
    if text.startswith((" ", "\n ")):
        source = Source(file, textwrap.dedent(text).split("\n"))
    ir, documents = outline(source)
    old = old_dialect.is_old("\n".join(d["body"].text for d in documents if "body" in d))
    functions: dict[str, MachineFunction] = {}
    for sections in documents:
        function = _function(sections, source, target, old)
        if function.name in functions:
            raise source.error(f"the function {function.name} is defined twice", sections["name"].start)
        functions[function.name] = function
    return Module(functions, ir)


def _read_dumps(text: str, file: str, target: str | None) -> Module:
    functions: dict[str, MachineFunction] = {}
    for dump in _DUMP.finditer(text):
        function = DumpReader(file, target).read(dump[0], text.count("\n", 0, dump.start()) + 1)
        if function.name in functions:
            raise MirlabError(f"{file} holds several dumps of {function.name}; open it with mirlab.read_log")
        functions[function.name] = function
    return Module(functions)


def _function(sections: dict[str, Section], source: Source, target: str | None, old: bool) -> MachineFunction:
    start = next(iter(sections.values())).start
    name = sections["name"].value() if "name" in sections else None
    if not isinstance(name, str):
        raise source.error("this function has no 'name:'", start)
    declared = _declared(sections["registers"]) if "registers" in sections else ()
    blocks: tuple[Block, ...] = ()
    if body := sections.get("body"):
        if not body.is_block_scalar and body.value():
            raise source.error("expected '|' after 'body:'", body.start, len("body:"))
        text = "\n".join(body.lines[1:])
        reader = BodyReader(source, target, declared)
        blocks = reader.read(old_dialect.modernize(text) if old else text, body.start + 1)
    modelled = {"name", "registers", "body", *PROPERTY_KEYS}
    header = [section.text for key, section in sections.items() if key not in modelled]
    properties = [word for key, word in PROPERTY_KEYS.items() if key in sections and _is_true(sections[key])]
    return MachineFunction(
        name,
        blocks,
        frozenset(properties),
        target,
        declared,
        tuple(map(old_dialect.modernize_header, header) if old else header),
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
