"""Importing a bundle. It is one transaction, so a bad one changes nothing."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlalchemy import select
from sqlalchemy.orm import Session

from evercontext.domain import wire
from evercontext.domain.records import Operation
from evercontext.domain.text import counted
from evercontext.errors import InvalidInputError
from evercontext.git import snapshot_streams
from evercontext.providers import archives
from evercontext.services import merging
from evercontext.services.bundles import layout
from evercontext.services.bundles.admission import Admission
from evercontext.services.bundles.reading import Bundle
from evercontext.services.bundles.rows import Rows
from evercontext.services.candidates import holding
from evercontext.services.guards import acceptance
from evercontext.services.importing.run import IMPORTED, Run
from evercontext.services.project import Caller, Data, Project
from evercontext.services.purging import scrubbing
from evercontext.store import log, meta
from evercontext.store.models import Checkpoint, Decision, OperationRow


def import_bundle(run: Run, caller: Caller, path: str) -> Data:
    if holding.holds(run.project, caller):
        raise InvalidInputError(
            "What agents write is reviewed here, and a bundle cannot be. Ask the user to import it."
        )
    try:
        with archives.opened(os.path.expanduser(path)) as archive:
            restored = _restore(run, caller, Bundle(archive))
    except wire.UnreadableError as error:
        raise InvalidInputError(f"{path} {error}. Nothing was imported.") from error
    except (FileNotFoundError, PermissionError) as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}.") from error
    if not run.dry_run:
        scrubbing.scrub_if_due(run.project, run.progress)
    run.read.append(path)
    if restored["tables"][layout.OPERATIONS]:
        run.tell_of_waiting()
    return run.finish() | restored


def _restore(run: Run, caller: Caller, bundle: Bundle) -> Data:
    with _saved_files(run, bundle) as scratch, run.target() as project, project.db.write() as db:
        operations = _operations(run, caller, project, db, bundle)
        admission = Admission(project, db, run.counts)
        rows = Rows(
            db, admission, run.counts, is_own=bundle.clone is not None and bundle.clone == meta.get(db, "clone")
        )
        for name in list(layout.BUNDLED)[1:]:
            if name == "candidates":
                admission.note_sources(row for batch in bundle.batches("candidate_sources") for row in batch)
            for batch in _shown(run, bundle, name):
                rows.add(name, batch)
        rows.settle()
        saved = set(db.scalars(select(Checkpoint.id).where(Checkpoint.snapshot.is_not(None))))
        lacking = saved - snapshot_streams.kept(project.locations).keys()
        snapshots = {name: trees for name, trees in bundle.snapshots.items() if name in lacking}
        if snapshots and not run.dry_run:
            snapshot_streams.keep(project.locations, scratch, snapshots)
        if rows.added["turns"]:
            meta.request_job(db, meta.EMBED)
    run.counts.update({name: rows.added[name] for name in IMPORTED})
    run.session_ids |= rows.session_ids
    run.left_behind.update(bundle.unknown)
    added = {name: rows.added[name] for name in layout.BUNDLED} | {layout.OPERATIONS: operations}
    return {"tables": added, "snapshots": len(snapshots)}


@contextmanager
def _saved_files(run: Run, bundle: Bundle) -> Iterator[str]:
    """Beside the store, since git moves a new pack into place."""
    with ExitStack() as stack:
        if not bundle.snapshots:
            yield ""
            return
        run.progress("Reading saved files", 0, 0)
        roots = {tree for trees in bundle.snapshots.values() for tree in trees.values()}
        stream = stack.enter_context(archives.entry(bundle.archive, layout.OBJECTS))
        yield stack.enter_context(
            snapshot_streams.staged(stream, roots, None if run.dry_run else run.project.locations.state)
        )


def _operations(run: Run, caller: Caller, project: Project, db: Session, bundle: Bundle) -> int:
    """Returns how many were new."""
    before, erased = set(db.scalars(select(Decision.id))), log.erased(db)
    added, changed, brought, assessed = list[str](), set[str](), set[str](), set[str]()
    private = set(db.scalars(select(OperationRow.record_id).where(~OperationRow.shareable)))
    for batch in _shown(run, bundle, layout.OPERATIONS):
        arrived = [Operation(**row) for row in batch if row["record_id"] not in private]  # no export has those
        _require_user(db, caller, arrived)
        new = merging.merge(project, db, arrived)
        added += [each.id for each in new]
        brought |= {each.record_id for each in arrived if each.type == "create" and each.payload}
        new = [each for each in new if each.payload is not None and each.record_id not in erased]
        changed |= {each.record_id for each in new}
        assessed |= {each.record_id for each in new if each.type == "assess"}
        run.counts["outcomes"] += sum(each.type in ("outcome", "supersede") for each in new)
    merging.redact(project, db, added)
    now = set(db.scalars(select(Decision.id)))
    run.counts.update(
        decisions=len(now - before),
        updated_decisions=len(changed & before & now),
        known=len(brought & before - changed),
        purged=len(brought & erased),
        assessments=len(assessed),
    )
    if gone := len(before - now):
        run.warnings.append(f"Purged where the bundle was made, and so here too: {counted(gone, 'record')}.")
    return len(added)


def _require_user(db: Session, caller: Caller, arrived: list[Operation]) -> None:
    """A bundle is no way round a guard or a rule that the user has accepted."""
    if caller.is_agent:
        known = set(db.scalars(select(OperationRow.id).where(OperationRow.id.in_([each.id for each in arrived]))))
        touched = {each.record_id for each in arrived if each.id not in known and each.type != "outcome"}
        for record in db.scalars(select(Decision).where(Decision.id.in_(touched))):
            acceptance.require_user(caller, record)


def _shown(run: Run, bundle: Bundle, name: str) -> Iterator[list[Data]]:
    done = 0
    for batch in bundle.batches(name):
        run.progress(f"Importing {name.replace('_', ' ')}", done, bundle.tables[name])
        yield batch
        done += len(batch)
