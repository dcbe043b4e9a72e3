"""What config.toml says about providers and databases. It is only ever read."""

import os
from contextlib import suppress
from functools import cache

import tomli

from cr.clients.codex.places import own_home
from cr.clients.system import from_environment, names_in
from cr.errors import FAILURES
from cr.storage.lines import Json, mapping, string
from cr.storage.storage import FileStorage

_BUILT_IN = ("openai", "oss", "ollama", "ollama-chat", "lmstudio", "amazon-bedrock")
_SYSTEM_WIDE = "/etc/codex"


@cache
def _read(path: str) -> Json | None:
    with suppress(*FAILURES, ValueError), FileStorage(path).open() as file:
        return tomli.loads(file.read().decode("utf-8-sig"))
    return None


def _config(home: str) -> Json | None:
    return _read(os.path.join(home, "config.toml"))


def database_folder(home: str) -> str:
    moved = from_environment("CODEX_SQLITE_HOME") if home == own_home() else ""
    setting = string((_config(home) or {}).get("sqlite_home"))
    return os.path.join(home, os.path.expanduser(setting) or moved)


def current_provider(home: str) -> str:
    config = _config(home) or {}
    profile = mapping(mapping(config.get("profiles")).get(string(config.get("profile"))))
    return string(profile.get("model_provider") or config.get("model_provider")) or "openai"


@cache
def is_gone(home: str, provider: str) -> bool:
    """False where there is no telling. Profiles and administrators have files of their own."""
    if provider in _BUILT_IN or _config(home) is None:
        return False
    folders = home, _SYSTEM_WIDE
    paths = [os.path.join(f, n) for f in folders for n in names_in(f) if n.endswith("config.toml")]
    return all(
        (config := _read(path)) is not None
        and provider not in mapping(config.get("model_providers"))
        for path in paths
    )
