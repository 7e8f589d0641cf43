"""One function of LLVM IR, as LLVM prints it. It is cut into statements, and no further."""

from __future__ import annotations

import re
from typing import NamedTuple

NAME = r'[\w$.-]+|"[^"\n]*"'
# A switch, an invoke and a landingpad go on over more lines, which are indented further or hold only `]`.
_STATEMENT = re.compile(r"^(?:  )?[^\s;].*(?:\n(?:    +[^\s#]|  \]).*)*", re.M)
_DEBUG = re.compile(r"\s*(?:(?:tail )?call void @llvm\.dbg\.|uselistorder)")
_RESULT = re.compile(rf"  %({NAME}) = |({NAME}):")
_NO_CODE = re.compile(r",? ![Dd](?:bg|IAssignID) !\d+|(?<=:) +;.*$")


class Statement(NamedTuple):
    """An instruction, a label, or the function's first or last line."""

    lines: range
    text: str
    """Without debug information, and without a label's comment."""

    @property
    def is_instruction(self) -> bool:
        return self.text.startswith("  ")

    @property
    def result(self) -> str | None:
        """The value or block that it names, without `%`."""
        found = _RESULT.match(self.text)
        return found and (found[1] or found[2])


def with_splats(text: str) -> str:
    """A vector of one value as LLVM 20 and later spell it."""
    return re.sub(r"<(\w+ [^\s,<>]+)(?:, \1)+>", r"splat (\1)", text)


def statements(ir: str) -> list[Statement]:
    """Debug records and intrinsics are left out."""
    found, line, done = [], 0, 0
    for each in _STATEMENT.finditer(ir):
        line, done = line + ir.count("\n", done, each.start()), each.start()
        if not _DEBUG.match(each[0]):
            found.append(Statement(range(line, line + each[0].count("\n") + 1), _NO_CODE.sub("", each[0])))
    return found
