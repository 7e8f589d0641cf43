"""Help, misplaced flags and clang's warnings, in a notebook and on the command line."""

import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell

import mirlab
from mirlab.notebook import magics

CARELESS = "int f(int a) { if (a) return 1; }\n"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell()
    magics.register(shell)
    return shell


@pytest.mark.parametrize(
    "cell", ["%%mirlab --help", "%%mirlab run --help\nint x;", "%mirlab --help", "%%mir --help"]
)
def test_help_is_printed(shell, capsys, cell):
    assert shell.run_cell(cell).success
    assert "--target" in capsys.readouterr().out


@pytest.mark.parametrize("flag", ["-DN=3", "-Iinclude", "-std=c99", "-ffast-math", "--sysroot=/x"])
def test_a_flag_of_clangs_is_told_where_to_go(shell, flag):
    with pytest.raises(mirlab.MirlabError, match=f"write --clang-args={flag};"):
        shell.run_cell_magic("mirlab", flag, CARELESS)


def test_the_advice_works(shell):
    run = shell.run_cell_magic("mirlab", "--target=aarch64 --clang-args=-DN=3", "int f(void) { return N; }")
    assert "#3" in run["f"].assembly


def test_clangs_warnings_are_shown_once_and_are_no_python_warnings(caplog):
    with warnings.catch_warnings(action="error"):
        assert mirlab.trace(code=CARELESS)["f"].rerun("-disable-machine-cse").assembly
        mirlab.trace(code=CARELESS, clang_args="-w")
    assert caplog.text.count("[-Wreturn-type]") == 1


def test_a_command_that_compiles_twice_warns_once(tmp_path):
    (tmp_path / "a.c").write_text(CARELESS)
    command = [Path(sys.executable).with_name("mirlab"), "compare", "a.c", "a.c"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stderr
    assert said.count("[-Wreturn-type]") == 1
