"""The topics that uploads were given. A cell may join several by "|", and "none" says that an upload has no topic."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sqlalchemy import Connection, select

from earmark.records.stored import NO_CLASS, tidy
from earmark.store import tallies
from earmark.store.schema import uploads


@dataclass(frozen=True)
class Given:
    name: str  # in its commonest spelling, as lists that are read apart may differ
    size: int  # uploads
    cells: list[str]


def key_of(name: str) -> str:
    return tidy(name).casefold()


def names_in(cell: str | None) -> list[str]:
    return [name for name in map(tidy, (cell or "").split("|")) if name]


def listed(db: Connection, with_none: bool = False) -> dict[str, Given]:
    """By key."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    cells = defaultdict(list)
    for cell, size in sorted(tallies.of_kind(db, "topic").items()):
        for name in names_in(cell):
            spellings[key_of(name)][name] += size
            cells[key_of(name)].append(cell)
    found = {key: Given(own.most_common(1)[0][0], own.total(), cells[key]) for key, own in spellings.items()}
    return {key: given for key, given in found.items() if with_none or key != NO_CLASS}


def latest(db: Connection, given: Given, most: int) -> list[int]:
    """Its contents. Cell by cell, as the index has each one's in order."""
    column = uploads.c.content_id
    query = select(column).where(column.is_not(None)).distinct().order_by(column.desc()).limit(most)
    found = {key for cell in given.cells for key in db.scalars(query.where(uploads.c.topic == cell))}
    return sorted(found, reverse=True)[:most]
