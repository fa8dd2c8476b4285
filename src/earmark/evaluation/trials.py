"""One trial of the whole job: a run in a scratch home, then `tag` on the test clips."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

from earmark.errors import EarmarkError
from earmark.evaluation.kept import Kept, Trial
from earmark.evaluation.references import measured
from earmark.evaluation.splits import Split
from earmark.evaluation.study import FINAL
from earmark.ingest.sources import LabelledSource
from earmark.jobs.cluster import Cluster
from earmark.jobs.index import index
from earmark.jobs.ingest import ingest
from earmark.jobs.job import Job, job_in
from earmark.jobs.material import gather
from earmark.jobs.run import run
from earmark.progress import Progress
from earmark.serving.encoder import pool_upload
from earmark.serving.listening import listen_to_all
from earmark.serving.tagging import Tagger
from earmark.settings import Settings
from earmark.store.files import Files
from earmark.store.home import Home

Method = Literal["with the pool", "student", "encoder zero"]  # the last two have the labels alone
NOT_FOR_TRIALS = ("store", "retention", "rules", "queue", "webhook", "server", "speech")  # settings


class Trials:
    def __init__(self, settings: Settings, cluster: Cluster, scratch: Path, progress: Progress) -> None:
        """With `store.files`, the scratch homes' files lie there too, where a cluster's nodes reach them."""
        defaults = {name: getattr(Settings(), name) for name in NOT_FOR_TRIALS}
        self._settings = settings.model_copy(update=defaults)
        self._cluster = cluster
        self._scratch = scratch
        self._progress = progress
        shared = Files.at(settings.store.files) if settings.store.files else Files.in_folder(scratch.parent)
        self._files = shared.temporary(scratch.name)
        self.kept = Kept()

    def get(self, parts: Split, method: Method, embedded: Sequence[str] = ()) -> Trial:
        parts = parts if method == "with the pool" else replace(parts, pool=[])
        name = self.kept.name(parts, self._settings, method, list(embedded))
        return self.kept.get(name) or self.kept.put(name, self._run(parts, method, embedded))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.clear()

    @contextmanager
    def scratch_job(self, title: str = "") -> Iterator[Job]:
        with TemporaryDirectory(dir=self._scratch) as folder:
            home = Home(folder, self._settings, *map(self._files.temporary, (Path(folder).name, "cache")))
            with job_in(home, "evaluate", lambda step, n: self._progress(f"{title}{step}", n), self._cluster) as job:
                yield job

    def _run(self, parts: Split, method: Method, embedded: Sequence[str]) -> Trial:
        title = f"Fold {parts.fold}" if method == "with the pool" else f"Fold {parts.fold}, {method} on labels alone"
        items = parts.labelled + parts.pool
        labelled = [LabelledSource("training folds", parts.labelled)]
        start = time.monotonic()
        with self.scratch_job(f"{title}: ") as job:
            if method == "encoder zero":
                ingest(job, items, labelled)
                index(job, gather(job))
            else:
                run(job, items, labelled)
            if not job.report.recogniser:
                notes = " ".join(job.report.notes)
                raise EarmarkError(f"Without fold {parts.fold} there is nothing to learn from. {notes}")
            train_s = round(time.monotonic() - start, 1)
            tagger, records, vectors = Tagger(job.home), [], {}
            for heard in listen_to_all(job.home.files, tagger.ears, job.home.settings, parts.test):
                records.append(tagger.record(heard))
                if heard.record.id in embedded:
                    vectors[heard.record.id] = pool_upload(heard.windows).tolist()
            tags = [[tag.label for tag in record.tags] for record in records]
            trial = Trial(
                [x.scores for x in records], tags, train_s, embeddings={FINAL: [vectors[x] for x in embedded]}
            )
            return measured(job, parts.test, trial) if method == "with the pool" else trial
