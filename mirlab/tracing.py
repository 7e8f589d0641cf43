"""`trace`, the way in."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mirlab.capture import splice
from mirlab.capture.live import LiveTrace
from mirlab.compile import options
from mirlab.compile.inputs.request import Request, describe
from mirlab.compile.options import Options
from mirlab.edit.running import Insertions, Replacements, splices
from mirlab.errors import MirlabError, show_compiler_warnings
from mirlab.history import Trace, Words, catalog
from mirlab.mir import triples
from mirlab.runtime import files, limits
from mirlab.toolchain.locate import Choice


def _check_strings(**values: object) -> None:
    for option, value in values.items():
        if not isinstance(value, str | None):
            raise MirlabError(f"{option} must be a string, not {value!r}")


def checked_options(
    target: str | None = None,
    cpu: str | None = None,
    features: Words = None,
    opt: int | None = None,
    global_isel: bool | None = None,
    passes: Words = None,
    disable: Words = (),
    replace: Replacements | None = None,
    insert_after: Insertions | None = None,
    verify: bool | None = None,
    llc_args: Words = (),
    clang_args: Words = (),
    timeout: float = limits.SECONDS,
) -> Options:
    """Those of `trace`'s arguments that say how to compile, and not what."""
    _check_strings(target=target, cpu=cpu)
    if not isinstance(timeout, int | float) or not 0 < timeout <= 1e6:
        raise MirlabError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    return Options(
        triples.normalize(target) if target else None,
        cpu,
        options.features(features),
        None if opt is None else options.level(opt),
        global_isel,
        options.names(passes, repeats=True),
        tuple(map(catalog.canonical, options.names(disable))),
        verify,
        options.arguments(llc_args),
        options.arguments(clang_args),
        timeout,
        splices(replace, insert_after),
    )


def trace(
    path: files.PathLike | Callable[..., object] | None = None,
    *,
    code: str | None = None,
    command: str | Sequence[files.PathLike] | None = None,
    cwd: files.PathLike | None = None,
    build: files.PathLike | None = None,
    run_line: int = 1,
    signature: object = None,
    lang: str | None = None,
    target: str | None = None,
    cpu: str | None = None,
    features: Words = None,
    opt: int | None = None,
    global_isel: bool | None = None,
    passes: Words = None,
    disable: Words = (),
    replace: Replacements | None = None,
    insert_after: Insertions | None = None,
    verify: bool | None = None,
    llvm: Choice = None,
    llc_args: Words = (),
    clang_args: Words = (),
    timeout: float = limits.SECONDS,
) -> Trace:
    """Run the real compiler, and follow each function through the passes of its backend.

    An argument that you give wins over the command line or the RUN line.

    Args:
        path: C, C++, OpenCL, CUDA, HIP, Rust, .ll, .bc, an LTO object or .mir. Or give the text as `code`.
            It may also be a function that Numba has compiled.
        command: A clang, gcc, llc or rustc command line, as pasted from a build or as a list. No shell runs it.
        cwd: The folder that `command` runs in.
        build: A `compile_commands.json`, or its folder, which says how `path` is compiled.
        run_line: Which llc RUN line of a lit test gives the flags, counting from 1. False ignores them.
        signature: Which of a Numba function's signatures, if it has several.
        lang: `c`, `c++`, `cl`, `cuda`, `hip`, `rust`, `ll`, `bc` or `mir`. By default the extension or the code tells.
        target: A triple or an architecture. By default the input's own, else the compiler's.
        cpu, features: As llc's `-mcpu` and `-mattr`.
        opt: 0 to 3. By default 2.
        global_isel: Select with GlobalISel, falling back to SelectionDAG where it gives up.
        passes: Run only these passes, on .mir input.
        disable: Skip these optional passes.
        replace: Python passes to run in place of LLVM's, as `{"machine-cse": my_pass}`; None skips the pass.
            A name means every run of the pass, and `("machine-cp", 2)` only its second.
        insert_after: Python passes to run after LLVM's, named likewise.
        verify: Run LLVM's verifier between passes.
        llvm: A major version, an llc, a clang or a build folder. By default the command's compiler, else
            MIRLAB_LLVM, else the newest found.
        llc_args: More flags for the backend.
        clang_args: More flags for clang.
        timeout: Seconds allowed for each run of a tool.

    Examples:
        >>> run = mirlab.trace("src/parser.cpp", build="build")
        >>> run["parse"]["machine-cse"].diff
    """
    _check_strings(lang=lang)
    if not isinstance(run_line, int) or run_line < 0:
        raise MirlabError(f"run_line must be a number from 1, or False, not {run_line!r}")
    chosen = checked_options(
        target, cpu, features, opt, global_isel, passes, disable, replace, insert_after, verify,
        llc_args, clang_args, timeout,
    )  # fmt: skip
    compile_ = describe(Request(path, code, lang, command, cwd, build, run_line, llvm, chosen, signature))
    show_compiler_warnings(compile_.program.warnings)
    splice.check(compile_)

    result = LiveTrace(compile_)
    if not result and (reason := result.why_missing()):
        raise MirlabError(reason)
    if (compile_.program.module is not None and result) or (chosen.splices and len(result) == 1):
        # llc checks MIR only by loading it, and a refusal belongs here. So does a Python pass's error.
        result[next(iter(result))]
    return result
