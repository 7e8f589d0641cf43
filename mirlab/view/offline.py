"""`report`: the explorer in one HTML file that needs no kernel and no network."""

from __future__ import annotations

import json
from html import escape
from pathlib import Path

from mirlab.runtime import files
from mirlab.view import bundle
from mirlab.view.answers import Answers, Subject

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


def report(subject: Subject, path: files.PathLike) -> Path:
    """Write the explorer to one self-contained HTML file, and return the file's path.

    Args:
        subject: The trace, history, step, module or function to show.
        path: The file to write.
    """
    answers = Answers(subject)
    with files.replacing(path, answers.inputs) as file:
        held = answers.everything()
        failed = [name for name in answers.names if answers.history(name).failure]
        first = (failed or answers.names)[0]
        data = json.dumps({"function": first, "step": answers.opening_step(first), "answers": held})
        data = data.replace("<", "\\u003c")
        page = (
            f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{escape(first)} · mirlab</title>\n'
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><link rel="icon" href="data:,">\n'
            f'<meta name="viewport" content="width=device-width"><style>{bundle.style()}</style>\n'
            f'<body class="mirlab-report"><script type="application/json" id="data">{data}</script>\n'
            f'<script type="module">{bundle.script("report.js")}</script></body></html>\n'
        )
        file.write(page.encode())
    return files.path_of(path)
