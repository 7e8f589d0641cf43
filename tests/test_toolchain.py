import json
import os
import subprocess
import sys
import tarfile

import pytest
import rattler
from click.testing import CliRunner

import mirlab
from mirlab import MirlabError, cli
from mirlab.runtime import process
from mirlab.toolchain import conda, install, locate
from tests.workloads import CASES


def fake_llc(path, version):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\necho 'LLVM version {version}.0.0git\n  Registered Targets:'\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def bare(tmp_path, monkeypatch):
    """A machine with no tools."""
    monkeypatch.setenv("MIRLAB_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("MIRLAB_LLVM")
    return tmp_path


def test_order_of_preference(bare, monkeypatch):
    on_path, installed = fake_llc(bare / "bin/llc", 14), fake_llc(bare / "home/llvm-19/bin/llc", 19)
    assert locate.find_llc().path == installed
    newest, own = fake_llc(bare / "bin/llc-21", 21), fake_llc(bare / "my build/bin/llc", 12)
    assert locate.find_llc().path == newest
    monkeypatch.setenv("MIRLAB_LLVM", str(bare / "my build"))
    assert locate.find_llc().path == own
    assert locate.find_llc(14).path == locate.find_llc(on_path).path == on_path


def test_a_missing_tool_names_the_fix_and_downloads_nothing(bare):
    diagram = mirlab.cfg(mirlab.parse_mir("bb.0:"))
    for work in (lambda: mirlab.trace(CASES / "sample.c"), lambda: diagram.save(bare / "cfg.png")):
        with pytest.raises(MirlabError, match="mirlab install"):
            work()
    doctor = CliRunner().invoke(cli.main, ["doctor"])
    assert (doctor.exit_code, doctor.output.count("MISSING")) == (1, 4)
    assert not (bare / "home").exists()


def test_an_interrupted_install_leaves_nothing_usable(bare, monkeypatch):
    def half(choose, downloads, staging, prefix):
        fake_llc(staging / "bin/llc", 22)
        with pytest.raises(MirlabError):
            locate.find_llc()
        raise KeyboardInterrupt

    monkeypatch.setattr(conda, "fetch", half)
    with pytest.raises(KeyboardInterrupt):
        install.install_llvm(22)
    assert [p.name for p in (bare / "home").iterdir() if p.name != ".lock"] == []


def test_lab_keeps_edits(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(os, "execv", lambda _, command: started.append(command))
    (tmp_path / "00-tour.ipynb").write_text("mine")
    assert CliRunner().invoke(cli.main, ["lab", str(tmp_path), "--no-browser"]).exit_code == 0
    assert (tmp_path / "00-tour.ipynb").read_text() == "mine"
    assert list(tmp_path.glob("01-*.ipynb"))
    assert started[0][-1] == "--no-browser"


def test_importing_is_light():
    heavy = {"numpy", "pandas", "matplotlib", "ipywidgets", "anywidget", "IPython"}
    script = f"import sys, mirlab; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_passes_and_diff_print_to_a_terminal(tmp_path, sample):
    listed = CliRunner().invoke(
        cli.main, ["passes", str(CASES / "sample.c"), "--target=s390x", "-f", "sum", "--changed"]
    )
    assert "virtregrewriter" in listed.output
    assert "no change" not in listed.output
    sample.save(tmp_path / "saved.log")
    shown = CliRunner().invoke(
        cli.main, ["diff", str(tmp_path / "saved.log"), "-f", "sum", "--pass", "prologepilog"]
    )
    assert "+   STMG" in shown.output
    wrong = CliRunner().invoke(cli.main, ["diff", str(tmp_path / "saved.log"), "--pass", "prologepilogue"])
    assert (wrong.exit_code, "Nearest: prologepilog" in wrong.output) == (1, True)


def test_whole_versions_are_compared(bare):
    fake_llc(bare / "home/llvm-21/bin/llc", "21.1.2")
    later = fake_llc(bare / "bin/llc-21", "21.1.10")
    assert locate.find_llc().path == locate.find_llc(21).path == later


@pytest.fixture
def mirror(bare, monkeypatch):
    """The URL of a folder with one package, which no other channel has."""
    channel = bare / "mirror" / "conda-forge"
    record = {
        "name": "only-here",
        "version": "1",
        "build": "0",
        "build_number": 0,
        "depends": [],
        "timestamp": 1,
    }
    for subdir in ("noarch", str(rattler.Subdir.current())):
        (channel / subdir).mkdir(parents=True)
        packages = {"only-here-1-0.tar.bz2": record | {"subdir": subdir}} if subdir == "noarch" else {}
        (channel / subdir / "repodata.json").write_text(json.dumps({"packages": packages}))
    with tarfile.open(channel / "noarch" / "only-here-1-0.tar.bz2", "w:bz2") as package:
        for name, text in {
            "info/index.json": json.dumps(record),
            "info/files": "marker",
            "marker": "hello",
        }.items():
            (bare / "part").write_text(text)
            package.add(bare / "part", name)
    monkeypatch.setenv("HOME", str(bare))
    return channel.parent.as_uri()


@pytest.mark.parametrize(
    "setting",
    ["channel_alias: URL", "custom_channels: {conda-forge: URL/}", "channels: [URL/conda-forge, defaults]",
     "mirrored_channels: {conda-forge: [URL/conda-forge]}", ""],
)  # fmt: skip
def test_a_conda_mirror_is_used(bare, mirror, monkeypatch, setting):
    (bare / ".condarc").write_text(setting.replace("URL", mirror))
    if not setting:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", mirror)
    assert (install.install_packages("probe", "only-here") / "marker").read_text() == "hello"


def test_an_install_leaves_no_thread_to_crash_the_exit(mirror, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", mirror)
    script = """
import psutil
from mirlab.toolchain.install import install_packages
install_packages("probe", "only-here")
print(psutil.Process().num_threads(), psutil.Process().children())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "1 []\n"


@pytest.mark.parametrize(("what", "missing"), [("99", "clang-99"), ("headers", "zig")])
def test_a_package_that_the_channel_lacks_is_named(bare, mirror, monkeypatch, what, missing):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", mirror)
    result = CliRunner().invoke(cli.main, ["install", what])
    assert result.exit_code == 1
    assert result.output.startswith("Error: cannot install ")
    assert missing in result.output


def test_a_pipe_that_cannot_grow_is_no_harm(monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(process.fcntl, "fcntl", refuse)
    assert process.run(["echo", "hi"], meanwhile=lambda _: False).stdout == b"hi\n"
