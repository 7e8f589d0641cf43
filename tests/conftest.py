import gc

import pytest

import mirlab
from mirlab.runtime.workers import end_resting
from tests.workloads import CASES, PNG, stb


def pytest_configure():
    """Each full collection walks the millions of objects in the shared traces, so they should be rare."""
    gc.set_threshold(50_000)


def pytest_collection_modifyitems(items):
    for item in items:
        given = getattr(item, "callspec", None) and item.callspec.params
        other_llvm = given and any(given.get(name, 22) != 22 for name in ("llvm", "version"))
        if other_llvm or "stb_run" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def newest_tested_llvm():
    """A developer's own MIRLAB_LLVM, or a newer llc on PATH, would change what the tests see."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIRLAB_LLVM", "22")
        yield


@pytest.fixture(autouse=True)
def no_resting_workers():
    """Those of a shared trace would be counted among the next test's processes."""
    yield
    end_resting()


@pytest.fixture
def without_facts(monkeypatch):
    """Every target is as an out-of-tree one would be."""
    monkeypatch.setattr("mirlab.mir.fact_files._places", lambda *_: [])


@pytest.fixture(scope="session")
def stb_run():
    return mirlab.trace(stb())


@pytest.fixture(scope="session")
def png(stb_run):
    return stb_run[PNG]


@pytest.fixture(scope="session")
def sample():
    """A few small C functions on SystemZ."""
    return mirlab.trace(CASES / "sample.c", target="s390x", cpu="z13")
