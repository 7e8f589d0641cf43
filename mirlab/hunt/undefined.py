"""Telling when a smaller program has undefined behaviour that the larger one lacked.

Some of it shows in the text, and some to LLVM's lint. The rest takes running the IR with checks put into it.
"""

from __future__ import annotations

import re
from collections import Counter
from itertools import count

from mirlab.capture import opt
from mirlab.compile.description import Compile
from mirlab.errors import ToolError
from mirlab.runtime import files

_NAME = r'(?:"[^"\n]*"|[\w$.-]+)'
_HEADER = re.compile(rf"^(define|declare) ([^@\n]*)@({_NAME})(\(.*)", re.M)
_DECLARED = re.compile(rf"^(?:declare [^@\n]*(@{_NAME})\(|(@{_NAME}) = (?:external|extern_weak) )", re.M)
_UNDEFINED_OPERAND = re.compile(
    rf"^(?:  |(?=@))(?:[%@]{_NAME} = )?(\w+)[^\n;]*[ (](?:undef|poison)\b(?![\w$.-])", re.M
)
_THROUGH_NULL = re.compile(r"^  (?:\S+ = )?(load|store) .*, (?:ptr|\S+\*) null(?:, align|$)", re.M)
_ABI = re.compile(r"\b(?:signext|zeroext|inreg|byval|sret|inalloca|nest|swift\w+|\w+cc)\b")
_INTEGERS = r"(?P<type>i\d+|<\d+ x i\d+>)"
_VALUE = rf"(?:%{_NAME}|<[^<>()]*>|splat \([^()]*\)|[\w-]+)"
_OPERATION = re.compile(
    rf"^  (?P<result>%{_NAME}) = (?P<opcode>add|sub|mul|shl|lshr|ashr|[su]div|[su]rem|or|zext|trunc|icmp)"
    rf"(?P<flags>(?: (?:nuw|nsw|exact|disjoint|nneg|samesign))*) (?:[a-z]{{2,3}} )?{_INTEGERS} "
    rf"(?P<a>{_VALUE})(?:, (?P<b>{_VALUE})| to (?P<to>i\d+|<\d+ x i\d+>))(?:, !.*)?$",
    re.M,
)
_ALLOCA = re.compile(
    rf"^  (%{_NAME}) = alloca (?!inalloca|swifterror)(.*?)(?:, (i\d+ {_VALUE}))?, align \d+(?:, !.*)?$", re.M
)
_HELPERS = """
define internal void @mirlab.forbid(i32 %happened) nounwind {{
  %is = icmp ne i32 %happened, 0
  br i1 %is, label %stop, label %go
stop:
  call void @llvm.trap()
  unreachable
go:
  ret void
}}
define internal void @mirlab.fill({bytes} %start, {bytes} %end) nounwind {{
entry:
  br label %test
test:
  %at = phi {bytes} [ %start, %entry ], [ %next, %fill ]
  %done = icmp eq {bytes} %at, %end
  br i1 %done, label %exit, label %fill
fill:
  store volatile i8 -91, {bytes} %at
  %next = getelementptr i8, {bytes} %at, i32 1
  br label %test
exit:
  ret void
}}
"""
_NEW_PASS_MANAGER, _ONLY_OPAQUE_POINTERS = 13, 17


def in_text(ir: str) -> Counter[str]:
    """The instructions that use `undef`, `poison` or a null address, and the symbols used and not defined."""
    found = Counter(_UNDEFINED_OPERAND.findall(ir))
    found.update(f"{access} null" for access in _THROUGH_NULL.findall(ir))
    mentions = Counter(re.findall(rf"@{_NAME}", ir))
    declared = (function or variable for function, variable in _DECLARED.findall(ir))
    found.update(name for name in declared if mentions[name] > 1 and not name.startswith("@llvm."))
    return found


def interfaces(ir: str) -> dict[str, tuple[int, list[str]]]:
    """For each function that is not local, how many parameters it names, and the attributes that decide its ABI."""
    return {
        name: (
            len(re.findall(rf"%{_NAME}[,)]", rest)),
            _ABI.findall(re.sub(rf'%{_NAME}|"[^"]*"', "", head + rest)),
        )
        for _, head, name, rest in _HEADER.findall(ir)
        if not head.startswith(("internal", "private"))
    }


def by_lint(compile_: Compile, ir: str) -> Counter[str]:
    """Such as a call that does not match its callee, or an access outside a variable."""
    words = ["-passes=lint" if compile_.tool.major >= _NEW_PASS_MANAGER else "-lint", "-disable-output"]
    result = opt.run(compile_, words, ir)
    found = re.findall(r"(?m)^Undefined (?:behavior|result): .*", files.decode(result.stderr))
    if not result.ok and not found:
        raise ToolError(f"opt cannot lint the IR: {result.complaint[:500]}")
    return Counter(found)


def with_checks(compile_: Compile, ir: str, *, traps: bool) -> str:
    """The same program for as long as its behaviour is defined.

    Each stack variable starts full of a pattern, and `unreachable` traps. An integer operation that gives poison
    `traps` too, or else has every bit of its result flipped, which spares a program that never uses the poison.
    """
    is_opaque = compile_.tool.major >= _ONLY_OPAQUE_POINTERS or bool(re.search(r"[ (]ptr[ ,)]", ir))
    bytes_, numbers = "ptr" if is_opaque else "i8*", count()

    def filled(alloca: re.Match[str]) -> str:
        name, type_, elements = alloca.groups()
        code, pointer = _Code(next(numbers)), "ptr" if is_opaque else f"{type_}*"
        past = code.add(f"getelementptr {type_}, {pointer} {name}, {elements or 'i32 1'}")
        start, end = (code.add(f"bitcast {pointer} {each} to {bytes_}") for each in (name, past))
        return "\n".join(
            [alloca[0], *code.lines, f"  call void @mirlab.fill({bytes_} {start}, {bytes_} {end})"]
        )

    ir = re.sub(r"(?m)^ *uselistorder(_bb)? .*\n", "", ir)  # The checks add uses.
    ir = re.sub(r"(?m)^(?=  unreachable\b)", "  call void @llvm.trap()\n", ir)
    ir = _OPERATION.sub(lambda found: _checked(found, _Code(next(numbers)), traps), ir)
    trap = "" if re.search(r"(?m)^declare .*@llvm\.trap\(", ir) else "declare void @llvm.trap()\n"
    return _ALLOCA.sub(filled, ir) + _HELPERS.format(bytes=bytes_) + trap


class _Code:
    """Added instructions. They have names, so that the program's own numbers stay as they are."""

    def __init__(self, number: int) -> None:
        self._number = number
        self.lines: list[str] = []

    def add(self, instruction: str) -> str:
        name = f"%mirlab.{self._number}.{len(self.lines)}"
        self.lines.append(f"  {name} = {instruction}")
        return name


def _bits(type_: str) -> int:
    return int(type_.rpartition("i")[2].rstrip(">"))


def _lanes(type_: str) -> int:
    return int(type_[1:].partition(" ")[0]) if type_.startswith("<") else 1


def _resized(type_: str, bits: int) -> str:
    return re.sub(r"i\d+", f"i{bits}", type_)


def _constant(type_: str, value: int) -> str:
    lane = f"i{_bits(type_)} {value}"
    return f"<{', '.join([lane] * _lanes(type_))}>" if type_.startswith("<") else str(value)


def _violations(operation: re.Match[str], plain: str, code: _Code) -> list[str]:
    """The conditions under which an operation is poison or undefined. `plain` is its result without any flag."""
    opcode, flags, type_, a, b, to = operation.group("opcode", "flags", "type", "a", "b", "to")
    zero, found = _constant(type_, 0), []

    def compare(predicate: str, x: str, y: str, of: str = type_) -> None:
        found.append(code.add(f"icmp {predicate} {of} {x}, {y}"))

    if opcode in ("shl", "lshr", "ashr"):
        compare("uge", b, _constant(type_, _bits(type_)))
    if opcode.endswith(("div", "rem")):
        compare("eq", b, zero)
    for flag in flags.split():
        extend, shift = ("sext", "ashr") if flag == "nsw" else ("zext", "lshr")
        if flag == "exact":
            undo = "mul" if opcode.endswith("div") else "shl"
            compare("ne", code.add(f"{undo} {type_} {plain}, {b}"), a)
        elif flag == "disjoint":
            compare("ne", code.add(f"and {type_} {a}, {b}"), zero)
        elif flag == "nneg":
            compare("slt", a, zero)
        elif flag == "samesign":
            compare("slt", code.add(f"xor {type_} {a}, {b}"), zero)
        elif opcode == "trunc":
            compare("ne", code.add(f"{extend} {to} {plain} to {type_}"), a)
        elif opcode == "shl":
            compare("ne", code.add(f"{shift} {type_} {plain}, {b}"), a)
        else:
            wide = _resized(type_, 2 * _bits(type_))
            x, y, result = (code.add(f"{extend} {type_} {each} to {wide}") for each in (a, b, plain))
            compare("ne", code.add(f"{opcode} {wide} {x}, {y}"), result, wide)
    return found


def _checked(operation: re.Match[str], code: _Code, traps: bool) -> str:
    opcode, type_, result = operation.group("opcode", "type", "result")
    rest = operation.string[operation.end("flags") : operation.end()]
    plain, truth = code.add(opcode + rest), _resized(type_, 1)
    if not (violations := _violations(operation, plain, code)):
        return operation[0]
    is_poison = violations[0]
    for each in violations[1:]:
        is_poison = code.add(f"or {truth} {is_poison}, {each}")
    if traps or opcode.endswith(("div", "rem")):
        mask = f"i{_lanes(type_)}"
        lanes = code.add(f"bitcast {truth} {is_poison} to {mask}")
        is_any = code.add(f"icmp ne {mask} {lanes}, 0")
        happened = code.add(f"zext i1 {is_any} to i32")
        code.lines.append(f"  call void @mirlab.forbid(i32 {happened})")
    type_ = truth if opcode == "icmp" else operation["to"] or type_
    flipped = code.add(f"xor {type_} {plain}, {_constant(type_, -1)}")
    return "\n".join(
        [*code.lines, f"  {result} = select {truth} {is_poison}, {type_} {flipped}, {type_} {plain}"]
    )
