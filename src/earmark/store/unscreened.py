"""The uploads to which the rules have yet to be applied. A night screens these, and not the archive."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, delete, exists, false, insert, select

from earmark.store.database import in_batches
from earmark.store.schema import unscreened, uploads


def add_new(db: Connection, upload_ids: list[str]) -> None:
    remove(db, upload_ids)
    if upload_ids:
        db.execute(insert(unscreened).values(is_new=True), [{"upload_id": each} for each in upload_ids])


def add(db: Connection, *conditions: ColumnElement[bool]) -> None:
    waits = exists().where(unscreened.c.upload_id == uploads.c.id)
    chosen = select(uploads.c.id, false()).where(uploads.c.content_id.is_not(None), ~waits, *conditions)
    db.execute(insert(unscreened).from_select(["upload_id", "is_new"], chosen))


def listed(db: Connection) -> list[str]:
    """In the order of their contents, so that each file of scores is read about once."""
    content_id = select(uploads.c.content_id).where(uploads.c.id == unscreened.c.upload_id).scalar_subquery()
    return list(db.scalars(select(unscreened.c.upload_id).order_by(content_id)))


def among(db: Connection, upload_ids: list[str]) -> dict[str, bool]:
    """Whether each is new."""
    return dict(db.execute(select(unscreened).where(unscreened.c.upload_id.in_(upload_ids))).all())


def remove(db: Connection, upload_ids: Iterable[str]) -> None:
    for some in in_batches(upload_ids):
        db.execute(delete(unscreened).where(unscreened.c.upload_id.in_(some)))
