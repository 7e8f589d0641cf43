"""The dumps of LLVM 6 and earlier, line by line in today's syntax. A line that does not fit is left for the grammar."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache

from mirlab.mir import syntax

_SIGNS = re.compile(
    r"BB#\d|%vreg\d+[<,;:]|%\w+<(?:def|imp-|kill)|according to CFG:|derived from LLVM BB", re.M
)
BUNDLED = "{bundled} "
"""Starts an instruction that is bundled with the one above, since a single line cannot say so today."""
_NUMBER = r"(?:BB#|%bb\.)(\d+)"
_LABEL = re.compile(rf"{_NUMBER}:(?: *derived from LLVM BB %([^,]*))?(.*)")
_ATTRIBUTES = {"EH LANDING PAD": "landing-pad", "ADDRESS TAKEN": "address-taken"}
_FRAME_FLAGS = {"FrameSetup": "frame-setup", "FrameDestroy": "frame-destroy"}
_REGISTER = re.compile(
    r"(?:(?:pred|opt):)?%(vreg\d+|[A-Za-z_]\w*+(?![.-]))(?::(\w+))?(?:<([^<>]*)>)?(\([^()]*\))?(?:<([^<>]*)>)?"
)
_FLAGS = {
    "imp-def": "implicit-def", "imp-use": "implicit", "kill": "killed", "earlyclobber": "early-clobber",
    "read-undef": "undef",
}  # fmt: skip
_OPERANDS = (
    (r"<BB#(\d+)>", r"%bb.\1"),
    (r"<fi#(\d+)>", r"%stack.\1"),
    (r"<fi#-(\d+)>", r"%fixed-stack.\1"),
    (r"<cp#(\d+)([^<>]*)>", r"%const.\1\2"),
    (r"<jt#(\d+)>", r"%jump-table.\1"),
    (r"<ga:(@[^<>]*)>", r"\1"),
    (r"<es:([^<>]*)>", r"&\1"),
    (r"(?<!\S)\$(?=[A-Za-z_])", "&"),
    (r"<MCSym=([^<>]*)>", r"<mcsymbol \1>"),
    (r"(.*)\[TF=(\d+)\]$", r"target-flags(\2) \1"),
    (r"^(?:pred|opt):", ""),
    (r"(?<= )%([A-Za-z_]\w*+)(?![.-])", lambda m: f"${m[1].lower()}"),
)
_ACCESS = re.compile(r"(Volatile )?(LD)?(ST)?(\d+)\[((?:[^\[\]]|\[[^\[\]]*\])*)\]")


def is_old(text: str) -> bool:
    return any(sign in text for sign in ("BB#", "%vreg", "<imp-", "<def", " CFG:", "derived from")) and bool(
        _SIGNS.search(text)
    )


def _name(old: str) -> str:
    return f"%{old[4:]}" if re.fullmatch(r"vreg\d+", old) else f"${old.lower()}"


def _registers(text: str) -> str:
    return re.sub(r"%([A-Za-z_]\w*)", lambda m: _name(m[1]), text)


@lru_cache(maxsize=1 << 14)
def modernized(line: str) -> str:
    if label := _LABEL.match(line):
        attributes = [new for old, new in _ATTRIBUTES.items() if old in label[3]]
        attributes += [f"align {size}" for size in re.findall(r"\((\d+) bytes\)", label[3])]
        name = (label[2] or "").split("  ")[0].strip('"')
        if name.isdigit():
            name, attributes = "", [f"%ir-block.{name}", *attributes]
        listed = f" ({', '.join(attributes)})" if attributes else ""
        return f"bb.{label[1]}.{name}{listed}:" if name else f"bb.{label[1]}{listed}:"
    title, _, listed = line.partition(":")
    if title == "Function Live Ins":
        return _registers(line)
    if title == "Live Ins":
        return f"liveins: {', '.join(_registers(listed).split())}"
    if title.endswith("cessors according to CFG"):
        edges = re.findall(rf"{_NUMBER}(\((?:0x\w+|\d+)(?=[ )]))?", listed)
        start = "successors" if title.startswith("Succ") else "; predecessors"
        blocks = [f"%bb.{n}{weight})" if weight else f"%bb.{n}" for n, weight in edges]
        return f"{start}: {', '.join(blocks)}"
    if title.startswith("jt#"):
        return f"%jump-table.{title[3:]}:{listed.replace('BB#', '%bb.')}"
    if re.match(r"(\* )?[%A-Za-z]", line) and not re.match(r"[\w ]+:(\s|$)|\w+#", line):
        with suppress(syntax.Mistake):
            return _instruction(line)
    return line


def _instruction(line: str) -> str:
    bundled, line = BUNDLED if line.startswith("* ") else "", line.removeprefix("* ")
    code = re.sub(r"<(?:ga|es):.*?>(?=[,;\[ ]|$)", lambda m: re.sub(r"[^\w<>:]", "_", m[0]), line)
    pieces = [piece._replace(text=line[piece.offset :][: len(piece.text)]) for piece in syntax.split(code)]
    comment = line[pieces[-1].offset + len(pieces[-1].text) + 1 :]
    classes = {
        name: held.lower()
        for held, names in re.findall(r"(\w+):((?:%(?:vreg)?\d+,?)+)", comment)
        for name in re.findall(r"\d+", names)
    }
    count = next((n + 1 for n, piece in enumerate(pieces) if piece.ended_by == "="), 0)
    results = ", ".join(_operand(piece.text.strip(), classes, True) for piece in pieces[:count])
    opcode, _, first = pieces[count].text.strip().partition(" ")
    inputs = [first, *(piece.text for piece in pieces[count + 1 :])] if first else []
    flags = "".join(f"{new} " for old, new in _FRAME_FLAGS.items() if old in comment)
    operands = ", ".join(_operand(text.strip(), classes, False) for text in inputs)
    text = f"{bundled}{results}{' = ' if count else ''}{flags}{opcode} {operands}".rstrip()
    memory = ", ".join(_access(*found) for found in _ACCESS.findall(comment.partition("mem:")[2]))
    location = re.search(r"dbg:(\S+)", comment)
    return text + (f" :: {memory}" if memory else "") + (f"; {location[1]}" if location else "")


def _operand(text: str, classes: dict[str, str], is_result: bool) -> str:
    found = _REGISTER.fullmatch(text)
    if not found:
        for pattern, replacement in _OPERANDS:
            text = re.sub(pattern, replacement, text)
        return text
    name, written = _name(found[1]), (found[3] or found[5] or "").split(",")
    flags = [
        _FLAGS.get(f, f) for f in written if f and not f.startswith("tied") and (f != "def" or not is_result)
    ]
    is_def = is_result or "def" in written or "imp-def" in written
    tie = "".join(f"(tied-def {f[4:]})" for f in written if f[4:].isdigit() and not is_def)
    held = classes.get(name[1:]) or ("_" if found[4] and is_def else "")
    subreg, constraint = f".{found[2]}" if found[2] else "", f":{held}" if held else ""
    return " ".join([*flags, f"{name}{subreg}{constraint}{found[4] or ''}{tie}"])


def _access(volatile: str, load: str, store: str, size: str, address: str) -> str:
    verbs = " ".join(
        word for word, found in (("volatile", volatile), ("load", load), ("store", store)) if found
    )
    named = re.fullmatch(r"%([\w.]+)|(@[\w.]+)", address)
    place = (
        named and f" {'on' if load and store else 'from' if load else 'into'} {named[2] or f'%ir.{named[1]}'}"
    )
    return f"({verbs} {size}{place or ''})"
