"""From a guilty selector to one DAG combine, by the debug counter that counts the combiner's visits."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from mirlab.capture import module_output
from mirlab.compile.description import Compile
from mirlab.dag import Dag
from mirlab.dag.rewrites import name_of
from mirlab.errors import MirlabError, TransientError
from mirlab.explain.combines.rows import Combine, cell
from mirlab.explain.combines.selection_dag import row_of
from mirlab.history import INFERRED, History
from mirlab.hunt import contrasts, halving, variants
from mirlab.hunt.contrasts import Contrast
from mirlab.hunt.oracles import Oracle
from mirlab.runtime.files import decode

_COUNTS_IN_RELEASES = 22
_QUERIES = "-print-debug-counter-queries"
_NEVER = 1 << 40
_VISIT = re.compile(r"^ *Combining: +(.*)", re.M)


class Narrowed(NamedTuple):
    said: str
    combine: Combine | None = None
    contrasts: tuple[Contrast, ...] = ()


def _counter(visits: int) -> str:
    """The flag that allows so many visits. It cannot name none, so it then names one that never comes."""
    return f"-debug-counter=dagcombine={f'0-{visits - 1}' if visits > 1 else 0 if visits else _NEVER}"


def _visits(compile_: Compile, number: int) -> list[int]:
    """The counter's values during one run of an optional pass."""
    asking = variants.with_flags(compile_, _counter(_NEVER), _QUERIES)
    said = decode(asking.run(module_output.flags_of(asking), asking.program.data).stderr)
    during = said.partition(f"BISECT: running pass ({number}) ")[2].partition("BISECT: ")[0]
    return [int(each) for each in re.findall(r"^DebugCounter dagcombine=(\d+) ", during, re.M)]


def narrowed(backend: Compile, oracle: Oracle, number: int, history: History) -> Narrowed:
    """Optional pass `number` is the selection of `history`'s function, and the first that goes wrong."""
    if backend.tool.major < _COUNTS_IN_RELEASES:
        return Narrowed(
            f"Going on to one DAG combine needs the debug counters of LLVM {_COUNTS_IN_RELEASES}."
        )
    wrong = variants.limited(backend, number)
    if not (visits := _visits(wrong, number)):
        return Narrowed("")

    def after(count: int) -> Compile:
        return variants.with_flags(wrong, _counter(visits[0] + count))

    good, bad = halving.search(oracle, after, len(visits))
    if good < 0 and bad == 0:
        return Narrowed(
            "It is also wrong with no DAG combine, so look at lowering, legalization and the patterns."
        )
    if good < 0 or oracle(after(bad), confirm=True).is_right is not False:
        return Narrowed("The DAG combiner's debug counter did not lead to one combine.")
    oracle(after(good), confirm=True)
    said = (
        f"Within it, the DAG combiner's visit {bad} of {len(visits)} is the first that makes it wrong: "
        f"with -opt-bisect-limit={number}, {_counter(visits[0] + good)} is right and "
        f"{_counter(visits[0] + bad)} is not."
    )
    if bad > good + 1:
        said += " The code could not be judged between the two, so the fault may be in an earlier visit."
    titles = "up to that combine", "with it"
    code = contrasts.of_assembly(after(good), after(bad), titles, history.name)[1]
    try:
        logged = [(dag, visit) for dag in history.dags for visit in _VISIT.finditer(dag.log)]
    except TransientError:
        raise
    except MirlabError as error:
        return Narrowed(f"{said} Its nodes cannot be shown: {error}", None, tuple(code))
    if len(logged) != len(visits):
        why = f"LLVM's debug text has {len(logged)} visits"
        return Narrowed(f"{said} Its nodes cannot be shown: {why}.", None, tuple(code))
    dag, visit = logged[bad - 1]
    combine = _combine(history, dag, visit)
    return Narrowed(said, combine, (_nodes(combine, dag, visit), *code))


def _combine(history: History, dag: Dag, visit: re.Match[str]) -> Combine:
    """The row of `tables.combines`, or where the visit replaced several nodes, its rows as one."""
    name = history[0].name
    made = [each for each in dag.rewrites if each.kind == "combine" and each.span[0] == visit.start()]
    rows = [row_of(name, dag.block, dag.stage, each) for each in made]
    if not rows:
        return Combine(name, dag.block, dag.stage, "combine", "in place", visit[1], None, None, INFERRED)
    return replace(
        rows[0],
        before=cell(row.before for row in rows) or "",
        after=cell(row.after for row in rows if row.after),
        created=cell(row.created for row in rows if row.created),
    )


def _nodes(combine: Combine, dag: Dag, visit: re.Match[str]) -> Contrast:
    """Each side starts with the operands of the old nodes, as LLVM last printed them."""
    latest = {name: node.text for name, node in dag.previous.parsed.items()} if dag.previous else {}
    latest |= {found[1]: found[0] for found in re.finditer(r"\b(t\d+): \S+ = .*", dag.log[: visit.start()])}
    old = combine.before.split("\n")
    used = [name for line in old for name in re.findall(r"\bt\d+\b", line.partition(" = ")[2])]
    operands = [latest[name] for name in used if name in latest and name not in map(name_of, old)]
    # A node spells out the constants that it uses.
    new = [line for line in (combine.created or "").split("\n") if " = Constant<" not in line]
    new += (combine.after or "(LLVM names no result)").split("\n")

    def shown(lines: list[str]) -> list[str]:
        return list(dict.fromkeys(re.sub(r", \S+:\d+:\d+( @\[.*)?$", "", line) for line in lines if line))

    caption = f"The combine in bb.{combine.block}, on the way to the {combine.stage} DAG"
    return Contrast(caption, ("Before", "After"), shown([*operands, *old]), shown([*operands, *new]))
