"""Where this machine is configured to get conda-forge from."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from mirlab.errors import ToolError
from mirlab.runtime import files

CHANNEL = "conda-forge"


def _settings() -> Iterator[dict[str, Any]]:
    """conda's and mamba's settings, those that take precedence first."""
    env = os.environ
    for tool in ("CONDA", "MAMBA"):
        yield {
            "channel_alias": env.get(f"{tool}_CHANNEL_ALIAS"),
            "channels": env.get(f"{tool}_CHANNELS", "").split(","),
        }
    user = Path.home()
    prefixes = [
        Path(env[name]) for name in ("CONDA_PREFIX", "CONDA_ROOT", "MAMBA_ROOT_PREFIX") if env.get(name)
    ]
    prefixes += [Path(env["CONDA_EXE"]).parent.parent] if env.get("CONDA_EXE") else []
    config = Path(env.get("XDG_CONFIG_HOME") or user / ".config")
    folders = [*prefixes[:1], user, user / ".conda", config / "conda", *prefixes[1:], Path("/etc/conda")]
    paths = [Path(env[name]) for name in ("MAMBARC", "CONDARC") if env.get(name)]
    paths += [folder / name for folder in folders for name in (".mambarc", ".condarc", "condarc")]
    for path in filter(Path.is_file, paths):
        try:
            settings = yaml.safe_load(os.path.expandvars(files.decode(files.read_bytes(path))))
        except yaml.YAMLError as error:
            raise ToolError(f"cannot read conda's settings in {path}: {error}") from None
        if isinstance(settings, dict):
            yield settings


def _entry(settings: dict[str, Any], key: str) -> list[str]:
    table = settings.get(key)
    value = table.get(CHANNEL) if isinstance(table, dict) else None
    return [str(each) for each in value] if isinstance(value, list) else [str(value)] if value else []


def conda_forge() -> str:
    """The URL of the configured mirror, else the channel's name. A setting for this channel beats a general one."""
    every = list(_settings())
    urls: list[str] = []
    for settings in every:
        urls += _entry(settings, "mirrored_channels") + _entry(settings, "custom_multichannels")
        urls += [f"{base.rstrip('/')}/{CHANNEL}" for base in _entry(settings, "custom_channels")]
        listed = [str(channel).rstrip("/") for channel in settings.get("channels") or ()]
        urls += [url for url in listed if url.endswith(f"/{CHANNEL}")]
    urls += [f"{str(s['channel_alias']).rstrip('/')}/{CHANNEL}" for s in every if s.get("channel_alias")]
    return urls[0] if urls else CHANNEL
