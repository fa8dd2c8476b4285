"""The Python API. Each verb imports what it needs when it is called, so that queries start quickly."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from earmark.errors import EarmarkError, UsageError
from earmark.progress import Progress, unreported
from earmark.records import Evaluation, Hit, Record, Report, Status
from earmark.settings import Settings
from earmark.store.home import Home

if TYPE_CHECKING:
    from earmark.ingest.items import Item
    from earmark.ingest.sources import LabelledSource, Source
    from earmark.jobs.job import Job
    from earmark.serving.export import Format

PathLike = str | os.PathLike[str]


class Earmark:
    """One home. A source is a file, folder, list or URL, an `AudioSegment`, or an array with its `sample_rate`."""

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

    def run(
        self,
        *sources: Source | Iterable[Source],
        labeled: PathLike | Iterable[PathLike] = (),
        sample_rate: int | None = None,
    ) -> Report:
        """Ingests what is new, trains if that is due, then indexes and tags."""
        from earmark.jobs.run import run

        items, labelled = _inputs(sources, labeled, sample_rate)
        with self._job(create=bool(sources or labelled)) as job:
            run(job, items, labelled)
        return job.report

    def ingest(
        self,
        *sources: Source | Iterable[Source],
        labeled: PathLike | Iterable[PathLike] = (),
        sample_rate: int | None = None,
    ) -> Report:
        """Stores the trimmed audio of new and changed inputs, and the labels."""
        from earmark.jobs.ingest import ingest

        items, labelled = _inputs(sources, labeled, sample_rate)
        if not sources and not labelled:
            raise UsageError("Name something to ingest: files, folders, lists or URLs, or a labelled source.")
        with self._job(create=True) as job:
            ingest(job, items, labelled)
        return job.report

    def train(self, *, force: bool = False) -> Report:
        """Trains the teacher, unless it already knows today's labels."""
        from earmark.jobs.run import train

        with self._job() as job:
            train(job, force)
        return job.report

    def pseudo_label(self) -> Report:
        """Has the teacher label the pool, then retrains the student."""
        from earmark.jobs.run import pseudo_label

        with self._job() as job:
            pseudo_label(job)
        return job.report

    def index(self, *, rebuild: bool = False) -> Report:
        """Embeds and tags what is new, and makes the newest student live."""
        from earmark.jobs.index import index
        from earmark.jobs.material import gather

        with self._job() as job:
            index(job, gather(job), rebuild)
        return job.report

    def tag(
        self, *sources: Source | Iterable[Source], sample_rate: int | None = None, neighbours: bool = False
    ) -> list[Record]:
        """A record for each input, in order. Nothing is stored."""
        return list(self.iter_tags(*sources, sample_rate=sample_rate, neighbours=neighbours))

    def iter_tags(
        self, *sources: Source | Iterable[Source], sample_rate: int | None = None, neighbours: bool = False
    ) -> Iterator[Record]:
        """As `tag`, giving each record when it is ready."""
        from earmark.serving.tagging import Tagger

        tagger = Tagger(self._home, neighbours)
        items = _items(sources, sample_rate)
        advance = self._progress("Tagging", len(items))
        for record in tagger.tag(items):
            advance(1)
            yield record

    def search(
        self, query: Source | None = None, *, id: str | None = None, k: int = 10, sample_rate: int | None = None
    ) -> list[Hit]:
        """The stored uploads that sound most like some audio, or like the stored upload `id`."""
        from earmark.serving.queries import search_by_id, search_by_item

        if query is not None and id is None:
            if len(items := _items([query], sample_rate)) != 1:
                raise UsageError(f"A search takes one recording, and that source holds {len(items)}.")
            return search_by_item(self._home, items[0], k)
        if query is None and id is not None:
            return search_by_id(self._home, id, k)
        raise UsageError("Search for either a file or an id.")

    def show(self, *ids: str, neighbours: bool = False) -> list[Record]:
        """The records of stored uploads, by id or by source."""
        from earmark.serving.archive import Archive, find

        with self._home.reading() as db:
            found = [upload for name in ids for upload in find(db, str(name))]
            return Archive(db, self._home.files, neighbours).records(found)

    def status(self) -> Status:
        from earmark.store.status import status

        with self._home.reading() as db:
            return status(db)

    def export(self, target: PathLike | BinaryIO, format: Format | None = None) -> int:
        """Writes every stored record, in the format that a path's suffix names. Returns how many."""
        from earmark.serving.export import export, format_of
        from earmark.store.files import Files

        if not isinstance(target, str | os.PathLike):
            return export(self._home, target, format or "jsonl", self._progress)
        self._home.require()
        path = Path(target).expanduser().absolute()
        kind = format or format_of(path)
        if path.exists() and not path.is_file():
            raise EarmarkError(f"{path} is not a regular file. Name a file such as results.{kind}.")
        with Files.in_folder(path.parent).create(path.name) as file:
            return export(self._home, file, kind, self._progress)

    def evaluate(
        self, source: PathLike, *, labels_per_class: int | None = None, test_folds: Iterable[str | int] = ()
    ) -> Evaluation:
        """Cross-validates the whole job on a labelled source, with this home's settings. The home is not touched."""
        from earmark.evaluation.cross_validation import cross_validate
        from earmark.ingest.sources import read_labelled

        if labels_per_class is not None and labels_per_class < 1:
            raise UsageError(f"The number of labels for each class is at least 1; got {labels_per_class}.")
        folds = list(map(str, test_folds))
        return cross_validate(read_labelled(source), self.settings, self._progress, labels_per_class, folds)

    def _job(self, create: bool = False) -> AbstractContextManager[Job]:
        from earmark.jobs.job import job_in

        if not create:
            self._home.require()
        return job_in(self._home, self._progress)


def _items(sources: Iterable[Source | Iterable[Source]], sample_rate: int | None) -> list[Item]:
    from earmark.ingest.sources import read_sources

    return read_sources(sources, sample_rate)


def _inputs(
    sources: Iterable[Source | Iterable[Source]], labeled: PathLike | Iterable[PathLike], sample_rate: int | None
) -> tuple[list[Item], list[LabelledSource]]:
    from earmark.ingest.sources import merge, read_labelled

    labelled = list(map(read_labelled, [labeled] if isinstance(labeled, str | os.PathLike) else labeled))
    return merge([*(item for source in labelled for item in source.items), *_items(sources, sample_rate)]), labelled
