"""One spelling for an IR instruction that versions of LLVM write in several ways."""

from __future__ import annotations

import math
import re
import struct

from mirlab.mir.ir import NAME, with_splats

_METADATA = re.compile(r", ![\w.]+ !\d+| #\d+|(?<=!)\d+|\bnoundef ")
# What a caller promises of an argument is for the optimizer. The same on a result does reach the backend.
_PROMISES = re.compile(
    r"\b(?:nonnull|nocapture|readonly|writeonly|readnone|writable|dead_on_\w+(?:\(\d+\))?"
    r"|(?:captures|dereferenceable|dereferenceable_or_null|range)\([^()]*\)|initializes\(\(.*?\)\)) "
)
_CALLEE = re.compile(rf"\b(?:call|invoke) .*?[@%](?:{NAME})\(")
_STAR = re.compile(r'"[^"]*"|( addrspace\(\d+\))?\*')
_LAST_WORD = re.compile(r'(?:%"[^"]*"|[%\w$.-]+)(?: addrspace\(\d+\))?$')
_ELEMENT_ADDRESS = re.compile(
    r"(getelementptr (?:(?:inbounds|nusw|nuw) )*)([^,()]+), (ptr [^,()]+), ([^()]+)$"
)
_BYTES = {"i8": 1, "i16": 2, "half": 2, "i32": 4, "float": 4, "i64": 8, "double": 8}
_FLOAT = re.compile(
    r'"[^"]*"|(?<![\w%@.])(?:f?0xH?[0-9A-F]+|-?\d+\.\d+(?:e[+-]\d+)?|[+-](?:inf|qnan))(?![\w.])'
)
_FLOAT_TYPE = re.compile(r"(?<![%@.])\b(?:half|bfloat|float|double|x86_fp80|fp128|ppc_fp128)\b")
_FORMATS = {"half": ">e", "float": ">f", "double": ">d"}
_RESPELLINGS = [
    (re.compile(old), new)
    for old, new in {
        # An intrinsic's name repeats the types of its operands.
        r"(@llvm\.)(?:experimental\.)?([\w.]+?)(?:\.(?:(?:nx)?v\d+)?(?:p\d\w*|[if]\d+))*\(": r"\1\2(",
        r"(@llvm\.lifetime\.\w+\()i64 -?\d+, ": r"\1",
        r"(@llvm\.masked\.(?:load|store|gather|scatter)\(.*?ptr>?) ([%@][^,]+), i32 (\d+),": r"\1 align \3 \2,",
        rf"getelementptr inbounds \([^()]*, ptr (@(?:{NAME}))(?:, i\d+ 0)+\)": r"\1",
        rf"bitcast \(ptr (@(?:{NAME})) to ptr\)": r"\1",
    }.items()
]


def _start_of_type(text: str) -> int:
    """Where the type with which `text` ends begins."""
    if word := _LAST_WORD.search(text):
        return word.start()
    depth = 0
    for at in reversed(range(len(text))):
        depth += (text[at] in ")]}>") - (text[at] in "([{<")
        if not depth:
            return _start_of_type(text[:at].rstrip()) if text[at] == "(" else at
    return 0


def _with_opaque_pointers(text: str) -> str:
    while star := next((each for each in _STAR.finditer(text) if each[0].endswith("*")), None):
        text = f"{text[: _start_of_type(text[: star.start()])]}ptr{star[1] or ''}{text[star.end() :]}"
    return text


def _in_bytes(found: re.Match[str]) -> str:
    """A getelementptr over arrays of numbers, as a sum of scaled indexes. One over a struct stays as it is."""
    opcode, element, base, listed = found.groups()
    indexes, lengths = listed.split(", "), [int(each) for each in re.findall(r"\[(\d+) x ", element)]
    if "inbounds" in opcode and all(re.fullmatch(r"i\d+ \d+", each) for each in indexes):
        opcode = opcode.replace("nuw ", "")  # An offset that is in bounds and not negative cannot wrap.
    scalar = re.sub(r"\[\d+ x |\]", "", element)
    if scalar not in _BYTES:
        if lengths and len(indexes) > 1 and indexes[0].endswith(" 0"):
            element, indexes = element.partition(" x ")[2][:-1], indexes[1:]
        return f"{opcode}{element}, {base}, {', '.join(indexes)}"
    offset, terms = 0, []
    for depth, index in enumerate(indexes):
        stride = _BYTES[scalar] * math.prod(lengths[depth:])
        if constant := re.fullmatch(r"i\d+ (-?\d+)", index):
            offset += stride * int(constant[1])
        else:
            terms.append(f"{index} times {stride}")
    return f"{opcode}{', '.join([base, *terms, str(offset)])}"


def _number(found: re.Match[str]) -> str:
    """Its bits. LLVM 23 prints the shortest decimal that rounds to the value, where others print hexadecimal."""
    text, kinds = found[0], _FLOAT_TYPE.findall(found.string, 0, found.start())
    if text.startswith('"') or not kinds or kinds[-1] not in _FORMATS:
        return text
    if text.startswith(("f0x", "0xH")):
        return f"bits {int(text[3:], 16)}"
    if text.startswith("0x"):
        [value] = struct.unpack(">d", int(text, 16).to_bytes(8, "big"))
    else:
        value = float(text.replace("qnan", "nan"))
    return f"bits {int.from_bytes(struct.pack(_FORMATS[kinds[-1]], value), 'big')}"


def respelled(instruction: str) -> str:
    """For comparing only: the result is not always IR."""
    text = _METADATA.sub("", instruction)
    if " asm " in text:
        return _with_opaque_pointers(text)
    text = with_splats(_FLOAT.sub(_number, _with_opaque_pointers(text)))
    if callee := _CALLEE.search(text):
        text = text[: callee.end()] + _PROMISES.sub("", text[callee.end() :])
    if "shufflevector " in text or "insertelement " in text:
        text = re.sub(r"\bpoison\b", "undef", text)
    for old, new in _RESPELLINGS:
        text = old.sub(new, text)
    return _ELEMENT_ADDRESS.sub(_in_bytes, text)
