"""Making anew what can be worked out from the log, the turns and git."""

from __future__ import annotations

import os
import shutil

from sqlalchemy import delete, func, insert, select, update

from evercontext import files, sync_state
from evercontext.errors import ModelError
from evercontext.recall import maps
from evercontext.services import following, indexing, staleness
from evercontext.services.entities import scanning
from evercontext.services.futures import keeping_up
from evercontext.services.project import Progress, Project
from evercontext.store import meta
from evercontext.store.models import SourceFile, Turn, TurnVector, UnscannedTurn, Worktree
from evercontext.wake import wake_worker


def rebuild_tables(project: Project, progress: Progress) -> None:
    """The records' tables and the indexes. Mentions are only looked for again: some have outlived their turn's text."""
    with project.db.write() as db:
        db.execute(delete(SourceFile))
        db.execute(update(Worktree).values(refs_stamp=None))
        turns = select(Turn.number, func.random()).where(Turn.turn_number > 0, Turn.consolidated_at.is_(None))
        db.execute(insert(UnscannedTurn).prefix_with("OR REPLACE").from_select(["number", "token"], turns))
    indexing.rebuild_indexes(project, semantic=False, force=False, model=None, progress=progress)


def rebuild_the_rest(project: Project, progress: Progress) -> list[str]:
    """Caches, staleness, entities and vectors. Returns warnings."""
    locations = project.locations
    files.remove(locations.in_state("config.cache"))
    shutil.rmtree(os.path.dirname(maps.path_of(locations)), ignore_errors=True)
    if sync_state.read(locations):
        sync_state.update(locations, idle=None)
    following.follow(project, wait=30, thorough=True)
    staleness.check_all(project, progress)
    keeping_up.catch_up(project)
    scanning.scan_pending(project, progress)
    try:
        _embed(project, progress)
    except ModelError as error:
        return [f"The vectors were not made anew. {error}"]
    finally:
        wake_worker(locations)
    return []


def _embed(project: Project, progress: Progress) -> None:
    """As many turns as had a vector: the rest may take hours, and are the worker's."""
    with project.db.read() as db:
        name, turns = meta.get(db, "model"), db.scalar(select(func.count(TurnVector.number)))
    if name:
        from evercontext.services.embedding import Embedder, use_model

        use_model(project, name, progress, reset=True)
        (embedder := Embedder(project, name)).run(progress)
        embedder.run_on_turns(progress, turns)
