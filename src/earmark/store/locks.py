"""Keeps a second job out of a home. Either lock ends with its holder's process, however that ends."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sqlalchemy import Engine

from earmark.errors import EarmarkError, HomeBusyError
from earmark.store.database import JOB_LOCK


@contextmanager
def folder_lock(home: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    try:
        home.mkdir(parents=True, exist_ok=True)
        lock = FileLock(home / "job.lock").acquire(blocking=False)
    except Timeout as error:
        raise _busy(home) from error
    except OSError as error:
        raise EarmarkError(f"The home {home} cannot be written: {error.strerror}.") from error
    with lock:
        yield


@contextmanager
def server_lock(engine: Engine, home: Path) -> Iterator[None]:
    """It holds across machines."""
    with engine.connect() as db:
        db.detach()  # closing it then ends the session, and the lock
        db.exec_driver_sql("SET tcp_keepalives_idle = 60")  # seconds, after which a machine that died is missed
        if not db.exec_driver_sql(f"SELECT pg_try_advisory_lock({JOB_LOCK})").scalar():
            raise _busy(home)
        db.commit()
        try:
            yield
        finally:
            with suppress(EarmarkError):  # the server ends a closed session only a moment later
                db.exec_driver_sql(f"SELECT pg_advisory_unlock({JOB_LOCK})")


def _busy(home: Path) -> HomeBusyError:
    return HomeBusyError(f"Another job is running in {home}. Try again when it has ended.")
