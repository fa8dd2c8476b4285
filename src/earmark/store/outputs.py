"""What models made of contents (vectors, scores, pseudo-labels, transcripts), and the Parquet files that hold it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import cast

import pyarrow as pa
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from earmark.store import backlog
from earmark.store.database import in_batches
from earmark.store.files import Files, Kind
from earmark.store.leftovers import retire
from earmark.store.schema import outputs


@dataclass(frozen=True)
class Written:
    """A Parquet file that awaits its commit, with each content in it and whether the model named a class there."""

    file: str
    contents: dict[int, bool | None]


def add(db: Connection, model_id: str, written: Written) -> None:
    with backlog.changing(db, written.contents):
        _insert(db, model_id, written)


def drop(db: Connection, *conditions: ColumnElement[bool]) -> None:
    """Forgets those outputs, and retires each file that then holds no other. The caller sees to the tallies."""
    files = set(db.scalars(delete(outputs).where(*conditions).returning(outputs.c.file)))
    query = select(outputs.c.file).distinct()
    in_use = {name for some in in_batches(files) for name in db.scalars(query.where(outputs.c.file.in_(some)))}
    retire(db, files - in_use)


def replace(db: Connection, files: Files, model_id: str, written: Written, older_model_ids: list[str]) -> None:
    """No file keeps a superseded row, which a deletion would not find."""
    is_older = outputs.c.model_id.in_(older_model_ids)
    copies = rewritten_without(db, files, set(written.contents), is_older)
    with backlog.changing(db, written.contents):
        drop(db, outputs.c.content_id.in_(written.contents), is_older)
        move(db, copies)
        _insert(db, model_id, written)


def rewritten_without(
    db: Connection, files: Files, content_ids: set[int], *only: ColumnElement[bool]
) -> dict[str, str]:
    """Writes a copy without those contents of each file that they share with others. Gives each one's new name."""
    query = select(outputs.c.file).where(*only).distinct()
    shared = {x for some in in_batches(content_ids) for x in db.scalars(query.where(outputs.c.content_id.in_(some)))}
    copies = {}
    for name in shared:
        if others := set(db.scalars(select(outputs.c.content_id).where(outputs.c.file == name))) - content_ids:
            copies[name] = files.write_table(cast(Kind, name.partition("/")[0]), files.read_table(name, list(others)))
    return copies


def move(db: Connection, new_names: dict[str, str]) -> None:
    for old, new in new_names.items():
        db.execute(update(outputs).where(outputs.c.file == old).values(file=new))
    retire(db, new_names)


def read(
    db: Connection, files: Files, model_ids: list[str], content_ids: Iterable[int], *only: ColumnElement[bool]
) -> Iterator[pa.Table]:
    by_file = defaultdict(list)
    query = select(outputs.c.file, outputs.c.content_id).where(outputs.c.model_id.in_(model_ids), *only)
    for some in in_batches(content_ids):
        for name, content_id in db.execute(query.where(outputs.c.content_id.in_(some))):
            by_file[name].append(content_id)
    return (files.read_table(name, ids) for name, ids in by_file.items())


def contents_of(db: Connection, model_id: str, among: Iterable[int] | None = None) -> set[int]:
    """The contents of which a model has made something."""
    query = select(outputs.c.content_id).where(outputs.c.model_id == model_id)
    queries = [query] if among is None else [query.where(outputs.c.content_id.in_(some)) for some in in_batches(among)]
    return {content_id for each in queries for content_id in db.scalars(each)}


def _insert(db: Connection, model_id: str, written: Written) -> None:
    rows = [{"content_id": content_id, "has_class": has_class} for content_id, has_class in written.contents.items()]
    db.execute(insert(outputs).values(model_id=model_id, file=written.file), rows)
