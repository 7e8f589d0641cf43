"""The arguments that several commands take."""

from __future__ import annotations

import click

input_argument = click.argument("input_path", metavar="[INPUT] [-- COMMAND]", required=False)
function_option = click.option("--function", "-f", help="Only this function.")
csv_option = click.option(
    "--csv", "form", flag_value="csv", help="Every column as CSV, safe to open in a spreadsheet."
)
json_option = click.option(
    "--json", "form", flag_value="json", help="Every column as JSON, one object for each row."
)
