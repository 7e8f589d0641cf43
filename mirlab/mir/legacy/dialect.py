"""MIR from before 2018, where `%w0` was a physical register and `$foo` an external symbol."""

from __future__ import annotations

import re

from mirlab.mir.syntax import OPAQUE, RESERVED_NAMES

_NAME = rf"%(?!(?:{'|'.join(RESERVED_NAMES)})\.)([A-Za-z_]\w*)"
_NEW = re.compile(
    rf"{_NAME}:[A-Za-z_]|\$\w+ *= |(?:implicit|implicit-def|killed|COPY|liveins:) +\$|\$noreg|&\w", re.ASCII
)
_PHYSICAL = re.compile(r"(?:implicit|implicit-def|liveins:) +(?:[a-z-]+ +){0,4}%[a-z]|%noreg")
_REGISTER_LIKE = re.compile(r"[a-z]+\d\w*|[re]?(?:[abcd]x|[sd]i|[sbi]p)|[abcd][lh]|lr|fp|pc|[wx]zr|exec|vcc")
_SIGILS = re.compile(rf"{OPAQUE}|;.*|{_NAME}|(?<![\w$.@%-])\$(?=[\w\".])", re.ASCII)


def is_old(bodies: str) -> bool:
    """No file mixes the dialects. A lone `%foo` with no class is a mistake in the new one."""
    code = re.sub(rf"{OPAQUE}|[;#].*", "", bodies)
    names = set(re.findall(_NAME, code))
    if not names or _NEW.search(code):
        return False
    return bool(_PHYSICAL.search(code)) or all(map(_REGISTER_LIKE.fullmatch, names))


def modernize(body: str) -> str:
    """Today's sigils, with every character left in its column."""
    return _SIGILS.sub(lambda m: "&" if m[0] == "$" else f"${m[1]}" if m[1] else m[0], body)


def modernize_header(section: str) -> str:
    return re.sub(f"'{_NAME}'", r"'$\1'", section)
