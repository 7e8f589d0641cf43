"""Compiling one function without the rest of its module.

Each dump costs llc time in proportion to the whole module, so this is what makes a capture quick. All globals,
declarations and linkage stay, and any body that could affect the function's code stays too.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from mirlab import triples
from mirlab.pipeline.log import unquote

_SYMBOL = r'@("[^"\n]*"|[\w$.-]+)'
_DEFINITION = re.compile(rf"^define [^@\n]*{_SYMBOL}\([^\n]*\n(?:[^}}\n][^\n]*\n|\n)*+\}}\n?", re.M)
_VARIABLE = re.compile(rf"^{_SYMBOL} = (?!external |extern_weak )[^\n]*?\b(global|constant) ", re.M)
# Backends whose module passes are understood here. GPUs, for one, pass register counts between functions.
_UNDERSTOOD = {"X86", "SystemZ", "AArch64", "ARM", "PowerPC", "RISCV"}
_MERGES_GLOBALS = {"AArch64", "ARM", "PowerPC", "RISCV"}
_WHOLE_MODULE_FLAG = re.compile("outlin|ipra|global-merge|merge-func|promote-const|profile|sections=|split-")


@dataclass(frozen=True)
class _Definition:
    found: re.Match[str]

    @cached_property
    def header(self) -> str:
        return self.found[0].partition("\n")[0]

    @cached_property
    def mentions(self) -> frozenset[str]:
        return frozenset(re.findall(_SYMBOL, self.found[0]))


class IrModule:
    """IR as llc prints it, where a definition runs from `define` to a `}` in the first column."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._definitions = {found[1]: _Definition(found) for found in _DEFINITION.finditer(text)}
        self._spelling = {
            unquote(symbol): symbol
            for symbol, definition in self._definitions.items()
            if not definition.header.startswith("define available_externally") and not symbol.isdigit()
        }

    @property
    def functions(self) -> list[str]:
        return list(self._spelling)

    def body(self, function: str) -> str:
        definition = self._definitions.get(self._spelling.get(function, ""))
        return definition.found[0] if definition else ""

    def attributes(self, function: str) -> str:
        header = self.body(function).partition("\n")[0]
        group = re.search(r" (#\d+)\b", header)
        listed = group and re.search(rf"^attributes {group[1]} = .*", self._outside, re.M)
        return header.rpartition(")")[2] + (listed[0] if listed else "")

    @cached_property
    def _outside(self) -> str:
        return self._rebuilt(dict.fromkeys(self._definitions, ""))

    @cached_property
    def _mentioned_outside(self) -> set[str]:
        # A stub's header can name another function, as its personality.
        in_headers = {s for d in self._definitions.values() for s in re.findall(_SYMBOL, d.header)[1:]}
        return in_headers.union(re.findall(_SYMBOL, self._outside))

    def may_outline(self, target: str | None, flags: Sequence[str]) -> bool:
        by_default = triples.backend(target) in ("AArch64", "ARM", "RISCV")
        return any("outlin" in flag for flag in flags) or (by_default and " minsize" in self._outside)

    def can_isolate(self, target: str | None, flags: Sequence[str]) -> bool:
        return (
            len(self._definitions) > 1
            and triples.backend(target) in _UNDERSTOOD
            and not re.search("windows|aix|zos", target or "")
            and not self.may_outline(target, flags)
            and not any(map(_WHOLE_MODULE_FLAG.search, flags))
            and not self._is_entangled
        )

    @cached_property
    def _is_entangled(self) -> bool:
        return any(word in self.text for word in ("blockaddress(", "uselistorder", "ProfileSummary"))

    def _influences(self, symbol: str, target: str | None) -> set[str]:
        """The other functions whose bodies the backend may consult."""
        found = set()
        if any(word in self._outside for word in ("cf-protection", "branch-target-enforcement", "kcfi")):
            # A local function gets a landing pad only if someone takes its address.
            found |= {s for s, d in self._definitions.items() if symbol in d.mentions}
        if triples.backend(target) in _MERGES_GLOBALS:
            # Global merge groups variables by which functions use them together.
            constants_too = triples.backend(target) == "PowerPC" or "apple" in (target or "")
            mergeable = {
                s for s, kind in _VARIABLE.findall(self._outside) if kind == "global" or constants_too
            }
            if len(mergeable) > 1 and mergeable & self._definitions[symbol].mentions:
                found |= {s for s, d in self._definitions.items() if mergeable & d.mentions}
        return found

    def isolated(self, function: str, target: str | None, without: Collection[str] = ()) -> str:
        symbol = self._spelling[function]
        kept = {symbol, *self._influences(symbol, target)} - {self._spelling.get(name) for name in without}
        needed = self._mentioned_outside.union(*(self._definitions[s].mentions for s in kept))
        others = [s for s in self._definitions if s not in kept]
        return self._rebuilt({s: self._stub(s) if s in needed or s.isdigit() else "" for s in others})

    def without(self, functions: Collection[str]) -> str:
        symbols = [self._spelling[name] for name in functions if name in self._spelling]
        return self._rebuilt({symbol: self._stub(symbol) for symbol in symbols})

    def _stub(self, symbol: str) -> str:
        return f"{self._definitions[symbol].header}\n  unreachable\n}}\n"

    def _rebuilt(self, replacements: dict[str, str]) -> str:
        parts, done = [], 0
        for symbol, definition in self._definitions.items():
            if symbol in replacements:
                parts += [self.text[done : definition.found.start()], replacements[symbol]]
                done = definition.found.end()
        return "".join([*parts, self.text[done:]])
