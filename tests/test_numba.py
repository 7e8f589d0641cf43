"""Functions that Numba compiled, held against `inspect_asm`."""

import os
import pickle
import runpy
import subprocess
import sys
import warnings

import numba
import numpy as np
import pytest
from llvmlite import binding

import mirlab
from mirlab import MirlabError, MirlabWarning
from mirlab.capture.assembly import by_function, same_code
from tests.workloads import ROOT

VECTOR = np.ones(4)


def total(a):
    s = 0.0
    for i in numba.prange(len(a)):
        s += a[i] * a[i]
    return s


def ends_in(run, assembly):
    """Whether llc's own output for every function is Numba's."""
    theirs = by_function(assembly, run)
    return all(same_code(run[name].origin.record.assembly, theirs[name]) for name in run)


@pytest.fixture(scope="module")
def fast():
    function = numba.njit(fastmath=True)(total)
    function(VECTOR)
    return function


@pytest.fixture(scope="module")
def twice():
    function = numba.njit(lambda x: 2 * x)
    function(1), function(1.0)
    return function


def test_a_trace_ends_in_numbas_code_and_leaves_its_module_alone(fast):
    before = fast.inspect_llvm()
    run = mirlab.trace(fast)
    assert fast.inspect_llvm() == before
    assert ends_in(run, fast.inspect_asm(fast.signatures[0]))
    assert "total" in run and run["total"].name == fast.overloads[fast.signatures[0]].fndesc.llvm_func_name
    assert pickle.loads(pickle.dumps(run.runner)).check.assembly == run.runner.check.assembly


@pytest.mark.sweep
def test_parallel_loops():
    function = numba.njit(parallel=True)(total)
    function(VECTOR)
    run = mirlab.trace(function)
    assert any(name.startswith("__gufunc__") for name in run)
    assert ends_in(run, function.inspect_asm(function.signatures[0]))


@pytest.mark.parametrize("signature", [(numba.float64,), "float64(float64)", numba.float64(numba.float64)])
def test_a_signature_picks_the_overload(twice, signature):
    name = mirlab.trace(twice, signature=signature).resolve("<lambda>")
    assert name == twice.overloads[(numba.float64,)].fndesc.llvm_func_name


def test_a_cfunc_answers_with_its_entry_point():
    function = numba.cfunc("float64(float64)")(lambda x: x * x + 1)
    run = mirlab.trace(function)
    assert run["<lambda>"].name == function.native_name
    assert ends_in(run, function._library.get_asm_str())


def test_a_function_from_numbas_cache(tmp_path):
    source = tmp_path / "kept.py"
    source.write_text(
        "import numba\n@numba.njit('f8(f8[::1])', cache=True)\ndef größe(a): return a[0] / a[1]\n", "utf-8"
    )
    fresh, loaded = (runpy.run_path(source, run_name="__main__")["größe"] for _ in range(2))
    assert loaded.stats.cache_hits and not fresh.stats.cache_hits
    run = mirlab.trace(loaded)
    assert "größe" in run and ends_in(run, fresh.inspect_asm(fresh.signatures[0]))


def test_numbas_settings_from_the_environment():
    script = (
        "import numba, mirlab\n"
        "f = numba.njit('f8(f8)')(lambda x: x * 3)\n"
        "history = mirlab.trace(f)['<lambda>']\n"
        "assert history.assembly in f.inspect_asm(f.signatures[0])\n"
        "print(history.command)"
    )
    env = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_OPT": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.stderr == ""
    assert "-mcpu=generic" in done.stdout and "-O1" in done.stdout and "-mattr" not in done.stdout


def test_other_code_than_numbas_is_named(fast, monkeypatch):
    monkeypatch.setattr(numba.core.config, "OPT", 0)
    with pytest.warns(MirlabWarning, match="total.* is not the code that Numba's LLVM"):
        mirlab.trace(fast)["total"]


def test_changes_to_the_compile(fast):
    assert "regallocfast" in mirlab.trace(fast, opt=0)["total"]
    assert "regallocfast" in mirlab.trace(fast, llc_args="-O0")["total"]
    assert "-mattr" not in str(mirlab.trace(fast, cpu="generic")["total"].command)


def test_numbas_ir_as_text_warns(fast):
    ir = fast.inspect_llvm(fast.signatures[0])
    with pytest.warns(MirlabWarning, match="this is Numba's IR"):
        mirlab.trace(code=ir)
    with warnings.catch_warnings(action="error"):
        mirlab.trace(code=ir, cpu="generic", llc_args="-code-model=large")


def test_no_llc_of_numbas_version(fast, monkeypatch):
    monkeypatch.setattr(binding, "llvm_version_info", (7, 0, 0))
    with pytest.raises(MirlabError, match="no llc 7 was found"):
        mirlab.trace(fast)
    with pytest.warns(MirlabWarning, match="Numba compiles with LLVM 7"):
        mirlab.trace(fast, llvm=22)


def test_errors_name_their_cause(twice, fast):
    for function, arguments, message in [
        (total, {}, "total is not compiled by Numba"),
        (numba.njit(total), {}, "has not compiled total yet"),
        (numba.vectorize(total), {}, "total is a DUFunc"),
        (twice, {}, r"several signatures: \(int64\); \(float64\)"),
        (twice, {"signature": "(int8,)"}, r"for \(int8\), only for \(int64\)"),
        (twice, {"signature": "nonsense("}, "cannot read signature="),
        (fast, {"target": "s390x"}, "do not apply to Numba"),
        (fast, {"code": "int x;"}, "do not go with a function"),
        ("a.c", {"signature": "(int8,)"}, "signature= goes with a function"),
    ]:
        with pytest.raises(MirlabError, match=message):
            mirlab.trace(function, **arguments)
