"""Refusing, with the reason, options that LLVM would ignore or fail on for every function in turn."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.compile.engines import EMPTY_FUNCTION, Engine
from mirlab.compile.options import SWITCHES, UNGATED, Options
from mirlab.compile.pipeline import pipeline_names, pipeline_titles, respelled
from mirlab.errors import MirlabError, ToolError, suggest
from mirlab.history import catalog
from mirlab.mir.triples import normalize
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.toolchain.tools import Tool

_LOOP = b"""define void @f(i1 %again) {
  br label %loop
loop:
  br i1 %again, label %loop, label %end
end:
  ret void
}
"""


def check_target(llc: Tool, target_flags: Sequence[str]) -> None:
    """llc only warns of an unknown CPU or feature, and then compiles for another machine."""
    _check_target(llc, tuple(target_flags))


@lru_cache(maxsize=256)
def _check_target(llc: Tool, target_flags: tuple[str, ...]) -> None:
    target = flags.last(target_flags, "mtriple") or llc.default_triple
    said = decode(process.run([llc.path, *target_flags, "-o=-"], EMPTY_FUNCTION).stderr).strip()
    if unknown := re.search(r"'[+-]?(.*)' is not a recognized (processor|feature)", said):
        listing = process.run([llc.path, f"-mtriple={target}", "-mcpu=help"])
        cpus, _, features = decode(listing.stderr + listing.stdout).partition("Available features")
        valid = re.findall(r"^  (\S+) +- ", cpus if unknown[2] == "processor" else features, re.M)
        where = f"{target} in LLVM {llc.major}"
        raise ToolError(f"{unknown[1]!r} is not a {unknown[2]} of {where}. {suggest(unknown[1], valid)}")
    if re.search("unable to get target|No available targets|invalid target", said):
        wrong, valid = target.split("-")[0], [*map(normalize, llc.architectures)]
        raise ToolError(f"{said}\n{llc} has no target {wrong!r}. {suggest(wrong, valid)}")


def check(compile_: Compile) -> None:
    options = compile_.options
    if options.passes and compile_.program.module is None:
        raise MirlabError("passes= runs single passes, which llc can do only on .mir input")
    if options.llc_args or flags.only(compile_.all_flags, flags.BOUNDS):
        _check_flags(compile_)
    check_disable(compile_.engine, options)


def _check_flags(compile_: Compile) -> None:
    engine, given = compile_.engine, compile_.own_flags
    is_mir = compile_.program.module is not None
    result = compile_.run(given, b"---\n...\n") if is_mir else _probed(engine, tuple(given))
    said = compile_.in_users_terms(result.complaint)
    if unknown := re.search(r'run-pass "?([^\s"]+)"? (?:pass )?is not registered', said):
        raise ToolError(f"{said}\n{suggest(unknown[1], catalog.known_names())}")
    if unknown := re.search(r'"(.*)" pass is not registered', said):
        known = pipeline_names(engine.unbounded(), ())
        raise ToolError(
            f"{engine.tool} has no pass named {unknown[1]!r}. {suggest(unknown[1], sorted(known))}"
        )
    if re.search(
        "(line|positional) argument|for the -.* option|-load request ignored|Could not load library", said
    ):
        raise ToolError(f"{engine.tool} failed:\n{said}")


@lru_cache(maxsize=64)
def _probed(engine: Engine, given: tuple[str, ...], ir: bytes = EMPTY_FUNCTION) -> process.Result:
    """An explanation asks for the same rerun of every function."""
    return engine.probe(given, ir)


def check_disable(engine: Engine, options: Options) -> None:
    """LLVM ignores a request to skip a pass that it needs, or has never heard of."""
    if not options.disable:
        return
    skipping = flags.without(respelled(engine, options.flags(engine.tool)), flags.BOUNDS)
    engine = engine.unbounded()
    plain = flags.without(replace(options, disable=()).flags(engine.tool), flags.BOUNDS)
    ran = [catalog.pass_name(title) for title in pipeline_titles(engine, tuple(plain))]
    ran += sorted(map(catalog.canonical, pipeline_names(engine, tuple(plain))))
    skippable = {
        name for name in ran if name in SWITCHES and flags.name_of(SWITCHES[name]) in engine.tool.options
    }
    if "opt-disable" in engine.tool.options:
        verbose = [flag for flag in ["-opt-disable-enable-verbosity"] if engine.takes([flag])]
        said = decode(_probed(engine, (*skipping, *verbose), _LOOP).stderr)
        skippable = (skippable & {*UNGATED}) | {
            catalog.pass_name(listed) if " " in listed else catalog.canonical(listed)
            for listed in re.findall(r"NOT running pass (?:\(\d+\) )?(.*?) on ", said)
        }
    for name in options.disable:
        if name in skippable:
            continue
        if name not in ran:
            raise MirlabError(
                f"cannot disable {name!r}: no pass of that name is in this pipeline. {suggest(name, ran)}"
            )
        raise MirlabError(
            f"{engine.tool} cannot skip {name}: it has no way to turn that pass off. "
            f"To cut it out by force, pass replace={{{name!r}: None}}."
        )
