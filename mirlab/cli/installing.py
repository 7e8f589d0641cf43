"""The commands that set mirlab up."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from mirlab.errors import MirlabError
from mirlab.runtime import files
from mirlab.toolchain import assertions, libraries, locate
from mirlab.toolchain.tools import DEFAULT_VERSION


@click.command()
@click.argument(
    "what",
    default=str(DEFAULT_VERSION),
    metavar="[VERSION | headers | assertions | glibc-ARCH | zig | qemu-aarch64]",
)
def install(what: str) -> None:
    """Fetch LLVM, lld and Graphviz into your cache, or one of the optional tools and libraries."""
    from mirlab.toolchain.install import (
        install_assertions,
        install_glibc,
        install_graphviz,
        install_headers,
        install_linker,
        install_llvm,
        install_qemu,
        install_zig,
    )

    glibcs = {f"glibc-{architecture}": architecture for architecture in libraries.GLIBC}
    if what == "assertions":
        for version in assertions.LLVMLITE:
            click.echo(f"LLVM {version} with assertions is in {install_assertions(version)}")
    elif what == "headers":
        click.echo(f"The headers are in {install_headers()}")
    elif what in glibcs:
        click.echo(f"glibc is in {install_glibc(glibcs[what])}")
    elif what == "zig":
        click.echo(f"Zig is in {install_zig()}")
    elif what == "qemu-aarch64":
        click.echo(f"qemu is in {install_qemu('aarch64')}")
    elif what.isdecimal() and int(what):
        click.echo(f"LLVM {int(what)} is in {install_llvm(int(what))}")
        click.echo(f"Graphviz is in {install_graphviz()}")
        click.echo(f"lld is in {install_linker()}")
    else:
        names = ", ".join(["headers", "assertions", *glibcs, "zig", "qemu-aarch64"])
        raise click.BadParameter(f"expected a major version of LLVM or one of {names}, not {what!r}")


@click.command()
def doctor() -> None:
    """Say which llc, clang, lld and dot mirlab would use. Exits with 1 if one is missing."""
    searches: dict[str, Callable[[], str]] = {
        "llc": lambda: f"{(llc := locate.find_llc()).path} (LLVM {llc.release})",
        "clang": lambda: str(locate.find_clang(locate.find_llvm()).path),
        "lld": lambda: str(locate.find_linker()),
        "dot": lambda: str(locate.find_dot()),
    }
    missing = False
    for tool, search in searches.items():
        try:
            click.echo(f"{tool:6} {search()}")
        except MirlabError as error:
            click.echo(f"{tool:6} MISSING: {error}")
            missing = True
    click.echo("\nLLVM's reasons come from a compiler with assertions, or else from llvmlite:")
    for version in assertions.LLVMLITE:
        library = assertions.library(version) or "not installed; run `mirlab install assertions`"
        click.echo(f"  {version:<8} {library}")
    click.echo("\nTo run a program as a process, besides this system's own libraries:")
    optional = {"zig": libraries.find_zig}
    optional |= {f"qemu-{each}": partial(libraries.find_qemu, each) for each in libraries.QEMU}
    for tool, find in optional.items():
        try:
            click.echo(f"  {tool:14} {find()}")
        except MirlabError as error:
            click.echo(f"  {tool:14} {error}")
    for architecture in libraries.GLIBC:
        name = f"glibc-{architecture}"
        click.echo(
            f"  {name:14} {libraries.glibc(architecture) or f'not installed; run `mirlab install {name}`'}"
        )
    click.echo(f"\nInstalls go in {locate.home()}. Every llc and clang found:")
    for each in locate.every("llc") + locate.every("clang"):
        click.echo(f"  {each.release:8} {each.path}{' (with assertions)' if each.has_assertions else ''}")
    sys.exit(missing)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[FOLDER] [JUPYTERLAB OPTIONS]")
def lab(arguments: tuple[str, ...]) -> None:
    """Copy the notebooks into FOLDER (default: mirlab-notebooks) and open the tour. No file is overwritten."""
    named = bool(arguments) and not arguments[0].startswith("-")
    folder = Path(arguments[0] if named else "mirlab-notebooks").absolute()
    source = files.shipped("notebooks")
    for original in sorted(source.rglob("*")):
        copy = folder / original.relative_to(source)
        hidden = any(part.startswith((".", "__")) for part in original.relative_to(source).parts)
        if original.is_file() and not hidden and not os.path.lexists(copy):
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise MirlabError(f"cannot create {copy.parent}: {error.strerror}") from None
            with files.replacing(copy) as file, original.open("rb") as content:
                shutil.copyfileobj(content, file)
    start = [f"--ServerApp.root_dir={folder}", "--LabApp.default_url=/lab/tree/00-tour.ipynb"]
    start += ["--allow-root"] if os.geteuid() == 0 else []
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *start, *arguments[named:]])
