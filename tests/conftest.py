import pytest

import mirlab
from tests.workloads import CASES, PNG, stb


@pytest.fixture(scope="session", autouse=True)
def newest_tested_llvm():
    """A developer's own MIRLAB_LLVM, or a newer llc on PATH, would change what the tests see."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MIRLAB_LLVM", "22")
        yield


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
