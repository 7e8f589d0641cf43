"""What a selector's error says: which pass gave up, on what, and which IR instruction that was."""

from __future__ import annotations

import re

from mirlab.history import catalog
from mirlab.mir import triples
from mirlab.mir.ir import statements

_GLOBAL_ISEL = {
    "irtranslator": "unable to (translate|lower (arguments|function))",
    "legalizer": "unable to legalize instruction",
    "regbankselect": "unable to map instruction",
    "instruction-select": "cannot select: ",
}
_SELECTION_DAG = re.compile(
    r"Cannot select|FastISel (missed|didn't)|Do not know how to (promote|expand|soft|split|widen|scalarize)"
)
_BLAMED = re.compile(
    r"(?:cannot select|(?:legalize|map) instruction|FastISel missed[a-z ]*): +(.*?)(?: \(in function: .*)?$"
    r"|Cannot select: (?:(?:0x\w+|t\d+): )?(.*)"
)
_TARGET = re.compile(r"\b(\w+)ISD::|intrinsic(?: %|\(@)llvm\.(\w+)\.")
_TARGET_SPELLINGS = {"nvvm": "nvptx", "s390": "s390x", "sp": "sparc", "webassembly": "wasm"}
_INTRINSIC = re.compile(r"intrinsic(?: %|\(@)(llvm\.[\w.]+)")
_NODE = re.compile(r"(\w+)[\w,]* = (\w+ISD::)?(\w+)")
_GENERIC = re.compile(r"\((<[^>]*>|\w+)\)[^=]* = (?:[a-z]+ )*G_(\w+)")
_CALLEE = re.compile(r"\b(?:call|invoke) [^@]*@(llvm\.[\w.]+)\(")
_OPERATION = re.compile(r"(?:\S+ = )?(\w+)")
_SCALARS = {
    "f16": "half",
    "bf16": "bfloat",
    "f32": "float",
    "f64": "double",
    "f80": "x86_fp80",
    "f128": "fp128",
}
UNKNOWN_SELECTOR = "isel"


def _first_line(message: str) -> str:
    return message.partition("\n")[0]


def global_isel_pass(message: str) -> str | None:
    return next(
        (name for name, words in _GLOBAL_ISEL.items() if re.search(words, _first_line(message))), None
    )


def is_from_dag(message: str) -> bool:
    """FastISel is part of SelectionDAG's pass."""
    return bool(_SELECTION_DAG.search(_first_line(message)))


def is_from_selector(message: str) -> bool:
    return is_from_dag(message) or bool(global_isel_pass(message))


def selector(message: str, target: str | None) -> str:
    """SelectionDAG's pass, for the target given or for the one whose node or intrinsic the message names."""
    if not target and (named := _TARGET.search(message)):
        word = (named[1] or named[2]).lower()
        target = _TARGET_SPELLINGS.get(word, word)
    return catalog.of_backend(triples.backend(target), "Instruction Selection") or UNKNOWN_SELECTOR


def blamed(message: str) -> str | None:
    """The DAG node, the generic instruction or, from FastISel, the IR instruction."""
    found = _BLAMED.search(_first_line(message))
    return (found[1] or found[2]).partition(" ; 0x")[0].strip() if found else None


def intrinsic(message: str) -> str | None:
    """The one that the message names, without the suffixes for its types."""
    found = _INTRINSIC.search(_first_line(message))
    return found[1] if found else None


def calls(instruction: str, name: str) -> bool:
    """Whether it calls that intrinsic, at any types."""
    callee = _CALLEE.search(instruction)
    return bool(
        callee and re.fullmatch(rf"{re.escape(name)}(\.(p\d\w*|(nxv\d+|v\d+)?(i|b?f|p)\d+))*", callee[1])
    )


def ir_instruction(message: str, ir: str) -> str | None:
    """The instruction of a function that the message quotes, or the only one that fits what it says."""
    said, instructions = blamed(message) or "", [s.text.strip() for s in statements(ir) if s.is_instruction]
    if quoted := re.search(
        r"FastISel missed[a-z ]*: +(.*) \(in f|unable to translate .*?: '  (.*)'", message
    ):
        return re.sub(r",? !dbg !\d+", "", quoted[1] or quoted[2])
    if name := intrinsic(message):
        fitting = [each for each in instructions if calls(each, name)]
    elif node := _NODE.match(said):
        typed = [each for each in instructions if _has_type(each, node[1])]
        is_named = _is_target_operation if node[2] else _is_operation
        fitting = [each for each in typed if is_named(each, node[3].lower().replace("_", ""))]
    elif generic := _GENERIC.search(said):
        typed = [each for each in instructions if _has_type(each, generic[1])]
        fitting = [each for each in typed if _is_operation(each, generic[2].lower().replace("_", ""))]
    else:
        return None
    return fitting[0] if len(fitting) == 1 else None


def _is_operation(instruction: str, name: str) -> bool:
    """`smulfix` is `llvm.smul.fix`, `fsqrt` is `llvm.sqrt`, and `mul` is `mul`."""
    if callee := _CALLEE.search(instruction):
        own = "".join(
            word for word in callee[1].split(".")[1:] if not re.search(r"[ifp]\d+$", word) or word == "exp2"
        )
        return name in (own, f"f{own}")
    return bool((operation := _OPERATION.match(instruction)) and operation[1] == name)


def _is_target_operation(instruction: str, name: str) -> bool:
    """`X86ISD::FHADD` is `llvm.x86.sse3.hadd.ps`."""
    words = callee[1].split(".")[2:] if (callee := _CALLEE.search(instruction)) else []
    return any(len(word) > 2 and (word in name or word.startswith(name)) for word in words)


def _has_type(instruction: str, spelled: str) -> bool:
    """Whether it mentions a type, spelled as in a DAG (`v4f32`) or in generic MIR (`<4 x s32>`)."""
    found = re.fullmatch(r"(?:(nx)?v(\d+)|<(vscale x )?(\d+) x )?(\w+?)>?", spelled)
    if not found:
        return False
    count, element = found[2] or found[4], found[5]
    elements = [f"i{element[1:]}", f"f{element[1:]}"] if element.startswith("s") else [element]
    scalar = "|".join(_SCALARS.get(each, each) for each in elements)
    scale = "vscale x " if found[1] or found[3] else ""
    pattern = rf"<{scale}{count} x ({scalar})>" if count else rf"(?<! x)[ (]({scalar})\b"
    return bool(re.search(pattern, instruction))
