"""Holds: an upload that has one is kept as it is. It is not deleted, expired or replaced."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, insert, select

from earmark.records import Hold
from earmark.store.database import in_batches
from earmark.store.schema import holds, timestamp, uploads


def place(db: Connection, upload_ids: set[str], reason: str) -> None:
    """An earlier hold keeps its date and reason."""
    if new := upload_ids - among(db, upload_ids):
        db.execute(insert(holds).values(reason=reason), [{"upload_id": each} for each in sorted(new)])


def release(db: Connection, upload_ids: Iterable[str]) -> None:
    for some in in_batches(upload_ids):
        db.execute(delete(holds).where(holds.c.upload_id.in_(some)))


def among(db: Connection, upload_ids: Iterable[str]) -> set[str]:
    column = holds.c.upload_id
    return {each for some in in_batches(upload_ids) for each in db.scalars(select(column).where(column.in_(some)))}


def listed(db: Connection) -> list[Hold]:
    rows = db.execute(select(holds, uploads.c.source).join(uploads).order_by(holds.c.created_at, holds.c.upload_id))
    return [Hold(row.upload_id, row.source, row.reason, timestamp(row.created_at)) for row in rows]
