"""The whole module's assembly or object file, with its Python passes applied."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from mirlab.capture import assembly, flags, splice
from mirlab.capture.compiles import Compile
from mirlab.errors import MirlabError, ToolError
from mirlab.files import decode
from mirlab.memo import memoized
from mirlab.toolchain import process


def flags_of(compile_: Compile) -> Sequence[str]:
    starts = {*map(tuple, map(compile_.flags_for, compile_.program.functions))} or {tuple(compile_.own_flags)}
    if len(starts) > 1:
        raise MirlabError(
            "the functions of this MIR are at different stages, so one run of llc cannot finish them all. "
            "Say where to start, as in llc_args=['-start-after=greedy']."
        )
    (extra,) = starts
    if stops := flags.only(compile_.engine.all_flags(extra), (*flags.STOPS, *flags.LISTS_PASSES)):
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
    return _checked(
        compile_, replace(compile_, engine=replace(compile_.engine, as_object=as_object)).run(extra, data)
    )


def output(compile_: Compile, *, as_object: bool = False) -> bytes:
    """An unchanged compile of source is the compiler's own, so long as that is the backend being traced."""
    original = compile_.original
    if not (original and original.fallbacks and original.options == compile_.options):
        return by_backend(compile_, as_object=as_object)
    extra, own = flags_of(compile_), _checked(compile_, original.run.result())
    if not as_object:
        return own
    if original.engine.run(extra, b"").stdout != own:
        raise ToolError(
            f"the source has changed since {compile_.program.given.name} was traced. Call trace again."
        )
    return _checked(compile_, replace(original.engine, as_object=True).run(extra, b""))


@memoized
def _assembly(compile_: Compile, make: Callable[[Compile], bytes]) -> tuple[str, dict[str, str]]:
    text = decode(make(compile_))
    return text, assembly.by_function(text, compile_.program.functions)


def ending_in(compile_: Compile, function: str, traced: str | None) -> tuple[str, bool]:
    """The module's assembly, and whether the function has the traced code in it. The backend's has comments."""
    for make in (by_backend, output):
        text, functions = _assembly(compile_, make)
        if assembly.same_code(functions.get(assembly.symbol(function)), traced):
            return text, True
    return text, False
