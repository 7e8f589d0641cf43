"""What `make docs` adds to the Markdown: the API reference, and a check that the site needs no other host."""

import inspect
import re
from importlib import import_module
from pathlib import Path

from mkdocs.exceptions import PluginError

from mirlab import tables
from mirlab.tables.frames import DECLARED, dtypes

ROOT = Path(__file__).resolve().parents[2]
REFERENCE = re.compile(r"^<!-- reference: ([\w.]+) -->$", re.M)
LINK_UPWARD = re.compile(r"\[(?P<text>[^\[\]]+)\]\((?P<path>\.\./[^)#\s]+)[^)\s]*\)")
FROM_ANOTHER_HOST = re.compile(
    r"""(?:<(?!a\s)\w+\s[^<>]*?\b(?:src|srcset|href|data|poster)=|url\(|@import)\s*["']?((?:https?:)?//[^\s"')>]+)"""
)
HAVE_OWN_PAGES = ("mirlab.tables", "mirlab.plots", "mirlab.edit")
# The columns that a field of type `Place` becomes.
PLACE = {
    "step": "The index in the history of the step that the row points at.",
    "position": "The index of the instruction in that step's snapshot.",
    "side": "Which snapshot of the step holds the instruction: `before` or `after`.",
}


def names_of(module):
    """An mkdocstrings directive for each public name of a module."""
    public = {name: getattr(module, name) for name in module.__all__}
    lines = []
    for title, is_of_kind in [("Functions", inspect.isfunction), ("Classes", inspect.isclass)]:
        if names := [name for name, item in public.items() if is_of_kind(item)]:
            lines += [f"## {title}", *(f"::: {module.__name__}.{name}" for name in names)]
    for item in public.values():
        if inspect.ismodule(item) and item.__name__ not in HAVE_OWN_PAGES:
            lines += [f"::: {item.__name__}\n    options: {{heading_level: 2}}"]
    return "\n\n".join(lines)


def column_notes(row_type, config):
    """The docstring of each field that has one. Python drops these, so they are read from the source."""
    handler = config.plugins["mkdocstrings"].get_handler("python")
    row = handler.collect(f"{row_type.__module__}.{row_type.__qualname__}", handler.get_options({}))
    fields = {name: each for name, each in row.all_members.items() if each.is_attribute}
    notes = {name: note for name, note in PLACE.items() if name not in fields and "side" not in fields}
    return notes | {name: each.docstring.value for name, each in fields.items() if each.docstring}


def explained_in(name):
    """The link that reference/tables.md gives for a table, as seen from reference/api/."""
    listing = (ROOT / "docs/reference/tables.md").read_text().partition("## Where each table is explained")[2]
    row = re.search(
        rf"^\|[^|]*`{name}`[^|]*\|[^|]*?(?:\]\((?P<path>[^)]+)\))? \|$", listing.split("\n## ")[0], re.M
    )
    return f"../{row['path']}" if row and row["path"] else "../tables.md"


def table_entry(name, config):
    """A table's signature, its docstring and its columns."""
    table = DECLARED[name]
    signature = str(inspect.signature(getattr(tables, name)))
    signature = re.sub(r"(: |-> )'([^']*)'", r"\1\2", signature)  # Annotations are printed as strings.
    notes = column_notes(table.row_type, config)
    lines = [f"## `{name}`", "", "```python", f"tables.{name}{signature}", "```", ""]
    lines += [f"::: {table.rows.__module__}.{table.rows.__name__}"]
    lines += ["    options: {show_root_heading: false, show_root_toc_entry: false, show_signature: false,"]
    lines += ["      separate_signature: false}", ""]
    lines += [f"[The manual explains this table]({explained_in(name)}). These are its columns:", ""]
    lines += ["| Column | dtype | Note |", "|---|---|---|"]
    for column, dtype in dtypes(table).items():
        note = " ".join(notes.get(column, "").split())
        lines.append(f"| `{column}` | `{dtype}` | {note} |")
    return "\n".join(lines)


def reference(module_name, config):
    if module_name == "mirlab.tables":
        return "\n\n".join(table_entry(name, config) for name in tables.__all__)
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
    return REFERENCE.sub(lambda marker: reference(marker[1], config), markdown)


def on_post_build(config):
    for path in Path(config.site_dir).rglob("*"):
        if path.suffix in (".html", ".css", ".svg") and (urls := FROM_ANOTHER_HOST.findall(path.read_text())):
            raise PluginError(f"{path} loads {urls[0]} from another host")
