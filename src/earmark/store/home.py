"""A home: its folder and settings, and the catalogue and files that they lead to."""

import copy
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from sqlalchemy import Connection, Engine

from earmark.errors import EarmarkError, MissingFileError
from earmark.settings import SETTINGS_FILE, Settings, load_settings
from earmark.store import database, runs
from earmark.store.database import CATALOGUE
from earmark.store.files import Files
from earmark.store.locks import folder_lock, server_lock


class Home:
    """Nothing is created until a job starts. A `cache` that is given is shared, and its owner clears it."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        settings: Settings | None = None,
        files: Files | None = None,
        cache: Files | None = None,
    ) -> None:
        self.path = Path(path or os.environ.get("EARMARK_HOME") or "earmark-home").expanduser().absolute()
        self.settings = settings or load_settings(self.path / SETTINGS_FILE)
        store = self.settings.store
        for setting, url, own in (("catalogue", store.catalogue, CATALOGUE), ("files", store.files, "audio")):
            if url and (self.path / own).exists():
                raise EarmarkError(
                    f"{self.path} has its own {own}, which store.{setting} would hide. "
                    "Take that setting out, or start a new home with it."
                )
        self.files = files or (Files.at(store.files) if store.files else Files.in_folder(self.path))
        self.cache = cache or self.files.temporary("cache")
        self.owns_cache = cache is None
        self._run: str | None = None
        if store.catalogue:
            self._server = database.postgresql_engine(store.catalogue)
        else:
            self._server = database.sqlite_engine(self.path / CATALOGUE)

    @property
    def exists(self) -> bool:
        if self.settings.store.catalogue:
            return "_engine" in vars(self) or database.revision_of(self._server) is not None
        return (self.path / CATALOGUE).exists()

    @cached_property
    def _engine(self) -> Engine:
        return database.up_to_date(self._server)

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

    def query[T](self, read: Callable[[Connection], T]) -> T:
        """Reads again if a deletion has taken away a file of the first view."""
        try:
            with self.reading() as db:
                return read(db)
        except MissingFileError:
            with self.reading() as db:
                return read(db)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction. Write its files first: they come to exist when it commits."""
        with database.writing(self._engine).begin() as db:
            database.require_known(db)
            if self._run and runs.was_given_up(db, self._run):  # its uncommitted files may have been swept
                raise EarmarkError("This job lost its lock on the catalogue, and another has taken over. Run it again.")
            yield db

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """For a server: opening SQLite takes longer than most of its queries."""
        if not self.settings.store.catalogue:
            self._server = database.sqlite_engine(self.path / CATALOGUE, pooled=True)
            vars(self).pop("_engine", None)
        try:
            yield
        finally:
            self._server.dispose()

    def forget_log(self) -> None:
        """SQLite overwrites deleted rows, but its log still has them while some connection is open."""
        if not self.settings.store.catalogue:
            database.empty_log(self._engine)

    def locked(self) -> AbstractContextManager[None]:
        """Creates the home if need be, and keeps other jobs out of it."""
        return server_lock(self._server, self.path) if self.settings.store.catalogue else folder_lock(self.path)

    def for_run(self, name: str) -> Self:
        """The home as that run uses it."""
        own = copy.copy(self)
        own.files, own._run = replace(self.files, run=name), name
        return own
