"""The front end as one script. Its modules share a scope, so joining them needs no Node."""

from __future__ import annotations

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from mirlab.view.answers import PANES

_STATIC = Path(__file__).resolve().parent / "static"
_SHEETS = ("code.css", "explorer.css", "parts.css")
_IMPORT = re.compile(r'^import \{[^}]*\} from "([\w./-]+)";\n', re.M)
_DOC_COMMENT = re.compile(r"^ */\*\*(?:(?!\*/).)*\*/\n", re.M | re.S)
"""These are for the type checker, and would otherwise be in every report and notebook."""


@cache
def script(entry: str) -> str:
    """Each pane's module, then `PANES` as types.d.ts declares it, then the entry. A module follows its imports."""
    added: set[Path] = set()

    def with_imports(path: Path) -> str:
        if path in added:
            return ""
        added.add(path)
        text = _DOC_COMMENT.sub("", path.read_text("utf-8"))
        imports = "".join(with_imports((path.parent / name).resolve()) for name in _IMPORT.findall(text))
        return imports + re.sub(r"^export (?!default)", "", _IMPORT.sub("", text), flags=re.M)

    panes = "".join(with_imports(_STATIC / "panes" / f"{pane.name}.js") for pane in PANES)
    rows = ", ".join(f'["{p.name}", {json.dumps(p.title)}, {p.name.capitalize()}Pane]' for p in PANES)
    return f"{panes}const PANES = [{rows}];\n{with_imports(_STATIC / entry)}"


def default_view() -> dict[str, Any]:
    """Each field of the view with its default, from the tables in model/view.js."""
    entries = re.findall(r"^  (\w+): (.+),$", (_STATIC / "model" / "view.js").read_text("utf-8"), re.M)
    return {name: json.loads(default) for name, default in entries}


@cache
def style(*names: str) -> str:
    return "\n".join((_STATIC / name).read_text("utf-8") for name in names or _SHEETS)


@cache
def colours() -> dict[str, str]:
    """code.css's light theme, for pictures that have no style sheet: by a variable's name, or a token's letter."""
    sheet = style("code.css")
    found = dict(re.findall(r"--([\w-]+): (?:light-dark\()?(#\w+)", sheet))
    for selector, colour in re.findall(r"(.*) \{ color: light-dark\((#\w+)", sheet):
        found |= dict.fromkeys(re.findall(r"\.t(\w)\b", selector), colour)
    return found
