"""The same compile with fewer passes: at -O0, up to a limit, or without one pass."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from mirlab.capture import module_output, splice
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import Clang
from mirlab.compile.options import SWITCHES, Splice
from mirlab.compile.pipeline import pipeline_names
from mirlab.errors import MirlabError, suppress_refusal
from mirlab.history import catalog
from mirlab.history.log import unquote
from mirlab.runtime.files import decode

_LIMIT = "-opt-bisect-limit"
_LISTED = re.compile(
    r"^BISECT: running pass \((\d+)\) (.*?) on (?:function \((.*)\)$|.* in function (.*)|.*)", re.M
)
_REDONE = {"branch-folder": "-enable-tail-merge=false", "tailduplication": "-tail-dup-placement=false"}
"""Block placement and if-conversion run these passes' code again, and would make up for their absence."""


class Optional(NamedTuple):
    """One run of a pass that LLVM can skip. It is `listed` by title or by name, and a loop's may lack the function."""

    listed: str
    function: str | None

    @property
    def name(self) -> str:
        return catalog.pass_name(self.listed)


def with_flags(compile_: Compile, *more: str) -> Compile:
    kept = flags.without(compile_.options.llc_args, {*map(flags.name_of, more)})
    return replace(compile_, options=replace(compile_.options, llc_args=(*kept, *more)))


def backend_of(compile_: Compile) -> Compile:
    """rustc would count its middle end's passes too, and LLVM ignores a limit once it is told to disable a pass."""
    options, engine = compile_.options, compile_.engine
    if lacking := [name for name in options.disable if name not in SWITCHES]:
        raise MirlabError(f"LLVM cannot both bisect and disable {lacking[0]}. Leave it out of disable=.")
    engine = engine if engine.reads_ir else engine.as_llc("bisecting Rust")
    plain = replace(compile_, engine=engine, options=replace(options, disable=()))
    return with_flags(plain, *(SWITCHES[name] for name in options.disable))


def with_splices(compile_: Compile, *splices: Splice) -> Compile:
    engine = compile_.engine.as_llc("cutting a pass out") if splices else compile_.engine
    return replace(compile_, engine=engine, options=replace(compile_.options, splices=splices))


def unoptimized(compile_: Compile) -> Compile:
    """The same IR at -O0. Flags that choose an allocator are left out, since -O0 refuses most."""
    engine, options, unwanted = compile_.engine, compile_.options, ("O", "regalloc", "optimize-regalloc")
    engine = replace(engine, settings=("-O0", *flags.without(engine.settings, unwanted)))
    if isinstance(engine, Clang):
        engine = replace(engine, cc1=(*engine.cc1, "-O0"))
    kept = tuple(flags.without(options.llc_args, unwanted))
    return replace(compile_, engine=engine, options=replace(options, llc_args=kept, splices=()))


def limited(compile_: Compile, count: int) -> Compile:
    return with_flags(compile_, f"{_LIMIT}={count}")


def listed_in(stderr: bytes) -> list[Optional]:
    found = _LISTED.finditer(decode(stderr))
    return [Optional(m[2], unquote(m[3] or m[4]) if m[3] or m[4] else None) for m in found]


def optional_passes(compile_: Compile, extra: list[str]) -> list[Optional]:
    listing = [*flags.without(extra, [_LIMIT[1:]]), f"{_LIMIT}=-1"]
    return listed_in(compile_.run(listing, compile_.program.data).stderr)


def without(compile_: Compile, skipped: Optional) -> tuple[Compile, Compile | None] | None:
    """With its control, where the pass has to be cut out by force: llc then stops and resumes, and skips nothing."""
    compile_ = with_flags(compile_, *filter(None, [_REDONE.get(skipped.name)]))
    if "opt-disable" in compile_.tool.options:
        return with_flags(compile_, f"-opt-disable={skipped.listed}"), None
    return forced_out(compile_, skipped.name)


def switch_for(compile_: Compile, name: str) -> str | None:
    """The flag that turns a pass off. Most are named after their pass, and a bisection sees for itself what one does."""
    target, _, rest = name.partition("-")
    named = [
        f"-enable-{name}=false",
        f"-disable-{name}",
        f"-{target}-enable-{rest}=false",
        f"-{target}-disable-{rest}",
    ]
    switches = [SWITCHES[name]] if name in SWITCHES else named
    return next((each for each in switches if flags.name_of(each) in compile_.tool.options), None)


def forced_out(compile_: Compile, name: str) -> tuple[Compile, Compile | None] | None:
    """As `without`, by the pass's own switch or else by cutting it out."""
    if switch := switch_for(compile_, name):
        return with_flags(compile_, switch), None
    with suppress_refusal():
        cut = with_splices(compile_, Splice(name, None, True, "", None))
        splice.check(cut)
        return cut, with_splices(compile_, Splice(name, None, False, "", None))
    return None


def pipeline_of(compile_: Compile) -> set[str]:
    """The names of its passes and analyses."""
    return set(map(catalog.canonical, pipeline_names(compile_.engine, tuple(compile_.own_flags))))


def without_pass(compile_: Compile, name: str) -> Compile:
    """With every run of one pass left out. It may be a Python pass."""
    splices = compile_.options.splices
    if any(each.name == name for each in splices):
        return with_splices(compile_, *(each for each in splices if each.name != name))
    passes = optional_passes(compile_, list(module_output.flags_of(compile_)))
    listed = next((each for each in passes if name in (each.name, each.listed)), None)
    if found := without(compile_, listed) if listed else forced_out(compile_, name):
        return found[0]
    raise MirlabError(f"{name} cannot be left out alone")


def up_to_pass(compile_: Compile, name: str) -> Compile:
    """With every optional pass skipped from the first run of this one on."""
    for at, each in enumerate(optional_passes(compile_, list(module_output.flags_of(compile_)))):
        if name in (each.name, each.listed):
            return limited(compile_, at)
    raise MirlabError(f"{name} is no optional pass of this compile")
