"""Compiles that Numba performs. llc stands in for llvmlite's backend, and is held to its assembly.

Numba is never imported here. Whoever holds one of its functions has loaded it already.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from mirlab.compile import flags
from mirlab.compile.description import Compile, Reference
from mirlab.compile.engines import Engine, Environment, Meanwhile
from mirlab.compile.inputs import from_llc
from mirlab.compile.inputs.invocation import Invocation
from mirlab.compile.options import Options
from mirlab.compile.program import STDIN, Input
from mirlab.errors import MirlabError, ToolError, warn
from mirlab.runtime import process
from mirlab.runtime.parallel import Task
from mirlab.toolchain import locate
from mirlab.toolchain.locate import Choice
from mirlab.toolchain.tools import Tool, stamp

_ENVIRONMENT_SYMBOL = "@_ZN08NumbaEnv"
"""Numba gives each function a variable whose name starts so."""


@dataclass(frozen=True)
class NumbaBackend(Engine):
    """Numba's own backend. It lives in the user's process and takes no flags, so all that is kept is its output."""

    assembly: bytes = field(repr=False)

    def words(self, extra: Sequence[str]) -> list[str]:
        raise ToolError("Numba's backend has no command line")

    def takes(self, extra: Iterable[str]) -> bool:
        return not list(extra)

    def run(self, extra: Sequence[str], data: bytes, meanwhile: Meanwhile = None) -> process.Result:
        return process.Result(0, self.assembly, b"")


class _Overload(NamedTuple):
    """A function as it was compiled for one signature."""

    library: Any
    symbol: str
    arguments: Sequence[object]


def compiled(function: Any, signature: object, options: Options, llvm: Choice) -> Compile:
    """What Numba compiled for a dispatcher or a `@cfunc`."""
    overload = _overload(function, signature)
    if options.target or options.clang_args:
        raise MirlabError("target= and clang_args= do not apply to Numba, whose IR is made for this machine")
    module, codegen = _module(overload), overload.library.codegen
    # The backend's IR passes rewrite the module that they are given, so `inspect_asm` changes its own next answer.
    ir, assembly = str(module), codegen._tm.emit_assembly(module)

    binding = sys.modules["llvmlite.binding"]
    path = Path(binding.__path__[0]).parent
    tool = Tool("Numba's LLVM", path, stamp(path), binding.llvm_version_info, module.triple, ())
    llc, environment = _llc(tool.major, llvm), Environment(options.timeout)
    settings = _llc_flags(codegen, module.triple)

    machine = Options(cpu=options.cpu, features=options.features, opt=options.opt, timeout=options.timeout)
    described = f"as Numba compiled {function.__name__}{_spelled(overload.arguments)}"
    found = from_llc.compiled(
        Input(STDIN, "ll", ir.encode()),
        llc,
        Invocation(None, machine, llvm, environment, described),
        settings,
    )
    # Numba lists every feature of the host. Another CPU has its own, and `features=` goes on top of either.
    features = [f"-mattr={codegen._tm_features}"] if codegen._tm_features and not options.cpu else []
    engine = replace(found.engine, settings=(*features, *found.engine.settings))
    reference = None
    if not (options.cpu or options.features or options.opt is not None):
        own = NumbaBackend(tool, environment, engine.settings, assembly.encode())
        reference = Reference(own, machine, Task(partial(own.run, (), b"")))
    program = replace(found.program, aliases=((function.__name__, overload.symbol),))
    return replace(found, program=program, engine=engine, reference=reference).changed(options)


def warn_if_given_as_text(compile_: Compile) -> None:
    """Numba keeps its settings in its target machine, and none of them in the IR."""
    given = {flags.name_of(flag) for flag in compile_.all_flags}
    if _ENVIRONMENT_SYMBOL in compile_.program.ir.text and not {"mcpu", "code-model"} <= given:
        warn(
            "this is Numba's IR, which does not hold the CPU, features, code model and level that Numba compiles "
            "it with, so this trace may not be Numba's code. Pass the function itself, as in mirlab.trace(f)."
        )


def _is(function: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(function, getattr(sys.modules[module], name))


def _overload(function: Any, signature: object) -> _Overload:
    name = getattr(function, "__name__", type(function).__name__)
    if _is(function, "numba.core.ccallback", "CFunc"):
        arguments = function._sig.args
        overloads = {arguments: _Overload(function._library, function.native_name, arguments)}
    elif _is(function, "numba.core.registry", "CPUDispatcher"):
        overloads = {
            arguments: _Overload(result.library, result.fndesc.llvm_func_name, arguments)
            for arguments, result in function.overloads.items()
        }
    elif type(function).__module__.startswith("numba"):
        raise MirlabError(
            f"{name} is a {type(function).__name__}. Of Numba's objects, mirlab traces functions under @jit, "
            "@njit and @cfunc. Trace an @njit function that calls this one."
        )
    else:
        raise MirlabError(
            f"{name} is not compiled by Numba, so it has no machine code to trace. "
            "Decorate it with @numba.njit and call it once, with NUMBA_DISABLE_JIT unset."
        )
    if not overloads:
        raise MirlabError(
            f"Numba has not compiled {name} yet. Call it once, or call {name}.compile(signature)."
        )
    choices = "; ".join(map(_spelled, overloads))
    if signature is None:
        if len(overloads) > 1:
            raise MirlabError(
                f"Numba has compiled {name} for several signatures: {choices}. "
                f"Choose one, as in signature={name}.signatures[0]."
            )
        return next(iter(overloads.values()))
    arguments = _argument_types(signature)
    if arguments not in overloads:
        raise MirlabError(f"Numba has not compiled {name} for {_spelled(arguments)}, only for {choices}")
    return overloads[arguments]


def _argument_types(signature: object) -> tuple[object, ...]:
    try:
        arguments, _ = sys.modules["numba.core.sigutils"].normalize_signature(signature)
    except Exception as error:  # Numba evaluates a string as Python.
        raise MirlabError(f"Numba cannot read signature={signature!r}: {error}") from None
    return tuple(arguments)


def _spelled(arguments: Sequence[object]) -> str:
    return f"({', '.join(map(str, arguments))})"


def _module(overload: _Overload) -> Any:
    """A copy of the optimized module."""
    library = overload.library
    with sys.modules["numba.core.compiler_lock"].global_compiler_lock:
        if not library._disable_inspection:
            return library._final_module.clone()
        module = library._get_module_for_linking().clone()
    # Numba's cache keeps the IR for inlining, with the function and its wrappers made linkonce_odr.
    own = overload.symbol.removeprefix("cfunc.").removeprefix("_ZN")
    for each in module.functions:
        if each.name in (f"_ZN{own}", f"_ZN7cpython{own}", f"cfunc._ZN{own}"):
            each.linkage = "external"
    return module


def _llc(major: int, llvm: Choice) -> Tool:
    """`llvm=` is obeyed. MIRLAB_LLVM is a default for all inputs, so it counts only if it is Numba's version."""
    if llvm is not None:
        llc = locate.find_llc(llvm)
        if llc.major != major:
            warn(f"Numba compiles with LLVM {major}, so {llc} may not give its code.")
        return llc
    default = locate.find_llvm() if locate.chosen(None) else None
    found = locate.llc_like(default) if default and default.major == major else None
    found = found or locate.newest("llc", major, major)
    if not found:
        raise ToolError(
            f"Numba compiles with LLVM {major}, and no llc {major} was found. Run `mirlab install {major}`, "
            "or pass llvm= a newer version, whose code may differ."
        )
    return found


def _llc_flags(codegen: Any, triple: str) -> list[str]:
    """What Numba asks of llvmlite's `create_target_machine`, apart from the features."""
    asked: dict[str, Any] = {}
    codegen._customize_tm_options(asked)
    # llvmlite's default for a JIT goes by the size of a pointer.
    models = {"default": "small", "jitdefault": "large" if sys.maxsize > 1 << 32 else "small"}
    found = [
        f"-mtriple={triple}",
        f"-mcpu={asked['cpu']}",
        f"-O{int(sys.modules['numba.core.config'].OPT)}",
        f"-code-model={models.get(asked['codemodel'], asked['codemodel'])}",
    ]
    if asked["reloc"] != "default":
        found.append(f"-relocation-model={asked['reloc']}")
    return found
