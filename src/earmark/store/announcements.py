"""The webhook's outbox. An item enters it in the transaction that opens the item."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, delete, func, insert, select, update

from earmark.store.schema import announcements, now

FIRST_RETRY = timedelta(seconds=5)
LONGEST_RETRY = timedelta(hours=1)
CLAIM = timedelta(minutes=1)  # for which one sender has a message
GIVEN_UP = timedelta(days=7)


@dataclass(frozen=True)
class Announcement:
    id: str
    item_id: int
    attempts: int


def add(db: Connection, item_ids: list[int]) -> None:
    if rows := [{"id": f"msg_{secrets.token_hex(12)}", "item_id": item_id} for item_id in item_ids]:
        db.execute(insert(announcements).values(attempts=0, due_at=now()), rows)


def next_due(db: Connection) -> Announcement | None:
    query = select(announcements).where(announcements.c.due_at <= now())
    row = db.execute(query.order_by(announcements.c.attempts, announcements.c.item_id).limit(1)).first()
    return Announcement(row.id, row.item_id, row.attempts) if row else None


def claim(db: Connection) -> Announcement | None:
    if due := next_due(db):
        db.execute(update(announcements).where(announcements.c.id == due.id).values(due_at=now() + CLAIM))
    return due


def delivered(db: Connection, sent: Announcement) -> None:
    db.execute(delete(announcements).where(announcements.c.id == sent.id))


def failed(db: Connection, sent: Announcement) -> None:
    due_at = now() + min(FIRST_RETRY * 2 ** min(sent.attempts, 20), LONGEST_RETRY)
    db.execute(
        update(announcements).where(announcements.c.id == sent.id).values(attempts=sent.attempts + 1, due_at=due_at)
    )
    db.execute(delete(announcements).where(announcements.c.created_at < now() - GIVEN_UP))


def count(db: Connection) -> int:
    return db.execute(select(func.count()).select_from(announcements)).scalar_one()
