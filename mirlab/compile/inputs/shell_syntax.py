"""The grammar of a POSIX shell's line: lists, pipelines, subshells and groups. Words keep their quotes."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from mirlab.errors import MirlabError

SUBSTITUTION = r"`[^`]*`|\$\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)|\$\{[^}]*\}"
DOUBLE_QUOTED = rf'"(?:\\.|{SUBSTITUTION}|[^"\\])*+"'
_TOKEN = re.compile(
    r"[ \t\xa0]+|\\\n|#[^\n]*"
    r"|(?P<refused><<|[<>]\()"
    r"|(?P<redirect>\d*[<>]&(?:\d+|-)|\d*>[>|&]?|&>>?|\d*<)"
    r"|(?P<operator>&&|\|\||\|&?|[;&()\n])"
    rf"""|(?P<word>(?:\\.|{SUBSTITUTION}|[^ \t\n\xa0|&;<>()'"\\]|'[^']*'|{DOUBLE_QUOTED})++)""",
    re.S,
)
_MOST_NESTING = 50


@dataclass(slots=True)
class Simple:
    """A program and its arguments."""

    words: list[str] = field(default_factory=list)
    stdin: str | None = None
    outputs: list[str] = field(default_factory=list)
    """The files after `>`."""


@dataclass(frozen=True, slots=True)
class Group:
    """`( ... )` or `{ ...; }`."""

    body: list[Pipeline]
    is_subshell: bool


@dataclass(frozen=True, slots=True)
class Pipeline:
    stages: list[Simple | Group]
    followed_by: str
    """`&&`, `||`, `&`, or `;` for any other end."""


def parse(line: str) -> list[Pipeline]:
    tokens = deque(_tokens(line + "\n"))
    return _pipelines(tokens, closer=None, depth=0)


def flattened(pipelines: list[Pipeline]) -> Iterator[list[Simple]]:
    """The programs of every pipeline, those within groups included."""
    for pipeline in pipelines:
        yield [stage for stage in pipeline.stages if isinstance(stage, Simple)]
        for stage in pipeline.stages:
            if isinstance(stage, Group):
                yield from flattened(stage.body)


def _tokens(line: str) -> Iterator[re.Match[str]]:
    at = 0
    while at < len(line):
        token = _TOKEN.match(line, at)
        if not token:
            raise MirlabError(f"this quote is never closed: {line[at : at + 60].strip()}")
        if token["refused"]:
            raise MirlabError(f"mirlab uses no shell, and cannot read {token[0]}. Put that text in a file.")
        at = token.end()
        if token.lastgroup:
            yield token


def _pipelines(tokens: deque[re.Match[str]], closer: str | None, depth: int) -> list[Pipeline]:
    if depth > _MOST_NESTING:
        raise MirlabError("this command's parentheses are nested too deeply")
    found, stages = [], []
    while tokens and tokens[0][0] != closer:
        stage = _stage(tokens, depth)
        if stage != Simple():
            stages.append(stage)
        if tokens and tokens[0][0] == ")" != closer:
            raise MirlabError("this command has a ) that closes nothing")
        operator = tokens.popleft()[0] if tokens and tokens[0][0] != closer else ";"
        if stages and stage != Simple() and operator not in ("|", "|&"):
            found.append(Pipeline(stages, operator if operator in ("&&", "||", "&") else ";"))
            stages = []
    if closer and not tokens:
        raise MirlabError(f"this command lacks a closing {closer}")
    return [*found, Pipeline(stages, ";")] if stages else found


def _stage(tokens: deque[re.Match[str]], depth: int) -> Simple | Group:
    group, simple = None, Simple()
    if closer := {"(": ")", "{": "}"}.get(tokens[0][0]):
        tokens.popleft()
        group = Group(_pipelines(tokens, closer, depth + 1), is_subshell=closer == ")")
        tokens.popleft()
    while tokens and not tokens[0]["operator"] and not (group and tokens[0][0] == "}"):
        token = tokens.popleft()
        if token["word"]:
            simple.words.append(token[0])
        elif not re.search(r"&[\d-]", token[0]) and tokens and tokens[0]["word"]:
            file = tokens.popleft()[0]
            if token[0] in ("<", "0<"):
                simple.stdin = file
            else:
                simple.outputs.append(file)
    if tokens and tokens[0][0] == "(":
        before = " ".join(simple.words[-3:])
        raise MirlabError(
            f"mirlab cannot read the ( after {before!r}. If it is part of an argument, quote it."
        )
    return group or simple
