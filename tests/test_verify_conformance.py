"""verify on LLVM's own .mir tests."""

import pytest

from mirlab.analysis.verify import verify
from tests.test_conformance import manifest, read

pytestmark = pytest.mark.conformance


@pytest.mark.parametrize("row", manifest("ok"))
def test_no_error_where_llc_finds_none(row):
    assert [finding for finding in verify(read(row)) if finding.severity == "error"] == []
