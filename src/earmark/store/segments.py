"""The files that make up an encoder's index, in each of its spaces."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from earmark.store.database import in_batches
from earmark.store.leftovers import retire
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


def swap(db: Connection, old: list[Segment], new: list[Segment]) -> None:
    for names in in_batches(segment.file for segment in old):
        db.execute(delete(segments).where(segments.c.file.in_(names)))
        retire(db, names)
    for segment in new:
        add(db, segment)


def all_present(db: Connection, parts: list[Segment]) -> bool:
    names = [part.file for part in parts]
    return sum(len(where(db, segments.c.file.in_(some))) for some in in_batches(names)) == len(names)


def of_space(db: Connection, encoder_id: str, space: str) -> list[Segment]:
    """Oldest first."""
    return where(db, segments.c.encoder_id == encoder_id, segments.c.space == space)


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[Segment]:
    rows = db.execute(select(segments).where(*conditions).order_by(segments.c.id))
    return [Segment(row.encoder_id, row.space, row.file, row.size, row.first_id, row.last_id) for row in rows]
