"""A function's parameters, and IR that calls it. LLVM compiles that IR, so the ABI is the compiler's own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mirlab.errors import CallError
from mirlab.history.log import unquote
from mirlab.mir.ir import NAME

TARGET, ENTRY, DONE, RESULT = "__mirlab_target", "__mirlab_call", "__mirlab_done", "__mirlab_result"
ARGUMENT, CONSTRUCT, CONSTRUCTOR = "__mirlab_argument", "__mirlab_construct", "__mirlab_constructor"
PROBE = "__mirlab_probe_"

_TYPE = re.compile(r"(void|i\d+|half|bfloat|float|double|\w*fp(80|128)|ptr|x86_\w*mx)\**$|[%\[{<]")
_OF_THE_ABI = re.compile(
    r"(signext|zeroext|noext|inreg|nest|byval|byref|sret|swiftself|swiftasync|align|alignstack)\b"
)
_CONVENTION = re.compile(
    r"(c|fast|cold|tail|swift|swifttail|preserve_(most|all|none)|cxx_fast_tls|win64|x86_64_sysv|intel_ocl_bi"
    r"|x86_(reg|vector|std|fast|this)call|arm_(apcs|aapcs|aapcs_vfp)|riscv_vector_)cc$|aarch64_(sve_)?vector_pcs$"
)
_NOT_OF_THE_ABI = re.compile(
    r'[%"]|(noundef|nonnull|noalias|nocapture|captures|nofree|nofreeobj|readnone|readonly|writeonly|writable|returned'
    r"|dereferenceable|dereferenceable_or_null|range|nofpclass|initializes|dead_on_unwind|dead_on_return|immarg"
    r"|allocalign|allocptr|private|internal|external|weak|weak_odr|linkonce|linkonce_odr|available_externally"
    r"|dso_local|dso_preemptable|default|hidden|protected|dllexport)\b"
)
"""A word that is in none of these three may change how a value is passed, so it is refused."""
_OF_THE_CALLER = re.compile(
    r'"(?:target-cpu|target-features|use-soft-float|min-legal-vector-width|prefer-vector-width)"="[^"]*"'
)
_NEEDS_OTHER_ENTRY = re.compile(
    r'"(interrupt|aarch64_pstate_sm_enabled|aarch64_(?:in|out|inout|preserves)_z\w+)"'
)
_MODULE_FLAG = re.compile(r'!\{i32 \d+, !"(?:target-abi|float-abi|override-stack-alignment)", [^}]*\}')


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
        rest, kept = [*words[:first], *words[last:]], []
        for word, before in zip(rest, ["", *rest], strict=False):
            if _OF_THE_ABI.match(word) or before == "align":
                kept.append(word)
            elif not (_NOT_OF_THE_ABI.match(word) or _CONVENTION.match(word)):
                raise CallError(f"a function with `{word}` in its signature cannot be called from Python.")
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
                convention = "".join(filter(_CONVENTION.match, found[1].split()))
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
        if needs := _NEEDS_OTHER_ENTRY.search(attributes):
            raise CallError(f"a function with the attribute {needs[0]} cannot be called from Python.")
        result, own, lines = self.result, caller_attributes(attributes), _preamble(ir)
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


def caller_attributes(attributes: str) -> str:
    """Those of a function's attributes that decide how it passes values."""
    return " ".join(_OF_THE_CALLER.findall(attributes))


def _preamble(ir: str) -> list[str]:
    """What another module needs of this one to have the same types and ABI."""
    lines = re.findall(rf"^ *(?:target (?:triple|datalayout) |%(?:{NAME}) = type ).*", ir, re.M)
    flags = {f"!{n}": flag for n, flag in enumerate(_MODULE_FLAG.findall(ir))}
    return [*lines, f"!llvm.module.flags = !{{{', '.join(flags)}}}", *map(" = ".join, flags.items())]


def probe(ir: str, attributes: str) -> str:
    """A module whose code shows the registers in which a float and a double are returned."""
    functions = (
        f"define {kind} @{PROBE}{kind}({kind} %a, {kind} %b) nounwind {attributes} {{ ret {kind} %b }}\n"
        for kind in ("float", "double")
    )
    return "\n".join([*_preamble(ir), *functions])


class SourceType(NamedTuple):
    is_unsigned: bool
    bits: int | None = None
    """Of a `_BitInt`, which may be returned in a wider integer whose other bits mean nothing."""


def source_type(function: str, ir: str) -> SourceType | None:
    """Of the result. IR's integers have no sign, but its debug information may have the source's types."""

    def follow(text: str, key: str) -> str:
        number = re.search(rf"{key}(!\d+)", text)
        node = number and re.search(rf"^{number[1]} = (.*)", ir, re.M)
        return node[1] if node else ""

    definitions = re.finditer(rf"^define [^@\n]*@({NAME})(\(.*)\n(?=(?:[\w.]+:\n)?(.*))", ir, re.M)
    node, first = next(((m[2], m[3]) for m in definitions if unquote(m[1]) == function), ("", ""))
    for key in (" !dbg ", r"\btype: ", "types: ", r"^!\{"):
        node = follow(node, key)
    while "baseType: " in node:
        node = follow(node, "baseType: ")
    if "encoding: " not in node:
        return None
    # Before LLVM 22 the type's name lacks its width. Unoptimized code starts with a slot for the result.
    width = re.search(r"(?:_BitInt\(|alloca i)(\d+)", node + first) if "_BitInt" in node else None
    return SourceType("DW_ATE_signed" not in node, int(width[1]) if width else None)
