"""The operation log. It is the only way to change a record: the tables are rewritten from its fold."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import fields
from typing import Any
from uuid import uuid4

from sqlalchemy import func, select, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import Session

from evercontext.domain import moments
from evercontext.domain.records import Operation, Record, fold
from evercontext.store import meta, projection
from evercontext.store.models import OperationRow

Change = tuple[str, str, dict[str, Any]]  # record id, type, payload
_CHUNK = 500


def write(
    session: Session, author: str, changes: Sequence[Change], local: dict[str, Any] | None = None
) -> list[Operation]:
    """Log this clone's changes, after everything that it has seen."""
    clone = meta.clone_id(session)
    clock = session.scalar(select(func.max(OperationRow.clock))) or 0
    operations = [
        Operation(str(uuid4()), record_id, kind, clone, clock + step, moments.now(), author, payload, local=local)
        for step, (record_id, kind, payload) in enumerate(changes, 1)
    ]
    merge(session, operations)
    return operations


def merge(session: Session, operations: Sequence[Operation]) -> None:
    """Add operations from any clone, in any order. One that is already there changes nothing."""
    if operations:
        session.execute(insert(OperationRow).on_conflict_do_nothing(), [vars(each) for each in operations])
        refold(session, list(dict.fromkeys(each.record_id for each in operations)))


def refold(session: Session, record_ids: Sequence[str]) -> None:
    for chunk in chunks(record_ids):
        operations = _with_successors(session, chunk)
        if erased := {each.record_id for each in operations if each.type == "tombstone"}:
            session.execute(
                update(OperationRow).where(OperationRow.record_id.in_(erased)).values(payload=None, local=None)
            )
            projection.drop(session, erased)
        projection.put(session, list(fold(operations).values()))


def load(session: Session, record_ids: Sequence[str]) -> dict[str, Record]:
    folded = [fold(_with_successors(session, chunk)) for chunk in chunks(record_ids)]
    return {record_id: record for records in folded for record_id, record in records.items()}


def record_ids(session: Session) -> list[str]:
    first_seen = func.min(OperationRow.clock)
    return list(session.scalars(select(OperationRow.record_id).group_by(OperationRow.record_id).order_by(first_seen)))


def chunks(items: Sequence[str]) -> Iterator[Sequence[str]]:
    return (items[at : at + _CHUNK] for at in range(0, len(items), _CHUNK))


def _with_successors(session: Session, start: Collection[str]) -> list[Operation]:
    """Whether a supersession closes a cycle depends on the records that it leads to, so they fold together."""
    columns = [getattr(OperationRow, field.name) for field in fields(Operation)]
    operations: list[Operation] = []
    seen: set[str] = set()
    wanted = set(start)
    while wanted:
        seen |= wanted
        found = [Operation(*row) for row in session.execute(select(*columns).where(OperationRow.record_id.in_(wanted)))]
        operations += found
        wanted = {each.payload.get("by", "") for each in found if each.type == "supersede" and each.payload} - seen
    return operations
