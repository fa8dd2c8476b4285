"""The folder that holds everything."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from sqlalchemy import Connection, Engine, delete, insert, select

from earmark.errors import EarmarkError, HomeBusyError
from earmark.settings import SETTINGS_FILE, Settings, load_settings
from earmark.store.database import CATALOGUE, open_catalogue, writing
from earmark.store.files import Files
from earmark.store.schema import retired_files


class Home:
    """Nothing is created until a job starts. A `cache` that is given is shared, and its owner clears it."""

    def __init__(
        self, path: str | os.PathLike[str] | None = None, settings: Settings | None = None, cache: Files | None = None
    ) -> None:
        self.path = Path(path or os.environ.get("EARMARK_HOME") or "earmark-home").expanduser().absolute()
        self.settings = settings or load_settings(self.path / SETTINGS_FILE)
        self.files = Files.in_folder(self.path)
        self.cache = cache or Files.in_folder(self.path / "cache")
        self.owns_cache = cache is None

    @property
    def exists(self) -> bool:
        return (self.path / CATALOGUE).exists()

    @cached_property
    def _engine(self) -> Engine:
        return open_catalogue(self.path / CATALOGUE)

    def require(self) -> None:
        if not self.exists:
            raise EarmarkError(
                f"There is no Earmark home at {self.path}. Start one with `earmark run FOLDER --labeled SEED`, "
                "or name another with --home or EARMARK_HOME."
            )

    def reading(self) -> AbstractContextManager[Connection]:
        """One consistent view of the catalogue. It never waits for a writer."""
        self.require()
        return self._engine.begin()

    def writing(self) -> AbstractContextManager[Connection]:
        """One transaction. Write its files first: they come to exist when it commits."""
        return writing(self._engine).begin()

    @contextmanager
    def job(self) -> Iterator[None]:
        """Creates the home if need be, and keeps other jobs out of it."""
        from filelock import FileLock, Timeout

        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / "job.lock").acquire(blocking=False)
        except Timeout as error:
            raise HomeBusyError(f"Another job is running in {self.path}. Try again when it has ended.") from error
        except OSError as error:
            raise EarmarkError(f"The home {self.path} cannot be written: {error.strerror}.") from error
        with lock:
            with self.writing() as db:
                for name in db.scalars(select(retired_files.c.file)):
                    self.files.remove(name)
                db.execute(delete(retired_files))
            yield


def retire(db: Connection, names: Iterable[str]) -> None:
    if rows := [{"file": name} for name in names]:
        db.execute(insert(retired_files), rows)
