"""The README's and the manual's examples show what the pages say, and their links lead somewhere."""

import re

import pytest

from tests.manual import EXAMPLE, PAGES, comparable, with_outputs
from tests.workloads import ROOT

SLOW = {"which-option-would-change-this.md"}
WITH_EXAMPLES = [
    pytest.param(page, marks=pytest.mark.sweep if page.name in SLOW else ())
    for page in PAGES
    if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_show_what_the_page_says(page):
    assert comparable(with_outputs(page)) == comparable(page.read_text()), "run python -m tests.manual"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(
        r"\]\((?!https?:|#)([^)#\s]+)", re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    )
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
