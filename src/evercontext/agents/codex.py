"""Codex CLI. Its hooks follow Claude Code's, but it edits by patches and reads through the shell."""
# ruff: noqa: RUF012 (the tables are never changed)

from __future__ import annotations

from evercontext.agents import claude, patches
from evercontext.agents.hosts import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from evercontext.agents.hosts import Payload

_EVENTS = "SessionStart UserPromptSubmit PreToolUse PostToolUse Stop SubagentStart SubagentStop SessionEnd"


class Codex(Host):
    name = session_type = "codex"
    title = "Codex"
    trust = "Start `codex` here, trust the folder, and then trust our hooks under /hooks. Until then it skips them."
    hooks_file = ".codex/hooks.json"
    events = {name: name for name in _EVENTS.split()}
    matchers = {"PreToolUse": f"^(Bash|apply_patch|{claude.OUR_TOOLS}.*)$"}
    command = "{} || true"
    server_file, server_key = ".codex/config.toml", "mcp_servers"
    instruction_files = ("AGENTS.override.md", "AGENTS.md")

    def translate(self, name: str, payload: Payload) -> tuple[str, list[Payload]]:
        payload = payload | {"prompt_id": payload.get("turn_id")}
        response = payload.get("tool_response")
        if isinstance(response, dict):  # of an MCP tool
            payload["tool_response"] = response.get("content")
            name = "PostToolUseFailure" if response.get("isError") else name
        if payload.get("tool_name") != "apply_patch":
            return name, [payload]
        if isinstance(response, str) and response.startswith("Exit code: ") and not response.startswith("Exit code: 0"):
            name, payload["error"] = "PostToolUseFailure", response
        edits = patches.edits_in(claude.object_in(payload, "tool_input").get("command"))
        return name, claude.as_edits(payload, edits)

    def launched_in(self) -> None:
        """It sets no variable, so one that is there was inherited from another agent."""

    def timeout(self, event: str) -> int:
        return 3 if event == "SessionEnd" else 15  # there it allows 1 s unless told, and at most 3

    def server_entry(self, program: list[str]) -> Payload:
        """It starts a server with next to no environment."""
        passed_on = {"env_vars": ["EVERCONTEXT_HOME", "XDG_CACHE_HOME"], "startup_timeout_sec": 30}
        return {"command": program[0], "args": [*program[1:], "mcp", "serve"], **passed_on}


HOST = Codex()
