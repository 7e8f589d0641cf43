"""Making one function of a compile callable in the emulator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mirlab.capture import assembly, front_end, module_output
from mirlab.capture.captured import Captured
from mirlab.capture.machine_code import assembler
from mirlab.capture.runner import Runner
from mirlab.compile import flags
from mirlab.compile.description import Compile
from mirlab.errors import MirlabError, ToolError, warn
from mirlab.history import History
from mirlab.history.calls import Call
from mirlab.mir.symbols import demangled
from mirlab.running.emulator.listing import Listing
from mirlab.running.emulator.machines import machine_for
from mirlab.running.emulator.signature import Signature, SourceType, caller_attributes, probe, source_type
from mirlab.runtime import process
from mirlab.runtime.files import decode
from mirlab.runtime.memo import memoized

if TYPE_CHECKING:
    from mirlab.running.emulator.calls import Callee

_NOT_FOR_THE_CALLER = (*flags.BOUNDS, "global-isel", "global-isel-abort", "regalloc", "opt-bisect-limit")


def require_emulator() -> None:
    if not (find_spec("unicorn") and find_spec("elftools")):
        raise ToolError(
            "running code needs the emulator Unicorn, which is under the GPL and so is an extra: mirlab[run]. "
            "In a clone, install it with `pip install '.[run]'`."
        )


def _compiled_alike(compile_: Compile, ir: str) -> process.Result:
    engine = compile_.engine if compile_.engine.reads_ir else compile_.engine.as_llc("running Rust")
    engine = replace(engine, settings=tuple(flags.without(engine.settings, _NOT_FOR_THE_CALLER)))
    return engine.run(flags.without(compile_.own_flags, _NOT_FOR_THE_CALLER), ir.encode())


@memoized
def _caller(runner: Runner, function: str) -> tuple[Signature, str]:
    compile_, ir = runner.compile, runner.compile.program.ir
    signature = Signature.of(function, ir.text)
    result = _compiled_alike(compile_, signature.caller(ir.text, ir.attributes(function)))
    if not result.ok:
        raise ToolError(f"{compile_.tool} cannot compile a call of {function}:\n{result.complaint[:2000]}")
    return signature, decode(result.stdout)


@memoized
def _probes(runner: Runner) -> list[str]:
    """Flags, features and attributes all bear on the float ABI, so the compiler is asked."""
    program = runner.compile.program
    kinds = {caller_attributes(program.ir.attributes(each)) for each in program.functions}
    results = (_compiled_alike(runner.compile, probe(program.ir.text, each)) for each in sorted(kinds))
    return [decode(each.stdout) if each.ok else "" for each in results]


def callee(runner: Runner, function: str, module: str) -> Callee:
    """`module` is assembly from this compile, or from one that differs only in how it optimizes."""
    compile_, program = runner.compile, runner.compile.program
    machine = machine_for(program.target)
    require_emulator()
    from mirlab.running.emulator.calls import Callee
    from mirlab.running.emulator.helpers import library_for
    from mirlab.running.emulator.image import Image

    signature, caller = _caller(runner, function)

    @cache
    def source() -> SourceType:
        known = source_type(function, front_end.ir_with_types(runner))
        return known or SourceType(is_unsigned="zeroext" in signature.result.attributes)

    listing = Listing(module, assembly.symbol(function))
    library = partial(library_for, program.target, partial(_probes, runner))
    image = Image(listing, caller, machine, assembler(compile_, function), library)
    return Callee(assembly.symbol(function), signature, machine, image, source)


@memoized
def _module_assembly(runner: Runner, make: Callable[[Compile], bytes]) -> tuple[str, dict[str, str]]:
    text = decode(make(runner.compile))
    return text, assembly.by_function(text, runner.compile.program.functions)


@memoized
def _of_history(history: History, runner: Runner) -> Callee:
    machine_for(runner.compile.program.target)
    if history.failure:
        raise MirlabError(f"there is no machine code to run: {history.failure}")
    for make in (module_output.by_backend, module_output.output):  # The backend's assembly has comments.
        module, functions = _module_assembly(runner, make)
        if assembly.same_code(functions.get(assembly.symbol(history.name)), history.assembly):
            break
    else:
        warn(
            f"{demangled(history.name)} has other code in the whole module than in this history. That is what runs."
        )
    return callee(runner, history.name, module)


def answer(captured: Captured, history: History, arguments: Sequence[object], limit: int) -> Call:
    return _of_history(history, captured.runner).call(arguments, limit, history[-1].after)
