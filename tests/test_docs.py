"""The README's and the manual's examples show what the pages say, and their links lead somewhere."""

import re
from dataclasses import dataclass
from enum import Enum
from typing import Literal

import pytest
from mkdocs.exceptions import PluginError

from docs.site import hooks
from mirlab.tables.frames import DECLARED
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


def test_the_navigation_and_the_index_list_every_page():
    pages = [page.relative_to(ROOT / "docs").as_posix() for page in PAGES[1:]]
    navigation = (ROOT / "mkdocs.yml").read_text().partition("\nnav:\n")[2]
    assert sorted(re.findall(r"[\w/-]+\.md$", navigation, re.M)) == sorted(pages)
    index = (ROOT / "docs/index.md").read_text()
    assert [page for page in pages if f"({page})" not in index] == ["index.md"]


@pytest.mark.parametrize(
    ("text", "loaded"),
    [
        ('<script src="https://a.example/x.js"></script>', ["https://a.example/x.js"]),
        ("<link rel=stylesheet href=//a.example/x.css>", ["//a.example/x.css"]),
        ("<img alt='' src='http://a.example/x.png'>", ["http://a.example/x.png"]),
        ("@import 'https://a.example/x.css';", ["https://a.example/x.css"]),
        ("@font-face{src:url(https://a.example/x.woff)}", ["https://a.example/x.woff"]),
        ('<a href="https://a.example/">a link</a> <script src="../x.js"></script>', []),
    ],
)
def test_the_build_notices_what_comes_from_another_host(text, loaded):
    assert hooks.FROM_ANOTHER_HOST.findall(text) == loaded


def test_every_column_has_a_note():
    for name, table in DECLARED.items():
        assert tuple(hooks.column_notes(table.row_type)) == table.columns, name


class Width(Enum):
    NARROW = "narrow"
    WIDE = 64


@dataclass
class Noted:
    kind: Literal["load", "store"] | None
    """What it
    does."""
    width: Width
    """Its width."""


@dataclass
class Unnoted:
    size: int
    count: int
    """How many there are."""


def test_a_note_lists_the_values_that_the_type_allows():
    assert hooks.column_notes(Noted) == {
        "kind": "What it does. The possible values are `load`, `store`.",
        "width": "Its width. The possible values are `narrow`, `WIDE`.",
    }


def test_the_build_refuses_a_column_without_a_note():
    with pytest.raises(PluginError, match=r"Unnoted\.size needs a docstring"):
        hooks.column_notes(Unnoted)
