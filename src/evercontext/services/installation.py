"""Which program is installed, and the agents' files that it is installed in."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress

from evercontext.agents import claude_settings, hosts
from evercontext.agents.hosts import CLAUDE, Host
from evercontext.errors import InvalidInputError
from evercontext.locations import Locations
from evercontext.services.json_file import JsonFile
from evercontext.services.project import Data

_GROUPS = {"all": hosts.NAMES, "both": ("claude", "codex")}


def own_program() -> list[str]:
    """By its full path: an agent started from a desktop has another PATH, and other tools are called `ec` too."""
    for folder in (
        sysconfig.get_path("scripts"),
        sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")),
    ):
        # Not `shutil.which`, which on Windows looks in the working directory first.
        if os.access(found := os.path.join(folder, "ec.exe" if sys.platform == "win32" else "ec"), os.X_OK):
            return [found.replace(os.sep, "/")]
    return [sys.executable.replace(os.sep, "/"), "-P", "-m", "evercontext"]


def agents_named(names: Iterable[str]) -> list[Host]:
    asked = [word.strip().lower() for name in names for word in name.split(",")]
    wanted = {each for word in asked for each in _GROUPS.get(word, [word])}
    if unknown := sorted(wanted.difference(hosts.NAMES)):
        raise InvalidInputError(f"There is no agent {unknown[0]!r}. Use {', '.join(hosts.NAMES)}, both or all.")
    return [hosts.named(name) for name in hosts.NAMES if name in wanted]


def enabled_agents(locations: Locations) -> list[Host]:
    return [host for host in agents_named(["all"]) if hosts.is_installed(host, locations.main_worktree)]


def hooks_file(locations: Locations, host: Host = CLAUDE) -> JsonFile:
    containers = claude_settings.hook_containers(host)
    if host.server_file == host.hooks_file:
        containers += claude_settings.server_containers(locations.main_worktree, host)
    return JsonFile(os.path.join(locations.main_worktree, host.hooks_file), containers)


def registry_file(locations: Locations, host: Host = CLAUDE) -> JsonFile:
    """Where the agent reads its MCP servers."""
    root = locations.main_worktree
    path = os.path.join(root, host.server_file) if host.server_file else claude_settings.registry_path()
    if path.endswith(".toml"):
        from evercontext.services.toml_file import TomlFile

        return TomlFile(path, claude_settings.server_containers(root, host))
    return JsonFile(path, claude_settings.server_containers(root, host))


def off_switch(settings: Data) -> str | None:
    """The setting, if any, with which no hook in that file runs."""
    if isinstance(config := settings.get("hooksConfig"), dict) and config.get("enabled") is False:
        return "hooksConfig.enabled = false"
    return "disableAllHooks" if settings.get("disableAllHooks") else None


def plugin_serves(locations: Locations | None) -> bool:
    """The Claude Code plugin offers tools where there is a store, unless `ec enable` has registered the same ones."""
    if locations is None or not locations.is_active():
        return False
    with suppress(InvalidInputError):
        return claude_settings.registered_server(registry_file(locations).data, locations.main_worktree) is None
    return True
