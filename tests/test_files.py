"""Odd paths, and writing over what is there."""

import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

import mirlab
from mirlab.cli import main
from tests.workloads import CASES


def test_a_tilde_that_only_starts_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(CASES / "phi/narrow.ll", "~narrow.ll")
    mirlab.trace("~narrow.ll").save("~narrow.log")
    assert list(mirlab.read_log("~narrow.log")) == ["f"]


@pytest.mark.parametrize("path", ["/", "a\0b", None, b"a.log"])
def test_what_is_no_file_gets_our_error(sample, path):
    for use in (sample.save, mirlab.read_log, mirlab.read_mir):
        with pytest.raises(mirlab.MirlabError):
            use(path)


def test_saving_keeps_a_files_permissions_and_a_pipe_a_pipe(sample, tmp_path):
    private, pipe = tmp_path / "private.log", tmp_path / "pipe"
    private.touch(0o600)
    sample.save(private)
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        sample.save(pipe)
        assert (received.result(), pipe.is_fifo()) == (private.read_bytes(), True)


def test_a_report_does_not_overwrite_its_input(tmp_path):
    (source := tmp_path / "f.c").write_text("void f(void) {}")
    result = CliRunner().invoke(main, ["report", str(source), "-o", str(tmp_path / "." / "f.c")])
    assert (result.exit_code, source.read_text()) == (1, "void f(void) {}")
    assert "its own input" in result.output
