"""Setting a repository up, and undoing that."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from evercontext import files
from evercontext.agents import claude_settings
from evercontext.errors import EcError, ModelError
from evercontext.git import blocks
from evercontext.git.repository import Repository
from evercontext.locations import Locations
from evercontext.services import git_hooks, global_notes, indexing, registry, settings
from evercontext.services.commit_tracking import start_from_here
from evercontext.services.install_memo import InstallMemo
from evercontext.services.installation import hooks_file, own_program, registry_file
from evercontext.services.json_file import JsonFile
from evercontext.services.opening import open_project
from evercontext.services.project import Data, Progress, Project, no_progress
from evercontext.services.sharing import reports, sync
from evercontext.wake import wake_worker


def init(locations: Locations) -> Data:
    created = not os.path.exists(locations.database)
    files.ensure_folder(locations.state)
    with Project(locations) as project:
        if created:
            start_from_here(project, watching=False)
        with suppress(OSError):  # a home that cannot be written costs only -g
            registry.register(locations)
        global_notes.exchange(project)
        return {"store": locations.database, "created": created}


def enable(
    locations: Locations,
    *,
    with_git_hooks: bool = True,
    with_model: bool = True,
    register: bool = True,
    with_sync: bool = False,
    progress: Progress = no_progress,
) -> Data:
    """Every file is read and checked before the first is written."""
    program, root = own_program(), locations.main_worktree
    if Repository(root).is_tracked(claude_settings.HOOKS_FILE):
        name = claude_settings.HOOKS_FILE
        raise EcError(
            f"{name} is tracked, and our hooks name paths on this machine. Run `git rm --cached {name}` first."
        )
    hook_paths = git_hooks.hook_paths(locations)
    was_watching = os.path.exists(locations.install_memo)
    edits = _edited_files(locations, program, register)
    memo = InstallMemo(locations)
    for role, file in edits.items():
        memo.json_files.setdefault(role, file.memo(may_copy=role == "hooks"))
    memo.git_hooks.update(hook_paths if with_git_hooks else [])
    memo.about_to_write(edits["hooks"].path, _exclude_file(locations), *memo.git_hooks)

    result = init(locations)
    _unregister_old_place(memo)
    memo.save()
    if not was_watching:
        with Project(locations) as project:
            start_from_here(project, watching=True)
    installed = [git_hooks.install(locations, program, path) for path in hook_paths if with_git_hooks]
    _keep_status_clean(locations, [hook["path"] for hook in installed if hook["created"]])
    for file in _edited_files(locations, program, register).values():  # afresh: a running agent writes them too
        file.save()
    files.remove(locations.disabled_marker)
    paths = {"hooks_file": edits["hooks"].path, "mcp_file": edits["registry"].path if register else None}
    if edits["hooks"].data.get("disableAllHooks"):
        result["warnings"] = [f"No hook will run while disableAllHooks is set in {claude_settings.HOOKS_FILE}."]
    if with_sync:
        settings.set_value(locations, "sync.auto_sync_on_push", "true")
    with Project(locations) as project:
        pulled = sync.first_pull(project, progress)
        shared = {"imported": pulled["imported"], "sync": reports.state_of(project)}
    result["warnings"] = result.get("warnings", []) + pulled["warnings"]
    return result | paths | shared | {"git_hooks": installed} | _prepare_ranking(locations, with_model, progress)


def disable(locations: Locations) -> Data:
    """The data stays. Hooks that a running session still holds, or that were added by hand, fall silent."""
    memo, root = InstallMemo(locations), locations.main_worktree
    hooks = hooks_file(locations)
    _unregister_old_place(memo)
    registry.unregister(root)
    servers = registry_file(locations) if "registry" in memo.json_files or not memo.json_files else None
    if os.path.isdir(locations.state):
        files.write_atomically(locations.disabled_marker, b"")
    claude_settings.remove_hooks(hooks.data)
    undone = [hooks.path] if hooks.undo(memo.json_files.get("hooks", {})) else []
    if servers:
        claude_settings.remove_server(servers.data, root)
        undone += [servers.path] if servers.undo(memo.json_files.get("registry", {})) else []
    known = {*git_hooks.hook_paths(locations), *memo.git_hooks}
    undone += [path for path in sorted(known) if git_hooks.uninstall(locations, path)]
    exclude = _exclude_file(locations)
    if blocks.lines_in(text := blocks.read(exclude)):
        blocks.write(exclude, blocks.with_block(text, []))
    memo.clear_away()
    with suppress(EcError), open_project(locations.worktree):
        pass  # opening stores the last events, which would otherwise lie in the inbox unredacted
    return {"undone": undone, "data": locations.state if os.path.isdir(locations.state) else None}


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


def _unregister_old_place(memo: InstallMemo) -> None:
    """The server is registered by path, so a repository that was moved leaves an entry behind."""
    if os.path.exists(memo.project):
        return
    registry.unregister(memo.project)
    if "registry" in memo.json_files:
        servers = JsonFile(claude_settings.registry_path(), claude_settings.server_containers(memo.project))
        claude_settings.remove_server(servers.data, memo.project)
        servers.undo(memo.json_files["registry"])


def _prepare_ranking(locations: Locations, with_model: bool, progress: Progress) -> Data:
    """Only the download is waited for. The worker builds the word table."""
    problem = None
    with Project(locations) as project:
        if with_model:
            from evercontext.services.embedding import use_model

            try:
                use_model(project, indexing.chosen_model(project.config), progress)
                wake_worker(locations)
            except ModelError as error:
                problem = str(error)
        return indexing.ranking_state(project) | {"model_problem": problem}


def _keep_status_clean(locations: Locations, new_hooks: list[str]) -> None:
    """Through info/exclude, which is this clone's alone. A hook that we made is listed if it lies among the sources."""
    exclude = _exclude_file(locations)
    text = blocks.read(exclude)
    paths = [claude_settings.HOOKS_FILE]
    real = locations.relative(os.path.realpath(os.path.join(locations.worktree, claude_settings.HOOKS_FILE)))
    paths += [real] if real else []  # where .claude is a link
    among_sources = (hook for hook in new_hooks if not hook.startswith(os.path.join(locations.common_dir, "")))
    paths += filter(None, (locations.relative(os.path.realpath(hook)) for hook in among_sources))
    lines = blocks.lines_in(text) + ["/" + re.sub(r"([\[\]*?\\ ])", r"\\\1", path) for path in paths]
    blocks.write(exclude, blocks.with_block(text, list(dict.fromkeys(lines))))


def _exclude_file(locations: Locations) -> str:
    return os.path.join(locations.common_dir, "info", "exclude")
