"""What to call each side of a comparison."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from mirlab.compile.description import Compile
from mirlab.compile.options import Options
from mirlab.history import History

Labels = tuple[str, str]


def _facts(history: History) -> dict[str, str]:
    """A log has only the first two."""
    facts = {"function": history.name, "target": history.target or "unknown target"}
    if not history.origin:
        return facts
    compile_ = history.origin.compile
    facts |= {"llvm": f"LLVM {compile_.tool.release}", "input": compile_.program.given.name}
    return facts | {"line": _line(compile_)}


def _line(compile_: Compile) -> str:
    """The command line or the RUN line that its flags came from, if any."""
    return compile_.description.partition(", ")[2]


def _levels(a: Compile, b: Compile) -> Labels:
    if a.options.opt == b.options.opt:
        return "", ""

    def level(own: Compile, other: Compile) -> str:
        options = own.options
        flags = (*options.clang_args, *options.llc_args)
        if options.opt is None and (_line(own) or any(flag.startswith("-O") for flag in flags)):
            return f"without opt={other.options.opt}"
        return f"opt={options.level}"

    return level(a, b), level(b, a)


def _lists(a: Sequence[str], b: Sequence[str], has: str = "{}", lacks: str = "without {}") -> Labels:
    """The items that each side alone has. A side with none is named by those that it lacks."""
    own = [" ".join((Counter(x) - Counter(y)).elements()) for x, y in ((a, b), (b, a))]
    x, y = own if any(own) else (" ".join(a), " ".join(b))
    return has.format(x) if x else lacks.format(y), has.format(y) if y else lacks.format(x)


def _options(a: Options, b: Options) -> Iterator[Labels]:
    x, y = (f"cpu={each.cpu}" if each.cpu else "default cpu" for each in (a, b))
    yield x, y
    for name in ("global_isel", "verify"):
        x, y = (name if getattr(each, name) else f"without {name}" for each in (a, b))
        yield x, y
    yield _lists(a.features, b.features)
    yield _lists(a.passes, b.passes, "passes={}", "without passes={}")
    yield _lists(a.disable, b.disable, "disable={}", "with {}")
    yield _lists(a.llc_args, b.llc_args)
    yield _lists(a.clang_args, b.clang_args)
    ours, theirs = ([f"{s.name} {s.place}" for s in each.splices] for each in (a, b))
    yield _lists(ours, theirs)


def labels_of(a: History, b: History) -> Labels:
    """The settings that differ, and no others."""
    ours, theirs = _facts(a), _facts(b)
    pairs = [(ours[key], theirs[key]) for key in ours if key in theirs]
    if a.origin and b.origin:
        pairs.append(_levels(a.origin.compile, b.origin.compile))
        pairs += _options(a.origin.compile.options, b.origin.compile.options)
    x, y = (", ".join(pair[side] for pair in pairs if pair[side] and pair[0] != pair[1]) for side in (0, 1))
    return x or "a", y or "b"


def on_side(label: str) -> str:
    """For the end of a sentence: `in LLVM 22`, `with opt=3` or `without -disable-lsr`."""
    if label.startswith(("with ", "without ")):
        return label
    return f"{'with' if '=' in label or label.startswith(('-', '+', 'default ')) else 'in'} {label}"
