"""What people and their tools do to a DAG on its way into a bug report."""

from __future__ import annotations

import re

from mirlab.dag.model import Dag
from mirlab.dag.nodes import START, parse_node

SAME_LINE = "\f"
"""Starts a line that was a part of the one before it in the paste."""

_ON_ONE_LINE = re.compile(r"Cannot (?:yet )?select: .*In function: .*")
_LOST_BREAK = re.compile(rf"(?:\\r)?\\n|(?<!select:) (?={START}|In function: )")
_WRAPPED_LABEL = re.compile(r"Cannot\s+(?:yet\s+)?select:\s+|In\s+function:\s+")
_COMMENT = re.compile(r" (?:<[-=]|<<<|←|//|; |!!|# (?!D:))")
_UNIQUE_LEAF = re.compile(r"(?:(?:Target)?(?:Constant|FrameIndex)|Register|undef|poison|set\w+):")
"""Two leaves of another kind, such as register masks, may be printed alike."""


def with_lost_breaks(text: str) -> str:
    """A web page joins the lines of an error with spaces, and a string literal with `\\n`."""
    return _ON_ONE_LINE.sub(lambda error: _LOST_BREAK.sub(f"\n{SAME_LINE}", error[0]), text)


def with_whole_labels(text: str) -> str:
    """A label that was wrapped moves down to what it labels."""
    return _WRAPPED_LABEL.sub(
        lambda label: "\n" * label[0].count("\n") + " ".join(label[0].split()) + " ", text
    )


def without_comment(line: str) -> str:
    """Without a reader's note after a node, such as `<-- wrong`."""
    starts = (line[: found.start()] for found in _COMMENT.finditer(line))
    return next((node for node in starts if node.count("'") % 2 == 0 and parse_node(node)), line)


def most_nodes(dag: Dag) -> int:
    """The most that LLVM can have counted in this text. It counts the leaves too."""
    leaves = [each.text for node in dag.parsed.values() for each in node.operands if not each.node]
    unique = list(filter(_UNIQUE_LEAF.match, leaves))
    return len(dag.parsed) + len(leaves) - len(unique) + len(set(unique))
