"""A recipe's trials as figures."""

import statistics
from dataclasses import asdict, dataclass, replace

import numpy as np
from numpy.typing import NDArray

from earmark.evaluation.corpus import Corpus
from earmark.evaluation.kept import Scores, Trial
from earmark.evaluation.splits import Split, classes_of
from earmark.evaluation.study import Clip, Study
from earmark.evaluation.trials import Method
from earmark.ingest.items import printable
from earmark.metrics import confusion, measure
from earmark.records.evaluation import Evaluation, Fold, LabelsOnly, Metrics
from earmark.settings.recipes import WHOLE_JOB


@dataclass(frozen=True)
class Results:
    """A trial for each split."""

    trials: list[Trial]
    labels_alone: dict[Method, list[Trial]]


def study_of(
    name: str,
    results: Results,
    splits: list[Split],
    draws: list[int],
    embedded: list[str],
    corpus: Corpus,
    notes: list[str],
) -> Study:
    classes = sorted({each for parts in splits for item in parts.labelled + parts.test for each in classes_of(item)})
    trials, is_whole_job = results.trials, name == WHOLE_JOB

    def pooled(own: list[Trial]) -> Metrics:
        return measure(*_tables(splits, own, classes))

    def by_fold(own: list[Trial]) -> list[Metrics]:
        return [measure(*_tables([parts], [trial], classes)) for parts, trial in zip(splits, own, strict=True)]

    def spread(own: list[Trial]) -> float:
        return round(statistics.pstdev(each.accuracy for each in by_fold(own)), 4)

    method = max(results.labels_alone, key=lambda each: pooled(results.labels_alone[each]).accuracy, default=None)
    rival = results.labels_alone[method] if method else []
    folds = [
        Fold(
            **asdict(metrics),
            fold=parts.fold,
            draw=draw + 1,
            labeled=len(parts.labelled),
            pool=len(parts.pool) if is_whole_job else 0,
            tested=len(parts.test),
            train_s=trial.train_s,
            labels_only=alone,
        )
        for parts, draw, trial, metrics, alone in zip(
            splits, draws, trials, by_fold(trials), by_fold(rival) if rival else [None] * len(splits), strict=True
        )
    ]
    truth, scores, tagged = _tables(splits, trials, classes)
    evaluation = Evaluation(
        **asdict(pooled(trials)),
        accuracy_sd=spread(trials),
        labels_only=LabelsOnly(**asdict(pooled(rival)), accuracy_sd=spread(rival), method=method) if method else None,
        teacher=pooled([_scored(trial, trial.teacher) for trial in trials]) if is_whole_job else None,
        linear_probe=pooled([_scored(trial, trial.probe) for trial in trials]) if is_whole_job else None,
        folds=folds,
        recipe=name,
        parameters=round(statistics.mean(trial.parameters for trial in trials)),
        train_s=round(statistics.mean(trial.train_s for trial in trials), 1),
        tag_s_per_hour=round(statistics.median(trial.tag_s_per_hour for trial in trials), 2),
        classes=classes,
        confusion=confusion(truth, scores).tolist(),
        notes=notes,
    )
    clips = [Clip(item.id, printable(item.source), parts.fold) for parts in splits for item in parts.test]
    rows = {item.id: row for row, item in enumerate(splits[0].test)}
    return Study(
        *(evaluation, clips, truth, scores, tagged, [trial.curves for trial in trials], [rows[x] for x in embedded]),
        embeddings={kind: np.array(own, np.float32) for kind, own in trials[0].embeddings.items()},
        audio=lambda row: corpus.audio(clips[row].id),
    )


def _scored(trial: Trial, scores: Scores) -> Trial:
    """With another model's scores, which are tags from a half up."""
    return replace(trial, scores=scores, tags=[[name for name in row if row[name] >= 0.5] for row in scores])


def _tables(splits: list[Split], trials: list[Trial], classes: list[str]) -> tuple[NDArray, NDArray, NDArray]:
    stated = (classes_of(item) for parts in splits for item in parts.test)
    truth = [[name in own for name in classes] for own in stated]
    scores = [[row.get(name, 0.0) for name in classes] for trial in trials for row in trial.scores]
    tagged = [[name in row for name in classes] for trial in trials for row in trial.tags]
    return np.array(truth), np.array(scores), np.array(tagged)
