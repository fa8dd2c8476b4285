"""Opens the catalogue, in SQLite or PostgreSQL, at the newest schema.

In both, a reader has one consistent view and never waits, and writers take turns.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError
from sqlalchemy.pool import NullPool

from earmark.errors import EarmarkError
from earmark.store.schema import REVISION

CATALOGUE = "catalogue.sqlite"
BUSY_TIMEOUT_S = 60
CONNECT_TIMEOUT_S = 15
WRITE_LOCK, JOB_LOCK = (f"hashtext('earmark ' || current_schema()), {number}" for number in (1, 2))  # PostgreSQL's
_REVISION = text("SELECT version_num FROM alembic_version")


def sqlite_engine(path: Path, pooled: bool = False) -> Engine:
    """Without a pool, no connection outlasts a call, and a home at rest is one file that can be copied."""
    url = URL.create("sqlite", database=str(path))
    pool: dict[str, Any] = {"max_overflow": -1, "pool_use_lifo": True} if pooled else {"poolclass": NullPool}
    engine = create_engine(url, **pool, connect_args={"timeout": BUSY_TIMEOUT_S})
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    event.listen(engine, "handle_error", _explain)
    return engine


def postgresql_engine(address: str) -> Engine:
    try:
        url = make_url(address).set(drivername="postgresql+psycopg")
    except ArgumentError, ValueError:
        raise EarmarkError("store.catalogue is not a URL of the form postgresql://user@host:port/database.") from None
    engine = create_engine(url, pool_pre_ping=True, connect_args={"connect_timeout": CONNECT_TIMEOUT_S})
    event.listen(engine, "begin", _begin_postgresql)
    event.listen(engine, "handle_error", _explain)
    return engine


def revision_of(engine: Engine) -> str | None:
    """None where there is no catalogue yet."""
    with engine.connect() as db:
        if not inspect(db).has_table("alembic_version"):
            return None
        return db.scalar(_REVISION)


def up_to_date(engine: Engine) -> Engine:
    if (revision := revision_of(engine)) != REVISION:
        _refuse_newer(engine, revision)
        _migrate(engine)
    return engine


def require_known(db: Connection) -> None:
    """A newer Earmark may have migrated the catalogue since this process opened it."""
    _refuse_newer(db.engine, db.scalar(_REVISION))


def writing(engine: Engine) -> Engine:
    """The engine whose transactions take the write lock at once, so that they wait for each other and do not fail."""
    return engine.execution_options(writes=True)


def empty_log(engine: Engine) -> None:
    """A long reader prevents it, and the log then goes when that reader ends."""
    with closing(engine.raw_connection()) as connection:
        cursor = connection.cursor()
        cursor.execute("PRAGMA busy_timeout=2000")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        cursor.fetchall()
        cursor.execute(f"PRAGMA busy_timeout={1000 * BUSY_TIMEOUT_S}")


def in_batches[T](values: Iterable[T], size: int = 5000) -> Iterator[list[T]]:
    """By default, as many as one statement can name."""
    rest = iter(values)
    while batch := list(islice(rest, size)):
        yield batch


def _configure_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # `_begin_sqlite` opens transactions; the driver would skip reads and DDL
    for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin_sqlite(db: Connection) -> None:
    db.exec_driver_sql("BEGIN IMMEDIATE" if db.get_execution_options().get("writes") else "BEGIN")


def _begin_postgresql(db: Connection) -> None:
    if db.get_execution_options().get("writes"):
        db.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})")
    else:
        db.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")


def _explain(context: ExceptionContext) -> EarmarkError | None:
    """A full disk, a damaged file or a server that is away is not a fault of the program."""
    if context.engine and not context.is_pre_ping:
        error = context.sqlalchemy_exception
        if isinstance(error, OperationalError) or type(error) is DatabaseError:
            cause = str(context.original_exception).splitlines()[0]
            return EarmarkError(f"{_name(context.engine)} cannot be used: {cause}.")
    return None


def _refuse_newer(engine: Engine, revision: str | None) -> None:
    if revision and revision > REVISION:
        raise EarmarkError(f"{_name(engine)} was written by a newer Earmark (schema {revision}). Upgrade Earmark.")


def _name(engine: Engine) -> str:
    return f"The catalogue {engine.url.database}{f' on {engine.url.host}' if engine.url.host else ''}"


def _migrate(engine: Engine) -> None:
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "earmark.store:migrations")
    with writing(engine).begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
