"""The uploads to which the rules have yet to be applied. A night screens these, and not the archive."""

import secrets
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, false, insert, literal, select, update

from earmark.store.database import in_batches
from earmark.store.schema import unscreened, uploads


class Request(NamedTuple):
    is_new: bool  # it has yet to be compared with the block list
    ticket: int  # changes each time that screening is asked for, so that one under way can tell that it is out of date


def add_new(db: Connection, upload_ids: list[str]) -> None:
    remove(db, upload_ids)
    if upload_ids:
        db.execute(insert(unscreened).values(is_new=True, ticket=_ticket()), [{"upload_id": x} for x in upload_ids])


def add(db: Connection, *conditions: ColumnElement[bool]) -> None:
    chosen = select(uploads.c.id).where(uploads.c.content_id.is_not(None), *conditions)
    db.execute(update(unscreened).where(unscreened.c.upload_id.in_(chosen)).values(ticket=(ticket := _ticket())))
    others = chosen.where(~exists().where(unscreened.c.upload_id == uploads.c.id))
    db.execute(insert(unscreened).from_select(unscreened.c.keys(), others.add_columns(false(), literal(ticket))))


def listed(db: Connection) -> list[str]:
    """In the order of their contents, so that each file of scores is read about once."""
    content_id = select(uploads.c.content_id).where(uploads.c.id == unscreened.c.upload_id).scalar_subquery()
    return list(db.scalars(select(unscreened.c.upload_id).order_by(content_id)))


def among(db: Connection, upload_ids: list[str]) -> dict[str, Request]:
    rows = db.execute(select(unscreened).where(unscreened.c.upload_id.in_(upload_ids)))
    return {row.upload_id: Request(row.is_new, row.ticket) for row in rows}


def remove(db: Connection, upload_ids: Iterable[str]) -> None:
    for some in in_batches(upload_ids):
        db.execute(delete(unscreened).where(unscreened.c.upload_id.in_(some)))


def _ticket() -> int:
    return secrets.randbits(31)
