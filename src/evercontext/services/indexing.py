"""Everything derived for ranking: the full-text indexes, the word table and the vectors."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Select, delete, func, select
from sqlalchemy.dialects.sqlite import insert

from evercontext.config.keys import DEFAULT_MODEL
from evercontext.domain.records import Record
from evercontext.domain.terms import stem, words
from evercontext.locations import Locations
from evercontext.providers import encoders, word_table
from evercontext.recall.semantic import word_table_path
from evercontext.services import settings
from evercontext.services.project import Data, Progress, Project, no_progress
from evercontext.store import log, meta, projection, search_index
from evercontext.store.models import AgentSession, Decision, Turn, Vector, Word

_BATCH = 32
_TABLE_FORMAT = 1


def rebuild_indexes(
    project: Project, *, semantic: bool, force: bool, model: str | None, progress: Progress = no_progress
) -> Data:
    """`semantic` also finishes the word table and every vector, fetching the model if need be; `force` redoes them."""
    counts = _rebuild_full_text(project, progress)
    embedded = 0
    if semantic or model:
        name = model or project.config.text("index.embed_model")
        name = os.path.abspath(name) if name != DEFAULT_MODEL and os.path.isdir(name) else name
        with _foreground(project.locations, progress):
            use_model(project, name, progress, reset=force)
            embedded = Embedder(project, name).run(progress)
        if name != project.config.text("index.embed_model"):
            settings.set_value(project.locations, "index.embed_model", name)
    return counts | {"embedded": embedded} | ranking_state(project)


def use_model(project: Project, name: str, progress: Progress, *, reset: bool = False) -> None:
    """Fetch the model and make it this store's. Vectors of another model mean nothing to it, and go."""
    if name == DEFAULT_MODEL:
        encoders.default_model_files(download=True, progress=partial(progress, "Fetching the model"))
    else:
        encoders.load(name, download=True)
    with project.db.write() as db:
        if reset or meta.get(db, "model") != name:
            db.execute(delete(Vector))
            db.execute(delete(Word))
        meta.put(db, "model", name)
        meta.put(db, "word_table", _table_name(name))
        meta.request_job(db, meta.EMBED)


def embed_pending(project: Project, progress: Progress) -> None:
    """The worker's job. It downloads nothing, and keeps to one core."""
    with project.db.read() as db:
        name = meta.get(db, "model")
    if name and project.config.flag("decisions.auto_embed"):
        Embedder(project, name, threads=1).run(progress)


def ranking_state(project: Project) -> Data:
    with project.db.read() as db:
        name = meta.get(db, "model")
        waiting = db.scalar(select(func.count()).select_from(_unembedded().subquery()))
    ready = name is not None and word_table.is_whole(word_table_path(_table_name(name)))
    return {"ranking": "hybrid" if ready else "lexical", "model": name, "not_embedded": waiting}


def explain_ranking(state: Data) -> str:
    if state["ranking"] == "hybrid":
        waiting = f"; {state['not_embedded']:,} not embedded yet" if state["not_embedded"] else ""
        return f"hybrid ({state['model']}){waiting}"
    if state["model"]:
        return "lexical until the word table is built. The worker does that, or `ec index --semantic`."
    return "lexical for now. `ec index --semantic` fetches the model."


def jobs_lock(locations: Locations, wait: float) -> FileLock:
    return FileLock(locations.in_state("jobs.lock"), timeout=wait, mode=0o600)


def foreground_is_waiting(locations: Locations) -> bool:
    """The worker asks between batches, and stands back: it runs at low priority, and someone is watching a bar."""
    try:
        with _index_lock(locations, 0):
            return False
    except Timeout:
        return True


class Embedder:
    def __init__(self, project: Project, name: str, threads: int = 0) -> None:
        self._project = project
        self._name = name
        self._threads = threads
        self._path = word_table_path(_table_name(name))

    @cached_property
    def _encoder(self) -> encoders.Encoder:
        return encoders.load(self._name, download=False, threads=self._threads)

    def run(self, progress: Progress) -> int:
        """How many records were embedded. The model is loaded only if there is work, and computes in no transaction."""
        if not word_table.is_whole(self._path):
            word_table.WordTable(self._path, self._encoder).build(partial(progress, "Building the word table"))
        with self._project.db.read() as db:
            waiting = db.scalars(_unembedded()).all()
        for start in range(0, len(waiting), _BATCH):
            progress("Embedding decisions", start, len(waiting))
            batch = waiting[start : start + _BATCH]
            with self._project.db.read() as db:
                records = [record for record in log.load(db, batch).values() if record.id in batch]
            if records:
                self._embed(records)
        if waiting:
            progress("Embedding decisions", len(waiting), len(waiting))
        return len(waiting)

    def _embed(self, records: list[Record]) -> None:
        texts = [projection.embedded_text(record) for record in records]
        # Alone, the whole text's vector drowns the title, which is where the choice is named.
        vectors = encoders.unit(self._encoder.encode([each.title for each in records]) + self._encoder.encode(texts))
        used = {word for text in texts for word in words(text[:5_000])}
        with self._project.db.read() as db:
            known = set(db.scalars(select(Word.word).where(Word.word.in_(set(map(stem, used))))))
        wanted = sorted(word for word in used if stem(word) not in known)
        new_words = word_table.WordTable(self._path, self._encoder).vectors_for_missing(wanted)
        with self._project.db.write() as db:
            if new_words:
                rows = [{"word": stem(word), "vector": vector} for word, vector in new_words.items()]
                db.execute(insert(Word).on_conflict_do_nothing(), rows)
            for record, vector, blob in zip(records, vectors, word_table.quantized(vectors), strict=True):
                unchanged = Decision.id == record.id, Decision.text_hash == projection.text_hash(record)
                if number := db.scalar(select(Decision.number).where(*unchanged)):
                    db.merge(Vector(number=number, signs=word_table.sign_bits(vector), vector=blob))


def _unembedded() -> Select[str]:
    return select(Decision.id).outerjoin(Vector).where(Vector.number.is_(None)).order_by(Decision.number.desc())


def _table_name(model: str) -> str:
    return f"words-{_TABLE_FORMAT}-{hashlib.sha256(model.encode()).hexdigest()[:16]}.db"


def _index_lock(locations: Locations, wait: float) -> FileLock:
    return FileLock(locations.in_state("index.lock"), timeout=wait, mode=0o600)


@contextmanager
def _foreground(locations: Locations, progress: Progress) -> Iterator[None]:
    with _index_lock(locations, -1):
        lock = jobs_lock(locations, 0.5)
        while not lock.is_locked:
            try:
                lock.acquire()
            except Timeout:
                progress("Taking over from the worker", 0, 0)
        try:
            yield
        finally:
            lock.release()


def _rebuild_full_text(project: Project, progress: Progress) -> Data:
    """In one transaction: a hook ranks on the old indexes until the new ones are whole."""
    with project.db.write() as db:
        search_index.clear(db)
        ids = log.record_ids(db)
        done = 0
        for chunk in log.chunks(ids):
            log.refold(db, chunk)
            progress("Indexing decisions", done := done + len(chunk), len(ids))
        counts = {"decisions": db.scalar(select(func.count(Decision.number)))}
        kept: dict[str, Select[Any]] = {
            "turns": select(Turn).where(Turn.turn_number.is_not(None)),
            "sessions": select(AgentSession),
        }
        for label, rows in kept.items():
            total = counts[label] = db.scalar(select(func.count()).select_from(rows.subquery())) or 0
            for at, row in enumerate(db.scalars(rows.execution_options(yield_per=500)), 1):
                search_index.put_text(db, row)
                progress(f"Indexing {label}", at, total)
    return counts
