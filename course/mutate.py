"""Testing a lab's checks on mechanical mistakes: `python -m course.mutate 4` lists those that pass."""

from __future__ import annotations

import ast
import io
import signal
from collections.abc import Iterator
from contextlib import redirect_stdout
from itertools import zip_longest
from unittest.mock import patch

import click

from course.source import LABS
from course.working import Exercise, exercises
from mirlab.exercises import limiting

_OTHER_OPERATORS: dict[type[ast.AST], tuple[type[ast.AST], ...]] = {
    ast.Lt: (ast.LtE, ast.Gt),
    ast.LtE: (ast.Lt, ast.Eq),
    ast.Gt: (ast.GtE, ast.Lt),
    ast.GtE: (ast.Gt, ast.Eq),
    ast.Eq: (ast.NotEq,),
    ast.NotEq: (ast.Eq,),
    ast.In: (ast.NotIn,),
    ast.NotIn: (ast.In,),
    ast.Is: (ast.IsNot,),
    ast.IsNot: (ast.Is,),
    ast.And: (ast.Or,),
    ast.Or: (ast.And,),
    ast.Add: (ast.Sub,),
    ast.Sub: (ast.Add,),
    ast.BitOr: (ast.BitAnd,),
    ast.BitAnd: (ast.BitOr,),
}
_OTHER_NAMES = {"all": "any", "any": "all", "min": "max", "max": "min", "reversed": "list"}
_LEAVING = (ast.Return, ast.Continue, ast.Break, ast.Raise)
_QUICK = {signal.SIGPROF: (signal.ITIMER_PROF, 3.0), signal.SIGALRM: (signal.ITIMER_REAL, 120.0)}
"""Many mutants never end."""


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _each_dropped(items: list[ast.expr]) -> list[list[ast.expr]]:
    return [items[:n] + items[n + 1 :] for n in range(len(items))]


def _changed_fields(node: ast.AST) -> Iterator[tuple[str, object]]:
    """Each mistake in one node, as a field of it and the value that it gets."""
    match node:
        case ast.Constant(value=bool(value)):
            yield "value", not value
        case ast.Constant(value=int(value)):
            yield from (("value", value + 1), ("value", value - 1))
        case ast.Name(id=name) if name in _OTHER_NAMES:
            yield "id", _OTHER_NAMES[name]
        case ast.Compare(ops=operators):
            for n, operator in enumerate(operators):
                for other in _OTHER_OPERATORS[type(operator)]:
                    yield "ops", [*operators[:n], other(), *operators[n + 1 :]]
        case ast.BoolOp(values=values):
            yield from (("values", fewer) for fewer in _each_dropped(values))
        case ast.Tuple(elts=items, ctx=ast.Load()):
            yield from (("elts", fewer) for fewer in _each_dropped(items))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield "operand", ast.UnaryOp(ast.Not(), operand)
        case ast.Slice():
            yield from ((bound, None) for bound in ("lower", "upper") if getattr(node, bound))
        case ast.If() | ast.IfExp():
            yield from (("test", ast.Constant(True)), ("test", ast.Constant(False)))
        case ast.comprehension(ifs=conditions):
            yield from (("ifs", fewer) for fewer in _each_dropped(conditions))
    if isinstance(node, ast.BoolOp | ast.BinOp | ast.AugAssign):
        yield from (("op", other()) for other in _OTHER_OPERATORS.get(type(node.op), ()))
    if isinstance(node, ast.For | ast.comprehension):
        for part in ("[1:]", "[:-1]", "[:1]"):
            yield "iter", _expression(f"list({ast.unparse(node.iter)}){part}")
    if isinstance(node, ast.FunctionDef | ast.For | ast.While | ast.If):
        yield from (("body", body) for body in _changed_bodies(node.body))
    if isinstance(node, ast.For | ast.While | ast.If) and not isinstance(node.body[-1], _LEAVING):
        yield "body", [*node.body, ast.Return()]


def _changed_bodies(body: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    for n, statement in enumerate(body):
        others: list[ast.stmt] = []
        match statement:
            case ast.Expr(value=ast.Constant()) | ast.FunctionDef():
                pass
            case ast.Continue():
                others = [ast.Break()]
            case ast.Return(value=ast.expr()):
                others = [ast.Return(ast.Constant(True)), ast.Return(ast.Constant(False))]
            case ast.Expr() | ast.Assign() | ast.AugAssign() | ast.Break():
                others = [ast.Pass()]
        yield from ([*body[:n], other, *body[n + 1 :]] for other in others)


def _label(original: str, mutant: str) -> str:
    """The first line that differs, or for an added line, the one before it."""
    old, new = original.splitlines(), mutant.splitlines()
    n = next(n for n, (a, b) in enumerate(zip_longest(old, new)) if a != b)
    if len(new) > len(old):
        depth = (len(new[n]) - len(new[n].lstrip())) // 4
        return f"{old[n - 1].strip()}  ->  then {new[n].strip()}, at depth {depth}"
    return f"{old[n].strip()}  ->  {new[n].strip()}"


def mutants(source: str) -> Iterator[tuple[str, str]]:
    """The label and the source of each way to make one mistake in a function of `source`."""
    tree = ast.parse(source)
    original = ast.unparse(tree)
    seen = {original}
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    for node in [node for function in functions for node in ast.walk(function)]:
        for field, value in list(_changed_fields(node)):
            with patch.object(node, field, value):
                mutant = ast.unparse(ast.parse(ast.unparse(tree)))
            if mutant not in seen:
                seen.add(mutant)
                yield _label(original, mutant), mutant


def faults(exercise: Exercise) -> list[str]:
    """Mutants that pass and are not declared equivalent, and declarations that are untrue."""
    cells = [cell for cell in exercise.others if cell.role == "equivalent"]
    declared = {line.removeprefix("# ") for cell in cells for line in cell.source.splitlines()}
    with patch.object(limiting, "TIMERS", _QUICK):
        verdicts = [(label, exercise.judge(mutant)) for label, mutant in mutants(exercise.solution.source)]
        if verdicts and not (verdict := exercise.judge(exercise.solution.source)):
            return [f"the solution itself fails, so no mutant's verdict counts: {verdict}"]
    survivors = {label for label, verdict in verdicts if verdict}
    return [
        *(f"passes: {label}" for label in sorted(survivors - declared)),
        *(f"is declared equivalent, but is no survivor: {label}" for label in sorted(declared - survivors)),
    ]


@click.command()
@click.argument("lab", type=click.IntRange(1, len(LABS)))
@click.argument("only", metavar="[EXERCISE]", type=int, required=False)
def main(lab: int, only: int | None) -> None:
    """Mutate each solution in lab number LAB that is a function, and list the mutants that its check passes."""
    report, failed = [], False
    with redirect_stdout(io.StringIO()):
        for number, exercise in enumerate(exercises(LABS[lab - 1]), 1):
            if only in (None, number) and (count := len(list(mutants(exercise.solution.source)))):
                found = faults(exercise)
                report += [f"Exercise {number}: {count} mutants", *(f"  {fault}" for fault in found)]
                failed |= bool(found)
            if only == number:
                break
    click.echo("\n".join(report) or "No solution here is a function.")
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()
