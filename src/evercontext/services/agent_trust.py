"""Whether the user has let an agent run our hooks, read from that agent's own files. We never write them."""

from __future__ import annotations

import hashlib
import json
import os
import re
from contextlib import suppress

from evercontext.agents import claude_settings
from evercontext.agents.hosts import Host
from evercontext.errors import InvalidInputError
from evercontext.locations import Locations
from evercontext.services import installation
from evercontext.services.json_file import JsonFile
from evercontext.services.project import Data
from evercontext.services.toml_file import TomlFile

Verdict = tuple[bool | None, str]  # None where it cannot be told


def trust_of(locations: Locations, host: Host) -> Verdict:
    with suppress(InvalidInputError, OSError, AttributeError):  # the last: a shape that we do not know
        if host.name == "codex":
            return _codex(locations, host)
        if host.name == "gemini":
            return _gemini(locations.main_worktree)
    return None, "cannot be told from here"


def _codex(locations: Locations, host: Host) -> Verdict:
    home = os.environ.get("CODEX_HOME") or os.path.expanduser("~/.codex")
    config = TomlFile(os.path.join(home, "config.toml"), ()).data
    if config.get("projects", {}).get(locations.main_worktree, {}).get("trust_level") != "trusted":
        return False, "this folder is not trusted yet"
    file, states = installation.hooks_file(locations, host), config.get("hooks", {}).get("state", {})
    waiting, changed = [], []
    for event, group, hook in claude_settings.our_hooks(file.data):
        name = re.sub(r"\B([A-Z])", r"_\1", event).lower()
        place = f"{file.data['hooks'][event].index(group)}:{group.get('hooks', [hook]).index(hook)}"
        state = states.get(f"{file.path}:{name}:{place}", {})
        if not state.get("trusted_hash") or state.get("enabled") is False:
            waiting.append(event)
        elif state["trusted_hash"] != _codex_hash(name, group, hook):
            changed.append(event)
    if waiting:
        return False, f"not yet trusted, or switched off: {', '.join(waiting)}"
    if changed:  # or another version of Codex hashes otherwise
        return None, f"trusted once, but these seem to have changed since: {', '.join(changed)}"
    return True, "the folder and every hook are trusted"


def _codex_hash(event: str, group: Data, hook: Data) -> str:
    matcher = {"matcher": group["matcher"]} if "matcher" in group else {}
    identity = {"event_name": event, "hooks": [{"async": False, **hook}], **matcher}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()


def _gemini(root: str) -> Verdict:
    """The rule for the nearest folder holds."""
    home = os.path.join(os.environ.get("GEMINI_CLI_HOME") or os.path.expanduser("~"), ".gemini")
    security = JsonFile(os.path.join(home, "settings.json"), ()).data.get("security", {})
    if (
        os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true"
        or security.get("folderTrust", {}).get("enabled") is False
    ):
        return True, "every folder is trusted"
    rules = JsonFile(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or f"{home}/trustedFolders.json", ()).data
    for path in sorted(rules, key=len, reverse=True):
        folder = os.path.realpath(os.path.dirname(path) if rules[path] == "TRUST_PARENT" else path)
        if os.path.join(root, "").startswith(os.path.join(folder, "")):
            return (False, f"{path} is distrusted") if rules[path] == "DO_NOT_TRUST" else (True, f"{folder} is trusted")
    return False, "this folder is not trusted yet"
