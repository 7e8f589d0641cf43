"""The backend's errors as clang and rustc word them, with the line of the source.

Such an error, as of inline assembly, carries a `!srcloc` that only the front end which made the IR can read.
"""

from __future__ import annotations

import re
from dataclasses import replace

from mirlab.compile.description import Compile
from mirlab.compile.isolation import IrModule
from mirlab.history import Failure, failures
from mirlab.runtime.files import decode

Place = tuple[str, int, int]
_WORDS = re.compile(r"error: (?:\S+:\d+:\d+: )?(.*?)(?: at line \d+)?$")
_DIAGNOSTIC_START = re.compile(
    r"^(?=(?:\S.*: )?(?:fatal )?(?:error|warning|remark): |\d+ (?:error|warning))", re.M
)
_CITED = re.compile(r"^(?: *--> )?(?!<inline asm>)(\S.*?):(\d+):(\d+)(?:: |$)", re.M)
_MARKED = re.compile(r"^ +(.*?), !dbg (!\d+).*, !srcloc !", re.M)


def cited(failure: Failure, compile_: Compile, function: str) -> Failure:
    """With the message of the compiler's own run on the source, if that has the same error."""
    reference, ir = compile_.reference, compile_.program.ir
    words = _WORDS.search(failure.message.partition("\n")[0])
    if not reference or not words or "!srcloc" not in ir.body(function):
        return failure
    if not compile_.is_unchanged and not reference.engine.takes(compile_.own_flags):
        return failure
    result = (
        reference.run.result() if compile_.is_unchanged else reference.engine.run(compile_.own_flags, b"")
    )
    diagnostics = _DIAGNOSTIC_START.split(decode(result.stderr))
    same = [each.rstrip() for each in diagnostics if each.partition("\n")[0].endswith(f"error: {words[1]}")]
    everywhere, own = _marked(ir, ir.text), _marked(ir, ir.body(function))
    # Without a line table, those of other functions cannot be told apart.
    found = [each for each in same if not own or _statement_of(each, everywhere) in own]
    if not found:
        return failure
    statement = _statement_of(found[0], own)
    failure = replace(failure, message="\n".join(dict.fromkeys(found)), tool=reference.engine.tool.name)
    return failures.blaming(failure, own[statement] if statement else None)


def _marked(ir: IrModule, text: str) -> dict[Place, str]:
    """The instructions with a `!srcloc`, by where their statements begin."""
    nodes = dict(re.findall(r"^(!\d+) = (?:distinct )?!DI(?:Location|File|Subp|Lexical)(.*)", ir.text, re.M))

    def field(node: str, name: str) -> str:
        found = re.search(rf'\b{name}: ("[^"]*"|[^,)]*)', nodes.get(node, ""))
        return found[1].strip('"') if found else "0"

    def place(node: str) -> Place:
        file = field(field(field(node, "scope"), "file"), "filename")
        return file.rpartition("/")[2], int(field(node, "line")), int(field(node, "column"))

    return {place(node): instruction for instruction, node in _MARKED.findall(text)}


def _statement_of(diagnostic: str, statements: dict[Place, str]) -> Place | None:
    """An error points into its statement, which may run over several lines."""
    if not (found := _CITED.search(diagnostic)):
        return None
    at = (found[1].rpartition("/")[2], int(found[2]), int(found[3]))
    return max((place for place in statements if place[0] == at[0] and place <= at), default=None)
