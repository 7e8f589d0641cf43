"""Register classes as a family tree."""

from __future__ import annotations

import re
from collections.abc import Collection

from mirlab.target.facts import Facts


def is_synthesized(name: str) -> bool:
    """TableGen adds classes for intersections and subregisters, and names them after the cause."""
    return bool(re.search("_(and|with)_", name))


def direct_superclasses(facts: Facts, names: Collection[str]) -> dict[str, list[str]]:
    """Among `names`, in LLVM's order. Of two classes that hold each other, the earlier is the larger."""
    ordered = [name for name in facts.classes if name in names]
    above: dict[str, list[str]] = {}
    for index, name in enumerate(ordered):
        above[name] = [other for other in ordered[:index] if name in facts.classes[other].subclasses]
    direct = {}
    for name, supers in above.items():
        indirect = {higher for each in supers for higher in above[each]}
        direct[name] = [each for each in supers if each not in indirect]
    return direct
