"""The whole module's assembly or object file, with its Python passes applied."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from mirlab.capture import splice
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.errors import MirlabError, ToolError
from mirlab.runtime import process


def flags_of(compile_: Compile) -> Sequence[str]:
    starts = {*map(tuple, map(compile_.flags_for, compile_.program.functions))} or {tuple(compile_.own_flags)}
    if len(starts) > 1:
        raise MirlabError(
            "the functions of this MIR are at different stages, so one run of llc cannot finish them all. "
            "Say where to start, as in llc_args=['-start-after=greedy']."
        )
    (extra,) = starts
    if stops := flags.early_ends(compile_.engine.all_flags(extra)):
        raise MirlabError(f"there is no machine code, since {stops[-1]} ends the compile early")
    return extra


def _checked(compile_: Compile, result: process.Result) -> bytes:
    if failure := compile_.failure_in(result):
        raise ToolError(f"there is no machine code: {failure}")
    return result.stdout


def by_backend(compile_: Compile, *, as_object: bool = False) -> bytes:
    """From the IR or MIR that the trace holds."""
    extra, data = flags_of(compile_), compile_.program.data
    if compile_.program.has_added_lines:
        data = data.replace(b"emissionKind: LineTablesOnly", b"emissionKind: NoDebug")
    if compile_.options.splices:
        compile_, extra, data = splice.past_every_cut(compile_, extra, data)
    return _checked(compile_, compile_.on(replace(compile_.engine, as_object=as_object)).run(extra, data))


def output(compile_: Compile, *, as_object: bool = False) -> bytes:
    """An unchanged compile of source is the compiler's own, so long as that is the backend being traced."""
    reference = compile_.reference
    if not (reference and reference.fallbacks and compile_.is_unchanged):
        return by_backend(compile_, as_object=as_object)
    extra, own = flags_of(compile_), _checked(compile_, reference.run.result())
    if not as_object:
        return own
    if reference.engine.run(extra, b"").stdout != own:
        raise ToolError(
            f"the source has changed since {compile_.program.given.name} was traced. Call trace again."
        )
    return _checked(compile_, replace(reference.engine, as_object=True).run(extra, b""))
