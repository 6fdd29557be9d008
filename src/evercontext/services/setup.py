"""Setting a repository up, and undoing that."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import sysconfig
from contextlib import suppress

from evercontext import files
from evercontext.agents import claude_settings
from evercontext.errors import EcError, ModelError
from evercontext.git import blocks
from evercontext.git.repository import Repository
from evercontext.locations import Locations
from evercontext.services import git_hooks, indexing
from evercontext.services.ingest import open_project
from evercontext.services.json_file import JsonFile
from evercontext.services.project import Data, Progress, Project, no_progress
from evercontext.wake import wake_worker

_MEMO = "installed.json"  # how things stood before `enable`, for `disable`


def init(locations: Locations) -> Data:
    created = not os.path.exists(locations.database)
    files.ensure_folder(locations.state)
    with Project(locations):
        return {"store": locations.database, "created": created}


def enable(
    locations: Locations,
    *,
    with_git_hooks: bool = True,
    with_model: bool = True,
    register: bool = True,
    progress: Progress = no_progress,
) -> Data:
    """Every file is read and checked before the first is written."""
    program, root = own_program(), locations.main_worktree
    if Repository(root).is_tracked(claude_settings.HOOKS_FILE):
        name = claude_settings.HOOKS_FILE
        raise EcError(
            f"{name} is tracked, and our hooks name paths on this machine. Run `git rm --cached {name}` first."
        )
    hook_file = git_hooks.hook_path(locations)
    edits = _edited_files(locations, program, register)
    memo = {role: file.memo(may_copy=role == "hooks") for role, file in edits.items()} | _memo(locations)

    result = init(locations)
    _unregister_old_place(locations, memo)
    written = [edits["hooks"].path, _exclude_file(locations), *([hook_file] if with_git_hooks else [])]
    _remember(locations, memo, written, hook_file if with_git_hooks else None)
    git_hook = git_hooks.install(locations, program) if with_git_hooks else None
    _keep_status_clean(locations, hook_file if git_hook and git_hook["created"] else None)
    for file in _edited_files(locations, program, register).values():  # afresh: a running agent writes them too
        file.save()
    files.remove(locations.disabled_marker)
    paths = {"hooks_file": edits["hooks"].path, "mcp_file": edits["registry"].path if register else None}
    if edits["hooks"].data.get("disableAllHooks"):
        result["warnings"] = [f"No hook will run while disableAllHooks is set in {claude_settings.HOOKS_FILE}."]
    return result | paths | {"git_hook": git_hook} | _prepare_ranking(locations, with_model, progress)


def disable(locations: Locations) -> Data:
    """The data stays. Hooks that a running session still holds, or that were added by hand, fall silent."""
    memo, root = _memo(locations), locations.main_worktree
    hooks = hooks_file(locations)
    was_registered = "registry" in memo or not memo
    _unregister_old_place(locations, memo)
    registry = registry_file(locations) if was_registered else None
    if os.path.isdir(locations.state):
        files.write_atomically(locations.disabled_marker, b"")
    claude_settings.remove_hooks(hooks.data)
    undone = [hooks.path] if hooks.undo(memo.get("hooks", {})) else []
    if registry:
        claude_settings.remove_server(registry.data, root)
        undone += [registry.path] if registry.undo(memo.get("registry", {})) else []
    known = {git_hooks.hook_path(locations), *(_absolute(locations, path) for path in memo.get("git_hooks", ()))}
    undone += [path for path in sorted(known) if git_hooks.uninstall(locations, path)]
    exclude = _exclude_file(locations)
    if blocks.lines_in(text := blocks.read(exclude)):
        blocks.write(exclude, blocks.with_block(text, []))
    for path in sorted((_absolute(locations, path) for path in memo.get("made", ())), key=len, reverse=True):
        with suppress(OSError):  # only what we made and is empty again
            if os.path.isdir(path):
                os.rmdir(path)
            elif not os.path.getsize(path):
                files.remove(path)
    files.remove(locations.in_state(_MEMO))
    with suppress(EcError), open_project(locations.worktree):
        pass  # opening stores the last events, which would otherwise lie in the inbox unredacted
    return {"undone": undone, "data": locations.state if os.path.isdir(locations.state) else None}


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


def _edited_files(locations: Locations, program: list[str], register: bool) -> dict[str, JsonFile]:
    edits = {"hooks": hooks_file(locations)} | ({"registry": registry_file(locations)} if register else {})
    for role, file in edits.items():
        try:
            if role == "hooks":
                claude_settings.add_hooks(file.data, program)
            else:
                claude_settings.add_server(file.data, locations.main_worktree, program)
        except ValueError as error:
            raise file.refusal(f"has an unexpected shape: {error}") from error
    return edits


def _unregister_old_place(locations: Locations, memo: Data) -> None:
    """The server is registered by path, so a repository that was moved leaves an entry behind."""
    before = memo.get("project")
    if before and "registry" in memo and not os.path.exists(before):
        registry = JsonFile(claude_settings.registry_path(), claude_settings.server_containers(before))
        claude_settings.remove_server(registry.data, before)
        registry.undo(memo["registry"])
    memo["project"] = locations.main_worktree


def _prepare_ranking(locations: Locations, with_model: bool, progress: Progress) -> Data:
    """Only the download is waited for. The worker builds the word table."""
    problem = None
    with Project(locations) as project:
        if with_model:
            from evercontext.services.embedding import use_model

            try:
                use_model(project, project.config.text("index.embed_model"), progress)
                wake_worker(locations)
            except ModelError as error:
                problem = str(error)
        return indexing.ranking_state(project) | {"model_problem": problem}


def _keep_status_clean(locations: Locations, new_hook: str | None) -> None:
    """Through info/exclude, which is this clone's alone. A hook that we made is listed if it lies among the sources."""
    exclude = _exclude_file(locations)
    text = blocks.read(exclude)
    paths = [claude_settings.HOOKS_FILE]
    real = locations.relative(os.path.realpath(os.path.join(locations.worktree, claude_settings.HOOKS_FILE)))
    paths += [real] if real else []  # where .claude is a link
    if new_hook and not new_hook.startswith(os.path.join(locations.common_dir, "")):
        paths += filter(None, [locations.relative(os.path.realpath(new_hook))])
    lines = blocks.lines_in(text) + ["/" + re.sub(r"([\[\]*?\\ ])", r"\\\1", path) for path in paths]
    blocks.write(exclude, blocks.with_block(text, list(dict.fromkeys(lines))))


def _exclude_file(locations: Locations) -> str:
    return os.path.join(locations.common_dir, "info", "exclude")


def _memo(locations: Locations) -> Data:
    try:
        return dict(json.loads(files.read(locations.in_state(_MEMO)) or b"{}"))
    except ValueError:
        return {}


def _remember(locations: Locations, memo: Data, to_be_written: list[str], hook_file: str | None) -> None:
    made = set()
    for path in to_be_written:
        while not os.path.lexists(path):
            made.add(_portable(locations, path))
            path = os.path.dirname(path)
    hooks = {_portable(locations, hook_file)} if hook_file else set()
    lists = {
        "made": sorted(made.union(memo.get("made", ()))),
        "git_hooks": sorted(hooks.union(memo.get("git_hooks", ()))),
    }
    files.write_atomically(locations.in_state(_MEMO), json.dumps(memo | lists).encode())


def _portable(locations: Locations, path: str) -> str:
    """Relative within the checkout: a copy of the repository must not undo things in the original."""
    return path.removeprefix(os.path.join(locations.main_worktree, ""))


def _absolute(locations: Locations, path: str) -> str:
    return os.path.join(locations.main_worktree, path)
