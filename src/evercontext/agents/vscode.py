"""Copilot in VS Code, by its documentation. It has Claude Code's events, with other tools and fields."""
# ruff: noqa: RUF012 (the tables are never changed)

from __future__ import annotations

import json
import os

from evercontext.agents import claude, patches
from evercontext.agents.hosts import Host
from evercontext.agents.payload import parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from evercontext.agents.hosts import Payload

_EVENTS = "SessionStart UserPromptSubmit PreToolUse PostToolUse Stop SubagentStart SubagentStop PreCompact"
_EDITING = ("create_file", "replace_string_in_file", "insert_edit_into_file", "edit_notebook_file", "createFile")
_ROLES = {"read_file": "Read", "run_in_terminal": "Bash", "runTerminalCommand": "Bash"}
_FIELDS = {"filePath": "file_path", "oldString": "old_string", "newString": "new_string"}
_OUR_TOOLS = f"mcp_{claude.MCP_SERVER}_"
_TAIL = 512_000


class VsCode(Host):
    name, session_type = "vscode", "copilot"  # as `ec import` calls its sessions
    title = "VS Code"
    is_tested = False
    trust = "Trust the workspace in VS Code, and the evercontext server when it asks. Hooks are a preview there."
    hooks_file = ".github/hooks/evercontext.json"
    events = {name: name for name in _EVENTS.split()}
    matchers = {}
    groups_hooks, command = False, "{}"
    server_file, server_key = ".vscode/mcp.json", "servers"
    hears = ("session_start", "tool", "agent_start")
    instruction_files = (".github/copilot-instructions.md", "AGENTS.md")

    def translate(self, name: str, payload: Payload) -> tuple[str, list[Payload]]:
        payload = payload | {"session_id": payload.get("session_id") or payload.get("sessionId")}
        if name == "Stop":
            return name, [payload | {"last_assistant_message": _last_reply(payload.get("transcript_path"))}]
        tool, arguments = str(payload.get("tool_name")), claude.object_in(payload, "tool_input")
        if edits := _edits(tool, arguments):
            return name, claude.as_edits(payload, edits)
        role = claude.OUR_TOOLS + tool.removeprefix(_OUR_TOOLS) if tool.startswith(_OUR_TOOLS) else _ROLES.get(tool)
        return name, [payload | {"role": role, "tool_input": _renamed(arguments)}]

    def launched_in(self) -> None:
        """It sets no variable, so one that is there was inherited from another agent."""


def _edits(tool: str, arguments: Payload) -> list[Payload]:
    if tool == "apply_patch":
        return patches.edits_in(arguments.get("input"))
    if tool == "editFiles" and isinstance(arguments.get("files"), list):
        return [{"file_path": path} for path in arguments["files"]]
    if tool == "multi_replace_string_in_file" and isinstance(arguments.get("replacements"), list):
        swaps = [_renamed(each) for each in arguments["replacements"] if isinstance(each, dict)]
        paths = list(dict.fromkeys(str(swap.get("file_path")) for swap in swaps))[: claude.MAX_FILES]
        return [{"file_path": path, "edits": [s for s in swaps if s.get("file_path") == path]} for path in paths]
    return [_renamed(arguments)] if tool in _EDITING else []


def _renamed(arguments: Payload) -> Payload:
    return {_FIELDS.get(name, name): value for name, value in arguments.items()}


def _last_reply(transcript: object) -> object:
    """Stop does not hold it. Where the transcript does not either, `ec import` adds it later."""
    if not (isinstance(transcript, str) and os.path.isfile(transcript)):
        return None
    with open(transcript, "rb") as file:
        file.seek(max(0, os.path.getsize(transcript) - _TAIL))
        lines = file.read().splitlines()
    if lines and not _is_whole(lines[-1]):  # the words before it were not the last
        return None
    for record in (parse(line) for line in reversed(lines) if b'.message"' in line):
        if record.get("type") == "user.message":
            break
        if record.get("type") == "assistant.message" and (words := claude.object_in(record, "data").get("content")):
            return words
    return None


def _is_whole(line: bytes) -> bool:
    try:
        json.loads(line.strip() or b"{}")
    except (ValueError, RecursionError):
        return False
    return True


HOST = VsCode()
