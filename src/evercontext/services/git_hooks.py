"""Our blocks in git's hooks, wherever git looks for them."""

from __future__ import annotations

import os
import shlex

from evercontext import files
from evercontext.git import blocks
from evercontext.git.repository import Repository
from evercontext.locations import Locations
from evercontext.services.project import Data

_NEW_HOOK = "#!/bin/sh\n"
_CREATED = "# ec made this file, and removes it again if nothing else is added."
_USED_BY = "# used by: "
HOOKS = {"post-commit": "PostCommit", "post-merge": "PostMerge", "post-rewrite": "PostRewrite", "pre-push": "PrePush"}


def hook_line(program: list[str], name: str, *, piped: bool = False) -> str:
    """It cannot fail. Only pre-push's may print, and unless it is `piped`, only post-rewrite's reads the input."""
    given = {"post-rewrite": '"${1-}"', "pre-push": '"${1-}"' if piped else '"${1-}" </dev/null'}.get(
        name, "</dev/null"
    )
    shown = ">&2 2>/dev/null" if name == "pre-push" else ">/dev/null 2>&1"
    return f"{shlex.join(program)} hook handle --type {HOOKS[name]} {given} {shown} || true"


def hook_paths(locations: Locations) -> list[str]:
    folder = Repository(locations.worktree).hooks_folder()
    return [os.path.join(folder, name) for name in HOOKS]


def _block(program: list[str], name: str) -> list[str]:
    """The rest of the hook runs as it did, and gets the same input."""
    line = hook_line(program, name, piped=True)
    if name not in ("post-rewrite", "pre-push"):
        return [line]
    feed = ["printf '%s\\n' \"$ec_input\" |"]
    if name == "post-rewrite":
        skip = '[ "${1-}" = amend ] && [ -f "$(git rev-parse --git-path logs/HEAD)" ] ||'
        feed = ["# post-commit has already read an amend from the reflog.", f"{skip} {feed[0]}"]
    return ["ec_input=$(cat)", *feed, line, '[ -z "$ec_input" ] || exec <<EC_INPUT', "$ec_input", "EC_INPUT"]


def install(locations: Locations, program: list[str], path: str) -> Data:
    name = os.path.basename(path)
    result = {"path": path, "line": hook_line(program, name), "created": False, "changed": False, "left_because": None}
    if reason := _untouchable(locations, path):
        return result | {"left_because": reason}
    text = blocks.read(path) if os.path.exists(path) else _NEW_HOOK
    present = blocks.lines_in(text)
    created = _CREATED in present or not os.path.exists(path)
    # A hooks folder outside the repository may serve many. The block stays until the last of them is disabled.
    users = {line for line in present if line.startswith(_USED_BY)} | set(_user_line(locations, path))
    lines = [*([_CREATED] if created else []), *sorted(users), *_block(program, name)]
    return result | {"created": created, "changed": blocks.write(path, blocks.with_block(text, lines), 0o755)}


def uninstall(locations: Locations, path: str) -> bool:
    """Whether our block was there."""
    text = blocks.read(path) if os.path.isfile(path) else ""
    present = blocks.lines_in(text)
    if not present or _is_tracked(locations, path):
        return False
    lines = [line for line in present if line not in _user_line(locations, path)]
    text = blocks.with_block(text, lines if any(line.startswith(_USED_BY) for line in lines) else [])
    if _CREATED in present and text == _NEW_HOOK:
        files.remove(path)
    else:
        blocks.write(path, text)
    return True


def _untouchable(locations: Locations, path: str) -> str | None:
    folder = os.path.dirname(path)
    if os.path.exists(folder) and not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        return "is not in a writable folder"
    if _is_tracked(locations, path):
        return "is tracked by git"
    if os.path.islink(path):
        return "is a link to a script that other hooks may share"
    if not os.path.exists(path):
        return None
    if not os.path.isfile(path) or not blocks.is_shell_script(blocks.read(path)):
        return "is not a shell script"
    return None if os.access(path, os.X_OK) else "is switched off (not executable)"


def _is_tracked(locations: Locations, path: str) -> bool:
    relative = locations.relative(os.path.realpath(path))
    return bool(relative) and Repository(locations.worktree).is_tracked(relative or "")


def _user_line(locations: Locations, path: str) -> list[str]:
    own = (locations.common_dir, locations.worktree, locations.main_worktree)
    is_own = os.path.realpath(path).startswith(tuple(os.path.join(folder, "") for folder in own))
    return [] if is_own else [_USED_BY + ascii(locations.common_dir)]
