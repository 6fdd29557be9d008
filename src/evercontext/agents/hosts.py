"""Which agent a hook or a command runs in. Each is described by how it differs from Claude Code."""

from __future__ import annotations

import os
import sys

from evercontext.agents import claude

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from evercontext.agents.claude_memory import Memory

    Payload = dict[str, Any]

NAMES = ("claude", "codex", "gemini", "cursor", "vscode")
PLUGIN = "plugin"  # what the hooks of our Claude Code plugin say they were installed for
INSTALLED_FOR = "--installed-for"  # it also tells our lines from those of entirecontext, which is `ec` too
SIGNATURE = "# evercontext"  # what ended our hooks' lines before they had that option
# What each sets in its agent's shell, by the type of its sessions. Only the first two hold the session's id.
_SESSION_VARIABLES = {"claude": claude.SESSION_VARIABLE, "codex": "CODEX_SESSION_ID"}
_SHELL_VARIABLES = {"gemini": "GEMINI_CLI", "cursor": "CURSOR_AGENT", "copilot": "COPILOT_AGENT"}


class Host:
    name = session_type = claude.HOST
    title = "Claude Code"
    is_tested = True
    trust: str | None = None  # what the user must do before our hooks run

    hooks_file = ".claude/settings.local.json"  # in the main checkout, it applies to folders and linked worktrees too
    events: Mapping[str, str] = {name: name for name in claude.EVENT_TYPES}  # its names, and Claude Code's for them
    matchers: Mapping[str, str] = claude.MATCHERS
    groups_hooks = True  # whether an event's list holds groups of hooks, and not the hooks themselves
    # A line must succeed even if our program is gone. Cursor, which also runs these, may append its payload as a
    # here-document: after `|| true` we would not get it, and after a comment the shell would run it.
    command = "trap 'exit 0' EXIT; {}"
    powershell_command = "try {{ {} }} catch {{}}; exit 0"
    hooks_header: Mapping[str, object] = {}
    server_file: str | None = None  # in the checkout. Claude Code's is in the home folder
    server_key = "mcpServers"

    cap = 9_500  # bytes in one reply. Past 10,000 characters the model gets a preview, or loses the middle
    hears: tuple[str, ...] = (
        "session_start",
        "prompt",
        "tool",
        "agent_start",
    )  # the events whose replies reach the model
    instruction_files: tuple[str, ...] = ()  # those that it loads by itself, if they are not Claude Code's

    @property
    def uses_powershell(self) -> bool:
        """For its hooks. On Windows, only Claude Code runs them in Git's bash."""
        return sys.platform == "win32" and self.name != claude.HOST

    def translate(self, name: str, payload: Payload) -> tuple[str, list[Payload]]:
        """The event as Claude Code would have sent it. A call that edits several files is a payload for each."""
        return self.events.get(name, name), [payload]

    def reply(self, name: str, context: str) -> bytes:
        return claude.reply(name, context)

    def denial(self, name: str, reason: str) -> bytes:
        return claude.denial(name, reason)

    def has_compacted(self, payload: Payload, note: str) -> bool:
        """At the end of a turn: whether it did so without an event. It may keep a few bytes in the file `note`."""
        return False

    def launched_in(self) -> str | None:
        return os.environ.get(claude.PROJECT_VARIABLE)

    def memory(self, root: str, path: str | None = None) -> Memory:
        """What its instruction files say already, once it has opened `path` if one is given."""
        from evercontext.agents.claude_memory import Memory

        if path and not self.instruction_files:
            return Memory(root, os.path.dirname(os.path.join(root, path)), at_file=True)
        return Memory(root, os.path.realpath(self.launched_in() or "."), names=self.instruction_files)

    def timeout(self, event: str) -> int:
        """The host's backstop; a hook keeps its own, far shorter deadline."""
        return 15

    def server_entry(self, program: list[str]) -> Payload:
        return {"type": "stdio", "command": program[0], "args": [*program[1:], "mcp", "serve"]}


CLAUDE = Host()


def named(name: str) -> Host:
    """Only the one that is asked for is loaded."""
    if name not in NAMES[1:]:
        return CLAUDE
    host: Host = __import__(f"evercontext.agents.{name}", fromlist=["HOST"]).HOST
    return host


def detect(payload: Payload, installed_for: str) -> Host:
    """Cursor and VS Code also run Claude Code's hooks, so whose file a hook stands in only settles a doubt."""
    if "cursor_version" in payload or "workspace_roots" in payload:
        return named("cursor")
    if installed_for in NAMES[1:]:
        return named(installed_for)
    session, log = payload.get("session_id"), os.path.basename(str(payload.get("transcript_path")))
    if session and session == os.environ.get(claude.SESSION_VARIABLE):
        return CLAUDE
    if "turn_id" in payload or log.startswith("rollout-"):
        return named("codex")
    if str(payload.get("hook_event_name")).startswith(("Before", "After")) or log.startswith("session-"):
        return named("gemini")
    return named("vscode") if "timestamp" in payload or "hookEventName" in payload else CLAUDE


def is_installed(host: Host, root: str) -> bool:
    """Whether its file there holds hooks of ours, even if that file cannot be parsed."""
    try:
        with open(os.path.join(root, host.hooks_file), "rb") as file:
            text = file.read().replace(b"\0", b"")  # it may be in UTF-16
    except OSError:
        return False
    return f"{INSTALLED_FOR} {host.name}".encode() in text or SIGNATURE.encode() in text


def shells() -> dict[str, str | None]:
    """The agents in whose shell this process runs, each with its session's id if it tells. One may run another."""
    told = {kind: os.environ[name] for kind, name in _SESSION_VARIABLES.items() if os.environ.get(name)}
    return {**told, **{kind: None for kind, name in _SHELL_VARIABLES.items() if os.environ.get(name)}}
