"""What LLVM's backends do in code, and so the facts cannot say. A file is named as LLVM names it."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module

from mirlab.mir import triples
from mirlab.target.backends import others
from mirlab.target.backends.base import Backend


@cache
def _every() -> dict[str, Backend]:
    names = (each.name for each in pkgutil.iter_modules(__path__) if each.name not in ("base", "others"))
    return others.BACKENDS | {name: import_module(f"{__name__}.{name}").BACKEND for name in names}


def backend_for(target: str | None) -> Backend:
    return _every().get(triples.backend(target).lower(), Backend())


def target_in_titles(titles: list[str]) -> str | None:
    """A log with no IR in it still names its backend in the titles of its passes."""
    targets = {word: target for backend in _every().values() for word, target in backend.titles.items()}
    return next((targets[word] for title in titles if (word := title.split(" ")[0]) in targets), None)
