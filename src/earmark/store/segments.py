"""The files that make up an encoder's index, in each of its spaces."""

from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from earmark.store.home import retire
from earmark.store.schema import segments


@dataclass(frozen=True)
class Segment:
    encoder_id: str
    space: str
    file: str
    size: int
    first_id: int
    last_id: int


def add(db: Connection, segment: Segment) -> None:
    db.execute(insert(segments), vars(segment))


def drop(db: Connection, dropped: list[Segment]) -> None:
    names = [segment.file for segment in dropped]
    db.execute(delete(segments).where(segments.c.file.in_(names)))
    retire(db, names)


def of_space(db: Connection, encoder_id: str, space: str) -> list[Segment]:
    """Oldest first."""
    query = select(segments).where(segments.c.encoder_id == encoder_id, segments.c.space == space)
    rows = db.execute(query.order_by(segments.c.id))
    return [Segment(encoder_id, space, row.file, row.size, row.first_id, row.last_id) for row in rows]
