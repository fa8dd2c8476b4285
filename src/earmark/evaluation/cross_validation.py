"""For each fold, runs the whole job in a scratch home and tags the test clips as `tag` does."""

import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from earmark.errors import EarmarkError, UsageError
from earmark.evaluation.splits import Split, classes_of, fold_names, split, with_folds
from earmark.ingest.items import Item
from earmark.ingest.sources import LabelledSource
from earmark.jobs.cluster import Cluster
from earmark.jobs.job import job_in
from earmark.jobs.run import run
from earmark.metrics import measure
from earmark.progress import Progress
from earmark.records import Evaluation, Fold, Metrics, Record
from earmark.serving.tagging import Tagger
from earmark.settings import Settings
from earmark.store.files import Files
from earmark.store.home import Home


def cross_validate(
    source: LabelledSource,
    settings: Settings,
    progress: Progress,
    labels_per_class: int | None,
    test_folds: list[str] | None,
) -> Evaluation:
    items = with_folds(source.items, settings.training.seed)
    names = fold_names(items)
    if unknown := set(test_folds or ()) - set(names):
        raise UsageError(f"There is no fold {', '.join(sorted(unknown))}. The folds are {', '.join(names)}.")
    classes = sorted({name for item in items for name in classes_of(item)})
    folds: list[Fold] = []
    tested: list[tuple[Item, Record]] = []
    with TemporaryDirectory(prefix="earmark-evaluate-") as scratch, Cluster(settings) as cluster:
        cache = Files.in_folder(Path(scratch, "cache"))
        for number, name in enumerate(names):
            if test_folds and name not in test_folds:
                continue
            parts = split(items, name, labels_per_class, np.random.default_rng([settings.training.seed, number]))
            with TemporaryDirectory(dir=scratch) as folder:
                home = Home(folder, settings, cache)
                train_s = _train(home, cluster, parts, progress)
                results = list(zip(parts.test, Tagger(home).tag(parts.test), strict=True))
            sizes = {"labeled": len(parts.labelled), "pool": len(parts.pool), "tested": len(parts.test)}
            folds.append(Fold(**asdict(_measure(results, classes)), fold=name, **sizes, train_s=train_s))
            tested += results
    return Evaluation(**asdict(_measure(tested, classes)), folds=folds)


def _train(home: Home, cluster: Cluster, parts: Split, progress: Progress) -> float:
    start = time.monotonic()
    with job_in(home, lambda title, total: progress(f"Fold {parts.fold}: {title}", total), cluster) as job:
        run(job, parts.labelled + parts.pool, [LabelledSource("training folds", parts.labelled)])
    if job.report.mostly_failed:
        raise EarmarkError(f"Most of the clips could not be read. {job.report.first_failures[0].error.message}")
    if not job.report.recogniser:
        raise EarmarkError(f"Without fold {parts.fold} there is nothing to learn from. {' '.join(job.report.notes)}")
    return round(time.monotonic() - start, 1)


def _measure(results: list[tuple[Item, Record]], classes: list[str]) -> Metrics:
    truth = np.array([[name in classes_of(item) for name in classes] for item, _ in results])
    scores = np.array([[record.scores.get(name, 0) for name in classes] for _, record in results])
    tagged = np.array([[name in {tag.label for tag in record.tags} for name in classes] for _, record in results])
    return measure(truth, scores, tagged)
