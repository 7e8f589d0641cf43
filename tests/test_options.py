"""`tables.options`. The default tests use an llc that lists only a few options, and has some of its own."""

import re
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import mirlab
from mirlab import tables
from mirlab.capture import assembly
from mirlab.capture.capturing import capture
from mirlab.diffing.equivalence import same_code
from mirlab.explain.options.search import Search
from mirlab.explain.options.settings import Setting, settings
from mirlab.runtime import parallel, progress
from mirlab.toolchain.locate import find_llc
from mirlab.view import answers
from tests.workloads import CASES, clang, rustc

SEEK = CASES / "rows" / "cmov-cycles.c"
THRESHOLD = "-x86-cmov-converter-threshold=1000"
REAL = """\
  --disable-lsr                         - Disable LSR
  --regalloc=<value>                    - Allocator
    =basic                              -   the basic one
    =greedy                             -   the greedy one
  --x86-asm-syntax=<value>              - Syntax
    =intel                              -   Intel's
  --x86-cmov-converter-threshold=<uint> - Least gain
"""
OWN = """\
  --toy-branchless                      - Keep selects
  --toy-crash                           - Crash
  --toy-hog                             - Take memory
  --toy-litter                          - Leave files
  --toy-show                            - Pop up a window
  --toy-view-cfg                        - For debugging
"""
TOY = """\
#!/bin/sh
for word; do
  shift
  case $word in
    -help-hidden|--help-hidden) cat {folder}/help; exit;;
    -toy-branchless) set -- "$@" -x86-cmov-converter=false;;
    -toy-crash) kill -SEGV $$;;
    -toy-hang) echo $$ >> {folder}/hung; exec sleep 100;;
    -toy-hog) sleep 0.02; ulimit -d > {folder}/limit; exit 1;;
    -toy-litter) echo litter > kept.txt; echo litter > "$TMPDIR/litter"; touch {folder}/littered;;
    -toy-show|-toy-view-cfg) touch {folder}/viewed;;
    -toy-*) ;;
    *) set -- "$@" "$word";;
  esac
done
exec {llc} "$@"
"""


def toy_llc(folder, listed):
    (folder / "help").write_text(listed)
    (folder / "llc").write_text(TOY.format(folder=folder, llc=find_llc(22).path))
    (folder / "llc").chmod(0o755)
    return folder / "llc"


@pytest.fixture(scope="module")
def seek_ir(tmp_path_factory):
    path = tmp_path_factory.mktemp("seek") / "seek.ll"
    subprocess.run([clang(), "--target=x86_64", "-O2", "-S", "-emit-llvm", SEEK, "-o", path], check=True)
    return path


def size_in_object(run, function, folder):
    with run.save_object(folder / "a.o").open("rb") as file:
        return ELFFile(file).get_section_by_name(".symtab").get_symbol_by_name(function)[0]["st_size"]


def contents(*folders):
    return {path: path.is_file() and path.read_bytes() for each in folders for path in each.rglob("*")}


def check_rows(history, frame):
    """Each row is what `rerun` gives."""
    assert len(frame)
    for row in frame.itertuples():
        other = history.rerun(llc_args=row.option)
        assert not other.failure
        assert not same_code(history[-1].after, other[-1].after), row.option
        if history.assembly:
            before, after = (len(assembly.instructions(each.assembly)) for each in (history, other))
            assert after - before == row.instructions, row.option


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """The working, home and temporary folders."""
    find_llc(22)
    folders = [tmp_path / name for name in ("work", "home", "tmp")]
    for each in folders:
        each.mkdir()
    (folders[0] / "kept.txt").write_text("the user's")
    monkeypatch.chdir(folders[0])
    monkeypatch.setenv("TMPDIR", str(folders[2]))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folders


def test_an_llc_with_options_of_its_own(seek_ir, tmp_path, watched):
    llc = toy_llc(tmp_path, REAL + OWN + "  --toy-hang - Never end\n")
    run = mirlab.trace(seek_ir, llvm=llc)
    history, before = run["seek"], contents(*watched)
    frame = tables.options(history)
    assert contents(*watched) == before
    assert {"hung", "littered", "limit"} <= {path.name for path in tmp_path.iterdir()}
    assert not (tmp_path / "viewed").exists()
    assert int((tmp_path / "limit").read_text()) < 3 << 20  # In kB.

    rows = frame.set_index("option")
    assert dict(rows.pass_name.drop("-disable-lsr")) == {
        "-toy-branchless": "x86-cmov-conversion",
        THRESHOLD: "x86-cmov-conversion",
        "-regalloc=basic": "virtregrewriter",
    }
    assert rows.pass_name["-disable-lsr"] in history.ir_steps
    assert list(rows.loc[THRESHOLD, ["current", "description"]]) == ["4", "Least gain"]
    assert rows.description["-regalloc=basic"] == "Allocator: the basic one"
    assert "cmov" in history.rerun(THRESHOLD).assembly
    check_rows(history, frame)
    other = mirlab.trace(seek_ir, llvm=llc, llc_args="-regalloc=basic")
    sizes = [size_in_object(each, "seek", tmp_path) for each in (run, other)]
    assert rows.bytes["-regalloc=basic"] == sizes[1] - sizes[0] != 0


def test_a_step_has_only_its_own_rows_and_shows_progress(seek_ir, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0.01)
    step, said = mirlab.trace(seek_ir, llvm=toy_llc(tmp_path, REAL))["seek"]["x86-cmov-conversion"], []
    frame = parallel.Task(lambda: tables.options(step), said.append).result()
    assert (list(frame.option), list(frame.step)) == ([THRESHOLD], [step.index])
    assert any(re.fullmatch(r"compile [1-9]\d*", each) for each in said)


def test_mir_that_runs_one_pass_in_a_survey(seek_ir, tmp_path):
    mir = tmp_path / "seek.mir"
    subprocess.run([find_llc(22).path, seek_ir, "-stop-after=finalize-isel", "-o", mir], check=True)
    frame = mirlab.survey([mir], "options", llvm=toy_llc(tmp_path, REAL), passes="x86-cmov-conversion")
    assert list(frame.option) == [THRESHOLD]
    assert frame.bytes.isna().all()


def test_a_whole_trace_with_a_python_pass(seek_ir, tmp_path):
    run = mirlab.trace(
        seek_ir, llvm=toy_llc(tmp_path, REAL.splitlines(True)[-1]), replace={"machine-cp": None}
    )
    frame = tables.options(run)
    assert (list(frame.function), list(frame.option)) == (["seek"], [THRESHOLD])
    check_rows(run["seek"], frame)


def test_an_interrupt_ends_the_compilers(seek_ir, tmp_path, watched):
    history = mirlab.trace(seek_ir, llvm=toy_llc(tmp_path, "  --toy-hang - Never end\n"))["seek"]
    hung, before = tmp_path / "hung", contents(*watched)

    def interrupt():
        while not hung.exists():
            time.sleep(0.005)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        tables.options(history)
    assert not any(Path("/proc", pid).exists() for pid in hung.read_text().split())
    assert contents(*watched) == before


def test_what_has_no_options(sample, tmp_path):
    sample.save(tmp_path / "a.log")
    with pytest.raises(mirlab.MirlabError, match=r"needs a history from mirlab\.trace"):
        tables.options(mirlab.read_log(tmp_path / "a.log")["sum"])
    assert "options" not in answers._tables(mirlab.History)


@pytest.mark.parametrize("masker_kind", ["off", "up"])
def test_a_masked_setting_is_found(masker_kind):
    """Each mask hides one victim, whose name is far from its own."""
    idle = [Setting(f"idle{n}", f"-idle{n}", "", "up") for n in range(2000)]
    victims = [Setting(f"v{n}", f"-v{n}", "", "up") for n in range(8)]
    masks = [Setting(f"m{n}", f"-m{n}", "", masker_kind) for n in range(8)]

    def code(flags):
        return " ".join(f for f in flags if f.startswith("-v") and f.replace("v", "m") not in flags)

    # With 11 groups, this order deals each mask to its victim's.
    every = [*victims, *idle[:993], *masks, *idle[993:]]
    search = Search(code, "", lambda each: code([each.flag]), lambda _: 0, lambda _: False)
    assert sorted(search.rows(every)) == [each.flag for each in victims]


def test_no_setting_of_a_real_llc_reaches_outside():
    llc = find_llc(22)
    listing = subprocess.check_output([llc.path, "-help-hidden"], text=True)
    names = {each.name for each in settings(llc, "x86_64", listing, "")}
    assert {"enable-shrink-wrap", "misched", "tail-dup-size", "enable-machine-outliner"} <= names
    assert not [name for name in names if re.search(r"\b(view|dot|output-file|load-pass)\b", name)]


@pytest.mark.parametrize("target", ["x86_64", "s390x", "thumbv7m-none-eabi", "mips"])
def test_size_is_the_object_files(target, tmp_path):
    run = mirlab.trace(CASES / "sample.c", target=target)
    assert run["sum"].origin.ask("size") == size_in_object(run, "sum", tmp_path) > 0


@pytest.mark.sweep
@pytest.mark.parametrize("llvm", [11, 14, 19, 22, 23])
def test_the_threshold_that_keeps_the_cmov(llvm, watched, monkeypatch):
    history = mirlab.trace(SEEK, target="x86_64", llvm=llvm)["seek"]
    before = contents(*watched)
    with monkeypatch.context() as patch:
        patch.setenv("HOME", str(watched[1]))
        frame = tables.options(history)
    assert contents(*watched) == before
    assert not frame.option.str.contains("asm-syntax").any()
    assert ("cmov" in history.assembly) != (THRESHOLD in set(frame.option))
    check_rows(history, frame)


@pytest.mark.sweep
@pytest.mark.parametrize("from_source", [False, True])
def test_rust_with_relative_paths(from_source, watched):
    Path("lib.rs").write_text("mod m;\n#[no_mangle] pub fn f(a: u32, b: u32) -> u32 { m::g(a, b) }\n")
    Path("m.rs").write_text("pub fn g(a: u32, b: u32) -> u32 { if a > b { a / (b | 1) } else { a ^ b } }\n")
    run = mirlab.trace(command=[rustc(), "-O", "--crate-type=lib", "lib.rs"])
    history = capture(run.runner.on(run.compile.reference.engine), "f").history() if from_source else run["f"]
    before = contents(*watched)
    frame = tables.options(history)
    assert contents(*watched) == before
    assert "-regalloc=fast" in set(frame.option)
    check_rows(history, frame)
