"""A function's parameters, and IR that calls it. LLVM compiles that IR, so the ABI is the compiler's own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mirlab.errors import CallError
from mirlab.history.log import unquote
from mirlab.mir.ir import NAME

TARGET, ENTRY, DONE, RESULT = "__mirlab_target", "__mirlab_call", "__mirlab_done", "__mirlab_result"
ARGUMENT, CONSTRUCT, CONSTRUCTOR = "__mirlab_argument", "__mirlab_construct", "__mirlab_constructor"

_TYPE = re.compile(r"(void|i\d+|half|bfloat|float|double|\w*fp(80|128)|ptr|x86_\w*mx)\**$|[%\[{<]")
_OF_THE_ABI = re.compile(r"(signext|zeroext|inreg|nest|byval|sret|swift\w+|align)\b")
_CONVENTION = re.compile(r"\b(?:\w+cc|cc ?\d+|aarch64_\w+_pcs)\b")
_OF_THE_CALLER = re.compile(r'"(?:target-cpu|target-features|use-soft-float|min-legal-vector-width)"="[^"]*"')


def _split(text: str, separator: str) -> Iterator[str]:
    """Outside brackets and quotes, and up to a bracket that closes one opened earlier."""
    depth, start = 0, 0
    for mark in re.finditer(rf'"[^"]*"|[(\[{{<>}}\]){separator}]|$', text):
        depth += (mark[0] in ("(", "[", "{", "<")) - (mark[0] in (")", "]", "}", ">"))
        if depth < 0 or (depth == 0 and mark[0] in (separator, "")):
            yield from filter(None, [text[start : mark.start()].strip()])
            start = mark.end()
        if depth < 0:
            return


@dataclass(frozen=True, slots=True)
class Value:
    type: str
    attributes: str
    """Those that decide how it is passed."""

    @classmethod
    def read(cls, text: str) -> Value:
        words = list(_split(text, " "))
        first = next(n for n, word in enumerate(words) if _TYPE.match(word))
        last = first + 1
        while last < len(words) and words[last].startswith(("(", "*", "addrspace")):
            last += 1
        rest = [*words[:first], *words[last:]]
        kept = [
            w
            for w, before in zip(rest, ["", *rest], strict=False)
            if _OF_THE_ABI.match(w) or before == "align"
        ]
        return cls(" ".join(words[first:last]), " ".join(kept))

    @property
    def is_pointer(self) -> bool:
        return self.type.startswith("ptr") or self.type.endswith("*")

    @property
    def bits(self) -> int | None:
        return int(self.type[1:]) if re.fullmatch(r"i\d+", self.type) else None

    def at(self, symbol: str) -> str:
        """The operand of a load or a store. Every LLVM reads `T*`, unless T is `ptr`."""
        return f"{'ptr' if self.type.startswith('ptr') else f'{self.type}*'} @{symbol}"


@dataclass(frozen=True, slots=True)
class Signature:
    result: Value
    parameters: tuple[Value, ...]
    convention: str
    is_variadic: bool

    @classmethod
    def of(cls, function: str, ir: str) -> Signature:
        for found in re.finditer(rf"^ *define\s([^@]*)@({NAME}) *\(", ir, re.M):
            if unquote(found[2]) == function:
                given = list(
                    _split(" ".join(ir[found.end() : ir.find("{\n", found.end()) + 1 or None].split()), ",")
                )
                parameters = tuple(Value.read(each) for each in given if each != "...")
                convention = "".join(_CONVENTION.findall(found[1]))
                return cls(Value.read(" ".join(found[1].split())), parameters, convention, "..." in given)
        raise CallError(
            f"this MIR has no IR for {function}, so its arguments and result are unknown. Put a definition before it, "
            f"as in `--- |` and `  define i32 @{function}(i32 %a) {{ unreachable }}`."
        )

    def __str__(self) -> str:
        listed = (f"{each.type} sret" if "sret" in each.attributes else each.type for each in self.parameters)
        return f"({', '.join(listed)})"

    def caller(self, ir: str, attributes: str) -> str:
        """A module whose ENTRY passes the ARGUMENT variables and stores the RESULT. CONSTRUCT calls a CONSTRUCTOR."""
        result, own = self.result, " ".join(_OF_THE_CALLER.findall(attributes))
        lines = re.findall(rf"^ *(?:target (?:triple|datalayout) |%(?:{NAME}) = type ).*", ir, re.M)
        if abi := re.search(r'!\{i32 \d+, !"target-abi", !"\w+"\}', ir):
            lines += ["!llvm.module.flags = !{!0}", f"!0 = {abi[0]}"]
        slots = {f"{ARGUMENT}{n}": each for n, each in enumerate(self.parameters)}
        body = [f"%{name} = load {each.type}, {each.at(name)}" for name, each in slots.items()]
        passed = ", ".join(f"{each.type} {each.attributes} %{name}" for name, each in slots.items())
        dots = ["..."] if self.is_variadic else []
        types = ", ".join([*(each.type for each in self.parameters), *dots])
        head = f"{self.convention} {result.attributes} {result.type}"
        body.append(
            f"{'' if result.type == 'void' else '%result = '}call {head} ({types}) @{TARGET}({passed})"
        )
        if result.type != "void":
            slots[RESULT] = result
            body.append(f"store {result.type} %result, {result.at(RESULT)}")
        declared = ", ".join([*(f"{each.type} {each.attributes}" for each in self.parameters), *dots])
        constructing = [f"%f = load void ()*, void ()** @{CONSTRUCTOR}", "call void %f()"]
        for name, code in ((ENTRY, body), (CONSTRUCT, constructing)):
            lines += [f"define void @{name}() #0 {{", *code, f"call void @{DONE}()", "unreachable", "}"]
        return "\n".join([
            *lines,
            *(f"@{name} = dso_local global {each.type} zeroinitializer, align 64" for name, each in slots.items()),
            f"@{CONSTRUCTOR} = dso_local global void ()* null",
            "@__stack_chk_guard = weak global i64 2862933555777941504",
            f"declare dso_local {head} @{TARGET}({declared})",
            f"declare dso_local void @{DONE}()",
            f"attributes #0 = {{ noinline nounwind optnone {own} }}\n",
        ])  # fmt: skip


def returns_unsigned(function: str, ir: str) -> bool | None:
    """IR's integers have no sign, but its debug information has the source's types. None if it does not say."""

    def follow(text: str, key: str) -> str:
        number = re.search(rf"{key}(!\d+)", text)
        node = number and re.search(rf"^{number[1]} = (.*)", ir, re.M)
        return node[1] if node else ""

    headers = (
        m for m in re.finditer(rf"^define [^@\n]*@({NAME})(\(.*)", ir, re.M) if unquote(m[1]) == function
    )
    node = next((m[2] for m in headers), "")
    for key in (" !dbg ", r"\btype: ", "types: ", r"^!\{"):
        node = follow(node, key)
    while "baseType: " in node:
        node = follow(node, "baseType: ")
    return "DW_ATE_signed" not in node if "encoding: " in node else None
