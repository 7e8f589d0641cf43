"""SelectionDAGs, read from the text that LLVM prints. Nothing here needs LLVM."""

from mirlab.dag.model import Dag, DagDiff, Dags
from mirlab.dag.nodes import Node, Operand
from mirlab.dag.reader import parse_dags, read_stages

__all__ = ["Dag", "DagDiff", "Dags", "Node", "Operand", "parse_dags", "read_stages"]
