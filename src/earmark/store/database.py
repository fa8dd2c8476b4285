"""Opens the catalogue, at the newest schema."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError
from sqlalchemy.pool import NullPool

from earmark.errors import EarmarkError
from earmark.store.schema import REVISION

CATALOGUE = "catalogue.sqlite"
BUSY_TIMEOUT_S = 60

T = TypeVar("T")


def open_catalogue(path: Path) -> Engine:
    """Without a pool, no connection outlasts a call, and a home at rest is one file that can be copied."""
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, poolclass=NullPool, connect_args={"timeout": BUSY_TIMEOUT_S})
    event.listen(engine, "connect", _configure)
    event.listen(engine, "begin", _begin)
    try:
        with engine.connect() as connection:
            revision = _revision(connection)
    except DatabaseError as error:
        raise EarmarkError(f"The catalogue {path} cannot be opened: {error.orig}.") from error
    if revision and revision > REVISION:
        raise EarmarkError(f"{path.parent} was written by a newer Earmark (schema {revision}). Upgrade Earmark.")
    if revision != REVISION:
        _migrate(engine)
    return engine


def writing(engine: Engine) -> Engine:
    """The engine whose transactions take the write lock at once, so that they wait for each other and do not fail."""
    return engine.execution_options(writes=True)


def in_batches(values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """By default, as many as one statement can name."""
    rest = iter(values)
    while batch := list(islice(rest, size)):
        yield batch


def _configure(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # `_begin` opens transactions; the driver would skip reads and DDL
    for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(text("SELECT version_num FROM alembic_version"))


def _migrate(engine: Engine) -> None:
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "earmark.store:migrations")
    with writing(engine).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
