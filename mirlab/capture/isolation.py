"""Compiling one function without the rest of its module.

Each dump costs llc time in proportion to the whole module, so this is what makes a capture quick. All globals,
declarations and linkage stay, and any body that could affect the function's code stays too.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from mirlab.history.log import unquote
from mirlab.target.backends import backend_for

_SYMBOL = r'@("[^"\n]*"|[\w$.-]+)'
_DEFINITION = re.compile(rf"^define [^@\n]*{_SYMBOL}\([^\n]*\n(?:[^}}\n][^\n]*\n|\n)*+\}}\n?", re.M)
_VARIABLE = re.compile(rf"^{_SYMBOL} = (?!external |extern_weak )[^\n]*?\b(global|constant) ", re.M)
# A response file, `@flags`, may hold anything.
_WHOLE_MODULE_FLAG = re.compile(
    "outlin|ipra|global-merge|merge-func|promote-const|profile|sections=|split-|^@"
)
# The order of a global's or a constant's uses counts them through all functions, so it cannot outlive isolation.
_SHARED_USE_ORDER = re.compile(r'^ *uselistorder(?:_bb .*| (?!.* %(?:[\w$.-]+|"[^"\n]*"), \{).*)\n', re.M)
_ENTANGLING = ("blockaddress(", "ProfileSummary", "sanitize_memtag")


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
    """IR as LLVM prints it, where a definition runs from `define` to a `}` in the first column."""

    def __init__(self, text: str) -> None:
        self.text = text = _SHARED_USE_ORDER.sub("", text) if "uselistorder" in text else text
        self._definitions = {found[1]: _Definition(found) for found in _DEFINITION.finditer(text)}
        self._spelling = {
            unquote(symbol): symbol
            for symbol, definition in self._definitions.items()
            if not definition.header.startswith("define available_externally") and not symbol.isdigit()
        }

    @cached_property
    def _listed(self) -> dict[str, _Definition]:
        return {name: self._definitions[symbol] for name, symbol in self._spelling.items()}

    @cached_property
    def functions(self) -> list[str]:
        return list(self._spelling)

    def body(self, function: str) -> str:
        definition = self._listed.get(function)
        return definition.found[0] if definition else ""

    def attributes(self, function: str) -> str:
        # The IR in a .mir file is as its author laid it out.
        given = self.body(function) or self.text[max(0, self.text.find(f"@{function}(")) :]
        header = given.partition("\n")[0]
        group = re.search(r" (#\d+)\b", header)
        listed = group and re.search(rf"^ *attributes {group[1]} = .*", self._outside, re.M)
        return header.partition(")")[2] + (listed[0] if listed else "")

    @cached_property
    def _outside(self) -> str:
        return self._rebuilt(dict.fromkeys(self._definitions, ""))

    @cached_property
    def _mentioned_outside(self) -> set[str]:
        # A stub's header can name another function, as its personality.
        in_headers = {s for d in self._definitions.values() for s in re.findall(_SYMBOL, d.header)[1:]}
        return in_headers.union(re.findall(_SYMBOL, self._outside))

    def may_outline(self, target: str | None, flags: Sequence[str]) -> bool:
        by_default = backend_for(target).outlines_for_size
        return any(re.search("outlin|^@", flag) for flag in flags) or (
            by_default and " minsize" in self._outside
        )

    def shares_machine_code(self, target: str | None, flags: Sequence[str]) -> bool:
        """Whether one function's machine code can change another's."""
        return self.may_outline(target, flags) or any("ipra" in flag for flag in flags)

    def can_isolate(self, target: str | None, flags: Sequence[str]) -> bool:
        return (
            len(self._definitions) > 1
            and backend_for(target).can_isolate
            and not re.search("windows|aix|zos", target or "")
            and not self.may_outline(target, flags)
            and not any(map(_WHOLE_MODULE_FLAG.search, flags))
            and not self._is_entangled
        )

    @cached_property
    def _is_entangled(self) -> bool:
        # Functions share a subtarget, which keeps the floating-point options of the first that asked for it.
        groups = {tuple(re.findall(r" #\d+", d.header)): name for name, d in self._listed.items()}
        options = {
            tuple(re.findall(r'"[\w-]+-fp-math"="true"', self.attributes(name))) for name in groups.values()
        }
        return len(options) > 1 or any(word in self.text for word in _ENTANGLING)

    def betrays_isolation(self, function: str, instructions: Sequence[str]) -> bool:
        """Whether an isolated function's assembly names something that the IR did not lead us to keep.

        The backend may add a call to a function that the module defines, or number a constant among the module's.
        """
        operands = " ".join(line.partition("\t")[2] or line.partition(" ")[2] for line in instructions)
        words = set(re.findall(r"(?<![%\w])[\w$.]+", operands))
        named = {self._spelling.get(name) for word in words for name in (word, word.removeprefix("_"))}
        return "_PromotedConst" in operands or bool(named - self._listed[function].mentions - {None})

    def _influences(self, symbol: str, target: str | None) -> set[str]:
        """The other functions whose bodies the backend may consult."""
        found: set[str] = set()
        header = self._definitions[symbol].header
        if header.startswith(("define internal", "define private")):
            # Code may depend on whether a local function's address is taken, and one taker is enough to show it.
            taken = re.compile(rf"@{re.escape(symbol)}(?![\w$.(-])")
            takers = (s for s, d in self._definitions.items() if taken.search(self.text, *d.found.span()))
            found.update(islice(takers, 1))
        if any(word in self._outside for word in ("cf-protection", "branch-target-enforcement", "kcfi")):
            # For landing pads, even a call through the wrong type counts as taking the address.
            found |= {s for s, d in self._definitions.items() if symbol in d.mentions}
        if merged := backend_for(target).merges:
            # Global merge groups variables by which functions use them together.
            mergeable = {
                s
                for s, kind in _VARIABLE.findall(self._outside)
                if kind in merged or "apple" in (target or "")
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
