"""Which vreg names llc reads as meant, and names that tell a reader something."""

from __future__ import annotations

import re
from collections.abc import Container

from mirlab.errors import MirlabError
from mirlab.mir import Instruction
from mirlab.mir.syntax import RESERVED_NAMES

_IR_VALUE = re.compile(r"%ir\.([A-Za-z_][\w.$-]*)")
_NAMED_OBJECT = re.compile(r"(?:%stack\.\d+\.|@)([A-Za-z_][\w.$-]*)")


def _fault(name: str) -> str | None:
    if not name:
        return "it is empty"
    if name[0] in "0123456789":
        return "llc reads leading digits as a vreg's number"
    if "." in name:
        return "llc reads what follows '.' as a subregister"
    if odd := re.search(r"[^A-Za-z0-9_$-]", name):
        return f"a name has only ASCII letters, digits, '_', '-' and '$', not {odd[0]!r}"
    if name in RESERVED_NAMES:
        return f"with a subregister after it, llc reads '%{name}.' as another kind of operand"
    return None


def checked(name: str, taken: Container[str]) -> str:
    """`sum` or `%sum` as `%sum`, if a new vreg may be called that."""
    if not isinstance(name, str):
        raise MirlabError(f"a vreg's name is text, not {type(name).__name__}")
    if name.startswith("$"):
        raise MirlabError(f"{name} spells a physical register. The vreg of that name is %{name[1:]}.")
    bare = name.removeprefix("%")
    if fault := _fault(bare):
        raise MirlabError(f"a vreg cannot be named {name!r}: {fault}")
    if f"%{bare}" in taken:
        raise MirlabError(f"there is already a vreg named %{bare}")
    return f"%{bare}"


def stem(definition: Instruction, is_argument: bool) -> str:
    """A word for the value that an instruction defines."""
    if is_argument:
        word = f"arg_{definition.registers[1].name[1:]}"
    elif loaded := next((_IR_VALUE.match(m.place or "") for m in definition.memory if m.is_load), None):
        word = f"{loaded[1]}_val"
    elif definition.opcode in ("G_FRAME_INDEX", "G_GLOBAL_VALUE") and (
        place := _NAMED_OBJECT.search(definition.text)
    ):
        word = f"{place[1]}_addr"
    else:
        word = definition.opcode.removeprefix("G_").lower()
    word = re.sub(r"[^A-Za-z0-9_]", "_", word)
    return f"v_{word}" if _fault(word) else word
