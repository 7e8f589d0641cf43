"""The front end as one script. Its modules share a scope, so joining them needs no Node."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

_STATIC = Path(__file__).parent / "static"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.-]+)";\n', re.M)


@cache
def script(entry: str) -> str:
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        text = (_STATIC / name).read_text("utf-8")
        for needed in _IMPORT.findall(text):
            if needed not in modules:
                add(needed)
        modules[name] = re.sub(r"^export (?!default)", "", _IMPORT.sub("", text), flags=re.M)

    add(entry)
    return "\n".join(modules.values())


@cache
def style(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text("utf-8") for name in names or ("code.css", "explorer.css"))
