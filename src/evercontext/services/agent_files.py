"""Putting our hooks and our MCP server into each agent's files, and taking them out."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from evercontext.agents import claude_settings, hosts
from evercontext.agents.hosts import CLAUDE, Host
from evercontext.errors import EcError
from evercontext.git.repository import Repository
from evercontext.locations import Locations
from evercontext.services.install_memo import InstallMemo
from evercontext.services.installation import hooks_file, registry_file
from evercontext.services.json_file import JsonFile
from evercontext.services.project import Data

REGISTRY = "registry"
_NO_REGISTER = ", or pass --no-register"


def in_checkout(host: Host, register: bool = True) -> list[str]:
    return list(dict.fromkeys(filter(None, [host.hooks_file, host.server_file if register else None])))


def refuse_tracked(locations: Locations, agents: Sequence[Host], register: bool) -> None:
    for host in agents:
        for name in in_checkout(host, register):
            real = locations.relative(os.path.realpath(os.path.join(locations.worktree, name)))
            for path in filter(Repository(locations.main_worktree).is_tracked, dict.fromkeys([name, real or name])):
                what, other = ("hooks name", "") if name == host.hooks_file else ("MCP entry names", _NO_REGISTER)
                raise EcError(
                    f"{path} is tracked, and our {what} paths on this machine. "
                    f"Run `git rm --cached {path}` first{other}."
                )


def edited(locations: Locations, agents: Sequence[Host], program: list[str], register: bool) -> dict[str, JsonFile]:
    """Their files with our entries, by the name under which the memo knows each. None is saved yet."""
    found: dict[str, JsonFile] = {}
    for host in agents:
        hooks_role, server_role = _roles(host)
        file = found[hooks_role] = hooks_file(locations, host)
        try:
            claude_settings.add_hooks(file.data, program, host)
            if register:
                file = found[server_role] = found.get(server_role) or registry_file(locations, host)
                claude_settings.add_server(file.data, locations.main_worktree, program, host)
        except ValueError as error:
            raise file.refusal(f"has an unexpected shape: {error}") from error
    for file in found.values():
        file.check()
    return found


def emptied(locations: Locations, agents: Sequence[Host], memo: InstallMemo) -> dict[str, JsonFile]:
    """As `edited`, but without our entries."""
    found: dict[str, JsonFile] = {}
    for host in agents:
        hooks_role, server_role = _roles(host)
        settings = (found.setdefault(hooks_role, hooks_file(locations, host))).data
        had_ours = claude_settings.installed_hooks(settings)
        claude_settings.remove_hooks(settings)
        for key in host.hooks_header if had_ours and not any(settings["hooks"].values()) else ():
            if [key] not in memo.json_files.get(hooks_role, {}).get("containers", ()):
                settings.pop(key, None)
        if server_role in memo.json_files or not memo.json_files:
            file = found[server_role] = found.get(server_role) or registry_file(locations, host)
            claude_settings.remove_server(file.data, locations.main_worktree, host)
    return found


def link_worktree(locations: Locations, agents: Sequence[Host], register: bool, memo: InstallMemo) -> None:
    """Only Claude Code finds the main checkout's files from a linked worktree."""
    for name in (name for host in agents if host is not CLAUDE for name in in_checkout(host, register)):
        link = os.path.join(locations.worktree, name)
        if locations.worktree != locations.main_worktree and not os.path.lexists(link):
            memo.about_to_write(os.path.dirname(link))
            with suppress(OSError):  # Windows may not allow it; `ec doctor` then says what is missing
                os.makedirs(os.path.dirname(link), exist_ok=True)
                os.symlink(os.path.join(locations.main_worktree, name), link)
                memo.links.add(link)


def unlink_worktrees(locations: Locations, agents: Sequence[Host], memo: InstallMemo) -> None:
    targets = {os.path.join(locations.main_worktree, name) for host in agents for name in in_checkout(host)}
    for link in list(filter(os.path.islink, memo.links)):
        if os.readlink(link).removeprefix("\\\\?\\") in targets:  # Windows adds that
            os.unlink(link)
            memo.links.remove(link)


def present(locations: Locations, memo: InstallMemo) -> list[Host]:
    """Those in whose files something of ours may be left."""
    every = map(hosts.named, hosts.NAMES)
    return [
        host
        for host in every
        if hosts.is_installed(host, locations.main_worktree)
        or _roles(host)[0] in memo.json_files
        or (host is CLAUDE and not memo.json_files)
    ]


def describe(locations: Locations, host: Host, register: bool) -> Data:
    return {
        "agent": host.name,
        "title": host.title,
        "hooks_file": hooks_file(locations, host).path,
        "mcp_file": registry_file(locations, host).path if register else None,
        "tested": host.is_tested,
        "trust": host.trust,
    }


def _roles(host: Host) -> tuple[str, str]:
    return (host.hooks_file, host.server_file) if host.server_file else ("hooks", REGISTRY)
