"""Which program is installed, and the agent's files that it is installed in."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig

from evercontext.agents import claude_settings
from evercontext.locations import Locations
from evercontext.services.json_file import JsonFile


def own_program() -> list[str]:
    """By its full path: an agent started from a desktop has another PATH, and other tools are called `ec` too."""
    for folder in (
        sysconfig.get_path("scripts"),
        sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")),
    ):
        if found := shutil.which("ec", path=folder):
            return [found.replace(os.sep, "/")]
    return [sys.executable.replace(os.sep, "/"), "-P", "-m", "evercontext"]


def hooks_file(locations: Locations) -> JsonFile:
    return JsonFile(os.path.join(locations.main_worktree, claude_settings.HOOKS_FILE), claude_settings.HOOK_CONTAINERS)


def registry_file(locations: Locations) -> JsonFile:
    return JsonFile(claude_settings.registry_path(), claude_settings.server_containers(locations.main_worktree))
