"""Whole traces: shared runs and worker processes must change nothing but the time."""

import base64
import gc
import gzip
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from enum import IntEnum

import pandas as pd
import psutil
import pytest

import mirlab
from mirlab import tables
from mirlab.explain.allocation.budget import is_exact
from mirlab.history.trace import on_all_cores
from mirlab.runtime import collector, limits, parallel, process
from mirlab.runtime.cancel import CancelledError, CancelToken
from mirlab.runtime.memo import memoized
from mirlab.runtime.workers import Workers
from mirlab.view.answers import Answers
from tests.workloads import CASES, code_of, failing_kernels, in_sweep, llc, spill_storm, stb, tiny_functions

SAMPLE = CASES / "sample.c"
IN_WORKERS = """import mirlab
mirlab.history.spreading.LOG_BYTES_FOR_A_WORKER = 1
mirlab.runtime.parallel.cores = lambda: 2
"""


@pytest.fixture
def workers(monkeypatch):
    """Even for small inputs, and on one core."""
    monkeypatch.setattr("mirlab.history.spreading.LOG_BYTES_FOR_A_WORKER", 1)
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    monkeypatch.setattr("mirlab.capture.batch._MOST_MEMBERS", 3)


@pytest.fixture
def runs(monkeypatch):
    """The size of each tool's input."""
    sizes, run = [], process.run
    monkeypatch.setattr(
        process, "run", lambda c, data=b"", **rest: sizes.append(len(data)) or run(c, data, **rest)
    )
    return sizes


def unnumbered(text):
    """Metadata, attribute groups and labels are numbered through whatever was compiled together."""
    return re.sub(r"(!|#|tmp|func_begin|_set|BB|JTI|CPI)\d+", r"\1", text)


def told(history):
    steps = [(s.label, s.summary, s.messages, unnumbered(str(s.after))) for s in history]
    return steps, unnumbered(history.function_ir), history.fallback, history.failure, history.command


@pytest.mark.parametrize(
    "options",
    [
        {"target": "x86_64"},
        {"target": "aarch64", "global_isel": True},
        {"target": "x86_64-windows-msvc"},
        {"target": "amdgcn-amd-amdhsa", "cpu": "gfx900"},
        {"target": "s390x", "llvm": 14},
        {"target": "riscv64", "llvm": 23},
        *in_sweep(
            {"target": "powerpc64le", "opt": 0}, {"target": "thumbv7", "llvm": 19}, {"target": "wasm32"}
        ),
    ],
    ids=str,
)
def test_functions_captured_together_have_the_steps_that_they_have_alone(options, runs):
    alone, together = (mirlab.trace(code=tiny_functions(7), **options) for _ in range(2))
    expected = [told(alone[name]) for name in alone]
    runs.clear()
    histories = list(together.each())
    assert len(runs) < len(expected)  # Reading the shrink-wrap step may take another.
    assert list(map(told, histories)) == expected


@pytest.mark.parametrize("llvm", [22, *in_sweep(14, 23)])
def test_a_report_made_in_workers_holds_each_functions_own_answers(workers, llvm):
    def read(held):
        texts = {key: gzip.decompress(base64.b64decode(each)).decode() for key, each in held.items()}
        for key in (key for key in texts if key.startswith('["why"')):
            # LLVM's raw text is not the same in every compile.
            steps = json.loads(texts[key])["steps"]
            texts[key] = json.dumps({n: each["decisions"] for n, each in steps.items() if each["decisions"]})
        for key in (key for key in texts if key.startswith('["parts"')):
            texts[key] = re.sub(r'0x[0-9a-f]+|"said":\{.*?"cut":\d+\}', "", texts[key])
        return {key: unnumbered(text) for key, text in texts.items() if not key.startswith('["history"')}

    alone, together = (mirlab.trace(SAMPLE, target="x86_64", llvm=llvm) for _ in range(2))
    found = read(Answers(together).everything())
    for name in alone:
        expected = read(Answers(alone[name]).everything())
        del expected['["functions"]']
        assert {key: found[key] for key in expected} == expected
    assert not psutil.Process().children()


def test_tables_made_in_workers_equal_those_made_here(workers):
    run = mirlab.trace(CASES / "sample.c", target="s390x")
    for table in (tables.passes, tables.spills, tables.cse, tables.vregs, tables.frame):
        whole = table(run)
        for name in run:
            part = whole[whole.function == name].drop(columns="function").reset_index(drop=True)
            pd.testing.assert_frame_equal(
                part.astype(str).map(unnumbered, "ignore"),
                table(run[name]).astype(str).map(unnumbered, "ignore"),
            )
    with pytest.raises(mirlab.NotFoundError, match="pressure set in use"):
        tables.pressure(run, "nothing")


def test_a_saved_log_has_each_function_once(tmp_path):
    run = mirlab.trace(code=tiny_functions(6), target="x86_64")
    run.save(tmp_path / "a.log")
    saved = mirlab.read_log(tmp_path / "a.log")
    assert list(saved) == list(run)
    pd.testing.assert_frame_equal(tables.passes(saved), tables.passes(run))


def pids():
    return {each.pid for each in psutil.Process().children()}


def worked_here(table, run):
    """Function by function, which takes no worker."""
    return pd.concat([table(run[name]).assign(function=name) for name in run], ignore_index=True)


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found.astype(str), expected[found.columns].astype(str))


@pytest.mark.parametrize("kind", ["a.log", "a.log.gz", "paste"])
def test_a_saved_log_is_worked_on_in_workers(workers, sample, kind, tmp_path):
    sample.save(path := tmp_path / kind, reasons=False)
    run = mirlab.parse_log(path.read_text()) if kind == "paste" else mirlab.read_log(path)
    path.unlink()
    found = tables.passes(run)
    assert len(pids()) == 2
    assert_same(found, worked_here(tables.passes, run))


def test_a_worker_notices_that_the_log_has_changed(workers, sample, tmp_path):
    sample.save(path := tmp_path / "a.log", reasons=False)
    run = mirlab.read_log(path)
    path.write_text("something else")
    with pytest.raises(mirlab.MirlabError, match="has changed since it was opened"):
        tables.passes(run)
    assert not pids()


def test_a_python_pass_runs_once_in_this_process_while_workers_do_the_rest(workers):
    seen, Own = [], IntEnum("Own", "ONE")  # No worker could import this class.

    def add_one(function):
        seen.append((function.name, os.getpid()))
        function.instructions[0].insert_before("XABORT 0").set_operand(0, mirlab.Immediate(Own.ONE))

    run = mirlab.trace(code=tiny_functions(3), target="x86_64", insert_after={"machine-cse": add_one})
    found = tables.passes(run)
    assert len(pids()) == 2
    assert found[found.pass_name == "add_one"].added.tolist() == [1, 1, 1]
    assert_same(found, worked_here(tables.passes, run))
    assert sorted(seen) == [(name, os.getpid()) for name in run]


def test_a_python_pass_that_raises_under_a_worker_keeps_its_cause(workers):
    run = mirlab.trace(code=tiny_functions(2), target="x86_64", insert_after={"machine-cse": lambda _: 1 / 0})
    with pytest.raises(mirlab.MirlabError, match="python-pass failed on f") as caught:
        tables.passes(run)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert not pids()


def test_a_python_pass_may_ask_for_a_table_of_a_trace_with_another():
    seen = []
    inner = mirlab.trace(code=tiny_functions(2), target="x86_64", insert_after={"machine-cse": seen.append})

    def asks(_):
        tables.passes(inner)

    mirlab.trace(code=tiny_functions(1), target="x86_64", insert_after={"machine-cse": asks})["f0"]
    assert len(seen) == 2


def test_work_of_the_users_stays_in_this_process_and_waits_to_be_asked_for(workers, sample):
    seen = []
    next(sample.worked(lambda history: seen.append(history.name)))
    assert seen == list(sample)[:1]


def test_a_table_and_a_save_may_run_at_once(tmp_path):
    run, saved = mirlab.trace(code=tiny_functions(2), target="x86_64"), []

    def work(history):
        saved.append(saved or run.save(tmp_path / "a.log"))
        return history[0].history is history

    assert on_all_cores(run, work, keep=True) == [True, True]


def test_a_second_table_finds_the_histories_in_the_same_workers(workers, monkeypatch):
    run = mirlab.trace(code=tiny_functions(7), target="x86_64")
    expected = tables.passes(run)
    first = pids()
    with monkeypatch.context() as patch:
        patch.setattr("mirlab.capture.every_function._from_logs", len)  # Making them again would now fail.
        assert_same(tables.passes(run), expected)
    assert pids() == first != set()

    # One is killed as it rests. The others seem alive until they have been given work.
    resting, *working = psutil.Process().children()
    resting.kill()
    for each in working:
        each.suspend()
        threading.Timer(0.5, each.kill).start()
    assert_same(tables.passes(run), expected)
    assert not first & pids()


def end_own_process(history):
    os.kill(os.getpid(), signal.SIGKILL)


def test_work_that_kills_a_new_worker_too_is_an_error(workers):
    run = mirlab.trace(code=tiny_functions(4), target="x86_64")
    tables.passes(run)
    with pytest.raises(mirlab.ToolError, match="worker process ended with status -9"):
        on_all_cores(run, end_own_process)
    assert not pids()


def test_resting_workers_end_with_their_trace_or_when_another_needs_workers(workers):
    runs = [mirlab.trace(code=tiny_functions(4), target="x86_64") for _ in range(2)]
    tables.passes(runs[0])
    first = pids()
    tables.passes(runs[1])
    assert first and pids() and not first & pids()
    runs.clear()
    assert not pids()


def test_workers_rest_only_for_a_while_and_within_their_memory(workers, monkeypatch):
    run = mirlab.trace(code=tiny_functions(4), target="x86_64")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "KEPT_BYTES", 0)
        tables.passes(run)
        assert not pids()
    tables.passes(run)
    holding = pids()
    monkeypatch.setattr(limits, "KEPT_BYTES", 0)
    tables.passes(run)
    assert pids() == holding
    monkeypatch.setattr(limits, "RESTING_SECONDS", 0.5)
    tables.passes(run)
    assert not psutil.wait_procs(psutil.Process().children(), 30)[1]


def test_a_worker_that_lacks_a_new_variable_is_replaced(monkeypatch):
    with closing(Workers("MIRLAB_TARGETS")) as pool:
        assert pool.call(os.getenv) is None
        monkeypatch.setenv("MIRLAB_TARGETS", "mine")
        assert pool.call(os.getenv) == "mine"


def test_a_workers_words_and_its_death_reach_the_caller(capsys):
    pool = Workers("take care")
    with pytest.warns(mirlab.MirlabWarning, match="take care"):
        pool.call(mirlab.errors.warn)
    pool.call(print)
    assert capsys.readouterr().out == "take care\n"
    pool.close()
    with pytest.raises(mirlab.ToolError, match="worker process ended with status -9"):
        Workers(signal.SIGKILL).call(signal.raise_signal)
    assert not psutil.Process().children()


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    work = f"print(mirlab.tables.passes(mirlab.trace(code={tiny_functions(40)!r})).function.nunique())"
    script.write_text(f"{IN_WORKERS}print('once')\n{work}")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=tmp_path, check=False)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("once\n40\n", "", [script])


def a_worker_runs_a_tool(caller, family):
    with suppress(psutil.NoSuchProcess):
        return any(each.ppid() != caller.pid for each in family)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_workers_and_their_tools_end_with_the_caller(ending, tmp_path):
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += f"{IN_WORKERS}mirlab.report(mirlab.trace({str(stb())!r}), 'report.html')"
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with psutil.Popen(
        [sys.executable, "-c", script], stderr=subprocess.PIPE, cwd=tmp_path, env=env
    ) as python:
        while len(family := python.children(recursive=True)) <= 2 or not a_worker_runs_a_tool(python, family):
            assert python.poll() is None
            time.sleep(0.01)
        python.send_signal(ending)
        said = python.stderr.read()
    assert said.count(b"KeyboardInterrupt") == (ending == signal.SIGINT)
    assert not [each for each in psutil.wait_procs(family, 30)[1] if each.status() != psutil.STATUS_ZOMBIE]
    assert [path for path in tmp_path.iterdir() if ending == signal.SIGINT or path.is_dir()] == []


def test_workers_start_inside_a_survey_on_dask():
    from distributed import Client

    def table(history):
        exec(IN_WORKERS, {})
        return (
            mirlab.tables.passes(mirlab.trace(code=tiny_functions(40)))
            .groupby("function")
            .size()
            .rename("steps")
            .rename_axis("tiny")
        )

    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        found = mirlab.survey([CASES / "strided.ll"], table, client.get_executor())
    assert found.error.isna().all() and found.tiny.nunique() == 40


def test_many_failing_functions_cost_in_proportion_to_the_module(runs):
    sizes = []
    for count in (8, 32):
        code = failing_kernels(count)
        runs.clear()
        histories = list(mirlab.trace(code=code).each())
        sizes.append(sum(runs))
        assert [h.name for h in histories if h.failure] == [f"k{n}" for n in range(1, count, 2)]
        assert all(
            h.failure.function == h.name and "udot8" in h.failure.message for h in histories if h.failure
        )
    assert sizes[1] < 6 * sizes[0]
    sound = llc(
        "-O2",
        stdin=code.replace("call i32 @llvm.amdgcn.udot8", "call i32 @llvm.amdgcn.sad.u8").replace(
            ", i1 0", ""
        ),
    )
    for history in (each for each in histories if not each.failure):
        assert code_of(history.origin.record.assembly, history.name) == code_of(sound.stdout, history.name)


def test_long_live_lists_are_shared_and_read_as_lists(monkeypatch):
    def frames():
        history = mirlab.trace(code=spill_storm(40), target="x86_64")["f"]
        return tables.spills(history), tables.pressure(history)

    copied = frames()
    for module in ("names", "pressure"):
        monkeypatch.setattr(f"mirlab.explain.allocation.{module}.LONGEST_COPY", 20)
    for plain, shared in zip(copied, frames(), strict=True):
        at = plain.live.str.len().idxmax()
        cell, expected = shared.live[at], plain.live[at]
        assert type(expected) is list and type(cell) is not list and len(expected) > 39
        assert cell == expected and expected[3] in cell and [*cell[:5], *cell[5:]] == cell + [] == expected  # noqa: RUF005
        assert shared.to_csv() == plain.to_csv()
        assert shared.live.str.len().equals(plain.live.str.len())
        assert shared.live.str.join(" ").equals(plain.live.str.join(" "))
        pd.testing.assert_frame_equal(shared.explode("live"), plain.explode("live"))
        assert json.loads(shared.to_json())["live"][str(at)] == {"names": expected}


def test_stopped_work_leaves_no_answer_behind():
    history = mirlab.trace(code=spill_storm(20), target="x86_64")["f"]
    tables.passes(history)
    run = process.run

    started = []
    with pytest.MonkeyPatch.context() as patch, pytest.raises(CancelledError):
        patch.setattr(process, "run", lambda *given, **rest: started.append(1) or run(*given, **rest))
        CancelToken(when=lambda: bool(started)).run(is_exact, history)
    assert is_exact(history)


def test_a_survey_compiles_small_functions_in_batches(runs, tmp_path):
    (tmp_path / "tiny.c").write_text(tiny_functions(30))
    frame = mirlab.survey(tmp_path / "tiny.c", "passes")
    assert list(frame.function.unique()) == [f"f{n}" for n in range(30)] and frame.error.isna().all()
    assert len(runs) < 15


def test_pauses_that_overlap_leave_the_collector_on():
    first, second = collector.paused(), collector.paused()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert not gc.isenabled()
    second.__exit__(None, None, None)
    assert gc.isenabled()


def test_a_memo_tells_keyword_arguments_apart(sample):
    scaled = memoized(lambda history, by=1: len(history) * by)
    assert (scaled(sample["sum"], by=2), scaled(sample["sum"], by=3)) == (
        2 * len(sample["sum"]),
        3 * len(sample["sum"]),
    )


def test_closing_a_map_ends_its_tools():
    results = parallel.map(
        lambda seconds: process.run(["sleep", seconds]).ok, ["0", "1000", "1000"], threads=2
    )
    assert next(results)
    results.close()
    assert "sleep" not in [child.name() for child in psutil.Process().children()]
