"""Our entries in Claude Code's two settings files, as edits of the parsed JSON."""

from __future__ import annotations

import os
import shlex
from typing import Any

from evercontext.agents.claude import EVENT_TYPES, MATCHERS, MCP_SERVER

# In the main checkout, this one applies to its subdirectories and linked worktrees too.
HOOKS_FILE = ".claude/settings.local.json"
_TIMEOUT_SECONDS = 15  # the host's backstop; a hook keeps its own, far shorter deadline
_SIGNATURE = "# evercontext"  # entirecontext's program is also called `ec`, with the same arguments
HOOK_CONTAINERS = [("hooks",), *(("hooks", event) for event in EVENT_TYPES)]


def registry_path() -> str:
    """The file from which MCP servers are read. Entries in settings.json are ignored."""
    return os.path.join(os.environ.get("CLAUDE_CONFIG_DIR") or os.path.expanduser("~"), ".claude.json")


def hook_command(program: list[str], event: str) -> str:
    return f"{shlex.join(program)} hook handle --type {event} || true {_SIGNATURE}"


def installed_hooks(settings: dict[str, Any]) -> dict[str, str]:
    """Our command for each event that has one."""
    return {event: hook["command"] for event, _, hook in _our_hooks(settings)}


def is_outdated(settings: dict[str, Any]) -> bool:
    """Whether `add_hooks` would change a matcher."""
    ours = (
        (event, group) for event, group, _ in _our_hooks(settings) if event in MATCHERS and len(group["hooks"]) == 1
    )
    return any(group.get("matcher") != MATCHERS[event] for event, group in ours)


def add_hooks(settings: dict[str, Any], program: list[str]) -> None:
    """An entry that is already there keeps its place, and gets today's command."""
    for event, group, hook in _our_hooks(settings):
        hook["command"] = hook_command(program, event)
        if event in MATCHERS and len(group["hooks"]) == 1:
            group["matcher"] = MATCHERS[event]
    present = installed_hooks(settings)
    for event in EVENT_TYPES:
        if event not in present:
            hook = {"type": "command", "command": hook_command(program, event), "timeout": _TIMEOUT_SECONDS}
            matcher = {"matcher": MATCHERS[event]} if event in MATCHERS else {}
            _child(_child(settings, "hooks", {}), event, []).append({**matcher, "hooks": [hook]})


def remove_hooks(settings: dict[str, Any]) -> None:
    for event, group, hook in _our_hooks(settings):
        group["hooks"].remove(hook)
        if not group["hooks"]:
            settings["hooks"][event].remove(group)


def server_containers(project: str) -> list[tuple[str, ...]]:
    path = ("projects", _project_key(project), "mcpServers")
    return [path[:1], path[:2], path]


def registered_server(registry: dict[str, Any], project: str) -> dict[str, Any] | None:
    found: Any = registry
    for key in ("projects", _project_key(project), "mcpServers", MCP_SERVER):
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else None


def add_server(registry: dict[str, Any], project: str, program: list[str]) -> None:
    servers = _child(_child(_child(registry, "projects", {}), _project_key(project), {}), "mcpServers", {})
    _child(servers, MCP_SERVER, {}).update(type="stdio", command=program[0], args=[*program[1:], "mcp", "serve"])


def remove_server(registry: dict[str, Any], project: str) -> None:
    if registered_server(registry, project) is not None:
        del registry["projects"][_project_key(project)]["mcpServers"][MCP_SERVER]


def _project_key(project: str) -> str:
    return project.replace(os.sep, "/")


def _our_hooks(settings: dict[str, Any]) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
    events = settings.get("hooks")
    return [
        (event, group, hook)
        for event, groups in (events.items() if isinstance(events, dict) else ())
        for group in _objects(groups)
        for hook in _objects(group.get("hooks"))
        if str(hook.get("command")).endswith(_SIGNATURE)
    ]


def _objects(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _child(parent: dict[str, Any], key: str, empty: Any) -> Any:
    if parent.get(key) is None:
        parent[key] = empty
    if not isinstance(parent[key], type(empty)):
        raise ValueError(f'"{key}" should be {"a list" if isinstance(empty, list) else "an object"}')
    return parent[key]
