"""A block's SelectionDAG at one stage, and how it differs from the stage before."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from mirlab.dag.nodes import Node, Operand, parse_node, plain
from mirlab.dag.rewrites import Rewrite, name_of, read_rewrites
from mirlab.errors import NotFoundError, suggest
from mirlab.mir import counted

STAGES = (
    "initial", "optimized lowered", "type-legalized", "optimized type-legalized", "vector-legalized",
    "vector/type-legalized", "optimized vector-legalized", "legalized", "optimized legalized", "selected",
)  # fmt: skip
CANNOT_SELECT = "cannot select"


@dataclass(frozen=True, repr=False)
class DagDiff:
    """What a stage did. Leaves count as parts of their users.

    Attributes:
        added: The new nodes that replace none.
        replaced: Pairs of a node and the one in its place: the same node with a new opcode, or the one that LLVM named.
        modified: Pairs of a node's two states, where it kept its opcode and has other operands or details.
        removed: The nodes that are gone, with nothing named in their place.
    """

    added: list[Node] = field(default_factory=list)
    replaced: list[tuple[Node, Node]] = field(default_factory=list)
    modified: list[tuple[Node, Node]] = field(default_factory=list)
    removed: list[Node] = field(default_factory=list)

    @property
    def summary(self) -> str:
        """The change in one line."""
        return ", ".join(f"{len(nodes)} {how}" for how, nodes in vars(self).items() if nodes) or "no change"

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __str__(self) -> str:
        lines = [f"- {node}" for node in self.removed] + [f"+ {node}" for node in self.added]
        lines += [f"< {old}\n> {new}" for old, new in self.replaced]
        return "\n".join(lines + [f"~ {new}" for _, new in self.modified])

    def __repr__(self) -> str:
        return f"<DagDiff: {self.summary}>"


@dataclass(eq=False, repr=False)
class Dag:
    """One block's SelectionDAG at one stage. Index it by a node's name, as in `dag["t7"]`. In a notebook it draws itself.

    Attributes:
        function, block, ir_block: The function's name, the machine block's number and the IR block's name. Each is None
            if LLVM's text does not say.
        stage: LLVM's heading in lower case, such as `optimized lowered`. It is `cannot select` for the tree under that
            error, and None for a DAG with no heading.
        previous: The same DAG at the stage before, if the text has it.
        unselected: The node that could not be selected, if there is one.
        unread: The lines among its nodes that mirlab could not read.
        log: What LLVM printed between the previous dump and this one.
    """

    function: str | None = None
    block: int | None = None
    ir_block: str | None = None
    stage: str | None = None
    previous: Dag | None = None
    unselected: Node | None = None
    unread: list[str] = field(default_factory=list)
    log: str = ""
    parsed: dict[str, Node] = field(default_factory=dict)
    """The nodes by name as the reader found them, before their operands are looked up."""

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        def resolved(operand: Operand) -> Operand:
            source = self.parsed.get(operand.node or "")
            if not source:
                return operand
            return Operand(operand.text, operand.node, operand.result, source.kind_of(operand.result))

        return {
            name: replace(node, operands=tuple(map(resolved, node.operands)))
            for name, node in self.parsed.items()
        }

    @cached_property
    def nodes(self) -> list[Node]:
        """The nodes, in LLVM's order. A leaf that LLVM prints only inside its users counts as an operand, not as a node."""
        return list(self._by_name.values())

    @property
    def missing(self) -> list[str]:
        """The names of the nodes that are used as operands, but that the text does not define."""
        operands = (each for node in self.nodes for each in node.operands)
        return list(dict.fromkeys(each.text for each in operands if each.kind == "unknown"))

    @cached_property
    def rewrites(self) -> list[Rewrite]:
        """The combines, legalizations and selections that LLVM reported on its way to this stage."""
        return read_rewrites(self.log, None if self.stage == CANNOT_SELECT else self.parsed)

    @cached_property
    def diff(self) -> DagDiff:
        """The change from `previous`. Empty if there is none."""
        return _diff(self.previous, self) if self.previous else DagDiff()

    @property
    def title(self) -> str:
        """The function, block and stage, as far as they are known."""
        block = None if self.block is None else ".".join(filter(None, [f"bb.{self.block}", self.ir_block]))
        return ", ".join(filter(None, [self.function, block, self.stage]))

    def __getitem__(self, name: str) -> Node:
        if name not in self.parsed:
            raise NotFoundError(f"this DAG has no node {name!r}. {suggest(name, self.parsed)}")
        return self._by_name[name]

    def __contains__(self, name: object) -> bool:
        return name in self.parsed

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __str__(self) -> str:
        return "\n".join(node.text for node in self.parsed.values())

    def __repr__(self) -> str:
        failed = f", cannot select {self.unselected.name}" if self.unselected else ""
        return f"<Dag{' of ' if self.title else ''}{self.title}: {counted(len(self.parsed), 'node')}{failed}>"


class Dags(list[Dag]):
    """A list of DAGs, block by block and stage by stage. In a notebook it shows as a table."""

    def __init__(self, dags: Iterable[Dag] = (), rest: str = "") -> None:
        super().__init__(dags)
        self.rest = rest
        """What LLVM printed after the last dump."""

    def at(self, stage: str, block: int | None = None) -> Dag:
        """The first DAG at a stage, of one block or of any."""
        own = [dag for dag in self if block in (None, dag.block)]
        if found := next((dag for dag in own if dag.stage == stage), None):
            return found
        if self and not own:
            raise NotFoundError(
                f"no DAG is of block {block!r}. {suggest(block, (str(d.block) for d in self))}"
            )
        raise NotFoundError(
            f"no DAG is at stage {stage!r}. {suggest(stage, (d.stage for d in own if d.stage))}"
        )


def _successors(dag: Dag) -> dict[str, Node]:
    """The node that stands in each replaced one's place at the end of the stage."""
    found: dict[str, Node] = {}
    for rewrite in reversed(dag.rewrites):
        old = name_of(rewrite.before)
        if not rewrite.after or old in found or rewrite.action == "replace chain":
            continue
        # A pattern names the nodes that it builds from the inside out, and a replacement its first result first.
        line = rewrite.after[-1 if rewrite.kind == "select" else 0]
        new = name_of(line)
        if new in dag:
            found[old] = dag[new]
        elif new in found:
            found[old] = found[new]
        elif (node := parse_node(line)) and node.is_leaf:
            found[old] = node
    return found


def _state(node: Node) -> tuple[object, ...]:
    return plain(node.details), [plain(operand.text) for operand in node.operands]


def _diff(before: Dag, after: Dag) -> DagDiff:
    diff, successors, kept = DagDiff(), _successors(after), set()
    now = {node.name: node for node in after.nodes}
    for old in before.nodes:
        new = now.get(old.name)
        if old.is_leaf:
            continue
        if new and (new.opcode, new.types) == (old.opcode, old.types):
            if _state(old) != _state(new):
                diff.modified.append((old, new))
        else:
            # An address is used again for an unrelated node, but `t7` never is.
            is_morphed = new and (old.name.startswith("t") or (after.stage == "selected" and not new.is_leaf))
            if not (new := new if is_morphed else successors.get(old.name)):
                diff.removed.append(old)
                continue
            diff.replaced.append((old, new))
        kept.add(new.name)
    diff.added.extend(node for node in after.nodes if node.name not in kept and not node.is_leaf)
    return diff
