"""Removes the files that no row names: those that were replaced, and those that a run never committed."""

from collections.abc import Iterable
from datetime import timedelta
from typing import get_args

from sqlalchemy import Connection, delete, exists, insert, or_, select, update

from earmark.store.database import in_batches
from earmark.store.files import Kind
from earmark.store.home import Home
from earmark.store.schema import blocks, contents, models, now, outputs, retired_files, runs, segments, server_folders

LINGER = timedelta(minutes=10)  # for which the workers of a run that was cut short may go on writing
SERVER_LINGER = timedelta(hours=3)  # from a folder's first use until no request can still be writing in it


def retire(db: Connection, names: Iterable[str]) -> None:
    if rows := [{"file": name} for name in names]:
        db.execute(insert(retired_files), rows)


def retired(db: Connection) -> list[str]:
    return list(db.scalars(select(retired_files.c.file)))


def remove_retired(home: Home) -> None:
    """Files go before their rows, which also makes room on a full disk."""
    with home.reading() as db:
        names = retired(db)
    if names:
        home.files.remove_all(names)
        with home.writing() as db:
            for some in in_batches(names):
                db.execute(delete(retired_files).where(retired_files.c.file.in_(some)))


def for_server(home: Home) -> Home:
    """The home as a writer without the job's lock uses it: its files go in this hour's folders."""
    name = f"{now():%Y%m%d}-served-{now():%H}"
    is_known = select(exists().where(server_folders.c.name == name))
    if not home.query(lambda db: db.scalar(is_known)):
        with home.writing() as db:
            if not db.scalar(is_known):
                db.execute(insert(server_folders).values(name=name))
    return home.for_run(name)


def sweep(home: Home) -> None:
    """It looks only in the folders of this catalogue's own recent runs and servers. The caller holds the lock."""
    with home.reading() as db:
        unswept = list(db.scalars(select(runs.c.name).where(~runs.c.is_swept)))
        served = list(
            db.scalars(select(server_folders.c.name).where(server_folders.c.created_at < now() - SERVER_LINGER))
        )
        folders = (f"{kind}/{name}" for name in unswept + served for kind in get_args(Kind))
        written = {name for folder in folders for name in home.files.names(folder)}
        home.files.remove_all(written - named(db, written))
    if served:
        with home.writing() as db:
            db.execute(delete(server_folders).where(server_folders.c.name.in_(served)))


def mark_swept(home: Home) -> None:
    """Straight after a sweep, of the runs that can write no more."""
    is_over = or_(runs.c.outcome == "done", runs.c.ended_at < now() - LINGER)
    with home.writing() as db:
        db.execute(update(runs).where(~runs.c.is_swept, is_over).values(is_swept=True))


def named(db: Connection, names: set[str]) -> set[str]:
    """At least those of `names` that some row names."""
    found = {name for parts in db.scalars(select(models.c.files)) for name in parts.values()}
    found.update(db.scalars(select(segments.c.file)), retired(db))
    for column in (contents.c.audio_file, outputs.c.file, blocks.c.file):
        for some in in_batches(names):
            found.update(db.scalars(select(column).where(column.in_(some)).distinct()))
    return found
