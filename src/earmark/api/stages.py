"""The verbs that ingest and learn."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, overload

from earmark.api.base import Base, PathLike, Paths, as_paths
from earmark.errors import UsageError
from earmark.records import Report

if TYPE_CHECKING:
    from earmark.ingest.inputs import Inputs
    from earmark.ingest.preview import Preview
    from earmark.ingest.sources import Source


class Stages(Base):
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
        from earmark.jobs.topics import refit

        with self._job("ingest", create=True) as job:
            job.report.notes += inputs.notes
            ingest(job, inputs.items, inputs.labelled, retry_failed)
            refit(job)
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
        """Embeds, tags and transcribes what is new, and makes the newest student live."""
        from earmark.jobs.index import index
        from earmark.jobs.material import gather

        with self._job("index") as job:
            index(job, gather(job), rebuild)
        return job.report

    def _inputs(
        self,
        sources: Iterable[Source | Iterable[Source]],
        labeled: Paths,
        holdout: Paths,
        audio_root: PathLike | None,
        sample_rate: int | None,
    ) -> Inputs:
        from earmark.ingest.inputs import read_inputs

        return read_inputs(sources, as_paths(labeled), as_paths(holdout), sample_rate, self._lookup(audio_root))
