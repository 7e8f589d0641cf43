"""`trace`, the way in."""

from __future__ import annotations

import re
import warnings
from dataclasses import replace as updated

from mirlab import files, limits, triples
from mirlab.edit.running import Insertions, Replacements, splices
from mirlab.errors import MirlabError, MirlabWarning
from mirlab.pipeline import options, programs
from mirlab.pipeline.capture import Compilation
from mirlab.pipeline.options import Options, Words
from mirlab.pipeline.splice import SplicedCompilation
from mirlab.pipeline.trace import LiveTrace, Trace
from mirlab.toolchain.locate import Choice, find_llc


def trace(
    path: files.PathLike | None = None,
    *,
    code: str | None = None,
    lang: str | None = None,
    target: str | None = None,
    cpu: str | None = None,
    features: Words = None,
    opt: int = 2,
    global_isel: bool = False,
    passes: Words = None,
    disable: Words = (),
    replace: Replacements | None = None,
    insert_after: Insertions | None = None,
    verify: bool = False,
    llvm: Choice = None,
    llc_args: Words = (),
    clang_args: Words = (),
    timeout: float = limits.SECONDS,
) -> Trace:
    """Compile C, C++, .ll, .bc or .mir with the real llc, and follow each function through its passes.

    Args:
        path: The input file. Or give its text as `code`.
        lang: `c`, `c++`, `ll`, `bc` or `mir`. By default the extension or the code tells.
        target: A triple or an architecture. By default the input's own, else llc's.
        cpu, features: As `-mcpu` and `-mattr`.
        opt: 0 to 3, for both clang and llc.
        global_isel: Select with GlobalISel, falling back to SelectionDAG where it gives up.
        passes: Run only these passes, on .mir input.
        disable: Skip these optional passes.
        replace: Python passes to run in place of llc's, as `{"machine-cse": my_pass}`; None skips the pass.
            A name means every run of the pass, and `("machine-cp", 2)` only its second.
        insert_after: Python passes to run after llc's, named likewise.
        verify: Run llc's verifier between passes.
        llvm: A major version, an llc or a build folder. By default MIRLAB_LLVM, else the newest found.
        llc_args, clang_args: More arguments for the tools.
        timeout: Seconds allowed for each run of a tool.
    """
    for option, value in {"lang": lang, "target": target, "cpu": cpu}.items():
        if not isinstance(value, str | None):
            raise MirlabError(f"{option} must be a string, not {value!r}")
    name, language, data = programs.read_input(path, code, lang)
    spliced = splices(replace, insert_after)
    llc = find_llc(llvm)
    if not target and language == "mir":
        target = triples.declared_in(files.decode(data))
    if not isinstance(timeout, int | float) or not 0 < timeout <= 1e6:
        raise MirlabError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    chosen = Options(
        triples.normalize(target) if target else None,
        cpu,
        tuple(f if f[0] in "+-" else f"+{f}" for f in options.names(features)),
        options.level(opt),
        global_isel,
        options.names(passes, repeats=True),
        options.names(disable),
        verify,
        options.arguments(llc_args),
        options.arguments(clang_args),
        timeout,
    )
    if chosen.passes and language != "mir":
        raise MirlabError("passes= runs single passes, which llc can do only on .mir input")
    if language in ("c", "c++"):
        chosen = updated(chosen, target=triples.for_clang(chosen.target or llc.default_triple))
    if chosen.target:
        options.check_target(llc, chosen)

    program = programs.prepare(name, language, data, llc, chosen)
    compilation = (
        SplicedCompilation(program, llc, chosen, spliced) if spliced else Compilation(program, llc, chosen)
    )
    resolved = updated(chosen, target=compilation.target)
    if not chosen.target and chosen.target_flags:
        options.check_target(llc, resolved)
    options.check_start_and_stop(llc, resolved)
    if chosen.disable:
        options.check_disable(llc, resolved)
    own_cpus = set(re.findall(r'"target-cpu"="([^"]*)"', compilation.ir.text)) - {cpu} if cpu else set()
    if own_cpus and language not in ("c", "c++"):
        message = f"cpu={cpu!r} has no effect on functions whose IR says target-cpu={min(own_cpus)!r}"
        warnings.warn(message, MirlabWarning, stacklevel=2)

    result = LiveTrace(compilation)
    if (language == "mir" and result) or (spliced and len(result) == 1):
        # llc checks MIR only by loading it, and a refusal belongs here. So does a Python pass's error.
        result[next(iter(result))]
    return result
