"""Opening the store, its transactions, and its failures in plain words."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from tempfile import TemporaryDirectory
from typing import Any, cast
from urllib.parse import quote

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from evercontext.errors import StoreError
from evercontext.locations import bundled

REVISION = "0009"
UNWRITABLE = (
    "The store is read-only here. In a sandboxed shell, use the MCP tools, "
    "such as ec_decision_create, ec_decision_outcome, ec_note_add, ec_state_update and ec_feedback."
)
_BUSY_SECONDS = 10.0
# Of payloads. An earlier version kept them as they arrived from a newer clone, and left them out of its tables.
_LATER_FIELDS = (
    *("origin", "when", "forbid", "require", "enforce", "replaces", "said"),
    *("text", "approved_by", "review_by", "attachments", "closed", "closed_note"),
)


class Database:
    def __init__(self, path: str) -> None:
        self.path = path
        self._write_wait = _BUSY_SECONDS
        self.writable = os.access(os.path.dirname(path), os.W_OK) and (
            not os.path.exists(path) or os.access(path, os.W_OK)
        )
        # Without a log beside it, SQLite would have to create one even to read.
        self.immutable = not self.writable and not os.path.exists(path + "-wal")
        if self.writable and not os.path.exists(path):  # SQLite gives its other files the permissions of this one
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        self._engine = _engine(path, self.writable, self.immutable)
        try:
            self._migrate()
        except StoreError:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self.explained(), Session(self._engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction that holds the write lock from its start, so that what it reads stays true."""
        self.require_writable()
        engine = self._engine.execution_options(write_wait=self._write_wait)
        with self.explained(), Session(engine, expire_on_commit=False) as session, session.begin():
            yield session

    def compact(self) -> bool:
        """Rewrite the file without its free pages, and empty the log. False if another process was in the way."""
        with self.explained(), closing(self._engine.raw_connection()) as connection:
            cursor = connection.cursor()
            cursor.execute(f"PRAGMA busy_timeout = {int(1000 * self._write_wait)}")
            try:
                cursor.execute("VACUUM")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                    raise
                return False
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return not cursor.fetchall()[0][0]

    @contextmanager
    def scratch_copy(self) -> Iterator[Database]:
        """For a dry run, which can then do all that the real one does."""
        with TemporaryDirectory() as folder:
            path = os.path.join(folder, "copy.db")
            with (
                self.explained(),
                closing(self._engine.raw_connection()) as ours,
                closing(sqlite3.connect(path)) as its,
            ):
                cast(sqlite3.Connection, ours.driver_connection).backup(its)
            with closing(Database(path)) as copy:
                yield copy

    def require_writable(self) -> None:
        if not self.writable:
            raise StoreError(UNWRITABLE)

    @contextmanager
    def waiting(self, seconds: float) -> Iterator[None]:
        """Meanwhile, a write waits so long for the lock."""
        usual, self._write_wait = self._write_wait, seconds
        try:
            yield
        finally:
            self._write_wait = usual

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, sqlite3.Error) as error:
            if advice := self.advice(error):
                raise StoreError(advice) from error
            raise

    def advice(self, error: BaseException) -> str | None:
        """What to tell the user, if the fault lies with the store and not with what was asked of it."""
        cause = error.orig if isinstance(error, DBAPIError) else error
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL):
            return "The store is locked by another process. Try again in a moment; hooks keep their events until then."
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return f"Cannot use {self.path} ({cause}). Free some disk space and try again."
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
            return UNWRITABLE
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return f"The store is damaged ({cause}). Restore {self.path} from a backup, or move it away to start anew."
        return None

    def _migrate(self) -> None:
        with self.read() as session:
            known = inspect(session.connection()).has_table("alembic_version")
            stored = session.scalar(text("SELECT version_num FROM alembic_version")) if known else None
        if stored == REVISION:
            return
        if stored is not None and stored > REVISION:
            raise StoreError(f"The store was written by a newer EverContext (schema {stored}). Upgrade `ec`.")
        if stored is not None and not self.writable:
            raise StoreError("The store needs an upgrade, and is read-only here. Run `ec status` outside the sandbox.")
        from alembic import command  # slow to import, and seldom needed
        from alembic.config import Config

        from evercontext.store import log

        with self.write() as session:
            settings = Config(attributes={"connection": session.connection()})
            settings.set_main_option("script_location", bundled("alembic").replace("%", "%%"))
            command.upgrade(settings, REVISION)
            if stored is not None:
                log.refold_holding(session, _LATER_FIELDS)
                log.refold_assessments(session)


@lru_cache(16)
def _engine(path: str, writable: bool, immutable: bool) -> Engine:
    """Kept for its compiled statements: the MCP server opens the store for each call. Closing ends its connections."""
    options = {"uri": "true", "mode": "rw" if writable else "ro", "immutable": str(int(immutable))}
    engine = create_engine(
        URL.create("sqlite", database="file:" + quote(os.fsencode(path), safe="/:\\"), query=options),
        connect_args={"isolation_level": None, "timeout": _BUSY_SECONDS, "check_same_thread": False},
        json_serializer=partial(json.dumps, ensure_ascii=False),
        hide_parameters=True,  # errors are logged, and parameters are the user's text
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        if writable:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")  # an event's file is deleted once this commits
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # or text that was discarded would stay in free pages

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        wait = connection.get_execution_options().get("write_wait")
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {int(1000 * (wait or _BUSY_SECONDS))}")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if wait else "BEGIN")

    return engine
