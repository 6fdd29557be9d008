"""Putting the worktree's files back as they were at a checkpoint. HEAD, the index and ignored files stay."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass

from evercontext import files
from evercontext.domain.anchors import folders_above
from evercontext.domain.text import storable
from evercontext.errors import EcError, NotFoundError
from evercontext.git.history import Change
from evercontext.git.snapshots import Workbench, workbench
from evercontext.services import checkpoint_views, checkpoints, worktrees
from evercontext.services.project import Data, Project
from evercontext.store.models import Checkpoint


@dataclass(frozen=True)
class _Plan:
    present: str
    target: str
    changes: list[Change]
    left_alone: list[str]

    def describe(self) -> Data:
        changes = [checkpoint_views.describe_file(change) for change in self.changes]
        return {"changes": changes, "left_alone": [storable(path) for path in self.left_alone]}


def preview(project: Project, checkpoint_id: str) -> Data:
    """The checkpoint, and what restoring it would do to each file. Nothing is changed."""
    row = checkpoint_views.load_checkpoint(project, checkpoint_id)
    with workbench(project.locations) as bench:
        return _described(project, row, _plan(project, bench, row)) | {"restored": False}


def restore(project: Project, checkpoint_id: str, *, undoing: bool = False) -> Data:
    """The present state becomes a checkpoint before the first file is touched."""
    project.db.require_writable()
    row = checkpoint_views.load_checkpoint(project, checkpoint_id)
    with workbench(project.locations) as bench:
        plan, saved = _plan(project, bench, row), None
        if plan.changes:
            message = f"Before {'the undo' if undoing else 'rewinding'} to {row.id[:8]}"
            saved = checkpoints.of_worktree(project, bench, checkpoint_views.BEFORE_RESTORE, message, plan.present)
            with project.db.write() as db:
                db.add(saved)
                if not undoing:
                    here = worktrees.row_of(db, project.locations)
                    here.undo = [*here.undo, saved.id]
            _apply(project, bench, plan, saved)
    with project.db.write() as db:
        here = worktrees.row_of(db, project.locations)
        here.due, here.undo = True, [each for each in here.undo if not (undoing and each == row.id)]
    return _described(project, row, plan) | {
        "restored": True,
        "undone": undoing,
        "saved_checkpoint_id": saved and saved.id,
    }


def undo(project: Project) -> Data:
    """Back to before the last restore in this worktree; again, to before the one before that."""
    with project.db.write() as db:
        stack = worktrees.row_of(db, project.locations).undo
    if not stack:
        raise NotFoundError("There is no restore to undo in this worktree. `ec checkpoint list` shows what is saved.")
    return restore(project, stack[-1], undoing=True)


def _described(project: Project, row: Checkpoint, plan: _Plan) -> Data:
    held = {"files_snapshot": row.files if row.snapshot else None}
    return checkpoint_views.show_checkpoint(project, row.id) | held | plan.describe()


def _plan(project: Project, bench: Workbench, row: Checkpoint) -> _Plan:
    """Whatever the saved state would not bring back is left alone, and so is whatever either side ignores."""
    target, present = checkpoint_views.tree_of(bench, row), bench.present(project.privacy.excludes_file)
    changes = bench.changes(present, target)
    untracked = {path for code, _, path in project.repository.status() if code == "??"}
    spared = bench.unwatched() | {each.path for each in changes if project.privacy.excludes_file(each.path)}
    spared |= bench.ignored_in(target, [each.path for each in changes if not each.after and each.path in untracked])
    going = {each.path for each in changes if not each.after} - spared
    root = project.locations.worktree
    spared |= {each.path for each in changes if not each.befores[0] and _is_obstructed(root, each.path, going)}
    wanted = [each for each in changes if each.path not in spared]
    return _Plan(present, target, wanted, [each.path for each in changes if each.path in spared])


def _is_obstructed(root: str, path: str, going: set[str]) -> bool:
    """Whether writing a file that the present state lacks would destroy something, or reach into another repository."""
    for folder in (each[:-1] for each in folders_above(path)):
        whole = os.path.join(root, folder)
        if os.path.islink(whole) or os.path.isfile(whole):
            return folder not in going
        if os.path.lexists(os.path.join(whole, ".git")):
            return True
    whole = os.path.join(root, path)
    if os.path.isdir(whole) and not os.path.islink(whole):
        inside = (
            os.path.join(folder, name)
            for folder, folders, names in os.walk(whole)
            for name in names + [each for each in folders if os.path.islink(os.path.join(folder, each))]
        )
        return any(os.path.relpath(each, root).replace(os.sep, "/") not in going for each in inside)
    # Where case does not tell names apart, what is there may be a file that is going, under its other spelling.
    return os.path.lexists(whole) and not any(
        each.lower() == path.lower() and os.path.samefile(whole, os.path.join(root, each)) for each in going
    )


def _apply(project: Project, bench: Workbench, plan: _Plan, saved: Checkpoint) -> None:
    root = project.locations.worktree
    try:
        for path in (each.path for each in plan.changes if not each.after):
            files.remove(os.path.join(root, path))
            for folder in reversed(folders_above(path)):
                with suppress(OSError):
                    if not os.path.samefile(os.path.join(root, folder), "."):
                        os.rmdir(os.path.join(root, folder))
        bench.write(plan.target, [each.path for each in plan.changes if each.after])
    except (OSError, EcError) as error:
        raise EcError(
            f"The restore stopped halfway ({error}). Checkpoint {saved.id[:8]} holds the state before it."
        ) from error
