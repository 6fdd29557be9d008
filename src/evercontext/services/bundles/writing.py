"""Making a bundle, from one read transaction and a row at a time."""

from __future__ import annotations

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from sqlalchemy import func, literal_column, select
from sqlalchemy.orm import Session

from evercontext import __version__, files
from evercontext.domain import moments, wire
from evercontext.domain.records import GLOBAL
from evercontext.domain.text import storable
from evercontext.errors import InvalidInputError
from evercontext.git import snapshot_streams
from evercontext.providers import archives
from evercontext.services.bundles import layout
from evercontext.services.private_words import withholder
from evercontext.services.project import Data, Progress, Project, no_progress
from evercontext.store import meta
from evercontext.store.models import Candidate, Checkpoint, Decision, OperationRow

_NAMING = ("id", "record_id", "candidate_id", "result_id", "source_id")  # the columns by which a row is about a note
_PLACES = ("path", "file", "files", "branch", "git_branch", "place")  # a note may be a path and nothing else


def export_bundle(project: Project, path: str, *, force: bool = False, progress: Progress = no_progress) -> Data:
    """An earlier bundle at `path` is replaced, and any other file only with `force`."""
    target = os.path.realpath(os.path.expanduser(path))
    if os.path.lexists(target) and not os.path.isfile(target):
        raise InvalidInputError(f"{path} is not a file. Name the zip file to write, such as backup.zip.")
    if os.path.exists(target) and os.path.getsize(target) and not (force or _is_bundle(target)):
        raise InvalidInputError(f"{path} exists and is no bundle. Name another file, or pass --force.")
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(prefix=files.TEMPORARY, dir=os.path.dirname(target))
    except OSError as error:
        fault = "It is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InvalidInputError(f"Cannot write into {os.path.dirname(target)}: {fault}.") from error
    try:
        with open(descriptor, "wb") as file, project.db.read() as db:
            hidden, left_out = _hidden(db)
            for compression in (ZIP_DEFLATED, ZIP_STORED):  # what shrinks too well would be refused on its way back
                file.seek(0)
                file.truncate()
                with ZipFile(file, "w", compression, compresslevel=3) as archive:
                    written = _write(project, db, archive, hidden, progress)
                    expanded = sum(each.file_size for each in archive.infolist())
                if not archives.balloons(expanded, size := file.tell()):
                    break
            file.flush()
            os.fsync(descriptor)
        if expanded > archives.MAX_BYTES:
            raise InvalidInputError("The store is larger than a bundle may be. `ec purge --before` makes it smaller.")
        os.replace(temporary, target)
    finally:
        files.remove(temporary)
    return {"path": storable(target), "bytes": size} | written | left_out


def _is_bundle(path: str) -> bool:
    try:
        with archives.opened(path) as archive, archives.entry(archive, layout.MANIFEST) as manifest:
            return wire.load(manifest.read(layout.MAX_ROW)).get("format") == layout.FORMAT
    except wire.UnreadableError:
        return False


def _hidden(db: Session) -> tuple[set[str], Data]:
    """A private note never leaves its clone. A global one belongs to the user's folder, and to no one store."""
    unshared = set(db.scalars(select(OperationRow.record_id).where(~OperationRow.shareable)))
    sources = {row.id: row.source for row in db.execute(select(Decision.id, Decision.source)) if row.id in unshared}
    everywhere = {name for name, source in sources.items() if source == GLOBAL}
    waiting = set(db.scalars(select(Candidate.id).where(Candidate.fields["private"].as_boolean())))
    hidden = unshared | waiting
    private = hidden & (sources.keys() | waiting) - everywhere
    return hidden, {"private_left_out": len(private), "global_left_out": len(everywhere)}


def _write(project: Project, db: Session, archive: ZipFile, hidden: set[str], progress: Progress) -> Data:
    counts, faults = dict.fromkeys(layout.BUNDLED, 0), Counter[str]()
    for name in layout.BUNDLED:
        total = db.scalar(select(func.count()).select_from(layout.table_of(name))) or 0
        with archive.open(layout.entry_of(name), "w", force_zip64=True) as entry:
            for line in _lines(db, name, hidden, faults):
                entry.write(line)
                counts[name] += 1
                progress(f"Writing {name.replace('_', ' ')}", counts[name], total)
    warnings = [f"Left out: each row {fault} ({number:,})." for fault, number in faults.items()]
    saved = set(db.scalars(select(Checkpoint.id).where(Checkpoint.snapshot.is_not(None))))
    snapshots = {name: trees for name, trees in snapshot_streams.kept(project.locations).items() if name in saved}
    if snapshots:
        progress("Writing saved files", 0, 0)
        with archive.open(layout.OBJECTS, "w", force_zip64=True) as entry:
            snapshot_streams.write(project.locations, snapshots, entry)
    about = {"format": layout.FORMAT, "version": layout.VERSION, "made_with": __version__, "made_at": moments.now()}
    contents = {"clone": meta.get(db, "clone"), "tables": counts, "snapshots": snapshots}
    archive.writestr(layout.MANIFEST, wire.dump(about | contents))
    records = sum(each not in hidden for each in db.scalars(select(Decision.id)))
    return {"records": records, "tables": counts, "snapshots": len(snapshots), "warnings": warnings}


def _lines(db: Session, name: str, hidden: set[str], faults: Counter[str]) -> Iterator[bytes]:
    """In the order in which they were stored. One row that an import would refuse must not cost the whole backup."""
    rows = select(*layout.columns_of(name)).order_by(literal_column("rowid")).execution_options(yield_per=100)
    withhold = withholder(db) if name != layout.OPERATIONS else str
    quoting = [each.name for each in layout.columns_of(name) if layout.is_prose(each.name) and each.name not in _PLACES]
    for row in map(dict, db.execute(rows).mappings()):
        if hidden and any(row.get(each) in hidden for each in _NAMING):
            continue
        if withhold is not str:
            row |= {each: _withheld(withhold, row[each]) for each in quoting}
        try:
            if len(line := wire.dump(layout.checked(name, row), None)) > layout.MAX_ROW:
                raise wire.UnreadableError(layout.TOO_LONG)
        except wire.UnreadableError as error:
            faults[f"of {name} that {error}"] += 1
        else:
            yield line


def _withheld(withhold: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: each if name in _PLACES else _withheld(withhold, each) for name, each in value.items()}
    if isinstance(value, list):
        return [_withheld(withhold, each) for each in value]
    return withhold(value) if isinstance(value, str) else value
