"""LLVM 6 is halfway between two syntaxes of dumps. It takes a minute to install."""

import pytest

from tests import test_pastes


@pytest.mark.parametrize("target", ["x86_64", "thumbv7", "hexagon"])
def test_dumps_of_llvm_6(target):
    test_pastes.test_old_dumps_read_as_the_mir_that_the_same_llc_writes(target, version=6)
