"""The rewrites that LLVM reports between two dumps of a DAG."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from mirlab.dag.nodes import START, Node, parse_node

Kind = Literal["combine", "legalize", "select"]

_TYPE_ACTION = r"(?:Promote|Expand|Soften|Soft promote|Scalarize|Split|Widen) [a-z ]*?(?:result|operand)"
_LABELS = {
    "combining": r"Combining:",
    "legalizing": r"Legalizing(?: node)?:",
    "vector": r"Legalizing vector op:",
    "selecting": r"ISEL: Starting selection on root node:|Selecting:",
    "created": r"Creating (?:new (?:machine )?node|(?:fp )?constant|new constant pool):",
    "type_action": rf"{_TYPE_ACTION}(?: \d+)?:",
    "into": r"\.\.\. into:|To:",
    "replacing": r"Replacing\.\d+|Replacing:|\.\.\. replacing:|Old:",
    "replacement": r"With:|with:|and:|New:",
    "chain": r"With chain:",
    "matched": r"(?:Morphed|Created) node:|=>",
}
_OUTCOMES = {
    "Successfully custom legalized node": "custom",
    "Successfully expanded node": "expand",
    "Successfully converted node to libcall": "libcall",
    "Successfully promoted node": "promote",
    "Trying custom legalization": "custom",
    "Trying custom lowering": "custom",
    "Could not custom legalize node": "",
    "Expanding": "expand",
    "Promoting": "promote",
    "ISEL: Match complete!": "pattern",
}
_EVENT = re.compile(
    rf"^ *(?:(?:{'|'.join(f'(?P<{name}>{label})' for name, label in _LABELS.items())}) +(?={START})"
    rf"|(?P<outcome>{'|'.join(_OUTCOMES)})$|(?P<end>===== Instruction selection ends))",
    re.M,
)
_NEVER_SELECTED = ("EntryToken", "TokenFactor", "CopyFromReg", "CopyToReg")


@dataclass(slots=True)
class Rewrite:
    kind: Kind
    action: str
    before: str
    after: list[str] = field(default_factory=list)
    """What LLVM names as the result. It names none for most of the type legalizer's work."""
    created: list[str] = field(default_factory=list)
    span: tuple[int, int] = (0, 0)
    """Where in the text the visit that made it starts and ends."""


def name_of(line: str) -> str:
    return line.partition(":")[0]


class _Reader:
    """LLVM names each node that it visits, and then says what it does to that node or to others."""

    def __init__(self, result: Mapping[str, Node] | None) -> None:
        self.rewrites: list[Rewrite] = []
        self._result = result
        self._visit, self._node, self._outcome = "", "", ""
        self._created: list[str] = []
        self._own: Rewrite | None = None
        """The visit's rewrite of its own node, while that may still get a result."""
        self._replaced: Rewrite | None = None
        self._updated: dict[str, Rewrite] = {}
        self.offset = self._visit_offset = self._earlier_rewrites = 0

    def _add(self, kind: Kind, action: str, before: str) -> Rewrite:
        self.rewrites.append(Rewrite(kind, action, before))
        return self.rewrites[-1]

    def _claim_created(self, rewrite: Rewrite) -> None:
        rewrite.created += self._created
        self._created = []

    def end_visit(self) -> None:
        if self._visit == "selecting":
            self._end_selection()
        elif self._visit == "vector" and self._outcome and (self._created or self._outcome != "custom"):
            self._own = self._add("legalize", f"{self._outcome} vector op", self._node)
        if self._own:
            self._claim_created(self._own)
            if self._own.action.endswith("operand") and not self._own.after:
                self._updated[name_of(self._node)] = self._own
        for rewrite in self.rewrites[self._earlier_rewrites :]:
            rewrite.span = self._visit_offset, self.offset
        self._visit_offset, self._earlier_rewrites = self.offset, len(self.rewrites)
        self._visit, self._outcome, self._created, self._own, self._replaced = "", "", [], None, None

    def _end_selection(self) -> None:
        """A target's own code selects without a word, so the selected DAG must tell."""
        if self._own:
            self._own.action = self._outcome or "custom"
            return
        node = parse_node(self._node)
        if not node:
            return
        now = self._result.get(node.name) if self._result else None
        is_morphed = now is not None and now.opcode != node.opcode
        is_gone = bool(self._result) and not now and not node.is_leaf and node.opcode not in _NEVER_SELECTED
        if self._outcome or is_morphed or (not now and self._created) or is_gone:
            self._own = self._add("select", self._outcome or "custom", self._node)
            if now and is_morphed:
                self._own.after.append(now.text)

    def read(self, event: str, text: str) -> None:
        if event in ("combining", "legalizing", "vector", "selecting"):
            self.end_visit()
            self._visit, self._node = event, text
            # A node whose operand was legalized in place is visited again.
            if (updated := self._updated.pop(name_of(text), None)) and text != updated.before:
                updated.after.append(text)
        elif event == "end":
            self.end_visit()
        elif event == "chain" and self._replaced:
            self._replaced.action, self._replaced.after = "replace chain", [text]
        elif event == "created":
            self._created.append(text)
        elif event == "outcome":
            self._outcome = _OUTCOMES[text]
        elif event == "matched" and self._visit == "selecting":
            self._own = self._own or self._add("select", "", self._node)
            self._own.after.append(text)
        elif event == "into" and self._visit == "combining":
            self._claim_created(combined := self._add("combine", "combine", self._node))
            combined.after.append(text)
        elif event == "replacement" and self._replaced and text not in self._replaced.after:
            self._replaced.after.append(text)

    def legalize_type(self, label: str, text: str) -> None:
        self._node, self._own = text, self._add("legalize", label.rstrip(" :0123456789").lower(), text)

    def replace(self, label: str, text: str) -> None:
        if label == "Old:":
            self.end_visit()
            self._replaced = self._add("select", "peephole", text)
        elif self._own and label == "Replacing:" and name_of(text) == name_of(self._own.before):
            self._replaced = self._own
        elif label.startswith("Replacing."):
            self._replaced = self._add("combine", "replace", text)
        else:
            self._replaced = self._add("legalize", self._outcome or "replace", text)
        self._claim_created(self._replaced)


def read_rewrites(text: str, result: Mapping[str, Node] | None) -> list[Rewrite]:
    """`result` has the nodes of the dump that follows the text, if one does."""
    reader = _Reader(result)
    for found in _EVENT.finditer(text):
        event, reader.offset = found.lastgroup or "", found.start()
        end = text.find("\n", found.end())
        line = text[found.end() : end if end >= 0 else None].rstrip()
        if event == "type_action":
            reader.legalize_type(found[event], line)
        elif event == "replacing":
            reader.replace(found[event], line)
        else:
            reader.read(event, line or found[event])
    reader.offset = len(text)
    reader.end_visit()
    return reader.rewrites
