import gzip
import os
import random
import subprocess
import threading

import pytest

import mirlab
from mirlab import MirlabError
from mirlab.runtime import limits
from mirlab.toolchain.locate import find_clang, find_llc
from tests.test_reader import mutated
from tests.workloads import CASES, in_sweep, llc

IR = CASES / "phi" / "narrow.ll"


def log_of(*flags, version=22):
    return llc("-mtriple=s390x", *flags, IR, version=version).stderr


def opened(tmp_path, text, name="out.log"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return mirlab.read_log(tmp_path / name)


def changes(history):
    """liveintervals only drops kill flags, and -print-after-all does not show it."""
    code = [
        (step.name, *(str(f).replace("killed ", "") for f in (step.before, step.after))) for step in history
    ]
    return [(name, after) for name, before, after in code if before != after]


@pytest.mark.parametrize(
    ("flags", "version"),
    [
        ("-print-after-all", 22), ("-print-before-all", 22), ("-print-changed", 22), ("-print-changed=quiet", 22),
        ("-print-before-all -print-after-all", 22), ("-print-changed", 19), ("-print-after-all", 14),
        ("-print-after-all", 10),
    ],
)  # fmt: skip
def test_a_log_tells_what_a_trace_does(tmp_path, flags, version):
    history = opened(tmp_path, log_of(*flags.split(), version=version))["f"]
    assert changes(history) == changes(mirlab.trace(IR, target="s390x", llvm=version)["f"])
    assert history.target.startswith("s390x")
    assert (history.failure, history.assembly) == (None, None)


def test_a_partial_log_says_so(tmp_path):
    history = opened(tmp_path, log_of("-print-after=machine-cse,virtregrewriter"))["f"]
    assert [step.name for step in history] == ["machine-cse", "virtregrewriter"]
    assert "does not show every pass" in history[1].note


@pytest.mark.parametrize("version", [14, 22])
@pytest.mark.parametrize("name", ["saved.log", "saved.log.gz"])
def test_save_round_trips_with_no_llvm(tmp_path, monkeypatch, version, name):
    run = mirlab.trace(CASES / "sample.c", target="aarch64", llvm=version)
    run.save(tmp_path / name)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("MIRLAB_HOME", str(tmp_path))
    saved = mirlab.read_log(tmp_path / name)
    assert (list(saved), saved.failure) == (list(run), None)
    for function, history in run.items():
        assert [(s.name, s.after) for s in saved[function]] == [(s.name, s.after) for s in history]
        assert saved[function].ir == history.function_ir


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    run = mirlab.trace(CASES / "sample.c")
    (tmp_path / "kept").write_text("precious")
    monkeypatch.setattr("mirlab.capture.live.capture", lambda *_: 1 / 0)
    for write in (run.save, lambda path: mirlab.report(run, path)):
        with pytest.raises(ZeroDivisionError):
            write(tmp_path / "kept")
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("kept", "precious")]


WARNING = "a.c:3:9: warning: unused variable 'x' [-Wunused-variable]\n    3 |     int x;\n      |         ^\n"


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.replace("\n", "\r\n"),
        lambda t: t.replace("\n", "\r"),
        lambda t: "\ufeff" + t,
        lambda t: t.replace("\n", " \n"),
        lambda t: t.rstrip(),
        lambda t: (
            "make: Entering directory\n"
            + t.replace("\n\nbb.1", f"\n{WARNING}\nbb.1").replace("\n# ***", f"\n{WARNING}# ***")
        ),
    ],
)
@pytest.mark.parametrize("flag", ["-print-after-all", "-print-changed"])
def test_untidy_logs(tmp_path, change, flag):
    clean = log_of(flag)
    untidy = opened(tmp_path, change(clean), "-é x.LOG")
    assert changes(untidy["f"]) == changes(opened(tmp_path, clean)["f"])
    assert untidy.failure is None


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_saved_log_with_other_line_ends(tmp_path, sample, ending):
    sample.save(path := tmp_path / "saved.log", reasons=False)
    untidy = opened(tmp_path, path.read_text().replace("\n", ending))
    assert [changes(untidy[name]) for name in sample] == list(map(changes, mirlab.read_log(path).values()))
    assert untidy.failure is None


def test_clangs_log_of_two_files(tmp_path):
    command = [
        find_clang(find_llc()).path,
        "-O2",
        "-S",
        "-o",
        "-",
        "-mllvm",
        "-print-after-all",
        CASES / "sample.c",
    ]
    text = subprocess.run(command, capture_output=True, check=True).stderr
    run = opened(tmp_path, text + text)
    assert list(run) == ["sum", "dispatch", "scale", "sum#2", "dispatch#2", "scale#2"]
    assert changes(run["sum"]) == changes(run["sum#2"])
    assert run["sum"]["virtregrewriter"].changed


@pytest.mark.parametrize("flag", ["-print-after-all", "-print-changed"])
def test_a_cut_log_keeps_its_complete_steps(tmp_path, flag):
    text = log_of(flag)
    whole = [(step.name, step.after) for step in opened(tmp_path, text, "whole.log")["f"]]
    start, end = text.index("(machine-cse)"), text.index("(postrapseudos)")
    for cut in random.Random(2).sample(range(start, end), 60):
        run = opened(tmp_path, text[:cut])
        steps = [(step.name, step.after) for step in run["f"]]
        assert steps == whole[: len(steps)]
        assert (run.failure.kind, run.failure.function) == ("cut", "f")
    assert opened(tmp_path, gzip.compress(text.encode())[:-200], "cut.gz").failure.kind == "cut"


def test_errors(tmp_path, monkeypatch):
    with pytest.raises(MirlabError, match="no dump of a machine function"):
        opened(tmp_path, "hello\n")
    with pytest.raises(MirlabError, match="cannot read"):
        opened(tmp_path, "hello\n", "not.gz")
    text = log_of("-print-after-all").replace("  Return implicit", "  Return (implicit", 1)
    with pytest.raises(mirlab.ParseError) as caught:
        str(opened(tmp_path, text)["f"][0].after)
    assert text.split("\n")[caught.value.line - 1][caught.value.column - 1 :].startswith("(implicit")
    damaged = log_of("-print-changed").replace("# Machine code for function f: NoPHIs", "# Machine cod?", 1)
    with pytest.raises(mirlab.ParseError, match="Machine cod"):
        changes(opened(tmp_path, damaged)["f"])
    with pytest.raises(MirlabError, match="print-changed=diff"):
        opened(tmp_path, log_of("-print-changed=diff"))
    run = opened(tmp_path, text)
    (tmp_path / "out.log").write_text("overwritten")
    with pytest.raises(MirlabError, match="has changed"):
        run["f"]
    monkeypatch.setattr(limits, "LOG_BYTES", 1000)
    with pytest.raises(MirlabError, match="limit"):
        opened(tmp_path, gzip.compress(text.encode()), "big.gz")


@pytest.mark.filterwarnings("ignore::mirlab.MirlabWarning")
@pytest.mark.parametrize("count", [60, *in_sweep(300)])
def test_damaged_logs_raise_only_our_errors(tmp_path, count):
    rng, text, read = random.Random(3), log_of("-print-changed", "-print-mi-addrs"), 0
    for _ in range(count):
        try:
            read += sum(step.changed for h in opened(tmp_path, mutated(text, rng)).values() for step in h) > 0
        except MirlabError:
            continue
    assert read > count / 6


@pytest.mark.parametrize("version", [1, 2])
def test_a_log_saved_in_each_format_opens(version):
    run = mirlab.read_log(CASES / "saved" / f"format-{version}.log")
    assert (run["f"].target, run.failure.kind, run.failure.pass_name) == (
        "s390x",
        "verifier",
        "postrapseudos",
    )
    assert str(run["f"]["postrapseudos"].after.instructions[0]) == "$r2h = LDGR $a0"


def test_a_saved_log_gives_the_functions_ir(tmp_path):
    function = "define void @f() {\n  ret void\n}"
    dump = "# Machine code for function f: IsSSA\n\nbb.0:\n  RET 0\n\n# End machine code for function f.\n"
    saved = (
        f'; mirlab log, format 2\ntarget triple = "x86_64"\n\n\n*** Final LLVM Code input to ISel ***\n\n{function}\n'
        f"*** IR Dump After X86 DAG->DAG Instruction Selection (x86-isel) on f ***\n{dump}"
    )
    history = opened(tmp_path, saved)["f"]
    assert history.ir == history.function_ir == function


TWO = (
    "define i32 @one(i32 %x) {\n %y = add i32 %x, 1\n ret i32 %y\n}\ndefine void @second() {\n ret void\n}\n"
)


def names(run):
    return {name: [step.name for step in history] for name, history in run.items()}


@pytest.mark.parametrize("flag", ["-print-after-all", "-print-before-all", "-print-changed", "saved"])
def test_a_log_cut_anywhere_says_so_and_blames_no_complete_function(tmp_path, flag):
    mirlab.trace(code=TWO, target="s390x").save(tmp_path / "saved")
    text = (tmp_path / flag).read_text() if flag == "saved" else llc("-mtriple=s390x", flag, stdin=TWO).stderr
    whole = opened(tmp_path, text, "whole.log")
    start, end = text.index("# End machine code") + 50, text.rindex("(postrapseudos)")
    # Between one function's closing passes and the next one's first dump, llc's own log is as good as complete.
    blind = range(
        text.index("(livedebugvalues)"), text.index("second", text.index("(livedebugvalues)")) + 400
    )
    for cut in random.Random(3).sample(range(start, end), 80):
        run = opened(tmp_path, text[:cut])
        for name, history in run.items():
            assert [(s.name, s.after) for s in history] == [
                (s.name, s.after) for s in whole[name][: len(history)]
            ]
        if flag == "saved" or cut not in blind:
            assert run.failure.kind == "cut", cut
        if cut > blind.stop:
            assert run["one"].failure is None, cut


@pytest.mark.parametrize("flag", ["-print-changed", "-print-changed=quiet"])
@pytest.mark.parametrize("stop", ["-stop-after=machine-cse", "-stop-before=finalize-isel", "-O0"])
def test_stopping_early_is_no_cut(tmp_path, flag, stop):
    assert opened(tmp_path, log_of(flag, stop)).failure is None


@pytest.mark.parametrize(
    ("target", "version"), [("amdgcn", 22), ("nvptx64", 22), ("nvptx64", 14), ("wasm32", 10)]
)
def test_an_unusual_ending_is_no_cut(tmp_path, target, version):
    ir = TWO + "define available_externally void @inlined() {\n ret void\n}"
    run = opened(
        tmp_path, llc(f"-mtriple={target}", "-O0", "-print-after-all", stdin=ir, version=version).stderr
    )
    assert (list(run), run.failure) == (["one", "second"], None)


def test_print_after_all_cannot_tell_a_stop_from_a_cut_and_says_so(tmp_path):
    failure = opened(tmp_path, log_of("-print-after-all", "-stop-after=machine-cse")).failure
    assert "or llc was told to stop" in failure.message


def test_a_cut_compile_before_a_complete_one(tmp_path):
    text = log_of("-print-changed")
    run = opened(tmp_path, text[: text.index("*** IR Dump After Greedy")] + text)
    assert (run["f"].failure.kind, run["f#2"].failure) == ("cut", None)


@pytest.mark.parametrize("flag", ["-print-after-all", "-print-changed"])
def test_compiles_of_one_function_stay_apart_whatever_their_selectors(tmp_path, flag):
    compiles = [
        ("aarch64", "-O0"),
        ("aarch64", "-O2"),
        ("x86_64", "-O2"),
        ("aarch64", "-global-isel"),
        ("s390x", "-O2"),
    ]
    logs = [llc(f"-mtriple={target}", option, flag, IR).stderr for target, option in compiles]
    run = opened(tmp_path, "".join(logs), "build.log")
    assert list(names(run).values()) == [names(opened(tmp_path, log))["f"] for log in logs]
    assert [history.target.split("-")[0] for history in run.values()] == [target for target, _ in compiles]


def test_a_log_from_a_pipe(tmp_path):
    text, pipe = log_of("-print-changed"), tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=(text,), daemon=True).start()
    assert changes(mirlab.read_log(pipe)["f"]) == changes(opened(tmp_path, text)["f"])


def test_a_newer_format_is_refused_and_a_misspelt_target_pointed_out(tmp_path):
    with pytest.raises(MirlabError, match="newer mirlab"):
        opened(tmp_path, "; mirlab log, format 99\n" + log_of("-print-changed"))
    with pytest.warns(mirlab.MirlabWarning, match="Nearest: aarch64"):
        mirlab.read_log(CASES / "saved/format-1.log", target="aarch46")
    with pytest.warns(mirlab.MirlabWarning, match="Nearest: s390x"):
        mirlab.parse_mir("bb.0:", target="s390")
