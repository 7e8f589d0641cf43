"""What a program can rely on: names, arguments, flags and columns. `python -m tests.surface` prints it.

tests/cases/released.json is that output at the last release.
"""

import inspect
import json
from dataclasses import is_dataclass

import mirlab
from mirlab import cli, edit, exercises, plots, tables

MODULES = (mirlab, tables, plots, edit, exercises)


def public():
    """Each public function and class, and each public method and property of those classes, by its dotted name."""
    for module in MODULES:
        for name in module.__all__:
            yield f"{module.__name__}.{name}", (item := getattr(module, name))
            for kind in item.__mro__ if inspect.isclass(item) else ():
                members = vars(kind) if kind.__module__.startswith("mirlab") else ()
                yield from (
                    (f"{module.__name__}.{name}.{m}", getattr(item, m, None)) for m in members if m[0] != "_"
                )


def arguments(item):
    """Those that may be given by position, in order, then `*` and the others."""
    if not (inspect.isfunction(item) or (inspect.isclass(item) and is_dataclass(item))):
        return []
    named = inspect.signature(item).parameters.values()
    by_position = [p.name for p in named if p.kind is p.POSITIONAL_OR_KEYWORD]
    return [*by_position, "*", *sorted(p.name for p in named if p.kind is p.KEYWORD_ONLY)]


def attributes(history):
    """Those that are set on an instance, and so are not seen on its class."""
    step = history[1]
    for item in (history, step, step.diff, mirlab.compare(history, history), mirlab.parse_mir("bb.0:")):
        yield from (f"mirlab.{type(item).__name__}.{name}" for name in vars(item) if name[0] != "_")


def columns(history):
    given = {"lineage": (history, "%0"), "register_classes": ("s390x",), "copy_matrix": ()}
    given["changes"] = (mirlab.trace(code="void f() {}"),) * 2
    given["options"] = (mirlab.History("", []),)  # A real one takes hundreds of compiles.
    for name in tables.__all__:
        frame = getattr(tables, name)(*given.get(name, (history,)))
        yield name, [f"{column}: {kind}" for column, kind in frame.dtypes.items()]


def surface():
    history = mirlab.trace(code="int f(int x) { return x + 1; }", target="s390x")["f"]
    return {
        "names": dict.fromkeys(attributes(history), "")
        | {name: " ".join(arguments(item)) for name, item in public()},
        "flags": {
            n: " ".join(o for p in c.params for o in p.opts if o[0] == "-")
            for n, c in cli.main.commands.items()
        },
        "columns": {name: ", ".join(listed) for name, listed in columns(history)},
    }


if __name__ == "__main__":
    print(json.dumps(surface(), indent=1))
