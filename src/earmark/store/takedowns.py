"""What was deleted and must not come back. A takedown keeps a name and a hash, and nothing that can be played."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select

from earmark.records import Takedown
from earmark.store.database import in_batches
from earmark.store.schema import contents, now, takedowns, timestamp
from earmark.store.uploads import Upload
from earmark.times import Crop


def add(db: Connection, upload: Upload, content_key: str | None) -> None:
    """It keeps that content out under any id, and that part of its source. Without content, the source for good."""
    of_content = takedowns.c.content_key.is_not_distinct_from(content_key)
    same = delete(takedowns).where(takedowns.c.upload_id == upload.id, of_content)
    first = min(db.scalars(same.returning(takedowns.c.created_at)), default=now())
    values = {"upload_id": upload.id, "source": upload.source, "crop_key": upload.crop.key, "stamp": upload.stamp}
    db.execute(insert(takedowns).values(content_key=content_key, created_at=first, **values))


@dataclass(frozen=True)
class Mark:
    """What a takedown knows of its source."""

    crop: Crop
    stamp: str | None
    content_key: str | None


def overlapping(db: Connection, named: list[Upload]) -> dict[str, list[Mark]]:
    """By id, the takedowns of the same source whose crops overlap the upload's."""
    if not db.execute(select(takedowns).limit(1)).first():
        return {}
    marks = defaultdict(list)
    for some in in_batches({upload.source for upload in named}):
        for row in db.execute(select(takedowns).where(takedowns.c.source.in_(some))):
            marks[row.source].append(Mark(Crop.of_key(row.crop_key), row.stamp, row.content_key))
    return {x.id: own for x in named if (own := [mark for mark in marks[x.source] if mark.crop.overlaps(x.crop)])}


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
