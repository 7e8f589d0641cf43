"""Symbols as their authors wrote them."""

from __future__ import annotations

import re
from collections.abc import Iterable

_RUST_HASH = re.compile(r"::h[0-9a-f]{16}\b")
_RUST_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}


def demangled(name: str) -> str:
    from pycxxfilt import demangle

    if not name.startswith(("_Z", "__Z", "_R", "?")):
        return name  # Or `f` would be read as the mangled type `float`.
    try:
        text = demangle(name) or name
    except ValueError:
        return name
    return _rust_path(text) if _RUST_HASH.search(text) else text


def _rust_path(text: str) -> str:
    """Rust's older scheme is C++'s, with a hash at the end and punctuation spelled out."""
    text = re.sub(r"(^|::)_\$", r"\1$", _RUST_HASH.sub("", text)).replace("..", "::")
    return re.sub(
        r"\$(?:u([0-9a-f]{2,4})|(\w{1,2}))\$",
        lambda m: chr(int(m[1], 16)) if m[1] else _RUST_ESCAPES.get(m[2], m[0]),
        text,
    )


def short_names(text: str) -> list[str]:
    """What a demangled name also answers to: `int a::f<T>(T) const` is `a::f<T>`, `a::f` and `f`."""
    depth, start, bare, end = 0, 0, "", len(text)
    operator = re.compile(r"operator(\(\)|\W+(?=[(<])| [^(]+)|\(anonymous namespace\)|.", re.S)
    for part in operator.finditer(text):
        if part[0] == "(" and not depth:
            end = part.start()
            break
        depth += part[0] in ("<", "[", "{")
        if part[0] == " " and not depth:
            start, bare = part.end(), ""
        elif not depth:
            bare += part[0]
        depth -= part[0] in (">", "]", "}")
    return [text[start:end], bare.rstrip(":"), bare.rstrip(":").rpartition("::")[2]]


def brief(name: str) -> str:
    """For a narrow label: the function and its innermost scope, as in `serializer::dump`."""
    text = demangled(name)
    if len(text) < 24 or text == name:
        return text
    return "::".join(short_names(text)[1].strip(":").split("::")[-2:])


def matching(name: str, symbols: Iterable[str]) -> list[str]:
    """The symbols that a name stands for: in full, else without parameters, template arguments or namespaces."""
    readable = {symbol: demangled(symbol.removeprefix("#")) for symbol in symbols}
    forms = {
        symbol: [symbol, text, text.partition("(")[0], *short_names(text)]
        for symbol, text in readable.items()
    }
    by_length = ([symbol for symbol, each in forms.items() if each[n] == name] for n in range(6))
    return next(filter(None, by_length), [])
