"""One trial: a job in a scratch home, then `tag` on the test clips. Finished trials are kept for a resume."""

import hashlib
import json
import os
import time
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, Self

from earmark.errors import EarmarkError
from earmark.evaluation.references import Scores, reference_scores
from earmark.evaluation.splits import Split
from earmark.ingest.sources import LabelledSource
from earmark.ingest.stamps import patient_stamp_of
from earmark.jobs.cluster import Cluster
from earmark.jobs.index import index
from earmark.jobs.ingest import ingest
from earmark.jobs.job import job_in
from earmark.jobs.material import gather
from earmark.jobs.run import run
from earmark.progress import Progress
from earmark.records import Report
from earmark.serving.tagging import Tagger
from earmark.settings import Settings
from earmark.store.files import Files
from earmark.store.home import Home

Method = Literal["with the pool", "student", "encoder zero"]  # the last two have the labels alone
NOT_FOR_TRIALS = ("store", "retention", "rules", "queue", "webhook", "server", "speech")  # settings


@dataclass(frozen=True)
class Trial:
    """For each test clip, in order."""

    scores: Scores
    tags: list[list[str]]
    train_s: float
    teacher: Scores  # these two only with the pool
    probe: Scores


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
        self._kept = Files.in_folder(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "earmark"))
        self._names: list[str] = []

    def get(self, parts: Split, method: Method) -> Trial:
        parts = parts if method == "with the pool" else replace(parts, pool=[])
        stamps = [patient_stamp_of(Path(item.source)) for item in parts.labelled + parts.pool + parts.test]
        key = hashlib.sha256(ascii([version("earmark"), self._settings, parts, stamps, method]).encode()).hexdigest()
        self._names.append(name := f"trials/{key}.json")
        if not self._kept.exists(name):
            self._kept.write(name, json.dumps(asdict(self._run(parts, method))).encode())
        return Trial(**json.loads(self._kept.read(name)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.clear()

    def forget(self) -> None:
        for name in self._names:
            self._kept.remove(name)

    def _run(self, parts: Split, method: Method) -> Trial:
        title = f"Fold {parts.fold}" if method == "with the pool" else f"Fold {parts.fold}, {method} on labels alone"
        items = parts.labelled + parts.pool
        labelled = [LabelledSource("training folds", parts.labelled)]
        start = time.monotonic()
        with TemporaryDirectory(dir=self._scratch) as folder:
            home = Home(folder, self._settings, *map(self._files.temporary, (Path(folder).name, "cache")))
            with job_in(home, "evaluate", lambda step, n: self._progress(f"{title}: {step}", n), self._cluster) as job:
                if method == "encoder zero":
                    ingest(job, items, labelled)
                    index(job, gather(job))
                else:
                    run(job, items, labelled)
                _require_model(job.report, parts.fold)
                train_s = round(time.monotonic() - start, 1)
                records = list(Tagger(home).tag(parts.test))
                references = reference_scores(job, parts.test) if method == "with the pool" else ([], [])
        tags = [[tag.label for tag in record.tags] for record in records]
        return Trial([record.scores for record in records], tags, train_s, *references)


def _require_model(report: Report, fold: str) -> None:
    if report.mostly_failed:
        raise EarmarkError(f"Most of the clips could not be read. {report.first_failures[0].error.message}")
    if not report.recogniser:
        raise EarmarkError(f"Without fold {fold} there is nothing to learn from. {' '.join(report.notes)}")
