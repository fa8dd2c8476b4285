"""What was deleted and must not come back. A takedown keeps a name and a hash, and nothing that can be played."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select

from earmark.records import Takedown
from earmark.store.database import in_batches
from earmark.store.schema import contents, takedowns, timestamp
from earmark.store.uploads import Upload


def add(db: Connection, upload: Upload, content_key: str | None) -> None:
    """It keeps out that id while its source is unchanged, and that content under any new id."""
    same = (takedowns.c.upload_id == upload.id) & takedowns.c.content_key.is_not_distinct_from(content_key)
    values = {"upload_id": upload.id, "source": upload.source, "crop_key": upload.crop.key, "stamp": upload.stamp}
    db.execute(delete(takedowns).where(same))
    db.execute(insert(takedowns).values(content_key=content_key, **values))


def covering(db: Connection, named: list[Upload]) -> set[str]:
    """The ids of those that are taken down, as known without reading them. A URL or an absent file has no stamp."""
    if not db.execute(select(takedowns).limit(1)).first():
        return set()
    query = select(takedowns)
    sources = in_batches({upload.source for upload in named})
    rows = [row for some in sources for row in db.execute(query.where(takedowns.c.source.in_(some)))]
    as_they_were = {(row.source, row.crop_key, row.stamp) for row in rows}
    whatever_their_stamp = {(row.source, row.crop_key) for row in rows}
    return {
        upload.id
        for upload in named
        if (upload.source, upload.crop.key, upload.stamp) in as_they_were
        or (upload.stamp is None and (upload.source, upload.crop.key) in whatever_their_stamp)
    }


def among(db: Connection, content_keys: Iterable[str]) -> set[str]:
    column = takedowns.c.content_key
    return {key for some in in_batches(content_keys) for key in db.scalars(select(column).where(column.in_(some)))}


def listed(db: Connection, names: list[str] | None = None) -> list[Takedown]:
    """Oldest first. `names` are ids or sources."""
    query = select(takedowns).order_by(takedowns.c.created_at, takedowns.c.id)
    return list(map(_takedown, db.execute(query if names is None else query.where(_is_named(names)))))


def surviving_contents(db: Connection, names: list[str]) -> set[int]:
    query = select(contents.c.id).join(takedowns, takedowns.c.content_key == contents.c.key)
    return set(db.scalars(query.where(_is_named(names))))


def lift(db: Connection, upload_id: str) -> list[Takedown]:
    """With those of the same content, which would keep it out."""
    own = takedowns.c.upload_id == upload_id
    keys = list(db.scalars(select(takedowns.c.content_key).where(own)))
    rows = db.execute(delete(takedowns).where(own | takedowns.c.content_key.in_(keys)).returning(takedowns)).all()
    return list(map(_takedown, rows))


def _is_named(names: list[str]) -> ColumnElement[bool]:
    return takedowns.c.upload_id.in_(names) | takedowns.c.source.in_(names)


def _takedown(row: Row) -> Takedown:
    return Takedown(row.upload_id, row.source, timestamp(row.created_at))
