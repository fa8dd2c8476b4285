"""The Python API. Each verb imports what it needs when it is called, so that queries start quickly."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, overload

from earmark.errors import UsageError
from earmark.progress import Progress, unreported
from earmark.records import (
    Deletion,
    Evaluation,
    Hit,
    Hold,
    Record,
    Report,
    Rescored,
    Run,
    Status,
    StoredLabel,
    Takedown,
    Version,
)
from earmark.settings import Settings
from earmark.store.home import Home
from earmark.times import Span

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from earmark.ingest.inputs import Inputs
    from earmark.ingest.items import Item
    from earmark.ingest.preview import Preview
    from earmark.ingest.sources import Lookup, Source
    from earmark.jobs.job import Job
    from earmark.serving.export import Format

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


class Earmark:
    """One home. A source is a file, folder, list or URL, an `AudioSegment`, or an array with its `sample_rate`.

    The files of a list that are not where it says are looked for under `audio_root`, by their stems.
    """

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
        labeled: Paths = (),
        holdout: Paths = (),
        audio_root: PathLike | None = None,
        sample_rate: int | None = None,
        retry_failed: bool = False,
    ) -> Report:
        """Ingests what is new, trains if that is due, then indexes and tags."""
        from earmark.jobs.run import run

        inputs = self._inputs(sources, labeled, holdout, audio_root, sample_rate)
        with self._job("run", create=bool(sources or inputs.labelled)) as job:
            job.report.notes += inputs.notes
            run(job, inputs.items, inputs.labelled, retry_failed)
        return job.report

    @overload
    def ingest(
        self,
        *sources: Source | Iterable[Source],
        labeled: Paths = (),
        holdout: Paths = (),
        audio_root: PathLike | None = None,
        sample_rate: int | None = None,
        dry_run: Literal[False] = False,
        retry_failed: bool = False,
    ) -> Report: ...

    @overload
    def ingest(
        self,
        *sources: Source | Iterable[Source],
        labeled: Paths = (),
        holdout: Paths = (),
        audio_root: PathLike | None = None,
        sample_rate: int | None = None,
        dry_run: Literal[True],
    ) -> Preview: ...

    def ingest(
        self,
        *sources: Source | Iterable[Source],
        labeled: Paths = (),
        holdout: Paths = (),
        audio_root: PathLike | None = None,
        sample_rate: int | None = None,
        dry_run: bool = False,
        retry_failed: bool = False,
    ) -> Report | Preview:
        """Stores the trimmed audio of new and changed inputs, and the labels. A dry run only reads the sources."""
        inputs = self._inputs(sources, labeled, holdout, audio_root, sample_rate)
        if not sources and not inputs.labelled:
            raise UsageError("Name something to ingest: files, folders, lists or URLs, or a labelled source.")
        if dry_run:
            from earmark.ingest.preview import preview

            return preview(inputs)
        from earmark.jobs.ingest import ingest

        with self._job("ingest", create=True) as job:
            job.report.notes += inputs.notes
            ingest(job, inputs.items, inputs.labelled, retry_failed)
        return job.report

    def train(self, *, force: bool = False) -> Report:
        """Trains the teacher, unless it already knows today's labels."""
        from earmark.jobs.run import train

        with self._job("train") as job:
            train(job, force)
        return job.report

    def pseudo_label(self) -> Report:
        """Has the teacher label the pool, then retrains the student."""
        from earmark.jobs.run import pseudo_label

        with self._job("pseudo-label") as job:
            pseudo_label(job)
        return job.report

    def index(self, *, rebuild: bool = False) -> Report:
        """Embeds and tags what is new, and makes the newest student live."""
        from earmark.jobs.index import index
        from earmark.jobs.material import gather

        with self._job("index") as job:
            index(job, gather(job), rebuild)
        return job.report

    def tag(
        self,
        *sources: Source | Iterable[Source],
        audio_root: PathLike | None = None,
        sample_rate: int | None = None,
        neighbours: bool = False,
    ) -> list[Record]:
        """A record for each input, in order. Nothing is stored."""
        return list(self.iter_tags(*sources, audio_root=audio_root, sample_rate=sample_rate, neighbours=neighbours))

    def iter_tags(
        self,
        *sources: Source | Iterable[Source],
        audio_root: PathLike | None = None,
        sample_rate: int | None = None,
        neighbours: bool = False,
    ) -> Iterator[Record]:
        """As `tag`, giving each record when it is ready."""
        from earmark.serving.tagging import Tagger

        tagger = Tagger(self._home, neighbours)
        items = self._items(sources, audio_root, sample_rate)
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
            if len(items := self._items([query], None, sample_rate)) != 1:
                raise UsageError(f"A search takes one recording, and that source holds {len(items)}.")
            return search_by_item(self._home, items[0], k)
        if query is None and id is not None:
            return search_by_id(self._home, str(id), k)
        raise UsageError("Search for either a file or an id.")

    def show(self, *ids: str, neighbours: bool = False) -> list[Record]:
        """The records of stored uploads, by id or by source."""
        from earmark.serving.archive import Archive, find

        def records(db: Connection) -> list[Record]:
            found = [upload for name in _ids(ids) for upload in find(db, name)]
            return Archive(db, self._home.files, neighbours).records(found)

        return self._home.query(records)

    def status(self) -> Status:
        from earmark.store.status import status

        with self._home.reading() as db:
            return status(db)

    def export(self, target: PathLike | BinaryIO, format: Format | None = None) -> int:
        """Writes every stored record, in the format that a path's suffix names. Returns how many."""
        from earmark.serving.export import export, export_to_file

        if not isinstance(target, str | os.PathLike):
            return export(self._home, target, format or "jsonl", self._progress)
        return export_to_file(self._home, Path(target).expanduser().absolute(), format, self._progress)

    def labels(self) -> list[StoredLabel]:
        """Every label, as it was stated."""
        from earmark.store.label_edits import listed

        with self._home.reading() as db:
            return list(listed(db))

    def set_labels(
        self, *ids: str, labels: str | Iterable[str], span: tuple[float, float] | None = None, add: bool = False
    ) -> Report:
        """Says which classes stored uploads have, overruling lists. With `add`, it says nothing of other classes."""
        from earmark.jobs.labelling import apply, setting

        names = [labels] if isinstance(labels, str) else list(labels)
        edit = setting(_ids(ids), names, Span(*span) if span else None, only=not add)
        return apply(self._home, self._progress, edit)

    def remove_labels(self, *ids: str, lists: Paths = ()) -> Report:
        """Returns stored uploads to the unlabelled pool, and forgets what some lists or folders have stated."""
        from earmark.ingest.sources import origin_of
        from earmark.jobs.labelling import apply, removing

        return apply(self._home, self._progress, removing(_ids(ids), list(map(origin_of, _paths(lists)))))

    def rename_label(self, old: str, new: str) -> Report:
        """Renames a class, also in lists that are read later. Onto another class's name, it merges the two."""
        from earmark.jobs.labelling import apply, renaming

        return apply(self._home, self._progress, renaming(old, new))

    def rescore(self, *, since: datetime | None = None, dry_run: bool = False) -> Rescored:
        """Applies the live recogniser to uploads that an earlier one tagged; with `since`, to those as recent."""
        from earmark.jobs.versions import rescore

        with self._job("rescore") as job:
            return rescore(job, since, dry_run)

    def models(self) -> list[Version]:
        from earmark.store.versions import listed

        with self._home.reading() as db:
            return listed(db)

    def promote(self, model: str) -> Report:
        """Makes a recogniser and its encoder live, whatever the gate said."""
        from earmark.jobs.versions import promote

        with self._job("models promote") as job:
            promote(job, model)
        return job.report

    def roll_back(self, model: str | None = None) -> Report:
        """Goes back to a model, by default the one before, and pins it."""
        from earmark.jobs.versions import roll_back

        with self._job("models rollback") as job:
            roll_back(job, model)
        return job.report

    def release(self) -> None:
        """Lets new models replace the pinned one."""
        from earmark.store.models import assign

        with self._job("models release"), self._home.writing() as db:
            assign(db, "pinned", None)

    def delete(self, *ids: str, all_copies: bool = False) -> Deletion:
        """Takes uploads off the disk, and keeps later runs from bringing them back."""
        from earmark.jobs.deletion import delete

        return delete(self._home, _ids(ids), all_copies)

    def takedowns(self) -> list[Takedown]:
        from earmark.store.takedowns import listed

        return self._home.query(listed)

    def lift_takedowns(self, *ids: str) -> list[Takedown]:
        """Lets deleted uploads, and their copies, be ingested again."""
        from earmark.jobs.deletion import lift

        return lift(self._home, _ids(ids))

    def holds(self) -> list[Hold]:
        from earmark.store.holds import listed

        return self._home.query(listed)

    def hold(self, *ids: str, reason: str = "") -> list[Hold]:
        """Keeps uploads from being deleted, expired or replaced until they are released."""
        from earmark.jobs.deletion import hold

        return hold(self._home, _ids(ids), reason)

    def release_holds(self, *ids: str) -> list[Hold]:
        from earmark.jobs.deletion import release

        return release(self._home, _ids(ids))

    def runs(self, count: int = 10) -> list[Run]:
        """The latest jobs with their reports, oldest first."""
        from earmark.store.runs import latest

        return self._home.query(lambda db: latest(db, count))

    def evaluate(
        self,
        source: PathLike,
        *,
        audio_root: PathLike | None = None,
        labels_per_class: int | None = None,
        test_folds: Iterable[str | int] = (),
        draws: int = 1,
        seed: int = 0,
        baselines: bool = True,
    ) -> Evaluation:
        """Cross-validates the whole job on a labelled source, with this home's settings. The home is not touched."""
        from earmark.evaluation.cross_validation import Protocol, cross_validate
        from earmark.ingest.sources import read_labelled

        protocol = Protocol(labels_per_class, list(map(str, test_folds)), draws, seed, baselines)
        items = read_labelled(source, self._lookup(audio_root)).items
        return cross_validate(items, protocol, self.settings, self._progress)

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

    def _inputs(
        self,
        sources: Iterable[Source | Iterable[Source]],
        labeled: Paths,
        holdout: Paths,
        audio_root: PathLike | None,
        sample_rate: int | None,
    ) -> Inputs:
        from earmark.ingest.inputs import read_inputs

        return read_inputs(sources, _paths(labeled), _paths(holdout), sample_rate, self._lookup(audio_root))


def _ids(ids: Iterable[object]) -> list[str]:
    return [name for each in ids for name in (_ids(each) if isinstance(each, list | tuple | set) else [str(each)])]


def _paths(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
