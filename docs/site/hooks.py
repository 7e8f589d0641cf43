"""What `make docs` adds to the Markdown: the API reference, and a check that the site needs no other host."""

import ast
import inspect
import re
from enum import EnumMeta
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

from mkdocs.exceptions import PluginError

from mirlab import tables
from mirlab.explain.table import _cell as as_cell
from mirlab.history import Place
from mirlab.tables.frames import DECLARED, dtypes

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = re.compile(r"^<!-- reference: ([\w.]+) -->$", re.M)
LINK_UPWARD = re.compile(r"\[(?P<text>[^\[\]]+)\]\((?P<path>\.\./[^)#\s]+)[^)\s]*\)")
FROM_ANOTHER_HOST = re.compile(
    r"""(?:<(?!a\s)\w+\s[^<>]*?\b(?:src|srcset|href|data|poster)=|url\(|@import)\s*["']?((?:https?:)?//[^\s"')>]+)"""
)
HAVE_OWN_PAGES = ("mirlab.tables", "mirlab.plots", "mirlab.edit")
FUNCTION_NOTE = (
    "The function's symbol. This column is there only when the table covers a whole trace or module."
)


def directive(module, name):
    """A class that lists its attributes in its docstring does not get an empty entry for each of them too."""
    if "Attributes:" in getattr(module, name).__doc__:
        return f"::: {module.__name__}.{name}\n    options: {{show_if_no_docstring: false}}"
    return f"::: {module.__name__}.{name}"


def names_of(module):
    """An mkdocstrings directive for each public name of a module."""
    public = {name: getattr(module, name) for name in module.__all__}
    lines = []
    for title, is_of_kind in [("Functions", inspect.isfunction), ("Classes", inspect.isclass)]:
        if names := [name for name, item in public.items() if is_of_kind(item)]:
            lines += [f"## {title}", *(directive(module, name) for name in names)]
    for item in public.values():
        if inspect.ismodule(item) and item.__name__ not in HAVE_OWN_PAGES:
            lines += [f"::: {item.__name__}\n    options: {{heading_level: 2}}"]
    return "\n\n".join(lines)


def field_docstrings(row_type):
    """Python drops the docstring under a field, so it is read from the source."""
    (definition,) = ast.parse(inspect.getsource(row_type)).body
    return {
        field.target.id: " ".join(following.value.value.split())
        for field, following in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr)
    }


def possible_values(annotation):
    """The cells that a `Literal` or an `Enum` allows, with or without None. Other types list none."""
    if get_origin(annotation) in (Union, UnionType):
        return [value for each in get_args(annotation) for value in possible_values(each)]
    if get_origin(annotation) is Literal:
        return [as_cell(each) for each in get_args(annotation) if each is not None]
    return list(map(as_cell, annotation)) if isinstance(annotation, EnumMeta) else []


def column_notes(row_type):
    """Each column's note. A field without a docstring fails the build."""
    docstrings, notes = field_docstrings(row_type), {}
    for name, annotation in get_type_hints(row_type).items():
        if not (note := docstrings.get(name)):
            field = f"{row_type.__module__}.{row_type.__name__}.{name}"
            raise PluginError(f"{field} needs a docstring under it, which becomes the note of its column")
        if annotation is Place:
            notes["step"] = f"The index of the step in the history. {note}"
            notes["position"] = (
                "The index of the instruction in its snapshot. It is missing if there is none."
            )
            notes["side"] = "The snapshot of the step that holds the instruction, `before` or `after`."
        elif values := possible_values(annotation):
            notes[name] = f"{note} The possible values are {', '.join(f'`{value}`' for value in values)}."
        else:
            notes[name] = note
    return notes


def explained_in(name):
    """The link that reference/tables.md gives for a table, as seen from reference/api/."""
    listing = (ROOT / "docs/reference/tables.md").read_text().partition("## Where each table is explained")[2]
    row = re.search(
        rf"^\|[^|]*`{name}`[^|]*\|[^|]*?(?:\]\((?P<path>[^)]+)\))? \|$", listing.split("\n## ")[0], re.M
    )
    return f"../{row['path']}" if row and row["path"] else "../tables.md"


def table_entry(name):
    """A table's signature, its docstring and its columns."""
    table = DECLARED[name]
    signature = str(inspect.signature(getattr(tables, name)))
    signature = re.sub(r"(: |-> )'([^']*)'", r"\1\2", signature)  # Annotations are printed as strings.
    notes = column_notes(table.row_type)
    lines = [f"## `{name}`", "", "```python", f"tables.{name}{signature}", "```", ""]
    lines += [f"::: {table.rows.__module__}.{table.rows.__name__}"]
    lines += ["    options: {show_root_heading: false, show_root_toc_entry: false, show_signature: false,"]
    lines += ["      separate_signature: false}", ""]
    lines += [f"[The manual explains this table]({explained_in(name)}). These are its columns:", ""]
    lines += ["| Column | dtype | Note |", "|---|---|---|"]
    if table.subject:
        lines.append(f"| `function` | `string` | {FUNCTION_NOTE} |")
    lines += [f"| `{column}` | `{dtype}` | {notes[column]} |" for column, dtype in dtypes(table).items()]
    return "\n".join(lines)


def reference(module_name):
    if module_name == "mirlab.tables":
        return "\n\n".join(table_entry(name) for name in tables.__all__)
    return names_of(import_module(module_name))


def on_page_markdown(markdown, page, config, files):
    def within_the_site(link):
        """The site holds only docs/, so a link to the rest of the repository becomes that file's path."""
        target = (Path(page.file.abs_src_path).parent / link["path"]).resolve()
        if target.is_relative_to(ROOT / "docs") or not target.exists():
            return link[0]
        path = target.relative_to(ROOT).as_posix()
        return f"`{path}`" if link["text"].strip("`") == path else f"{link['text']} (`{path}`)"

    markdown = LINK_UPWARD.sub(within_the_site, markdown)
    markdown = re.sub(r"^```output$", "```{.text .output}", markdown, flags=re.M)
    return REFERENCE.sub(lambda marker: reference(marker[1]), markdown)


def on_post_build(config):
    for path in Path(config.site_dir).rglob("*"):
        if path.suffix in (".html", ".css", ".svg") and (urls := FROM_ANOTHER_HOST.findall(path.read_text())):
            raise PluginError(f"{path} loads {urls[0]} from another host")
