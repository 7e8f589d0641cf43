"""Compiling one function without the rest of its module.

Each dump costs llc time in proportion to the whole module, so this is what makes a capture quick. Declarations and
linkage stay, and so does any global or body that could affect the function's code.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse, islice

from mirlab.history.log import unquote
from mirlab.runtime.memo import memoized
from mirlab.target.backends import backend_for

_SYMBOL = r'@("[^"\n]*"|[\w$.-]+)'
_DEFINITION = re.compile(rf"^define [^@\n]*{_SYMBOL}\([^\n]*\n(?:[^}}\n][^\n]*\n|\n)*+\}}\n?", re.M)
_VARIABLE = re.compile(rf"^{_SYMBOL} = (?!external |extern_weak )[^\n]*?\b(global|constant) ", re.M)
_CONSTANT = re.compile(
    r"^@(?![\d\"]|llvm\.|__)([\w$.-]+) = (?!external |extern_weak )[\w() ]*? constant .*\n", re.M
)
# A response file, `@flags`, may hold anything.
_WHOLE_MODULE_FLAG = re.compile(
    "outlin|ipra|global-merge|merge-func|promote-const|profile|sections=|split-|^@"
)
# The order of a global's or a constant's uses counts them through all functions, so it cannot outlive isolation.
_SHARED_USE_ORDER = re.compile(r'^ *uselistorder(?:_bb .*| (?!.* %(?:[\w$.-]+|"[^"\n]*"), \{).*)\n', re.M)
LITERAL_USE_ORDER = "^ *uselistorder [^@%]*$"
"""For grep too. Up to LLVM 20 the writer may count uses of a literal that the reader does not, which then fails."""
_ONLY_FOR_DEFINITIONS = re.compile(
    r'(?: (?:comdat|prefix|prologue|personality)\b(?![^"]*"\().*|(?: ![\w.]+ !\d+)* \{)$'
)
_UNINDENTED = re.compile(rb"\n(?!  |\n)")
_PREVENT_ISOLATION = ("blockaddress(", "ProfileSummary", "sanitize_memtag", "@printf(ptr addrspace")


class IrModule:
    """IR as LLVM prints it, where a definition runs from `define` to a `}` in the first column."""

    def __init__(self, text: str) -> None:
        self.text = text = _SHARED_USE_ORDER.sub("", text) if "uselistorder" in text else text
        self._definitions = {found[1]: found for found in _DEFINITION.finditer(text)}
        self._headers = {symbol: found[0].partition("\n")[0] for symbol, found in self._definitions.items()}
        self._spelling = {
            unquote(symbol): symbol
            for symbol, header in self._headers.items()
            if not header.startswith("define available_externally") and not symbol.isdigit()
        }
        self.functions = list(self._spelling)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return IrModule, (self.text,)

    def body(self, function: str) -> str:
        symbol = self._spelling.get(function)
        return self._definitions[symbol][0] if symbol else ""

    def lines(self, functions: Iterable[str]) -> dict[str, int]:
        return {function: self.body(function).count("\n") for function in functions}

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
    def _pieces(self) -> dict[str, re.Match[str]]:
        """What may be left out, in order: the functions, and the constants that the backend does not look up."""
        found = {each[1]: each for each in _CONSTANT.finditer(self.text)} | self._definitions
        return dict(sorted(found.items(), key=lambda item: item[1].start()))

    @cached_property
    def _always_needed(self) -> set[str]:
        # A stub's header can name another function, as its personality.
        in_headers = {s for header in self._headers.values() for s in re.findall(_SYMBOL, header)[1:]}
        rest = self._rebuilt(dict.fromkeys(self._pieces, ""))
        return in_headers.union(re.findall(_SYMBOL, rest), filter(str.isdigit, self._pieces))

    @cached_property
    def _mentions(self) -> dict[str, frozenset[str]]:
        return {symbol: frozenset(re.findall(_SYMBOL, found[0])) for symbol, found in self._pieces.items()}

    @cached_property
    def _mentioners(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for symbol, mentions in self._mentions.items():
            for each in mentions:
                found[each].append(symbol)
        return dict(found)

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
            and not self._functions_share_state
            and not self._mentions_outside_kernels(backend_for(target).shared_by_kernels)
        )

    @cached_property
    def _functions_share_state(self) -> bool:
        # Functions share a subtarget, which keeps the floating-point options of the first that asked for it.
        groups = {tuple(re.findall(r" #\d+", self._headers[s])): name for name, s in self._spelling.items()}
        options = {
            tuple(re.findall(r'"[\w-]+-fp-math"="true"', self.attributes(name))) for name in groups.values()
        }
        return len(options) > 1 or any(word in self.text for word in _PREVENT_ISOLATION)

    @memoized
    def _mentions_outside_kernels(self, pattern: str) -> bool:
        found = pattern and re.findall(rf"^{_SYMBOL} = .*?{re.escape(pattern)}", self._outside, re.M)
        users = (user for symbol in found for user in self._mentioners.get(symbol, ()))
        return any("_kernel " not in self._pieces[user][0].partition("@")[0] for user in users)

    def names_what_was_left_out(self, function: str, instructions: Sequence[str]) -> bool:
        """Whether an isolated function's assembly names something that the IR did not lead us to keep.

        The backend may add a call to a function that the module defines, or number a constant among the module's.
        """
        operands = " ".join(line.partition("\t")[2] or line.partition(" ")[2] for line in instructions)
        words = set(re.findall(r"(?<![%\w])[\w$.]+", operands))
        named = {self._spelling.get(name) for word in words for name in (word, word.removeprefix("_"))}
        return "_PromotedConst" in operands or bool(named - self._mentions[self._spelling[function]] - {None})

    @cached_property
    def _has_landing_pads(self) -> bool:
        return any(word in self._outside for word in ("cf-protection", "branch-target-enforcement", "kcfi"))

    @memoized
    def _mergeable(self, target: str | None) -> set[str]:
        kinds = backend_for(target).merges
        variables = _VARIABLE.findall(self._outside) if kinds else []
        return {symbol for symbol, kind in variables if kind in kinds or "apple" in (target or "")}

    def _influences(self, symbol: str, target: str | None) -> set[str]:
        """The other functions and constants that the backend may consult."""
        users = self._mentioners[symbol]
        found = {user for user in users if user not in self._definitions}
        if self._headers[symbol].startswith(("define internal", "define private")):
            # Code may depend on whether a local function's address is taken, and one taker is enough to show it.
            taken = re.compile(rf"@{re.escape(symbol)}(?![\w$.(-])")
            found.update(islice((s for s in users if taken.search(self.text, *self._pieces[s].span())), 1))
        if self._has_landing_pads:
            # For these, even a call through the wrong type counts as taking the address.
            found.update(users)
        if backend_for(target).reads_call_graph:
            found |= _reached([symbol], self._mentions) | _reached([symbol], self._mentioners)
        return found

    def isolated(
        self,
        functions: Iterable[str],
        target: str | None,
        without: Collection[str] = (),
        is_thin: bool = False,
    ) -> str:
        """`without` are emptied even where they might matter.

        If it `is_thin`, a function that is there only for global merge does no more than load its variables.
        """
        symbols, mergeable = {self._spelling[function] for function in functions}, self._mergeable(target)
        kept, sharing = symbols.union(*(self._influences(symbol, target) for symbol in symbols)), set[str]()
        if len(mergeable) > 1 and any(mergeable & self._mentions[symbol] for symbol in symbols):
            # Global merge groups variables by which functions use them together.
            sharing = mergeable.union(*(self._mentioners.get(each, ()) for each in mergeable)) - kept
        emptied = {self._spelling.get(name) for name in without}
        thin = (sharing - emptied) & self._definitions.keys() if is_thin else set()
        bodies = {symbol: self._stub(symbol, sorted(mergeable & self._mentions[symbol])) for symbol in thin}
        return self._with_only((kept | sharing) - emptied - thin, bodies)

    def bare(self, functions: Iterable[str]) -> str:
        """With no other body, which may change their code."""
        return self._with_only({self._spelling[function] for function in functions}, {})

    def _with_only(self, kept: set[str], bodies: dict[str, str]) -> str:
        edges = {s: each for s, each in self._mentions.items() if s in kept or s not in self._definitions}
        needed = _reached([*kept, *bodies, *self._always_needed], edges)
        stubs = {symbol: self._stub(symbol) for symbol in needed - kept if symbol in self._definitions}
        return self._rebuilt(dict.fromkeys(self._pieces.keys() - needed, "") | stubs | bodies)

    def without(self, functions: Collection[str]) -> str:
        symbols = [self._spelling[name] for name in functions if name in self._spelling]
        return self._rebuilt({symbol: self._stub(symbol) for symbol in symbols})

    def alone(self, function: str) -> str:
        """With the other functions declared, except those that an alias or a block's address needs defined."""
        aliased = re.findall(rf"^@.*\b(?:alias|ifunc) .*{_SYMBOL}", self._outside, re.M)
        kept = {self._spelling[function], *aliased, *re.findall(rf"blockaddress\({_SYMBOL}", self.text)}
        return self._rebuilt({s: _declaration(line) for s, line in self._headers.items() if s not in kept})

    def _stub(self, symbol: str, loaded: Sequence[str] = ()) -> str:
        loads = "".join(f"  load volatile i8, ptr @{variable}\n" for variable in loaded)
        return f"{self._headers[symbol]}\n{loads}  unreachable\n}}\n"

    def _rebuilt(self, replacements: dict[str, str]) -> str:
        parts, done = [], 0
        for symbol, found in self._pieces.items():
            if symbol in replacements:
                parts += [self.text[done : found.start()], replacements[symbol]]
                done = found.end()
        return "".join([*parts, self.text[done:]])


def _declaration(header: str) -> str:
    """A local function stays local to the linked program, so that it is called in the same way."""
    header = re.sub(r"^define (?:internal|private) (?:dso_local )?", "define dso_local ", header)
    header = re.sub(r"^define (?:(?:linkonce|weak)(?:_odr)? |available_externally )?", "declare ", header)
    return f"{_ONLY_FOR_DEFINITIONS.sub('', header)}\n"


def readable(ir: str) -> str:
    return "\n".join(filterfalse(re.compile(LITERAL_USE_ORDER).match, ir.split("\n")))


def ir_of(output: bytes) -> str:
    """The IR that llc writes ahead of MIR. Empty if there is none."""
    start = re.search(rb"^--- \|(?=\n)", output, re.M)
    end = start and _UNINDENTED.search(output, start.end())
    text = output[start.end() : end.start() + 1 if end else None] if start else b""
    return text.replace(b"\n  ", b"\n")[1:].decode(errors="surrogateescape")


def _reached(starts: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    found, waiting = set(), list(starts)
    while waiting:
        if (symbol := waiting.pop()) not in found:
            found.add(symbol)
            waiting += edges.get(symbol, ())
    return found
