"""What the verbs share: the home, and the reading of their arguments."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from earmark.progress import Progress, unreported
from earmark.settings import Settings
from earmark.store.home import Home

if TYPE_CHECKING:
    from earmark.ingest.items import Item
    from earmark.ingest.sources import Lookup, Source
    from earmark.jobs.job import Job

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


class Base:
    def __init__(
        self, home: PathLike | None = None, *, settings: Settings | None = None, progress: Progress = unreported
    ) -> None:
        self._home = Home(home, settings)
        self._progress = progress

    @property
    def home(self) -> Path:
        return self._home.path

    @property
    def settings(self) -> Settings:
        return self._home.settings

    def _job(self, command: str, create: bool = False) -> AbstractContextManager[Job]:
        from earmark.jobs.job import job_in

        if not create:
            self._home.require()
        return job_in(self._home, command, self._progress)

    def _lookup(self, audio_root: PathLike | None) -> Lookup:
        from earmark.ingest.audio_root import AudioRoot
        from earmark.ingest.sources import Lookup

        return Lookup(None if audio_root is None else AudioRoot(audio_root), self.settings.classes, self.home)

    def _items(
        self, sources: Iterable[Source | Iterable[Source]], audio_root: PathLike | None, sample_rate: int | None
    ) -> list[Item]:
        from earmark.ingest.sources import read_sources

        return read_sources(sources, sample_rate, self._lookup(audio_root))


def as_ids(ids: Iterable[object]) -> list[str]:
    return [name for each in ids for name in (as_ids(each) if isinstance(each, list | tuple | set) else [str(each)])]


def as_paths(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
